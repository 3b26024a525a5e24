package delivery

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

// The wait for a reset is two round trips, within these bounds.
const (
	minResetWait = 10 * time.Millisecond
	maxResetWait = 500 * time.Millisecond
)

var (
	errStale    = errors.New("the kept-alive connection was closed before the request arrived")
	errNoAnswer = errors.New("the sink closed the connection without answering")
)

// conn is an HTTP/1.1 connection, used by one attempt at a time. It has no goroutine, and while idle no buffer, which
// is what makes it cheaper than a connection of net/http's Transport.
type conn struct {
	origin    webhook.Origin
	socket    *net.TCPConn
	stream    net.Conn // the socket, or TLS over it
	sendState sendState
	dialTime  time.Duration

	retireAt        time.Time     // it starts no request from then on
	idleLimit       time.Duration // how long it may wait for the next request
	idleSince       time.Time     // zero until it has been kept alive
	inAll, inOrigin link
}

func newConn(origin webhook.Origin, socket *net.TCPConn, dialTime time.Duration) *conn {
	c := &conn{origin: origin, socket: socket, stream: socket, dialTime: dialTime}
	c.retireAt, c.idleLimit = time.Now().Add(lifetime()), idleTimeout
	c.inAll.conn, c.inOrigin.conn = c, c
	return c
}

func (c *conn) keptAlive() bool { return !c.idleSince.IsZero() }

// close skips TLS's closing alert, whose write could block.
func (c *conn) close() { c.socket.Close() }

// roundTrip writes the request and reads the answer into a. It returns errStale if the request is safe to repeat.
func (c *conn) roundTrip(request []byte, deadline time.Time, a *answer) error {
	if written, err := c.send(request, deadline); err != nil {
		// A sink may answer, with 413 or 401, and stop reading before the request is all written.
		if written > 0 && c.socket.SetReadDeadline(time.Now().Add(bodyWait)) == nil && a.read(c.stream, deadline) == nil {
			a.keepAlive = false
			return nil
		}
		if c.keptAlive() && (written == 0 || a.received == 0 && !errors.Is(err, os.ErrDeadlineExceeded)) {
			return errStale // No sink can have processed a request that it did not get whole.
		}
		return fmt.Errorf("writing the request: %w", err)
	}
	err := a.read(c.stream, deadline)
	if a.received == 0 && errors.Is(err, io.EOF) {
		if c.keptAlive() && c.wasReset() {
			return errStale
		}
		return errNoAnswer
	}
	if err == nil && c.origin.TLS {
		a.keepAlive = a.keepAlive && c.drained(a)
	}
	return err
}

// drained reports whether TLS holds back no record that came with the answer, where send could not see it.
func (c *conn) drained(a *answer) bool {
	if c.socket.SetReadDeadline(time.Unix(1, 0)) != nil {
		return false
	}
	_, err := a.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// wasReset tells apart the two causes of a connection that ends without an answer. A sink that closed it before the
// request arrived follows up with a reset, because nobody is there to read; one that read the request first does not.
func (c *conn) wasReset() bool {
	giveUp := time.Now().Add(min(max(2*c.dialTime, minResetWait), maxResetWait))
	for pause := time.Millisecond; ; pause *= 2 {
		// An empty write sends nothing, but reports the socket's error.
		if _, err := c.socket.Write(nil); err != nil {
			return !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, net.ErrClosed)
		}
		left := time.Until(giveUp)
		if left <= 0 {
			return false
		}
		time.Sleep(min(pause, left))
	}
}
