package express

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// A conn is a client's connection, with the memory that its requests share.
type conn struct {
	listener *Listener
	socket   net.Conn
	reader   *bufio.Reader
	// idle is taken either by the next request or by closeIfIdle, so a request is served whole or not at all.
	idle atomic.Bool

	request request
	body    body
	answer  answer
}

func newConn(l *Listener, socket net.Conn) *conn {
	c := &conn{listener: l, socket: socket, reader: bufio.NewReader(socket)}
	c.body.reader = c.reader
	c.request.Body, c.request.RemoteAddr = &c.body, socket.RemoteAddr().String()
	return c
}

// serve returns the rest of the connection at the first request that is not for it, and nil at its end.
func (c *conn) serve() (rest net.Conn) {
	server := c.listener.server
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // any value may be raised
			server.ErrorLog.Printf("panic serving %s: %v\n%s", c.request.RemoteAddr, cause, debug.Stack())
		}
	}()
	for first, patience := true, server.ReadHeaderTimeout; c.await(patience); first, patience = false, server.IdleTimeout {
		arrived, _ := c.reader.Peek(c.reader.Buffered())
		size, ok := c.request.parse(arrived)
		if !ok || !c.listener.takes(c.request.URL.Path) {
			return &rewound{c.socket, bytes.Clone(arrived)}
		}
		if first {
			// A stopping server may close a connection that it still takes for new.
			if server.ConnState(c.socket, http.StateActive); c.listener.closed() {
				break
			}
		}
		if _, err := c.reader.Discard(size); err != nil || !c.exchange() {
			break
		}
	}
	return nil
}

// await reports whether a request has begun to arrive. It skips the empty lines that HTTP allows before one.
func (c *conn) await(patience time.Duration) bool {
	c.idle.Store(true)
	if c.listener.closed() || c.socket.SetReadDeadline(time.Now().Add(patience)) != nil {
		return false
	}
	for range len("\r\n\r\n") + 1 {
		b, err := c.reader.ReadByte()
		if err != nil {
			return false
		}
		if b != '\r' && b != '\n' {
			break
		}
	}
	return c.reader.UnreadByte() == nil && c.idle.Swap(false)
}

func (c *conn) closeIfIdle() {
	if c.idle.Swap(false) {
		_ = c.socket.Close()
	}
}

// exchange serves the request whose head has been read, and reports whether another may follow.
func (c *conn) exchange() bool {
	server, began := c.listener.server, time.Now()
	c.body.left = int(c.request.ContentLength)
	if c.body.left > c.reader.Buffered() && c.socket.SetReadDeadline(began.Add(server.ReadTimeout)) != nil {
		return false
	}
	c.answer.reset()
	server.Handler.ServeHTTP(&c.answer, &c.request.Request)
	last := c.body.err != nil || c.listener.closed() || c.answer.header.Get("Connection") == "close"
	if c.socket.SetWriteDeadline(began.Add(server.WriteTimeout)) != nil || c.answer.send(c.socket, last) != nil {
		return false
	}
	// Unread bytes would be taken for the next request, or turn a close into a reset that overtakes the answer.
	_, err := io.Copy(io.Discard, &c.body)
	return err == nil && !last
}

// body reads as many bytes as a request has announced.
type body struct {
	reader *bufio.Reader
	left   int
	err    error
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	if b.err == nil {
		n, b.err = b.reader.Read(p[:min(len(p), b.left)])
		b.left -= n
	}
	if errors.Is(b.err, io.EOF) {
		b.err = io.ErrUnexpectedEOF
	}
	return n, b.err
}

func (*body) Close() error { return nil }

// rewound is a connection with what was read from it put back.
type rewound struct {
	net.Conn
	unread []byte
}

func (r *rewound) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// CloseWrite is how net/http gets a refusal to a client that is still sending.
func (r *rewound) CloseWrite() error {
	if socket, ok := r.Conn.(*net.TCPConn); ok {
		return socket.CloseWrite()
	}
	return nil
}
