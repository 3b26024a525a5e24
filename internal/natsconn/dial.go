package natsconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// Config sets up a Dialer. Its zero value reaches public addresses and trusts the system's certificate authorities.
type Config struct {
	Policy       delivery.Policy
	RootCAs      *x509.CertPool
	Certificates []tls.Certificate
}

// A Dialer opens sockets and secures them. nats.go could, but it cannot be cancelled meanwhile, and what it decrypts
// itself would not pass through a wire's limits.
type Dialer struct {
	policy webhook.AddressCheck
	tcp    net.Dialer
	tls    *tls.Config
}

// NewDialer returns a Dialer that is safe for concurrent use.
func NewDialer(config Config) *Dialer {
	d := &Dialer{policy: config.Policy.Check, tls: &tls.Config{RootCAs: config.RootCAs, Certificates: config.Certificates}}
	d.tcp.Control = d.policy.Control
	return d
}

// Check refuses a server that the address policy is sure to refuse. It looks up no names.
func (d *Dialer) Check(server webhook.Origin) error { return d.policy.Origin(server) }

// dial reaches the server, or else one of the others that its cluster has advertised. ctx must have a deadline.
func (d *Dialer) dial(ctx context.Context, server webhook.Origin, others []string) (*wire, error) {
	others = slices.DeleteFunc(slices.Clone(others), func(address string) bool { return address == server.Address() })
	deadline, _ := ctx.Deadline()
	var failures []error
	for i, address := range slices.Insert(others, 0, server.Address()) {
		// A server that hangs leaves half of the time to those after it.
		share := time.Until(deadline)
		if i < len(others) {
			share /= 2
		}
		turn, cancel := context.WithTimeout(ctx, share)
		w, err := d.dialOne(turn, server, address)
		cancel()
		if err == nil {
			return w, nil
		}
		failures = append(failures, err)
	}
	if len(others) == 0 {
		return nil, failures[0]
	}
	return nil, fmt.Errorf("%w; no other server of its cluster answers either: %s", failures[0], resource.Clip(failures[1].Error()))
}

func (d *Dialer) dialOne(ctx context.Context, server webhook.Origin, address string) (*wire, error) {
	socket, err := d.tcp.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	w := newWire(socket.(*net.TCPConn))
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	err = d.greet(w, server)
	if !stop() {
		err = errors.New("the server has not greeted in time")
	}
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	return w, nil
}

// greet reads the server's first words, and starts TLS if either side requires it.
func (d *Dialer) greet(w *wire, server webhook.Origin) error {
	if err := w.readGreeting(); err != nil {
		return err
	}
	switch info := w.greeting; {
	case !server.TLS && !info.TLSRequired:
		return nil
	case !info.TLSRequired && !info.TLSAvailable:
		return errors.New("the server does not offer TLS; turn that on there, or begin the URL with nats://")
	}
	// The name is always the one in the URL, since the list of a cluster's servers may have come before TLS began.
	config := d.tls.Clone()
	config.ServerName = server.Name
	return w.startTLS(config)
}
