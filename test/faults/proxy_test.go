//go:build unix && !race

package faults

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A proxy is a network link that can be cut. It also gives a server one address across restarts, so that no test
// has to guess a free port.
type proxy struct {
	listener net.Listener
	working  sync.WaitGroup

	upstreamRate atomic.Int64 // bytes a second toward the server; 0 is no limit

	mu      sync.Mutex
	mended  *sync.Cond
	target  string // empty while there is nothing behind it
	severed bool
	closed  bool
	conns   map[net.Conn]bool
}

func newProxy(t *testing.T) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &proxy{listener: listener, conns: map[net.Conn]bool{}}
	p.mended = sync.NewCond(&p.mu)
	p.working.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.working.Go(func() { p.relay(conn) })
		}
	})
	t.Cleanup(p.close)
	return p
}

func (p *proxy) address() string { return p.listener.Addr().String() }

func (p *proxy) leadTo(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// sever holds back all traffic and tells neither side, as a dead switch would. Mending delivers it late.
func (p *proxy) sever(severed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.severed = severed
	p.mended.Broadcast()
}

// passage waits until the link is whole, and returns where it leads.
func (p *proxy) passage() (target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.severed && !p.closed {
		p.mended.Wait()
	}
	return p.target
}

func (p *proxy) relay(near net.Conn) {
	defer p.track(near)()
	target := p.passage()
	if target == "" {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer p.track(far)()
	p.working.Go(func() { p.pump(near, far, new(atomic.Int64)) })
	p.pump(far, near, &p.upstreamRate)
}

func (p *proxy) pump(to, from net.Conn, rate *atomic.Int64) {
	defer to.Close()
	var free time.Time // when the link has carried all that it was given
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if limit := rate.Load(); limit > 0 {
			// A little idle time carries over, to make up for sleeps that run long.
			lead := max(time.Until(free), -50*time.Millisecond)
			free = time.Now().Add(lead + time.Duration(n)*time.Second/time.Duration(limit))
			time.Sleep(time.Until(free))
		}
		p.passage()
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (p *proxy) track(conn net.Conn) (drop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[conn] = true; p.closed {
		conn.Close()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, conn)
		conn.Close()
	}
}

func (p *proxy) close() {
	p.listener.Close()
	p.mu.Lock()
	p.closed, p.target = true, ""
	for conn := range p.conns {
		conn.Close()
	}
	p.mended.Broadcast()
	p.mu.Unlock()
	p.working.Wait()
}
