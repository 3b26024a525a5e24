package bus

import (
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// A lane reads the part of the log that the router has passed in two cases. A backfill catches up from an earlier
// start; the router leaves the lane alone until then, which keeps the order. A replay reads a range beside the live
// events. Both only fill the backlog, and their cursors are committed with it.

const (
	// maxScans is how many lanes of a shard read the log at a time.
	maxScans = 2
	// scanPause is the wait for the router, when a replay's range reaches beyond it.
	scanPause = retryPause / 10
)

func (l *lane) backfilling() bool { return l.sub.Backfill && !l.progress.Backfilled }

func (l *lane) replaying() bool {
	return l.sub.Replay.Number != 0 && l.progress.Replay.Cursor <= l.sub.Replay.To
}

func (l *lane) backfillCursor() resource.Position { return max(l.progress.Backfill, l.sub.Start) }

func (l *lane) startScans() {
	s := l.shard
	if l.plan == nil || !l.backfilling() && !l.replaying() {
		return
	}
	started := s.scanning[l]
	if s.scanning[l] = started || s.phase == running; !started && s.phase == running {
		s.helpers.Go(l.scan)
	}
}

// unscanned returns the first position that the router or a backfill, and with replays those too, has yet to read.
func (s *shard) unscanned(replays bool) resource.Position {
	first := s.marks.Next
	for l := range s.scanning {
		if l.backfilling() {
			first = min(first, l.backfillCursor())
		}
		if replays && l.replaying() {
			first = min(first, l.progress.Replay.Cursor)
		}
	}
	return first
}

// A scanStep is a stretch of the log to read for a lane, and what to look for there.
type scanStep struct {
	from, until resource.Position
	matchers    []*matcher
	replay      uint32 // 0 for a backfill
}

func (l *lane) scan() {
	s := l.shard
	for s.awaitRoom(s.ctx) == nil {
		step, ok := l.nextScanStep()
		if !ok {
			return
		}
		if step.from >= step.until {
			sleep(s.ctx, scanPause)
		} else if err := l.scanOnce(s.ctx, step); err != nil {
			sleep(s.ctx, retryPause)
		}
	}
}

func (l *lane) nextScanStep() (scanStep, bool) {
	s := l.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.removed || s.phase != running {
		return scanStep{}, false
	}
	// What lies before the floor may be trimmed at any moment, and so may not enter the backlog.
	floor := resource.At(s.marks.Floor, 0)
	if l.backfilling() && l.plan != nil {
		if from := max(l.backfillCursor(), floor); from < s.marks.Next {
			return scanStep{from: from, until: s.marks.Next, matchers: l.matchers}, true
		}
		l.progress.Backfilled = true
		l.touch()
	}
	if r := &l.progress.Replay; r.Number != 0 && r.Cursor < floor {
		r.Cursor = floor
		l.touch()
	}
	if !l.replaying() || l.plan == nil {
		delete(s.scanning, l)
		return scanStep{}, false
	}
	return scanStep{
		from: l.progress.Replay.Cursor, until: min(l.sub.Replay.To+1, s.marks.Next),
		matchers: []*matcher{{filter: l.plan.Filter, until: forever}}, replay: l.sub.Replay.Number,
	}, true
}

func (l *lane) scanOnce(ctx context.Context, step scanStep) error {
	s := l.shard
	select {
	case s.scanTurns <- struct{}{}:
		defer func() { <-s.scanTurns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	packs, next, err := s.log.read(ctx, step.from.Seq(), int(min((step.until-1).Seq()-step.from.Seq()+1, scanPacks)))
	if err != nil {
		return err
	}
	entries, events := step.search(packs)

	s.mu.Lock()
	defer l.pumpAndUnlock()
	if l.removed || s.phase != running || step.replay != 0 && step.replay != l.progress.Replay.Number {
		return nil
	}
	now := nowMillis()
	for i, entry := range entries {
		l.take(entry, events[i], now)
	}
	if cursor := min(max(resource.At(next, 0), step.from), step.until); step.replay == 0 {
		l.progress.Backfill = cursor
	} else {
		l.progress.Replay.Cursor = cursor
		l.progress.Replay.Matched += uint64(len(entries))
	}
	l.touch()
	return nil
}

// scanPacks bounds what one step hands to a lane under the lock.
const scanPacks = 64

func (step scanStep) search(packs []*store.Pack) (entries []backlog.Entry, events []event.Event) {
	now := nowMillis()
	for _, pack := range packs {
		for i, item := range pack.Items {
			p := resource.At(pack.Seq, i)
			matches := func(m *matcher) bool { return m.covers(p) && m.filter.Match(item.Event) }
			if p >= step.from && p < step.until && !item.Private() && slices.ContainsFunc(step.matchers, matches) {
				entry := newEntry(p, item.Event, now)
				entry.Replay = step.replay
				entries, events = append(entries, entry), append(events, item.Event)
			}
		}
	}
	return entries, events
}
