package shard

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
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

	// memoryPause is how often a reader of the log that waits for memory looks again.
	memoryPause = 20 * time.Millisecond
)

// A matcher is one version of a lane's filter, with the stretch of the log that it applies to.
type matcher struct {
	host        *laneHost
	filter      *dialects.Filter
	from, until resource.Position
}

func (m *matcher) covers(p resource.Position) bool { return p >= m.from && p < m.until }

// A run is some events of one pack with their matches. The router keeps one, to use its memory again.
type run struct {
	pack *store.Pack
	// first is the index of the run's first event in the pack. The hits of its i-th event end at ends[i].
	first int
	hits  []*matcher
	ends  []int
	// takers lists the lanes that were given matches.
	takers []*laneHost
}

// next returns the position after the run.
func (r *run) next() resource.Position {
	if after := r.first + len(r.ends); after < len(r.pack.Items) {
		return resource.At(r.pack.Seq, after)
	}
	return resource.At(r.pack.Seq+1, 0)
}

// route reads the log in order, until ctx ends.
func (s *Shard) route(ctx context.Context) {
	var work run
	var sinceTrim int64
	for failing := false; ctx.Err() == nil; {
		// After a failure the router does not wait for events, so that it notices when the store is well again.
		bytes, err := s.routeNext(ctx, &work, !failing)
		if ctx.Err() != nil {
			return
		}
		if failing || err != nil {
			s.setRouterFailure(err)
		}
		failing = err != nil
		if failing {
			s.warn(ctx, "the log could not be read", err)
			background.Sleep(ctx, background.RetryPause)
		}
		sinceTrim += bytes
		if b := s.config.Catalog.KnownBus(s.config.BusName); b != nil && sinceTrim > b.Settings.MaxBytes/trimChecks {
			sinceTrim = 0
			s.trimNow.Raise()
		}
	}
}

func (s *Shard) setRouterFailure(err error) {
	var cause string
	if err != nil {
		cause = resource.Clip("the log cannot be read: " + err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set.SetRouterFailure(cause, now())
}

// routeNext routes the packs of one read, and returns their size.
func (s *Shard) routeNext(ctx context.Context, work *run, wait bool) (bytes int64, err error) {
	log, seq := s.config.Log, s.Checkpoint().Seq()
	var packs []*store.Pack
	if wait {
		packs, seq, err = log.Await(ctx, seq)
	} else {
		packs, seq, err = log.Read(ctx, seq, eventlog.MaxRead)
	}
	if err != nil {
		return 0, err
	}
	if len(packs) == 0 {
		s.skipTo(seq)
	}
	for _, pack := range packs {
		log.Keep(pack)
		if err := s.routePack(ctx, pack, work); err != nil {
			return bytes, err
		}
		bytes += int64(pack.Size)
	}
	return bytes, nil
}

// Checkpoint returns the first position that the router has not passed.
func (s *Shard) Checkpoint() resource.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set.Marks().Next
}

// skipTo passes over messages that something other than the bus has removed, and returns the checkpoint.
func (s *Shard) skipTo(seq uint64) resource.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from, next := s.set.Marks().Next, resource.At(seq, 0); next > from {
		s.config.Logger.Error("messages were removed from the log before they were routed", "bus", s.config.BusName,
			"messages", seq-from.Seq(), "from", from, "to", next-1)
		s.set.Advance(next, 0)
	}
	return s.set.Marks().Next
}

func (s *Shard) routePack(ctx context.Context, pack *store.Pack, work *run) error {
	if err := s.config.Catalog.Reach(ctx, pack.Revision); err != nil {
		return err
	}
	for next := s.skipTo(pack.Seq); next.Seq() == pack.Seq; next = work.next() {
		s.awaitThrottle(ctx)
		if err := s.awaitMemory(ctx); err != nil {
			return err
		}
		work.pack, work.first = pack, next.Index()
		s.routeRun(work)
	}
	return nil
}

// awaitMemory holds a reader of the log back while the backlog cannot be moved out of memory.
func (s *Shard) awaitMemory(ctx context.Context) error {
	for {
		s.mu.Lock()
		crowded := s.set.InlineBytes() > maxInline
		s.mu.Unlock()
		if !crowded || !background.Sleep(ctx, memoryPause) {
			return ctx.Err()
		}
	}
}

// routeRun routes a pack's events from the run's first on, as many as make maxHits.
func (s *Shard) routeRun(r *run) {
	s.routing.Lock()
	defer s.routing.Unlock()
	r.hits, r.ends = r.hits[:0], r.ends[:0]
	for _, item := range r.pack.Items[min(r.first, len(r.pack.Items)):] {
		if !item.Private() {
			r.hits = s.index.Match(item.Event, r.hits)
		}
		r.ends = append(r.ends, len(r.hits))
		if len(r.hits) >= maxHits {
			break
		}
	}
	s.takeHits(r)
	passed := func(m *matcher) bool { return m.until <= r.next() }
	for _, m := range s.retiring {
		if passed(m) {
			s.index.Remove(m)
		}
	}
	s.retiring = slices.DeleteFunc(s.retiring, passed)
}

// takeHits gives the lanes a run's matches and moves the checkpoint, in one turn with the lock.
func (s *Shard) takeHits(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := now()
	give := func(h *laneHost, entry backlog.Entry, ev event.Event) {
		h.lane.Take(entry, func() lane.Key { return h.plan.Key(ev) }, now)
		if !h.awaitsPump {
			h.awaitsPump = true
			r.takers = append(r.takers, h)
		}
	}
	var last resource.Position
	start := 0
	for i, end := range r.ends {
		item, p := r.pack.Items[r.first+i], resource.At(r.pack.Seq, r.first+i)
		if item.Private() {
			if h := s.hosts[item.Via.For]; h != nil {
				entry := newEntry(p, item.Event, now)
				entry.Origin = item.Via.Origin
				give(h, entry, item.Event)
			}
			continue
		}
		last = p
		if start == end {
			continue
		}
		entry := newEntry(p, item.Event, now)
		for _, m := range r.hits[start:end] {
			if m.covers(p) && !m.host.lane.Backfilling() {
				give(m.host, entry, item.Event)
			}
		}
		start = end
	}
	s.set.Advance(r.next(), last)
	for _, h := range r.takers {
		s.pumpLocked(h.lane, now)
		h.awaitsPump = false
	}
	r.takers = r.takers[:0]
	s.noteChangesLocked()
}

func newEntry(p resource.Position, ev event.Event, now int64) backlog.Entry {
	entry := backlog.Entry{Pos: p}
	// Ingest has refused any event for which this fails.
	at, _ := eventlog.DeliverAt(ev)
	if !at.IsZero() && at.UnixMilli() >= now {
		entry.Due = at.UnixMilli() + 1
	}
	return entry
}
