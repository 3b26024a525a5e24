package bus

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	forever = resource.Position(math.MaxUint64)

	// maxHits bounds the matches that are taken in one turn with the shard's lock.
	maxHits = 8192

	// trimChecks is how often a log's size is looked at while it is written over once.
	trimChecks = 20
)

// A matcher is one version of a lane's filter, with the stretch of the log that it applies to.
type matcher struct {
	lane        *lane
	filter      *dialects.Filter
	from, until resource.Position
}

func (m *matcher) covers(p resource.Position) bool { return p >= m.from && p < m.until }

// scratch is the router's working memory. The hits of the i-th event of a run end at ends[i].
type scratch struct {
	hits    []*matcher
	ends    []int
	touched []*lane
}

func (s *shard) route(ctx context.Context) {
	var work scratch
	var sinceTrim int64
	for next := s.checkpoint(); ctx.Err() == nil; next = s.checkpoint() {
		packs, after, err := s.log.await(ctx, next.Seq())
		for _, pack := range packs {
			s.engine.cache.put(s.id.Bus, pack)
			if err = s.routePack(ctx, pack, &work); err != nil {
				break
			}
			sinceTrim += int64(pack.Size)
		}
		switch {
		case errors.Is(err, context.Canceled):
		case err != nil:
			s.engine.noisy.warn("the log could not be read", "bus", s.busName, "error", err)
			sleep(ctx, retryPause)
		case len(packs) == 0:
			s.skipTo(after)
		}
		if b := s.engine.catalog.knownBus(s.busName); b != nil && sinceTrim > b.Settings.MaxBytes/trimChecks {
			sinceTrim = 0
			s.trimNow.raise()
		}
	}
}

func (s *shard) checkpoint() resource.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.marks.Next
}

// skipTo passes over messages that something other than the bus has removed, and returns the checkpoint.
func (s *shard) skipTo(seq uint64) resource.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next := resource.At(seq, 0); next > s.marks.Next {
		s.engine.logger.Error("messages were removed from the log before they were routed", "bus", s.busName,
			"messages", seq-s.marks.Next.Seq(), "from", s.marks.Next, "to", next-1)
		s.marks.Next = next
	}
	return s.marks.Next
}

func (s *shard) routePack(ctx context.Context, pack *store.Pack, work *scratch) error {
	if err := s.engine.catalog.reach(ctx, pack.Revision); err != nil {
		return err
	}
	for next := s.skipTo(pack.Seq); next.Seq() == pack.Seq; {
		s.awaitWave(ctx)
		if err := s.awaitRoom(ctx); err != nil {
			return err
		}
		next = s.routeRun(pack, next.Index(), work)
	}
	return nil
}

// awaitRoom holds a reader of the log back while the backlog cannot be moved out of memory.
func (s *shard) awaitRoom(ctx context.Context) error {
	for {
		s.mu.Lock()
		crowded := s.ledger.Inline() > maxInline
		s.mu.Unlock()
		if !crowded || !sleep(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// routeRun routes a pack's events from first on, as many as make maxHits, and returns the new checkpoint.
func (s *shard) routeRun(pack *store.Pack, first int, work *scratch) resource.Position {
	s.routing.Lock()
	defer s.routing.Unlock()
	work.hits, work.ends = work.hits[:0], work.ends[:0]
	for _, item := range pack.Items[min(first, len(pack.Items)):] {
		if !item.Private() {
			work.hits = s.index.Match(item.Event, work.hits)
		}
		if work.ends = append(work.ends, len(work.hits)); len(work.hits) >= maxHits {
			break
		}
	}
	next := resource.At(pack.Seq+1, 0)
	if last := first + len(work.ends); last < len(pack.Items) {
		next = resource.At(pack.Seq, last)
	}
	s.takeHits(pack, first, next, work)
	s.retiring = slices.DeleteFunc(s.retiring, func(m *matcher) bool {
		if m.until <= next {
			s.index.Remove(m)
		}
		return m.until <= next
	})
	return next
}

func (s *shard) takeHits(pack *store.Pack, first int, next resource.Position, work *scratch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, start := nowMillis(), 0
	take := func(l *lane, entry backlog.Entry, ev event.Event) {
		if l.take(entry, ev, now); !l.routed {
			l.routed, work.touched = true, append(work.touched, l)
		}
	}
	for i, end := range work.ends {
		item, p := pack.Items[first+i], resource.At(pack.Seq, first+i)
		if item.Private() {
			if l := s.lanes[item.Via.For]; l != nil {
				entry := newEntry(p, item.Event, now)
				entry.Origin = item.Via.Origin
				take(l, entry, item.Event)
			}
			continue
		}
		if s.marks.Last = p; start == end {
			continue
		}
		entry := newEntry(p, item.Event, now)
		for _, m := range work.hits[start:end] {
			if m.covers(p) && !m.lane.backfilling() {
				take(m.lane, entry, item.Event)
			}
		}
		start = end
	}
	s.marks.Next = next
	s.changed.raise()
	for _, l := range work.touched {
		idle := l.inflight == 0
		l.routed = false
		if l.pump(now); idle {
			s.wave.join(l)
		}
	}
	work.touched = work.touched[:0]
}

func newEntry(p resource.Position, ev event.Event, now int64) backlog.Entry {
	entry := backlog.Entry{Pos: p}
	if at, _ := deliverAt(ev); !at.IsZero() && at.UnixMilli() >= now { // ingest has checked it
		entry.Due = at.UnixMilli() + 1
	}
	return entry
}
