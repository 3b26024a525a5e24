package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/client"
)

const defaultURL = "http://" + app.DefaultListen

// A connection holds the flags that say how to reach a bus.
type connection struct {
	url, token, caFile string
	tls                *tls.Config // in place of caFile
	// caller is what the bus has said of the token, or nil if it has not been asked.
	caller *access.Principal
}

// An action is the work of a command that calls a bus.
type action func(ctx context.Context, c *client.Client, args []string) error

// remote makes cmd a command that calls a bus.
func (p *program) remote(cmd *cobra.Command, run action) *cobra.Command {
	flags := cmd.Flags()
	flags.SortFlags = false
	p.addOutputFlag(cmd)
	flags.StringVar(&p.bus.url, "url", defaultURL, "the bus's `URL`")
	flags.StringVar(&p.bus.token, "token", "", "a bearer `token`, best given by its variable")
	flags.StringVar(&p.bus.caFile, "ca", "", "a PEM `file` of authorities to trust for https")
	withVariables(flags, "url", "token", "ca")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := p.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		if err := p.useTokensBus(cmd.Context(), cmd, c); err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
	return cmd
}

func (p *program) connect() (*client.Client, error) {
	// A command reports a refusal at once. Those that try again do so themselves, and say that they do.
	config := client.Config{RetryFor: client.NoRetries, URL: p.bus.url, Token: p.bus.token, TLS: p.bus.tls, UserAgent: "eventbus/" + p.Build.Version}
	if p.bus.caFile != "" {
		pem, err := textfile.Read(p.bus.caFile)
		if err != nil {
			return nil, fileError(err)
		}
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate; give a PEM file, which has a BEGIN CERTIFICATE line", p.bus.caFile)
		}
	}
	c, err := client.New(config)
	if err != nil {
		return nil, usageError{err}
	}
	return c, nil
}

// addBusFlag adds the flag of the commands that work on one log.
func (p *program) addBusFlag(cmd *cobra.Command, bus *string) {
	cmd.Flags().StringVarP(bus, "bus", "b", resource.DefaultBus, "the `name` of the bus")
	withVariables(cmd.Flags(), "bus")
	completeFlag(cmd, "bus", p.live(busNames))
}
