//go:build unix

package delivery

import (
	"errors"
	"syscall"
)

// probe holds what quiet would otherwise allocate on each call.
type probe struct {
	socket syscall.RawConn
	read   func(fd uintptr)
	err    error
}

// quiet reports whether the sink has neither closed an idle connection nor sent anything on it.
func (c *conn) quiet() bool {
	p := &c.probe
	if p.socket == nil {
		socket, err := c.socket.SyscallConn()
		if err != nil {
			return false
		}
		p.socket = socket
		p.read = func(fd uintptr) {
			var b [1]byte
			_, p.err = syscall.Read(int(fd), b[:]) // the socket does not block
		}
	}
	return p.socket.Control(p.read) == nil && errors.Is(p.err, syscall.EAGAIN)
}
