//go:build unix

package delivery

import (
	"errors"
	"syscall"
	"time"
)

// probe holds what send would otherwise allocate on each call.
type probe struct {
	socket  syscall.RawConn
	step    func(fd uintptr) (done bool)
	request []byte // nil once it has been dealt with
	written int
	err     error
}

// send writes a request, but nothing if the sink closed the connection or spoke while it was idle. The read that
// finds this out also stands for the empty one with which a wait for the answer has to begin.
func (c *conn) send(request []byte, deadline time.Time) (written int, err error) {
	p := &c.probe
	if p.socket == nil {
		if p.socket, err = c.socket.SyscallConn(); err != nil {
			return 0, err
		}
		p.step = c.probeAndWrite
	}
	if err := c.socket.SetDeadline(deadline); err != nil {
		return 0, err
	}
	p.request = request
	if err := p.socket.Read(p.step); p.request != nil {
		return 0, err
	}
	return p.written, p.err // an error in waiting is the reader's to report
}

// probeAndWrite is called again when there is something to read, unless it reports that it is done.
func (c *conn) probeAndWrite(fd uintptr) (done bool) {
	p := &c.probe
	request := p.request
	if p.request = nil; request == nil {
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
	_, err := syscall.Read(int(fd), b[:]) // the socket does not block
	return errors.Is(err, syscall.EAGAIN)
}
