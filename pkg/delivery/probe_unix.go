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
	err     error
}

// send writes a request, or returns errStale if the sink closed the connection or spoke while it was idle. The read
// that finds this out also stands for the empty one with which a wait for the answer has to begin.
func (c *conn) send(request []byte, deadline time.Time) (err error) {
	p := &c.probe
	if p.socket == nil {
		if p.socket, err = c.socket.SyscallConn(); err != nil {
			return err
		}
		p.step = c.probeAndWrite
	}
	if err := c.socket.SetDeadline(deadline); err != nil {
		return err
	}
	p.request = request
	if err := p.socket.Read(p.step); p.request != nil {
		return err
	}
	return p.err // an error in waiting is the reader's to report
}

// probeAndWrite is called again when there is something to read, unless it reports that it is done.
func (c *conn) probeAndWrite(fd uintptr) (done bool) {
	p := &c.probe
	request := p.request
	if p.request = nil; request == nil {
		return true
	}
	if !c.keptAlive() {
		_, p.err = c.stream.Write(request)
		return true
	}
	var b [1]byte
	if _, err := syscall.Read(int(fd), b[:]); errors.Is(err, syscall.EAGAIN) { // the socket does not block
		_, p.err = c.stream.Write(request)
	} else {
		p.err = errStale
	}
	return p.err != nil
}
