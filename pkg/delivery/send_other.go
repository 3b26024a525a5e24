//go:build !unix

package delivery

import (
	"errors"
	"os"
	"time"
)

// A read that cannot return at once costs a millisecond, so a connection in steady use is spared it.
const checkAfterIdle = 50 * time.Millisecond

// sendState is the buffer for the read that checks an idle connection.
type sendState [1]byte

// send writes a request, but nothing if the sink closed the connection or spoke while it was idle.
func (c *conn) send(request []byte, deadline time.Time) (written int, err error) {
	if c.keptAlive() && time.Since(c.idleSince) >= checkAfterIdle && !c.quiet() {
		return 0, errStale
	}
	if err := c.socket.SetDeadline(deadline); err != nil {
		return 0, err
	}
	return c.stream.Write(request)
}

func (c *conn) quiet() bool {
	if c.socket.SetReadDeadline(time.Now().Add(time.Millisecond)) != nil {
		return false
	}
	_, err := c.socket.Read(c.sendState[:])
	return errors.Is(err, os.ErrDeadlineExceeded)
}
