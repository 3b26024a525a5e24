package eventlog

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

// An external server can lose a log, or its end, and other packs then take the numbers of the lost ones. A producer that
// sends those events again must not be told that they are stored.

// restartPause is less than a server needs to come back. So a log that has grown without such a pause has lost nothing.
const restartPause = 100 * time.Millisecond

// askLeader learns where the log ends.
func (win *window) askLeader(ctx context.Context) (store.Extent, error) {
	head := win.log.KnownHead()
	extent, err := win.log.Extent(ctx)
	if err != nil {
		return extent, err
	}
	return extent, win.locked(ctx, func() error {
		win.forgetIfRemade(extent, head)
		return nil
	})
}

// forgetIfRemade takes the head that was known before the extent was asked for. It needs the lock.
func (win *window) forgetIfRemade(extent store.Extent, head uint64) {
	if !extent.Created.Equal(win.created) {
		win.index.Forget(0, extent.First-1)
		win.index.Forget(extent.Last+1, head)
		win.created, win.lastContact = extent.Created, time.Time{}
	}
}

// mayBeOutdated needs the lock.
func (win *window) mayBeOutdated() bool {
	return win.log.logs.config.Store.Shared() && time.Since(win.lastContact) >= restartPause
}

// forgetReplaced makes sure, after a pause, that the newest packs of the index are still those of the log. Another replica
// may have padded a lost end, which leaves no other sign. It needs the lock.
func (win *window) forgetReplaced(ctx context.Context) error {
	g := win.log
	if !win.mayBeOutdated() {
		return nil
	}
	began, head := time.Now(), g.KnownHead()
	extent, err := g.Extent(ctx)
	if err != nil {
		return err
	}
	win.forgetIfRemade(extent, head)
	win.index.ForgetEnd(func(seq uint64, accepted time.Time) bool {
		if err != nil || seq < extent.First || seq > extent.Last {
			return false
		}
		var lost bool
		lost, err = g.hasLost(ctx, seq, accepted)
		return lost
	})
	// A log that ends too early proves nothing yet, since a leader may lag. The next write shows which it is.
	if err == nil && extent.Last >= win.next-1 {
		win.lastContact = began
	}
	return err
}

// hasLost reports whether the log has a gap or another pack at seq, in place of the one that was accepted at the given time.
func (g *Log) hasLost(ctx context.Context, seq uint64, accepted time.Time) (bool, error) {
	// The cache may still have the lost pack.
	p, err := g.stored.Get(ctx, seq)
	if errors.Is(err, store.ErrNotFound) {
		extent, err := g.Extent(ctx)
		return err == nil && seq >= extent.First, err
	}
	return err == nil && !p.Accepted.Equal(accepted), err
}

// forget is for a log that has lost the packs from first to last.
func (win *window) forget(ctx context.Context, first, last uint64) error {
	return win.locked(ctx, func() error {
		win.index.Forget(first, last)
		return nil
	})
}

// checkEnd learns where the log ends, and makes up for an end that it has lost.
func (w *writer) checkEnd(ctx context.Context, win *window) error {
	g := w.log
	head := g.KnownHead()
	extent, err := win.askLeader(ctx)
	if err != nil {
		return win.explain(ctx, err)
	}
	if extent.Last < head {
		_, err = w.write(g.draft(nil), nil)
	}
	return err
}
