package bus

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// evictGrace is how long an attempt at an event that must go may still run. A sink that hangs must not keep the
// log from being trimmed, and so block ingest.
const evictGrace = 500 * time.Millisecond

// relieveBacklog gives up the oldest tenth of the backlog's span when its store is full.
func (s *shard) relieveBacklog(ctx context.Context) error {
	s.mu.Lock()
	// The store is shared, so memory takes the overflow first: a shard with a small backlog must not pay for
	// another's. And chunks that wait to be deleted will make room by themselves.
	overflow := min(sealInlineAbove, s.engine.store.BacklogBudget())
	full := s.full && int64(s.ledger.Inline()) > overflow && len(s.garbage.chunks) == 0
	var lowest, next uint64
	if full {
		lowest, next, s.full = s.lowestWaiting(s.marks.Next).Seq(), s.marks.Next.Seq(), false
	}
	s.mu.Unlock()
	if !full {
		return nil
	}
	if err := s.evict(ctx, resource.At(lowest+(next-lowest)/10+1, 0), "the backlog reached --max-backlog before the event was delivered"); err != nil {
		return err
	}
	return s.commit(ctx)
}

// evict turns every match before cut into a dead letter.
func (s *shard) evict(ctx context.Context, cut resource.Position, reason string) error {
	lanes := s.beginEviction(cut)
	if len(lanes) == 0 {
		return nil
	}
	defer s.endEviction()
	for began := time.Now(); len(lanes) > 0; {
		burials, load := s.gatherEvicted(&lanes, reason, time.Since(began) > evictGrace)
		// A stop must not cut this write short, or its events would be both dead letters and still waiting.
		err := cmp.Or(s.bury(s.sending, burials, true), ctx.Err())
		if err == nil && load != nil {
			err = load(ctx)
		}
		if err != nil {
			return err
		}
		if len(burials) == 0 && load == nil && len(lanes) > 0 && !sleep(ctx, fullPause) {
			return ctx.Err()
		}
	}
	return nil
}

func (s *shard) beginEviction(cut resource.Position) (lanes []*lane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cut = min(cut, s.marks.Next)
	for _, l := range s.lanes {
		if l.lowest(cut) < cut {
			s.cut, lanes = cut, append(lanes, l)
		}
	}
	return lanes
}

func (s *shard) endEviction() {
	s.mu.Lock()
	s.cut = 0
	s.mu.Unlock()
	s.pumpAll()
}

// gatherEvicted claims the next jobs to evict, and drops from lanes those that have none left. If it needs a chunk
// first, it returns a function that loads it.
func (s *shard) gatherEvicted(lanes *[]*lane, reason string, impatient bool) (burials []burial, load func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*lanes = slices.DeleteFunc(*lanes, func(l *lane) bool {
		if len(burials) >= burialCount || load != nil {
			return false
		}
		if l.removed {
			return true
		}
		taken, more, chunk := l.queues.TakeBelow(s.cut)
		if chunk != nil {
			load = l.loader(chunk)
		} else if more {
			l.touch()
		}
		for _, entry := range taken {
			l.add(entry)
		}
		for _, j := range l.open {
			switch {
			case j.Pos >= s.cut:
			case j.attempt != nil && impatient:
				j.attempt.evicted = true
				j.attempt.leash.cancel()
				fallthrough
			case j.busy():
				more = true
			default:
				burials = append(burials, l.claim(j, reason))
			}
		}
		return !more
	})
	return burials, load
}
