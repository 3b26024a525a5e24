// Package natsconn connects to the NATS servers that sinks and sources name, under the address policy and without
// trusting what those servers send.
package natsconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Options say what a connection is for.
type Options struct {
	// Name is what the server lists the connection as.
	Name string
	// MaxMessage bounds a message's headers and payload together. A larger one is skipped, or if it expects a reply,
	// arrives as a stand-in with an UnreadableHeader.
	MaxMessage int
	// Prepare, if it is set, makes the subscriptions that the server has to accept before the connection is ready.
	Prepare func(*nats.Conn) error
	// Denied, if it is set, is told of a subject that the user may not publish on, before anything that the server sent
	// later is read. It reports whether the connection can go on.
	Denied func(subject string) bool
}

// A Conn is one socket to a server, from its dial to its end. It never reconnects, so it has no buffer from which a
// message could go out after its sender has given it up. It is safe for concurrent use.
type Conn struct {
	endpoint Endpoint
	options  Options

	life context.Context
	end  context.CancelCauseFunc

	// ready is closed once client can be used.
	ready  chan struct{}
	client *nats.Conn

	// mu guards the rest.
	mu         sync.Mutex
	socket     *net.TCPConn
	advertised []string
}

// New returns a Conn that has yet to be run.
func New(endpoint Endpoint, options Options) *Conn {
	c := &Conn{endpoint: endpoint, options: options, ready: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// Run connects within the timeout, and returns when the connection has ended.
func (c *Conn) Run(d *Dialer, cluster Cluster, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { c.Abort(c.connectError(TimeoutError(timeout))) })
	err := c.connect(ctx, d, cluster.standIns())
	stop()
	switch deadline, _ := ctx.Deadline(); {
	case err == nil:
		close(c.ready)
	case time.Now().Before(deadline):
		c.Abort(err)
	default:
		c.Abort(c.connectError(TimeoutError(timeout)))
	}
	<-c.life.Done()
	c.client.Close()
}

func (c *Conn) connect(ctx context.Context, d *Dialer, others []string) error {
	w, err := d.dial(ctx, c.endpoint.server, others)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.socket = w.socket
	c.mu.Unlock()
	if err := c.Failure(); err != nil {
		return err
	}
	w.listen(c, c.options.MaxMessage)

	// The wire is connected already, so nats.go dials no URL. Its timeouts are put out of the way, since ours close the socket.
	c.client, err = nats.Connect(nats.DefaultURL,
		nats.SetCustomDialer(w), nats.NoReconnect(), nats.IgnoreDiscoveredServers(), nats.Timeout(time.Hour), nats.FlusherTimeout(0),
		nats.Name(c.options.Name), c.endpoint.signIn,
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			// A malformed header is the fault of one reply, and not of the connection.
			if !errors.Is(err, nats.ErrBadHeaderMsg) {
				c.Abort(c.ClientError(err))
			}
		}),
		nats.DisconnectErrHandler(func(client *nats.Conn, _ error) {
			if err := client.LastError(); err != nil {
				c.Abort(c.ClientError(err))
			}
		}))
	if err == nil && c.options.Prepare != nil {
		err = c.options.Prepare(c.client)
	}
	if err == nil {
		// By the end of a flush the server has accepted the subscriptions and told the account's max_payload.
		err = c.client.FlushWithContext(ctx)
	}
	if err != nil {
		return c.ClientError(err)
	}
	return nil
}

// Await returns nil once Client can be used.
func (c *Conn) Await(ctx context.Context) error {
	select {
	case <-c.ready:
	case <-c.life.Done():
		return c.Failure()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return c.connectError(context.Cause(ctx))
	}
	return nil
}

// Client is valid after Await has succeeded.
func (c *Conn) Client() *nats.Conn { return c.client }

// Connected reports whether the connection has ever been ready.
func (c *Conn) Connected() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}

// Life ends with the connection.
func (c *Conn) Life() context.Context { return c.life }

// Failure returns why the connection has ended, or nil.
func (c *Conn) Failure() error { return context.Cause(c.life) }

// Close ends a connection that has nothing left to send. It does not block.
func (c *Conn) Close(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(cause)
	if c.socket != nil {
		c.socket.Close()
	}
}

// Abort is Close, but also has the system discard what it has not sent yet. The first cause stands.
func (c *Conn) Abort(cause error) {
	c.mu.Lock()
	if c.socket != nil {
		_ = c.socket.SetLinger(0) // It fails only on a socket that is closed already.
	}
	c.mu.Unlock()
	c.Close(cause)
}

// Cluster returns the servers that were last advertised, as seen now.
func (c *Conn) Cluster() Cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Cluster{addresses: c.advertised, Seen: time.Now()}
}

func (c *Conn) informed(info serverInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advertised = pickAddresses(info.ConnectURLs)
}

func (c *Conn) refused(text string) error {
	quoted, isDenial := strings.CutPrefix(text, "Permissions Violation for Publish to ")
	if subject, err := strconv.Unquote(quoted); isDenial && err == nil {
		if c.options.Denied != nil && c.options.Denied(subject) {
			return nil
		}
		return DenialError(c.endpoint.Excerpt(subject))
	}
	remedy := ""
	switch lower := strings.ToLower(text); {
	case strings.HasPrefix(lower, "permissions violation for subscription"):
		remedy = "; let the user subscribe to _INBOX.>, where the server's answers arrive"
	case strings.Contains(lower, "authorization") || strings.Contains(lower, "authentication"):
		remedy = "; check " + c.endpoint.field
	}
	return fmt.Errorf("the server refused: %s%s", c.endpoint.Excerpt(text), remedy)
}

// ClientError describes an error of nats.go, which may quote the server.
func (c *Conn) ClientError(err error) error {
	return fmt.Errorf("the connection failed: %s", c.endpoint.Excerpt(err.Error()))
}

func (c *Conn) connectError(cause error) error {
	return fmt.Errorf("%w: connecting to %s", cause, c.endpoint.server.Address())
}

// TimeoutError says that a server has kept silent for so long.
func TimeoutError(timeout time.Duration) error {
	return fmt.Errorf("timeout: no answer within %s", timeout)
}

// DenialError says that a server's permissions forbid a subject.
func DenialError(subject string) error {
	return fmt.Errorf("the server does not let this user publish on %s; allow that in the user's permissions", subject)
}
