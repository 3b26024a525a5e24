// Package natssink publishes events on the NATS servers that subscriptions name as their sinks.
package natssink

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/internal/natssubject"
)

// MaxIdle bounds the connections that no attempt is using. Every other one has an attempt in flight, so the caller's
// limit on those bounds them and shares them out. Nobody waits for the pool itself.
const MaxIdle = 128

const (
	idleTimeout = time.Minute

	// nats.go never shrinks a connection's write buffer. So each connection's largest message, if it is above
	// smallMessage, counts against bufferBudget. One that finds no room there is closed as soon as its attempts end.
	smallMessage = 32 << 10
	bufferBudget = 64 << 20
)

var (
	errPoolClosed = errors.New("the bus is stopping")
	errUnused     = errors.New("the connection is no longer needed")
)

// Config sets up a Pool.
type Config = natsconn.Config

// A Pool owns the connections of a replica's NATS sinks. It is safe for concurrent use.
//
// The attempts of one Publisher share a connection. No other Publisher uses it meanwhile, since an attempt that fails
// may have to close it. Once it is idle it goes to any that has the same server and credential.
type Pool struct {
	dialer      *natsconn.Dialer
	idleTimeout time.Duration
	running     sync.WaitGroup

	// mu is never held during a wait for the network. It comes before a connection's own lock.
	mu       sync.Mutex
	open     map[*connection]*usage
	idle     []*connection // The longest idle is first.
	buffered int
	closed   bool
}

// A usage is what the pool keeps about a connection.
type usage struct {
	holder   *Publisher // It is nil while the connection is idle or takes no more attempts.
	attempts int
	buffer   int // It is the connection's part of bufferBudget.
	expiry   *time.Timer
}

// NewPool returns a Pool without connections. It does no I/O.
func NewPool(config Config) *Pool {
	return &Pool{dialer: natsconn.NewDialer(config), idleTimeout: idleTimeout, open: map[*connection]*usage{}}
}

// CheckURL refuses a sink that the address policy is sure to refuse. It looks up no names.
func (p *Pool) CheckURL(text string) error {
	server, err := natssubject.ParseURL(text)
	if err != nil {
		return err
	}
	return p.dialer.Check(server)
}

// Open counts the connections.
func (p *Pool) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open)
}

// Close closes every connection. Attempts in flight fail, and so do later ones.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for c := range p.open {
		p.drop(c, errPoolClosed)
	}
	p.mu.Unlock()
	p.running.Wait()
}

// acquire returns the connection for an attempt with a message of that size. It may still be connecting.
func (p *Pool) acquire(holder *Publisher, size int) (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errPoolClosed
	}
	if holder.current != nil && holder.current.Failure() != nil {
		p.drop(holder.current, errUnused)
	}
	if holder.current == nil {
		holder.current = p.takeIdle(holder.session)
	}
	if holder.current == nil {
		holder.current = p.connect(holder)
	}
	c := holder.current
	u := p.open[c]
	u.holder = holder
	u.attempts++

	switch growth := size - u.buffer; {
	case size <= smallMessage || growth <= 0:
	case p.buffered+growth <= bufferBudget:
		p.buffered, u.buffer = p.buffered+growth, size
	default:
		u.detach()
	}
	return c, nil
}

func (p *Pool) takeIdle(s session) *connection {
	for i, c := range slices.Backward(p.idle) {
		if c.session == s && c.Failure() == nil {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.open[c].expiry.Stop()
			return c
		}
	}
	return nil
}

func (p *Pool) connect(holder *Publisher) *connection {
	c, cluster := newConnection(holder.session), holder.cluster
	p.open[c] = &usage{}
	p.running.Go(func() {
		c.Run(p.dialer, cluster, holder.timeout)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.drop(c, errUnused)
	})
	return c
}

// release ends an attempt's use of a connection.
func (p *Pool) release(holder *Publisher, c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.Connected() {
		holder.cluster = c.Cluster()
	}
	u := p.open[c]
	if u == nil {
		return
	}
	u.attempts--
	switch {
	case u.attempts > 0:
	case u.holder == nil || !c.Connected() || c.Failure() != nil:
		p.drop(c, errUnused)
	default:
		u.detach()
		p.keepIdle(c, u)
	}
}

func (p *Pool) keepIdle(c *connection, u *usage) {
	if len(p.idle) == MaxIdle {
		p.drop(p.idle[0], errUnused)
	}
	p.idle = append(p.idle, c)
	if u.expiry != nil {
		u.expiry.Reset(p.idleTimeout)
		return
	}
	u.expiry = time.AfterFunc(p.idleTimeout, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if u.attempts == 0 {
			p.drop(c, errUnused)
		}
	})
}

// drop closes a connection and forgets it, unless that has been done.
func (p *Pool) drop(c *connection, cause error) {
	u := p.open[c]
	if u == nil {
		return
	}
	if u.attempts == 0 {
		c.Close(cause)
	} else {
		c.Abort(cause)
	}
	u.detach()
	if u.expiry != nil {
		u.expiry.Stop()
	}
	p.buffered -= u.buffer
	p.idle = slices.DeleteFunc(p.idle, func(other *connection) bool { return other == c })
	delete(p.open, c)
}

// detach makes the holder's next attempt look for a connection again.
func (u *usage) detach() {
	if u.holder != nil {
		u.holder.current, u.holder = nil, nil
	}
}
