package shard

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxHits bounds the matches and filter errors that are taken in one turn with the shard's lock.
	maxHits = 8192

	// maxKeptWeight bounds the runs that an Index keeps for other routers, to about a megabyte. A router that is
	// further behind matches the events again.
	maxKeptWeight = 32 << 10
	// A run weighs one for each of its events and hits, and so much for each filter error and for itself.
	errorWeight, runWeight = 16, 8

	// changesPerTurn is how many filters a shard that joins or leaves changes while the routers wait, in about a millisecond.
	changesPerTurn = 256
)

// An Index holds the filters of all the shards that one replica runs for a bus, so that an event is matched once for
// them all. The first router to reach it does that, and the others take their part of the result. Each goes at its own
// pace, and none waits for another but while that is matching the same events. It is safe for concurrent use.
type Index struct {
	filters *dialects.Index[*matcher]
	// turn is shared while an event is matched, and held alone for a batch of changes. The filters' own lock lets a busy
	// router match an event between any two changes, which would make a handover wait for as many events as it has filters.
	turn sync.RWMutex

	// mu guards the rest. version counts the changes of filters, and routers the shards that run.
	mu      sync.Mutex
	version uint64
	routers int
	// kept has the latest runs. order lists those that count toward weight, oldest first.
	kept   map[runKey]*keptRun
	order  []*keptRun
	weight int
}

// NewIndex returns an Index that has no filters.
func NewIndex() *Index {
	return &Index{filters: dialects.NewIndex[*matcher](), kept: map[runKey]*keptRun{}}
}

// A run is some events of one pack with their matches in all shards.
type run struct {
	// from is the position of the first event, and next the one after the last.
	from, next resource.Position
	// The hits of the i-th event end at ends[i].
	hits   []hit
	ends   []int
	errors []filterError
}

func (r *run) weight() int { return runWeight + len(r.ends) + len(r.hits) + errorWeight*len(r.errors) }

// A runKey has the time of the pack, because a log that has lost its end can give out a position a second time.
type runKey struct {
	from     resource.Position
	accepted int64
}

// A keptRun does not change once it is matched.
type keptRun struct {
	run
	key runKey
	// version is one that the index had reached before the matching began.
	version uint64
	matched sync.Once
}

// runAt returns a run that has seen the given version. It may not be matched yet. It is nil if
// there is no other router to keep it for.
func (x *Index) runAt(key runKey, version uint64) *keptRun {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.routers <= 1 {
		return nil
	}
	if r := x.kept[key]; r == nil || r.version < version {
		x.kept[key] = &keptRun{key: key, version: x.version}
	}
	return x.kept[key]
}

// makeRoom counts a run that has been matched, and lets the oldest go.
func (x *Index) makeRoom(r *keptRun) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.kept[r.key] != r {
		// It was replaced or forgotten while it was matched.
		return
	}
	x.order, x.weight = append(x.order, r), x.weight+r.weight()
	for x.weight > maxKeptWeight {
		oldest := x.order[0]
		if x.kept[oldest.key] == oldest {
			delete(x.kept, oldest.key)
		}
		x.order[0], x.order, x.weight = nil, x.order[1:], x.weight-oldest.weight()
	}
}

// changed follows a change of filters, and returns the first version that has it.
func (x *Index) changed() uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.version++
	return x.version
}

// addRouters also forgets all runs, which would keep the lanes of a shard that has stopped in memory.
func (x *Index) addRouters(n int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.routers += n
	clear(x.kept)
	x.order, x.weight = nil, 0
}

// An indexPart is one shard's use of an Index. The shard's routing lock guards it.
type indexPart struct {
	*Index
	// needs is the version that has the last change of the shard's filters.
	needs uint64
	// joined says that the index has the shard's filters, which is from the end of Open to that of Run. The catalog may
	// pass on changes before and after that. It can be read without the lock.
	joined atomic.Bool

	// These are kept to use their memory again.
	scratch run
	found   verdicts
}

// Set adds a filter.
func (p *indexPart) Set(m *matcher, filter *dialects.Filter) {
	if p.joined.Load() {
		p.filters.Set(m, filter)
		p.needs = p.changed()
	}
}

// Remove takes a filter out.
func (p *indexPart) Remove(m *matcher) {
	if p.joined.Load() {
		p.filters.Remove(m)
		p.needs = p.changed()
	}
}

// runFrom returns the run that begins at a position of a pack, as the shard's present filters match it. It is valid until
// release. Unless the store is upgraded every filter gets all the time that it needs, since a replica of format 1
// would not let a lane catch up that has fallen behind.
func (p *indexPart) runFrom(pack *store.Pack, from resource.Position, upgraded bool) *run {
	kept := p.runAt(runKey{from, pack.Accepted.UnixNano()}, p.needs)
	if kept == nil {
		return p.match(pack, from, upgraded)
	}
	kept.matched.Do(func() {
		r := p.match(pack, from, upgraded)
		kept.run = run{from: r.from, next: r.next, hits: slices.Clone(r.hits), ends: slices.Clone(r.ends), errors: slices.Clone(r.errors)}
		p.makeRoom(kept)
	})
	return &kept.run
}

// release follows the use of a run. Its memory would otherwise keep other shards there after they have stopped.
func (p *indexPart) release() {
	clear(p.scratch.hits)
	clear(p.scratch.errors)
}

// match goes through as many events as make maxHits.
func (p *indexPart) match(pack *store.Pack, from resource.Position, upgraded bool) *run {
	r := &p.scratch
	*r = run{from: from, next: from, hits: r.hits[:0], ends: r.ends[:0], errors: r.errors[:0]}
	for _, item := range pack.Items[min(from.Index(), len(pack.Items)):] {
		if len(r.hits)+len(r.errors) >= maxHits {
			return r
		}
		p.turn.RLock()
		switch {
		case item.Private():
		case upgraded:
			p.try(r, item.Event)
		default:
			for _, m := range p.filters.Match(item.Event, nil) {
				r.hits = append(r.hits, hit{matcher: m})
			}
		}
		p.turn.RUnlock()
		r.ends = append(r.ends, len(r.hits))
		r.next++
	}
	r.next = resource.At(pack.Seq+1, 0)
	return r
}

// try adds the hits and errors of a run's next event.
func (p *indexPart) try(r *run, ev event.Event) {
	p.filters.Try(ev, &p.found, (*matcher).cheap)
	r.hits = appendHits(r.hits, &p.found)
	clear(p.found.Matched())
	clear(p.found.Undecided())
	for m, problem := range p.found.Problems() {
		if m.covers(r.next) {
			r.errors = append(r.errors, newFilterError(m.host, r.next, problem))
		}
	}
}

// joinIndex puts the filters of a shard that is about to run into the index.
func (s *Shard) joinIndex() {
	s.routing.Lock()
	defer s.routing.Unlock()
	s.changeAllFilters(func(m *matcher) { s.index.filters.Set(m, m.filter) })
	s.index.needs = s.index.changed()
	s.index.joined.Store(true)
	s.index.addRouters(1)
}

// leaveIndex takes the filters of a shard that has stopped out of the index, which the bus's other shards go on with.
func (s *Shard) leaveIndex() {
	s.routing.Lock()
	defer s.routing.Unlock()
	s.index.joined.Store(false)
	s.changeAllFilters(s.index.filters.Remove)
	s.index.addRouters(-1)
}

// changeAllFilters needs the routing lock.
func (s *Shard) changeAllFilters(change func(*matcher)) {
	var matchers []*matcher
	s.mu.Lock()
	for _, h := range s.hosts {
		matchers = append(matchers, h.matchers...)
	}
	s.mu.Unlock()
	for batch := range slices.Chunk(matchers, changesPerTurn) {
		s.index.turn.Lock()
		for _, m := range batch {
			change(m)
		}
		s.index.turn.Unlock()
	}
}
