package shard

import (
	"cmp"
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxScanHits bounds the matches of one step, over all its lanes.
const maxScanHits = 1 << 17

// A scanner reads a stretch of the log once for all the lanes that are in it, and tries their filters through an index
// of its own. One goroutine uses it.
type scanner struct {
	shard *Shard
	index *dialects.Index[*matcher]
	lanes map[*laneHost]*scannedLane
	steps uint64
	// turn is nil unless the scanner works for one lane with a costly filter. A step then ends with the turn.
	turn *cpu.Turn

	found verdicts
	hits  []hit
}

// A scannedLane is what the scanner keeps for a lane between steps, and what it has found for it in the present one.
type scannedLane struct {
	scanTask
	filters scanFilters
	// listed and served are the last steps in which the lane had something to read, and was read for.
	listed, served uint64
	// greedy is a copy of the host's flag, taken at the start of the step.
	greedy bool

	result lane.ScanResult
	errors []filterError
	why    string
	// undecided is the event at which the filter took too long, or 0.
	undecided resource.Position
}

func newScanner(s *Shard) *scanner {
	return &scanner{shard: s, index: dialects.NewIndex[*matcher](), lanes: map[*laneHost]*scannedLane{}}
}

// step makes one read, and reports whether that worked. The tasks are sorted by position.
func (c *scanner) step(ctx context.Context, tasks []scanTask, overdue bool) bool {
	lanes := c.list(tasks, overdue)
	// Every other read is for the lanes furthest back, which thereby join those ahead of them. The rest go round, so
	// that a short replay does not wait for a long backfill.
	from := lanes[0].step.From.Seq()
	if c.steps%2 == 0 && !overdue {
		from = slices.MinFunc(lanes, func(a, b *scannedLane) int { return cmp.Compare(a.served, b.served) }).step.From.Seq()
	}
	lanes = slices.DeleteFunc(lanes, func(l *scannedLane) bool { return l.step.From.Seq() < from })

	packs, next, err := c.shard.config.Log.Read(ctx, from, int(min((lanes[0].step.Until-1).Seq()-from+1, eventlog.MaxRead)))
	lanes = slices.DeleteFunc(lanes, func(l *scannedLane) bool { return l.step.From.Seq() >= max(next, from+1) })
	for _, l := range lanes {
		l.served, l.result, l.undecided = c.steps, lane.ScanResult{UpTo: l.step.Until, Matches: l.result.Matches[:0]}, 0
		if err != nil && ctx.Err() == nil {
			l.host.reportScanFailure(err)
		}
	}
	if err != nil || next == from {
		return false
	}

	upTo := c.search(lanes, packs, from, next, overdue)
	for _, l := range lanes {
		l.result.UpTo = min(l.result.UpTo, upTo)
		taken := l.host.takeScanned(l.step, l.result, l.errors, l.why)
		l.errors = nil
		// The lists are used again, as long as all together stay near the size of one step.
		if cap(l.result.Matches) > 2*maxScanHits/len(c.lanes) {
			l.result.Matches = nil
		}
		if taken && overdue {
			l.host.input(func(int64) { l.host.stopDecidingLocked() })
		}
	}
	if overdue {
		c.shard.config.Log.MakingRoom()
		c.shard.trimNow.Raise()
	}
	return true
}

// list brings the index up to date with the tasks.
func (c *scanner) list(tasks []scanTask, overdue bool) (lanes []*scannedLane) {
	c.steps++
	for _, task := range tasks {
		l := c.lanes[task.host]
		if l == nil {
			l = &scannedLane{}
			c.lanes[task.host] = l
		}
		l.scanTask, l.listed, l.greedy = task, c.steps, task.host.greedy.Load()
		old := l.filters.matchers
		changed := l.filters.update(task)
		if changed {
			for _, m := range l.filters.matchers {
				m.scanned = l
			}
			c.reindex(old, l.filters.matchers)
		}
		lanes = append(lanes, l)
	}
	for h, l := range c.lanes {
		if l.listed != c.steps && !overdue {
			c.reindex(l.filters.matchers, nil)
			delete(c.lanes, h)
		}
	}
	return lanes
}

func (c *scanner) reindex(old, next []*matcher) {
	for _, m := range old {
		c.index.Remove(m)
	}
	for _, m := range next {
		c.index.Set(m, m.filter)
	}
}

// search goes through the packs of a read, which began at from and ended before next, and returns how far it came.
func (c *scanner) search(lanes []*scannedLane, packs []*store.Pack, from, next uint64, overdue bool) resource.Position {
	var suspended, redoing []*scannedLane
	for _, l := range lanes {
		if l.plan == nil {
			suspended = append(suspended, l)
		}
		if l.step.AddressedUntil != 0 {
			redoing = append(redoing, l)
		}
	}
	hits := 0
	for n, pack := range packs {
		noteRemoved(lanes, from, pack.Seq)
		from = pack.Seq + 1
		for i, item := range pack.Items {
			p := resource.At(pack.Seq, i)
			switch {
			case p < lanes[0].step.From:
			case p > lanes[0].step.From && c.spent(hits, lanes[0]):
				// The next step goes on with these.
				for _, unread := range packs[n:] {
					c.shard.config.Log.Keep(unread)
				}
				return p
			case item.Private():
				for _, l := range redoing {
					if l.wants(p) {
						l.result.Matches = appendAddressed(l.result.Matches, l.step, l.host.uid(), p, item)
					}
				}
			default:
				hits += c.try(p, item, overdue) + len(suspended)
				for _, l := range suspended {
					if l.wants(p) {
						l.miss(resource.Loss{Count: 1, From: p, To: p}, whyUndecided)
					}
				}
			}
		}
	}
	noteRemoved(lanes, from, next)
	return resource.At(next, 0)
}

// spent reports whether a step that has made so many hits has done enough.
func (c *scanner) spent(hits int, first *scannedLane) bool {
	return hits >= maxScanHits || c.turn != nil && (first.undecided != 0 || c.turn.Over())
}

// try gives an event to the lanes whose filters match it, and returns how many hits and errors there were.
func (c *scanner) try(p resource.Position, item store.Item, overdue bool) int {
	if overdue {
		c.matchOverdue(p, item.Event)
	} else {
		// With a turn, the filter has the time to itself.
		c.index.Try(item.Event, &c.found, func(m *matcher) bool { return c.needs(m, p) && (c.turn != nil || !m.host.costly(now())) })
		c.hits = appendHits(c.hits[:0], &c.found)
	}
	errors := 0
	for m, problem := range c.found.Problems() {
		if c.needs(m, p) {
			m.scanned.errors = append(m.scanned.errors, newFilterError(m.host, p, problem))
			errors++
		}
	}
	if len(c.hits) == 0 {
		return errors
	}
	now := now()
	entry := newEntry(p, item, now)
	for _, h := range c.hits {
		switch l := h.scanned; {
		case !c.needs(h.matcher, p):
		case !h.undecided:
			l.result.Matches = append(l.result.Matches, entry)
		case overdue:
			l.miss(resource.Loss{Count: 1, From: p, To: p}, whyUndecided)
		default:
			l.result.UpTo, l.undecided = p, p
			l.host.noteCostly(now)
			if c.turn != nil {
				l.host.greedy.Store(true)
			}
		}
	}
	return len(c.hits) + errors
}

// matchOverdue is an event's last chance. Greedy filters are tried after the others and on an allowance of their own,
// since a lane would otherwise lose the event because they had used up its time.
func (c *scanner) matchOverdue(p resource.Position, ev event.Event) {
	greedy := func(h hit) bool { return h.scanned.greedy }
	c.index.Try(ev, &c.found, func(m *matcher) bool { return c.needs(m, p) && !m.scanned.greedy })
	c.hits = appendHits(c.hits[:0], &c.found)
	if !slices.ContainsFunc(c.hits, func(h hit) bool { return h.undecided && greedy(h) && c.needs(h.matcher, p) }) {
		return
	}
	c.index.Try(ev, &c.found, func(m *matcher) bool { return c.needs(m, p) && m.scanned.greedy })
	again := slices.DeleteFunc(appendHits(nil, &c.found), func(h hit) bool { return !greedy(h) })
	c.hits = append(slices.DeleteFunc(c.hits, greedy), again...)
}

// needs reports whether the present step has any use for a filter's verdict on the event at p.
func (c *scanner) needs(m *matcher, p resource.Position) bool {
	l := m.scanned
	return l.served == c.steps && l.wants(p) && m.appliesIn(l.step, p)
}

func (l *scannedLane) wants(p resource.Position) bool { return p >= l.step.From && p < l.result.UpTo }

func (l *scannedLane) miss(loss resource.Loss, why string) {
	l.result.Missed, l.why = resource.JoinLosses(l.result.Missed, loss), why
}

// noteRemoved counts the messages between two sequence numbers as lost, because the log should have had them.
func noteRemoved(lanes []*scannedLane, from, until uint64) {
	if from >= until {
		return
	}
	for _, l := range lanes {
		first, end := max(resource.At(from, 0), l.step.From), min(resource.At(until, 0), resource.At((l.result.UpTo-1).Seq()+1, 0))
		if first < min(end, l.result.UpTo) {
			l.miss(removedMessages(first, end), whyRemoved)
		}
	}
}
