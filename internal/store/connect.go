package store

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func (s *Store) connect(config Config) (err error) {
	if s.conn != nil {
		return nil
	}
	s.conn, err = nats.Connect(config.URL, s.options(config)...)
	if gotNoGreeting(err) && s.Shared() {
		// A server with handshake_first says nothing until the client has begun with TLS.
		var withTLS error
		s.conn, withTLS = nats.Connect(config.URL, append(s.options(config), nats.TLSHandshakeFirst())...)
		// A server that was only slow has greeted us in the middle of the handshake.
		if _, isPlain := errors.AsType[tls.RecordHeaderError](withTLS); !isPlain {
			err = withTLS
		}
	}
	if err != nil {
		return explainConnect(err)
	}
	s.js, err = jetstream.New(s.conn)
	return err
}

func gotNoGreeting(err error) bool {
	netErr, onNetwork := errors.AsType[*net.OpError](err)
	return onNetwork && netErr.Op == "read" && netErr.Timeout()
}

func (s *Store) options(config Config) []nats.Option {
	options := []nats.Option{
		nats.Name("eventbus"), nats.NoEcho(), nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// Each read allocates a queue of this length, so the default would be far too long.
		nats.SyncQueueLen(2 * readMessages),
		// A write that was reported as failed must not be sent after a reconnect.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			s.awaySince.Store(time.Now().UnixNano())
			s.logger.Warn("lost the connection to NATS", "error", err)
		}),
		nats.ReconnectHandler(s.reconnected),
		nats.ClosedHandler(func(conn *nats.Conn) {
			s.end(fmt.Errorf("the NATS server has ended the connection for good: %w", cmp.Or(conn.LastError(), nats.ErrConnectionClosed)))
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.logger.Warn("NATS reported an error", "error", err)
		}),
	}
	if s.embedded != nil {
		return append(options, nats.InProcessServer(s.embedded))
	}
	// A server that has gone silent is left for another before this replica's lease runs out.
	options = append(options, nats.PingInterval(time.Second), nats.MaxPingsOutstanding(2),
		nats.Timeout(time.Second), nats.FlusherTimeout(2*time.Second))
	if config.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(config.CredentialsFile))
	}
	if config.CAFile != "" {
		options = append(options, nats.RootCAs(config.CAFile))
	}
	if config.CertFile != "" || config.KeyFile != "" {
		options = append(options, nats.ClientCert(config.CertFile, config.KeyFile))
	}
	return options
}

// reconnected looks at the server anew, which may be another one, or have other settings.
func (s *Store) reconnected(conn *nats.Conn) {
	s.awaySince.Store(0)
	s.logger.Info("connected to NATS again")
	if err := errors.Join(checkVersion(conn.ConnectedServerVersion()), s.learnMaxPayload(conn)); err != nil {
		s.logger.Warn("the NATS server may not work with eventbus", "error", err)
	}
}

// explainConnect tells a server that is not up yet from one that turns us away, and names the remedy for that.
func explainConnect(err error) error {
	netErr, onNetwork := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, malformed := errors.AsType[*url.Error](err)
	remedy := "check --nats-url and the other --nats flags"
	switch text := strings.ToLower(err.Error()); {
	case malformed:
		// The error's own text would show a password.
		return errors.New("--nats-url must look like nats://host:4222, with any special character of a password percent-encoded")
	case untrusted:
		remedy = "give the authority of the server's certificate with --nats-ca, and use a host name that it lists"
	case onNetwork && netErr.Op == "remote error":
		remedy = "the server wants a client certificate that it trusts: give one with --nats-cert and --nats-key"
	case onNetwork, errors.Is(err, nats.ErrNoServers), errors.Is(err, nats.ErrTimeout), errors.Is(err, io.EOF),
		errors.Is(err, nats.ErrMaxConnectionsExceeded), strings.Contains(text, "timeout"):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case strings.Contains(text, "auth"):
		remedy = "check --nats-creds, or the password or token in --nats-url"
	}
	// The error is not wrapped, or it would be taken for one about the bus's own certificate.
	return fmt.Errorf("connecting to NATS: %s; %s", err.Error(), remedy)
}
