// Package delivery makes one attempt to deliver CloudEvents to a webhook: it builds, authorizes and signs the request,
// checks the address that it dials, and reports the answer. When to try again is the caller's decision.
package delivery

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

const (
	defaultMaxIdleConns = 1024
	defaultUserAgent    = "eventbus"
)

// Config sets up a Sender. Its zero value reaches public addresses and trusts the system's certificate authorities.
type Config struct {
	Policy       Policy
	RootCAs      *x509.CertPool    // the authorities to trust; nil means the system's
	Certificates []tls.Certificate // offered to a sink that asks for a client certificate
	MaxIdleConns int               // kept-alive connections over all sinks; 0 means 1,024
	UserAgent    string            // "" means eventbus
	Proxy        *Proxy            // nil means that every sink is dialled directly
}

// Sender owns the connections that its endpoints share. It is safe for concurrent use.
type Sender struct {
	policy    Policy
	userAgent string
	dialer    net.Dialer
	tls       *tls.Config
	idle      *pool
	proxy     *proxyRoute // nil without a proxy
	refreshes *refreshes
}

// NewSender returns a Sender, which the caller must close.
func NewSender(config Config) *Sender {
	maxIdle := cmp.Or(config.MaxIdleConns, defaultMaxIdleConns)
	if config.Proxy != nil {
		maxIdle = max(maxIdle/2, 1) // The connections to the proxy have a pool of their own.
	}
	s := &Sender{
		policy:    config.Policy,
		userAgent: cmp.Or(config.UserAgent, defaultUserAgent),
		idle:      newPool(maxIdle),
		tls: &tls.Config{
			RootCAs:            config.RootCAs,
			Certificates:       config.Certificates,
			NextProtos:         []string{"http/1.1"},
			ClientSessionCache: tls.NewLRUClientSessionCache(defaultMaxIdleConns),
		},
	}
	if len(config.Certificates) > 0 {
		// On TLS 1.2, a server that wants a certificate for only some paths asks by renegotiating. Endpoints share
		// connections, so it may ask on one of them more than once. The attempt's timeout bounds how often.
		s.tls.Renegotiation = tls.RenegotiateFreelyAsClient
	}
	s.dialer.Control = webhook.AddressCheck(s.policy.Check).Control
	if config.Proxy != nil {
		s.proxy = newProxyRoute(*config.Proxy, s.policy, s.tls, maxIdle)
	}
	s.refreshes = newRefreshes(&s.dialer, s.tls, s.proxy)
	return s
}

// Close closes the idle connections, and gives token refreshes under way a moment to save what they obtained.
// Attempts in flight end with their own contexts.
func (s *Sender) Close() {
	s.idle.close()
	s.refreshes.close()
	if s.proxy != nil {
		s.proxy.transport.CloseIdleConnections()
	}
}

// CheckURL refuses a malformed URL, and one whose host is a literal address or localhost that the policy would refuse.
// It looks up no names: those are checked at each dial, unless they are left to a proxy.
func (s *Sender) CheckURL(url string) error {
	parsed, err := webhook.ParseURL(url)
	if err != nil {
		return err
	}
	if s.proxy.carries(parsed.Origin) {
		return s.proxy.check(parsed.Origin)
	}
	return webhook.AddressCheck(s.policy.Check).Origin(parsed.Origin)
}

// exchange sends a request and reads its answer. It repeats the request only when a kept-alive connection turns out
// to have been closed before the request reached the sink.
func (s *Sender) exchange(ctx context.Context, origin webhook.Origin, request []byte, deadline time.Time, a *answer) error {
	if c := s.idle.take(origin); c != nil {
		if err := s.use(ctx, c, request, deadline, a); !errors.Is(err, errStale) {
			return err
		}
	}
	c, err := s.dial(ctx, origin, deadline)
	if err != nil {
		return err
	}
	return s.use(ctx, c, request, deadline, a)
}

func (s *Sender) use(ctx context.Context, c *conn, request []byte, deadline time.Time, a *answer) error {
	stop := context.AfterFunc(ctx, c.close)
	err := c.roundTrip(request, deadline, a)
	if stop() && err == nil && a.keepAlive {
		c.idleLimit = cmp.Or(a.idleLimit, c.idleLimit)
		s.idle.put(c)
	} else {
		c.close()
	}
	return err
}

func (s *Sender) dial(ctx context.Context, origin webhook.Origin, deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	start := time.Now()
	socket, err := s.dialer.DialContext(ctx, "tcp", origin.Address())
	if err != nil {
		return nil, err
	}
	c := newConn(origin, socket.(*net.TCPConn), time.Since(start))
	if origin.TLS {
		config := s.tls.Clone()
		config.ServerName = origin.Name
		secured := tls.Client(socket, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, fmt.Errorf("TLS handshake with %s: %w", origin.Address(), err)
		}
		c.stream = secured
	}
	return c, nil
}
