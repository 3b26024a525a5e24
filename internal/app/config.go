package app

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/natssink"
	"github.com/eventbus/eventbus/internal/quota"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// Config holds what the flags of "eventbus serve" set.
type Config struct {
	Listen string // host:port; "" means 127.0.0.1:8080
	Store  store.Config
	Shards int // of the bus "default", when it is created

	Tokens     []string // each "scope:secret"
	TokenFile  string   // one such token a line; # starts a comment line
	Insecure   bool     // serve beyond loopback without tokens
	AllowHosts []string // host names that may reach a server without tokens

	FrameAncestors []string // the origins whose pages may embed the console

	AllowTenantSinks       []netip.Prefix // private ranges that the sinks of tenants may be in
	MaxTenantSubscriptions int            // 0 means the default
	TenantQuotas           quota.Limits

	TLSCertFile, TLSKeyFile string // serve HTTPS; both files are read again when they change

	AllowSinks                []netip.Prefix // private ranges that sinks may be in
	SinkCAFile                string         // trusted for sinks, beside the system's authorities
	SinkCertFile, SinkKeyFile string         // offered to sinks that ask for a client certificate
	SinkProxy                 string         // the URL of a forward proxy for sinks and token endpoints; it may hold a password
	SinkNoProxy               []string       // the hosts and ranges that are reached without it

	MaxConnections int // incoming; 0 derives it from the limit on open files

	OTLPEndpoint string       // the URL of an OTLP/HTTP collector; "" leaves that to the OTEL_ variables
	Logger       *slog.Logger // nil means slog.Default
	Version      string

	timeouts timeouts // tests shorten them
}

// tokens names each by its place, which the audit trail can show without giving away anything about the secret.
func (c Config) tokens() (access.StaticTokens, error) {
	var tokens access.StaticTokens
	for i, token := range c.Tokens {
		if err := tokens.Add("flag:"+strconv.Itoa(i+1), token); err != nil {
			return tokens, fmt.Errorf("--tokens, number %d: %w", i+1, err)
		}
	}
	if c.TokenFile == "" {
		return tokens, nil
	}
	text, err := textfile.Read(c.TokenFile)
	if err != nil {
		return tokens, fmt.Errorf("--token-file: %w", err)
	}
	found := false
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := tokens.Add("file:"+strconv.Itoa(i+1), line); err != nil {
			return tokens, fmt.Errorf("%s, line %d: %w", c.TokenFile, i+1, err)
		}
		found = true
	}
	if !found {
		// Going on would leave open a server that was meant to be closed.
		return tokens, fmt.Errorf("%s holds no token; add a line such as admin:SECRET", c.TokenFile)
	}
	return tokens, nil
}

// loadKeyPair reads the files of the flags --PREFIX-cert and --PREFIX-key.
func loadKeyPair(prefix, certFile, keyFile string) (tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return tls.Certificate{}, fmt.Errorf("--%[1]s-cert and --%[1]s-key go together; give both", prefix)
	}
	cert, certErr := textfile.Read(certFile)
	key, keyErr := textfile.Read(keyFile)
	var pair tls.Certificate
	err := errors.Join(certErr, keyErr)
	if err == nil {
		pair, err = tls.X509KeyPair(cert, key)
	}
	if err != nil {
		return pair, fmt.Errorf("--%[1]s-cert and --%[1]s-key must name a certificate and its key in PEM: %[2]w", prefix, err)
	}
	return pair, nil
}

// sinkProxy returns nil if there is none. No error quotes the URL.
func (c Config) sinkProxy() (*delivery.Proxy, error) {
	if c.SinkProxy == "" {
		return nil, nil
	}
	address, err := url.Parse(c.SinkProxy)
	// A password with a plain /, ? or # ends the host early, and a part of it would then be dialled and shown.
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" ||
		strings.Trim(address.Path, "/") != "" || strings.ContainsAny(c.SinkProxy, "?#") {
		return nil, errors.New("--sink-proxy must be an http or https URL without a path, such as http://proxy.example.com:3128; " +
			"a user name and a password go before an @, with any punctuation in them percent-encoded")
	}
	for i, entry := range c.SinkNoProxy {
		// net/http would pass over these without a word.
		_, err := netip.ParsePrefix(entry)
		if err != nil && strings.Contains(entry, "/") || entry != "*" && strings.Contains(strings.TrimPrefix(entry, "*."), "*") {
			return nil, fmt.Errorf("--sink-no-proxy, number %d: this is not a host such as example.com, which covers its subdomains, "+
				"nor an IP address or a range such as 10.0.0.0/8", i+1)
		}
	}
	return &delivery.Proxy{URL: address, NoProxy: c.SinkNoProxy}, nil
}

// senderConfig lets sinks be private only when nobody but this machine's own
// users can create a subscription.
func (c Config) senderConfig(onLoopback bool) (delivery.Config, error) {
	config := delivery.Config{
		Policy:       delivery.Policy{AllowPrivate: onLoopback, Allow: c.AllowSinks},
		MaxIdleConns: bus.SocketBudget() / 2,
		UserAgent:    strings.TrimSuffix("eventbus/"+c.Version, "/"),
	}
	proxy, err := c.sinkProxy()
	if err != nil {
		return config, err
	}
	config.Proxy = proxy
	if c.SinkCertFile != "" || c.SinkKeyFile != "" {
		pair, err := loadKeyPair("sink", c.SinkCertFile, c.SinkKeyFile)
		if err != nil {
			return config, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if c.SinkCAFile == "" {
		return config, nil
	}
	authorities, err := textfile.Read(c.SinkCAFile)
	if err != nil {
		return config, fmt.Errorf("--sink-ca: %w", err)
	}
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	if !config.RootCAs.AppendCertsFromPEM(authorities) {
		return config, fmt.Errorf("--sink-ca: %s holds no certificate; give a PEM file", c.SinkCAFile)
	}
	return config, nil
}

// tenantSenderConfig is the operator's without what a customer must not borrow: private addresses and the client certificate.
func (c Config) tenantSenderConfig(operator delivery.Config) delivery.Config {
	config := operator
	config.Certificates = nil
	config.Policy = delivery.Policy{
		Allow: c.AllowTenantSinks, Remedy: "use one on the public internet, or have the operator allow it with --allow-tenant-sink",
	}
	config.MaxIdleConns = operator.MaxIdleConns / 2
	return config
}

func natsConfig(c delivery.Config) natssink.Config {
	return natssink.Config{Policy: c.Policy, RootCAs: c.RootCAs, Certificates: c.Certificates}
}
