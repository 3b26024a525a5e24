package eventlog

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/dedup"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// windowPatience is how long a pack may wait for its turn and for the index. It is longer than the store's own
	// patience, so that an outage is reported as one.
	windowPatience = 15 * time.Second
	// commitPause is the wait for another replica's write that a cluster has taken and not yet stored.
	commitPause = 2 * time.Millisecond
)

// A sifting is the check of some items against the log up to a sequence number.
type sifting struct {
	fresh    []store.Item
	verdicts []dedup.Verdict
	upTo     uint64
}

func (win *window) sift(ctx context.Context, items []store.Item) (s sifting, err error) {
	err = win.catchUp(ctx, func() error {
		s.fresh, s.verdicts = win.index.Sift(items)
		s.upTo = win.next - 1
		// Only an answer that rests on the index has to wait for a check of it.
		if len(s.fresh) == len(items) || !win.mayBeOutdated() {
			return nil
		}
		err := win.forgetReplaced(ctx)
		s.fresh, s.verdicts = win.index.Sift(items)
		return err
	})
	return s, win.explain(ctx, err)
}

// explain gives the cause of an error that came when windowPatience was over.
func (win *window) explain(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return refusal.New(refusal.ErrUnavailable,
			"this replica has not caught up with the log of the bus %q, which its dedupwindow needs: try again shortly", win.log.name)
	}
	return err
}

// siftSurely is sift with the leader's word if all the items are duplicates. Without a write, only asking shows whether
// an external server still has the first copies.
func (w *writer) siftSurely(ctx context.Context, win *window, items []store.Item) (sifting, error) {
	s, err := win.sift(ctx, items)
	if err != nil || len(s.fresh) > 0 || !w.log.logs.config.Store.Shared() {
		return s, err
	}
	if err := w.checkEnd(ctx, win); err != nil {
		return s, err
	}
	return win.sift(ctx, items)
}

// placements says where the items are, given where the fresh ones went.
func (s sifting) placements(seq uint64) []Placement {
	placed := make([]Placement, len(s.verdicts))
	for i, v := range s.verdicts {
		placed[i] = Placement{v.Stored, v.Duplicate}
		if v.Stored == 0 {
			placed[i].Position = resource.At(seq, v.Fresh)
		}
	}
	return placed
}

// writeNew stores, as one pack, those of the items that the window does not have. The log takes the pack only if it has
// not grown since the check, so two replicas cannot both find an event to be new.
func (w *writer) writeNew(win *window, items []store.Item) ([]Placement, error) {
	g := w.log
	ctx, cancel := context.WithTimeout(g.logs.ctx, windowPatience)
	defer cancel()
	ticket := win.turns.Draw()
	defer func() { win.turns.Return(ticket, g.KnownHead()) }()
	for {
		win.turns.Await(ctx, ticket)
		s, err := w.siftSurely(ctx, win, items)
		if err != nil || len(s.fresh) == 0 {
			return s.placements(0), err
		}
		appended, err := w.write(g.draft(s.fresh).After(s.upTo), s.fresh)
		if !errors.Is(err, store.ErrConflict) {
			return s.placements(appended.Seq), err
		}
		if err := w.checkEnd(ctx, win); err != nil {
			return nil, err
		}
		if g.KnownHead() == s.upTo {
			background.Sleep(ctx, commitPause)
		}
	}
}

// writeNamed is writeNew for one item, beside replicas of format 1. Those have no index and take no turns, and leave it
// to the server to know a duplicate by its message's ID. The index is asked too, for the packs of a replica that has
// heard before this one that the last of them has gone.
func (w *writer) writeNamed(win *window, item store.Item) ([]Placement, error) {
	ctx, cancel := context.WithTimeout(w.log.logs.ctx, windowPatience)
	defer cancel()
	s, err := w.siftSurely(ctx, win, []store.Item{item})
	if err != nil || len(s.fresh) == 0 {
		return s.placements(0), err
	}
	appended, err := w.write(w.log.draft(s.fresh).NamedFor(item.Event), s.fresh)
	return []Placement{{resource.At(appended.Seq, 0), appended.Pack == nil}}, err
}
