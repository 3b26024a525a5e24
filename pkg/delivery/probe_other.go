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

// quiet reports whether the sink has neither closed an idle connection nor sent anything on it.
func (c *conn) quiet() bool {
	if time.Since(c.idleSince) < probeAfter {
		return true
	}
	if c.socket.SetReadDeadline(time.Now().Add(time.Millisecond)) != nil {
		return false
	}
	_, err := c.socket.Read(c.probe[:])
	return errors.Is(err, os.ErrDeadlineExceeded)
}
