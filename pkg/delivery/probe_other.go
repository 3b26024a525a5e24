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

// send writes a request, or returns errStale if the sink closed the connection or spoke while it was idle.
func (c *conn) send(request []byte, deadline time.Time) error {
	if c.keptAlive() && time.Since(c.idleSince) >= probeAfter && !c.quiet() {
		return errStale
	}
	if err := c.socket.SetDeadline(deadline); err != nil {
		return err
	}
	_, err := c.stream.Write(request)
	return err
}

func (c *conn) quiet() bool {
	if c.socket.SetReadDeadline(time.Now().Add(time.Millisecond)) != nil {
		return false
	}
	_, err := c.socket.Read(c.probe[:])
	return errors.Is(err, os.ErrDeadlineExceeded)
}
