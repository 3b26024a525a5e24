// Package express serves plain POST requests in front of an http.Server, which gets every other kind. For each
// request net/http starts a goroutine, makes a context and copies the headers, which is a fifth of what a small
// event costs on its whole way to a sink.
package express

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
)

// A Listener serves each connection until a request comes that is not for it. Then Accept returns that connection,
// with the request unread.
type Listener struct {
	net.Listener
	server *http.Server
	takes  func(path string) bool

	passed  chan accepted
	closing chan struct{}
	close   func() error

	mu      sync.Mutex
	conns   map[*conn]struct{}
	serving sync.WaitGroup
}

type accepted struct {
	socket net.Conn
	err    error
}

// Listen starts to accept connections for the server, whose handler, ConnState, ErrorLog and four timeouts must be
// set. On the paths that it takes, the handler gets a request that has no context and is reused once it returns, and
// its answer must have a body's Content-Type and cannot be streamed.
func Listen(inner net.Listener, server *http.Server, takes func(path string) bool) *Listener {
	l := &Listener{
		Listener: inner, server: server, takes: takes,
		passed: make(chan accepted), closing: make(chan struct{}), conns: map[*conn]struct{}{},
	}
	l.close = sync.OnceValue(func() error {
		close(l.closing)
		l.each((*conn).closeIfIdle)
		return inner.Close()
	})
	l.serving.Go(l.accept)
	return l
}

func (l *Listener) accept() {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			// The server decides whether to go on, and its pause after an error is ours too.
			if !l.pass(accepted{err: err}) || errors.Is(err, net.ErrClosed) {
				return
			}
			continue
		}
		c := newConn(l, socket)
		l.mu.Lock()
		l.conns[c] = struct{}{}
		l.mu.Unlock()
		l.server.ConnState(socket, http.StateNew)
		l.serving.Go(func() { l.serve(c) })
	}
}

func (l *Listener) serve(c *conn) {
	rest := c.serve()
	l.mu.Lock()
	delete(l.conns, c)
	l.mu.Unlock()
	l.server.ConnState(c.socket, http.StateClosed) // the server counts what it accepts as new
	if rest == nil || !l.pass(accepted{socket: rest}) {
		_ = c.socket.Close()
	}
}

func (l *Listener) pass(a accepted) bool {
	select {
	case l.passed <- a:
		return true
	case <-l.closing:
		return false
	}
}

// Accept returns the next connection that the server has to serve.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.passed:
		return a.socket, a.err
	case <-l.closing:
		return nil, net.ErrClosed
	}
}

// Close ends the connections that are idle, and the others once they have had their answer.
func (l *Listener) Close() error { return l.close() }

// Shutdown is Close, and waits for those answers until ctx ends. Then it cuts them off.
func (l *Listener) Shutdown(ctx context.Context) {
	_ = l.Close()
	served := make(chan struct{})
	go func() {
		l.serving.Wait()
		close(served)
	}()
	select {
	case <-served:
	case <-ctx.Done():
		l.each(func(c *conn) { _ = c.socket.Close() })
	}
}

func (l *Listener) closed() bool {
	select {
	case <-l.closing:
		return true
	default:
		return false
	}
}

func (l *Listener) each(do func(*conn)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		do(c)
	}
}
