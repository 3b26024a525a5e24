package delivery

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// proxyDialTimeout bounds a dial and a TLS handshake whose request has a later deadline, or none.
const proxyDialTimeout = 30 * time.Second

// A proxySetup holds a new connection to the deadline of the request that began it, until it is ready for use. Package
// net/http would go on for a minute, and so a sink that never answers could take far more sockets than its share.
type proxySetup struct {
	deadline time.Time
	// With needsTunnel, a connection is ready after CONNECT and then a TLS handshake. tunnelled is set between the two.
	needsTunnel bool
	tunnelled   atomic.Bool

	mu      sync.Mutex
	pending []net.Conn
}

type proxySetupKey struct{}

// limitSetup relies on net/http to keep a request's values in the context of its dial.
func limitSetup(ctx context.Context, needsTunnel bool) context.Context {
	deadline, ok := ctx.Deadline()
	if !ok {
		return ctx
	}
	setup := &proxySetup{deadline: deadline, needsTunnel: needsTunnel}
	return httptrace.WithClientTrace(context.WithValue(ctx, proxySetupKey{}, setup), &httptrace.ClientTrace{TLSHandshakeDone: setup.secured})
}

func setupOf(ctx context.Context) *proxySetup {
	setup, _ := ctx.Value(proxySetupKey{}).(*proxySetup)
	return setup
}

func dialProxy(ctx context.Context, network, address string) (net.Conn, error) {
	dialer, setup := net.Dialer{Timeout: proxyDialTimeout}, setupOf(ctx)
	if setup == nil {
		return dialer.DialContext(ctx, network, address)
	}
	dialer.Deadline = setup.deadline
	conn, err := dialer.DialContext(ctx, network, address)
	if err == nil && setup.needsTunnel {
		setup.mu.Lock()
		defer setup.mu.Unlock()
		setup.pending = append(setup.pending, conn)
		_ = conn.SetDeadline(setup.deadline) // If this fails, so does the first write.
	}
	return conn, err
}

// secured is also told of the handshake with an https proxy, which comes before the tunnel.
func (s *proxySetup) secured(_ tls.ConnectionState, err error) {
	if err != nil || !s.tunnelled.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.pending {
		_ = conn.SetDeadline(time.Time{}) // It fails only for one that is closed.
	}
}
