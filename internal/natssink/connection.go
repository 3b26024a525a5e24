package natssink

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// maxCluster bounds how many of a cluster's servers are remembered and tried, and maxAddress the length of each.
	maxCluster = 8
	maxAddress = 260

	// These bound the replies that wait to be looked at. They hold the acknowledgements of the highest concurrency.
	maxQueuedReplies    = 4096
	maxQueuedReplyBytes = 256 << 10
)

// A connection is one socket to a server, from its dial to its end. It never reconnects, so it has no buffer from
// which a message could go out after its attempt has failed, and overtake or follow the next one of its key.
type connection struct {
	session session

	// life ends with the connection, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc

	// ready is closed once client and inbox can be used.
	ready  chan struct{}
	client *nats.Conn
	inbox  string

	mu         sync.Mutex
	socket     *net.TCPConn
	advertised []string
	inFlight   map[string]*publication // The key is the subject for replies.
	published  uint64
}

func newConnection(s session) *connection {
	c := &connection{session: s, ready: make(chan struct{}), inFlight: map[string]*publication{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// run connects, and returns when the connection has ended.
func (c *connection) run(d *dialer, others []string, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { c.abort(c.connectError(timeoutError(timeout))) })
	err := c.connect(ctx, d, others)
	stop()
	switch deadline, _ := ctx.Deadline(); {
	case err == nil:
		close(c.ready)
	case time.Now().Before(deadline):
		c.abort(err)
	default:
		c.abort(c.connectError(timeoutError(timeout)))
	}
	<-c.life.Done()
	c.client.Close()
}

func (c *connection) connectError(cause error) error {
	return fmt.Errorf("%w: connecting to %s", cause, c.session.server.Address())
}

func (c *connection) connect(ctx context.Context, d *dialer, others []string) error {
	w, err := d.dial(ctx, c.session.server, others)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.socket = w.socket
	c.mu.Unlock()
	if err := c.failure(); err != nil {
		return err
	}
	w.listen(c)

	// The wire is connected already, so nats.go dials no URL. Its timeouts are put out of the way, since ours close the socket.
	c.client, err = nats.Connect(nats.DefaultURL,
		nats.SetCustomDialer(w), nats.NoReconnect(), nats.IgnoreDiscoveredServers(), nats.Timeout(time.Hour), nats.FlusherTimeout(0),
		nats.Name("eventbus sink"), c.session.signIn,
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			// A malformed header is the fault of one reply, which is then no acknowledgement.
			if !errors.Is(err, nats.ErrBadHeaderMsg) {
				c.abort(c.clientError(err))
			}
		}),
		nats.DisconnectErrHandler(func(client *nats.Conn, _ error) {
			if err := client.LastError(); err != nil {
				c.abort(c.clientError(err))
			}
		}))
	if err == nil {
		err = c.prepare(ctx)
	}
	if err != nil {
		return c.clientError(err)
	}
	return nil
}

// prepare ends with a flush, by which the server has accepted the subscription and told the account's max_payload.
func (c *connection) prepare(ctx context.Context) error {
	c.inbox = c.client.NewInbox()
	if c.session.jetStream {
		replies, err := c.client.Subscribe(c.inbox+".*", c.replied)
		if err != nil {
			return err
		}
		if err := replies.SetPendingLimits(maxQueuedReplies, maxQueuedReplyBytes); err != nil {
			return err
		}
	}
	return c.client.FlushWithContext(ctx)
}

// clientError describes an error of nats.go, which may quote the server.
func (c *connection) clientError(err error) error {
	return fmt.Errorf("the connection failed: %s", c.session.excerpt(err.Error()))
}

// connected reports whether the connection has ever been ready.
func (c *connection) connected() bool {
	select {
	case <-c.ready:
		return true
	default:
		return false
	}
}

// failure returns why the connection has ended, or nil.
func (c *connection) failure() error { return context.Cause(c.life) }

// close ends a connection that has nothing left to send. It does not block.
func (c *connection) close(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(cause)
	if c.socket != nil {
		c.socket.Close()
	}
}

// abort is close, but also has the system discard what it has not sent yet. The first cause stands.
func (c *connection) abort(cause error) {
	c.mu.Lock()
	if c.socket != nil {
		_ = c.socket.SetLinger(0) // It fails only on a socket that is closed already.
	}
	c.mu.Unlock()
	c.close(cause)
}

// cluster returns the addresses that the server last advertised. Nobody changes them.
func (c *connection) cluster() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.advertised
}

func (c *connection) informed(info serverInfo) {
	addresses := slices.DeleteFunc(info.ConnectURLs, func(address string) bool {
		return len(address) > maxAddress || strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r > '~' })
	})
	// The order is random, so that the subscriptions of a server that fails do not all move to the same one.
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advertised = slices.Clone(addresses[:min(len(addresses), maxCluster)])
}

func (c *connection) refused(text string) error {
	if c.deny(text) {
		return nil
	}
	remedy := ""
	switch lower := strings.ToLower(text); {
	case strings.HasPrefix(lower, "permissions violation for subscription"):
		remedy = "; let the user subscribe to _INBOX.>, where acknowledgements arrive"
	case strings.Contains(lower, "authorization") || strings.Contains(lower, "authentication"):
		remedy = "; check sinkcredential"
	}
	return fmt.Errorf("the server refused: %s%s", c.session.excerpt(text), remedy)
}
