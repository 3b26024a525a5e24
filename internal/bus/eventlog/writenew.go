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
	err = win.catchUp(ctx, func() {
		s.fresh, s.verdicts = win.index.Sift(items)
		s.upTo = win.next - 1
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = refusal.New(refusal.ErrUnavailable,
			"this replica has not caught up with the log of the bus %q, which its dedupwindow needs: try again shortly", win.log.name)
	}
	return s, err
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
	// Without a write, only asking shows whether an external server still has the first copies.
	endChecked := !g.logs.config.Store.Shared()
	for {
		win.turns.Await(ctx, ticket)
		s, err := win.sift(ctx, items)
		switch {
		case err != nil:
			return nil, err
		case len(s.fresh) > 0:
			appended, err := w.write(g.draft(s.fresh).After(s.upTo), s.fresh)
			if !errors.Is(err, store.ErrConflict) {
				return s.placements(appended.Seq), err
			}
		case endChecked:
			return s.placements(0), nil
		}
		if err := w.checkEnd(); err != nil {
			return nil, err
		}
		endChecked = true
		if len(s.fresh) > 0 && g.KnownHead() == s.upTo {
			background.Sleep(ctx, commitPause)
		}
	}
}

// checkEnd learns where the log ends, and makes up for an end that it has lost.
func (w *writer) checkEnd() error {
	g := w.log
	head := g.KnownHead()
	extent, err := g.Extent(g.logs.ctx)
	if err == nil && extent.Last < head {
		_, err = w.write(g.draft(nil), nil)
	}
	return err
}

// writeNamed is writeNew for one item, beside replicas of format 1. Those have no index and take no turns, and leave it
// to the server to know a duplicate by its message's ID. The index is asked too, for the packs of a replica that has
// heard before this one that the last of them has gone.
func (w *writer) writeNamed(win *window, item store.Item) ([]Placement, error) {
	ctx, cancel := context.WithTimeout(w.log.logs.ctx, windowPatience)
	defer cancel()
	s, err := win.sift(ctx, []store.Item{item})
	if err != nil || len(s.fresh) == 0 {
		return s.placements(0), err
	}
	appended, err := w.write(w.log.draft(s.fresh).NamedFor(item.Event), s.fresh)
	return []Placement{{resource.At(appended.Seq, 0), appended.Pack == nil}}, err
}
