//go:build !unix

package delivery

import (
	"errors"
	"os"
	"time"
)

// A read that cannot return at once costs a millisecond, so a connection in steady use is spared it.
const probeAfter = 50 * time.Millisecond

type probe [1]byte

// send writes a request, but nothing if the sink closed the connection or spoke while it was idle.
func (c *conn) send(request []byte, deadline time.Time) (written int, err error) {
	if c.keptAlive() && time.Since(c.idleSince) >= probeAfter && !c.quiet() {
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
	_, err := c.socket.Read(c.probe[:])
	return errors.Is(err, os.ErrDeadlineExceeded)
}
