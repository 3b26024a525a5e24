package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) healthCommand() *cobra.Command {
	var live bool
	var wait duration
	cmd := &cobra.Command{
		Use:        "health",
		SuggestFor: []string{"ping", "ready"},
		Short:      "Exit 0 if the bus is ready, and 1 if not",
		Long: `Exit 0 if the bus is ready, and 1 with the reason if not. It needs no token.

Without --url or EVENTBUS_URL it follows EVENTBUS_LISTEN and EVENTBUS_TLS_CERT,
so inside the bus's container it needs no flags.`,
		Example: `  eventbus health

  # In a script that has just started the bus
  eventbus health --wait 30s

  # In a Dockerfile
  HEALTHCHECK CMD ["/usr/local/bin/eventbus", "health"]`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("url") {
				return nil
			}
			return p.followServer()
		},
	}
	cmd.Flags().BoolVar(&live, "live", false, "ask only whether the process answers, whatever the state of its storage")
	cmd.Flags().Var(&wait, "wait", "keep asking for this long")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		check, state := c.Ready, "ready"
		if live {
			check, state = c.Alive, "alive"
		}
		if err := poll(ctx, check, time.Duration(wait)); err != nil {
			return err
		}
		if p.json() {
			p.out.JSON(map[string]string{"url": c.URL(), "status": state})
		} else {
			p.out.Line("%s %s is %s", markGood, c.URL(), state)
		}
		return nil
	})
}

// followServer aims the connection at the bus that `serve` would run with the same variables.
func (p *program) followServer() error {
	host, port, err := net.SplitHostPort(cmp.Or(p.Getenv("EVENTBUS_LISTEN"), app.DefaultListen))
	if err != nil {
		return fmt.Errorf("EVENTBUS_LISTEN: %w", err)
	}
	if address, err := netip.ParseAddr(host); host == "" || err == nil && address.IsUnspecified() {
		host = "127.0.0.1"
	}
	p.bus.url = "http://" + net.JoinHostPort(host, port)
	certFile := p.Getenv("EVENTBUS_TLS_CERT")
	if certFile == "" {
		return nil
	}
	p.bus.url = "https://" + net.JoinHostPort(host, port)
	// The certificate names the public host and not loopback, so the bus must show that very certificate instead.
	p.bus.tls = &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		return holdsCertificate(certFile, state.PeerCertificates[0].Raw)
	}}
	return nil
}

func holdsCertificate(file string, certificate []byte) error {
	content, err := textfile.Read(file)
	if err != nil {
		return fileError(err)
	}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if bytes.Equal(block.Bytes, certificate) {
			return nil
		}
	}
	return fmt.Errorf("it shows another certificate than the one in %s; if that was renewed, see in its log why it keeps the previous one", file)
}
