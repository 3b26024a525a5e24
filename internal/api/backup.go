package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// backupWriteTimeout drops a client that has stopped reading its backup. It is for a piece of backupPiece bytes, so a
	// slow client has as long as it needs.
	backupWriteTimeout = time.Minute
	backupPiece        = 64 << 10
	// backupGrace is how long a stop waits to tell a client why its backup ends.
	backupGrace = time.Second
)

// backup streams a backup. It does not follow the request's context: a client that has gone fails the next write.
func (s *Server) backup(c call) error {
	ctx, cancel := context.WithCancelCause(c.ctx())
	defer cancel(nil)
	out := &download{w: c.w, control: http.NewResponseController(c.w)}
	defer out.end()
	defer context.AfterFunc(s.draining, func() {
		cancel(errStopping)
		out.cutShort()
	})()

	err := c.engine.Backup(ctx, out)
	if !out.begun {
		return err
	}
	abortIf(err)
	return nil
}

// A download is the body of a backup. It sends the headers with the first bytes, so that an error before those is
// answered as usual.
type download struct {
	w       http.ResponseWriter
	control *http.ResponseController
	begun   bool

	// mu guards the connection's write deadline, which no longer moves once fixed is set.
	mu    sync.Mutex
	fixed bool
}

func (d *download) Write(p []byte) (n int, err error) {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Disposition", time.Now().UTC().Format(`attachment; filename="eventbus-20060102T150405Z.backup"`))
		d.w.Header().Set("X-Accel-Buffering", "no") // or nginx would keep a copy, secrets and all, on its disk
		writeHeader(d.w, http.StatusOK, "application/octet-stream")
	}
	for n < len(p) && err == nil {
		var written int
		if err = d.setDeadline(backupWriteTimeout); err == nil {
			written, err = d.w.Write(p[n:min(n+backupPiece, len(p))])
		}
		n += written
	}
	if err == nil {
		err = d.control.Flush()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, fmt.Errorf("the client stopped reading: %w", err)
	}
	return n, err
}

func (d *download) setDeadline(timeout time.Duration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fixed {
		return nil
	}
	d.fixed = timeout == backupGrace
	return d.control.SetWriteDeadline(time.Now().Add(timeout))
}

// cutShort ends a write that waits for a stalled client.
func (d *download) cutShort() {
	_ = d.setDeadline(backupGrace) // It fails only if the connection has gone, which ends the write too.
}

// end keeps a late cutShort away from the response, which must not be touched after its handler has returned.
func (d *download) end() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fixed = true
}
