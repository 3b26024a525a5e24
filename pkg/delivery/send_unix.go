//go:build unix

package delivery

import (
	"errors"
	"syscall"
	"time"
)

// sendState holds what send would otherwise allocate on each call.
type sendState struct {
	socket  syscall.RawConn
	step    func(fd uintptr) (done bool)
	request []byte // nil once it has been dealt with
	written int
	err     error
}

// send writes a request, but nothing if the sink closed the connection or spoke while it was idle. The read that
// finds this out also stands for the empty one with which a wait for the answer has to begin.
func (c *conn) send(request []byte, deadline time.Time) (written int, err error) {
	p := &c.sendState
	if p.socket == nil {
		if p.socket, err = c.socket.SyscallConn(); err != nil {
			return 0, err
		}
		p.step = c.checkAndWrite
	}
	if err := c.socket.SetDeadline(deadline); err != nil {
		return 0, err
	}
	p.request = request
	err = p.socket.Read(p.step)
	if p.request != nil {
		return 0, err
	}
	return p.written, p.err // An error in waiting comes again when the answer is read.
}

// checkAndWrite is called again when there is something to read, unless it reports that it is done.
func (c *conn) checkAndWrite(fd uintptr) (done bool) {
	p := &c.sendState
	request := p.request
	p.request = nil
	if request == nil {
		return true
	}
	if c.keptAlive() && !quiet(fd) {
		p.written, p.err = 0, errStale
		return true
	}
	p.written, p.err = c.stream.Write(request)
	return p.err != nil || !c.keptAlive()
}

func quiet(fd uintptr) bool {
	var b [1]byte
	_, err := syscall.Read(int(fd), b[:]) // The socket does not block.
	return errors.Is(err, syscall.EAGAIN)
}
