package delivery

import (
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

// pool keeps idle connections. Each is in two rings, oldest first: that of all, and that of its origin.
type pool struct {
	mu       sync.Mutex // guards all below, and the links of every connection in the rings
	capacity int
	size     int
	all      *link
	origins  map[webhook.Origin]*link
	sweeper  *time.Timer // nil when no sweep is due
}

func newPool(capacity int) *pool {
	return &pool{capacity: capacity, all: newRing(), origins: map[webhook.Origin]*link{}}
}

// take returns a connection to the origin, or nil. It closes at most one that has expired, which the caller's new
// connection then replaces.
func (p *pool) take(origin webhook.Origin) *conn {
	c := p.takeNewest(origin)
	if c != nil && c.expired(time.Now()) {
		c.close()
		return nil
	}
	return c
}

// takeNewest prefers the connection that was used last, so that spare ones stay idle and are swept.
func (p *pool) takeNewest(origin webhook.Origin) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	ring := p.origins[origin]
	if ring == nil {
		return nil
	}
	c := ring.prev.conn
	p.remove(c)
	return c
}

// put keeps a connection, closing the oldest if the pool is full.
func (p *pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	ring := p.origins[c.origin]
	if ring == nil {
		ring = newRing()
		p.origins[c.origin] = ring
	}
	ring.push(&c.inOrigin)
	p.all.push(&c.inAll)
	p.size++
	var evicted *conn
	if p.size > p.capacity {
		evicted = p.all.next.conn
		p.remove(evicted)
	} else if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleTimeout, p.sweep)
	}
	p.mu.Unlock()
	if evicted != nil {
		evicted.close()
	}
}

// sweep closes the connections that have been idle for idleTimeout, and all of them once the pool is closed.
func (p *pool) sweep() {
	var expired []*conn
	p.mu.Lock()
	if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
	for p.size > 0 {
		oldest := p.all.next.conn
		if left := idleTimeout - time.Since(oldest.idleSince); left > 0 && p.capacity > 0 {
			p.sweeper = time.AfterFunc(left, p.sweep)
			break
		}
		p.remove(oldest)
		expired = append(expired, oldest)
	}
	p.mu.Unlock()
	for _, c := range expired {
		c.close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.capacity = 0
	p.mu.Unlock()
	p.sweep()
}

func (p *pool) remove(c *conn) {
	if onlyOne := c.inOrigin.next == c.inOrigin.prev; onlyOne {
		delete(p.origins, c.origin)
	}
	c.inOrigin.unlink()
	c.inAll.unlink()
	p.size--
}

// link is a place in a ring; the ring's head has no connection. Unlike container/list, it allocates nothing per use.
type link struct {
	prev, next *link
	conn       *conn
}

func newRing() *link {
	head := &link{}
	head.prev, head.next = head, head
	return head
}

func (l *link) push(last *link) {
	last.prev, last.next = l.prev, l
	l.prev.next, l.prev = last, last
}

func (l *link) unlink() {
	l.prev.next, l.next.prev = l.next, l.prev
	l.prev, l.next = nil, nil
}
