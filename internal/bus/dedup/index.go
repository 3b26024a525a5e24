// Package dedup decides which events a bus with a dedupwindow has had already, and which replica writes to such a bus
// next. It does no I/O: eventlog feeds it with the log's packs and with what other replicas announce.
package dedup

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// A generation takes the events of a quarter of the window, and at most an eighth of the budget. Smaller ones
	// would free memory sooner, and make every event look in more of them.
	generationsPerWindow = 4
	generationsPerBudget = 8
)

// A key is a digest of what makes two events the same. At 128 bits, no two others share one.
type key [16]byte

func keyOf(e event.Event) key {
	// One tenant's ids must not suppress another's events.
	name := codec.Text(codec.Text(codec.Text(make([]byte, 0, 256), e.Source()), e.ID()), tenant.Of(e))
	sum := sha256.Sum256(name)
	return key(sum[:len(key{})])
}

// A generation is a run of packs that is forgotten as a whole, because a map gives no memory back when keys are
// deleted. Its entries hold no pointers, so the collector does not look at them.
type generation struct {
	positions map[key]resource.Position
	packs     []stamp
	newest    time.Duration
}

// A stamp says from when a pack's events count.
type stamp struct {
	seq uint64
	at  time.Duration
	// accepted, in Unix nanoseconds, tells the pack from another that has taken its number.
	accepted int64
}

// An Index knows where the events of a window are in the log. It is not safe for concurrent use.
type Index struct {
	budget *Budget
	window time.Duration

	// Times are kept as the distance from origin, so that setting the clock changes no event's age.
	origin, now time.Time
	// floor is the earliest time that the next pack can have.
	floor time.Duration

	// generations has the oldest first.
	generations []*generation
}

func newIndex(budget *Budget, now time.Time, window time.Duration) *Index {
	return &Index{budget: budget, window: window, origin: now, now: now, floor: math.MinInt64}
}

// Advance sets the time and the window by which the other methods go, and frees what has left the window.
func (x *Index) Advance(now time.Time, window time.Duration) {
	x.now, x.window = now, window
	x.generations = slices.DeleteFunc(x.generations, func(g *generation) bool { return x.expired(g.newest) })
}

func (x *Index) expired(at time.Duration) bool { return x.now.Sub(x.origin)-at >= x.window }

// CaughtUp notes that the index has every pack that was stored before the given time. A later pack that claims to be
// older comes from a replica whose clock is behind, and must not leave the window early for that.
func (x *Index) CaughtUp(at time.Time) { x.floor = max(x.floor, at.Sub(x.origin)) }

// Add takes the log's next pack.
func (x *Index) Add(p *store.Pack) {
	if !p.Deduplicated {
		return
	}
	age := max(x.now.Sub(p.Accepted), 0)
	at := max(x.now.Sub(x.origin)-age, x.floor)
	if x.expired(at) {
		return
	}
	g := x.generationFor(at)
	g.packs, g.newest = append(g.packs, stamp{p.Seq, at, p.Accepted.UnixNano()}), max(g.newest, at)
	for i, item := range p.Items {
		g.positions[keyOf(item.Event)] = resource.At(p.Seq, i)
	}
}

// GiveWay forgets the oldest events while the budget is used up and this index is the largest, and reports whether it
// did. Since others may grow, an index that gets no packs must be asked now and then too.
func (x *Index) GiveWay() (forgot bool) {
	for x.budget.mustGiveWay(x, x.size(), x.oldestSize()) {
		x.generations, forgot = slices.Delete(x.generations, 0, 1), true
	}
	return forgot
}

func (x *Index) oldestSize() int {
	if len(x.generations) == 0 {
		return 0
	}
	return len(x.generations[0].positions)
}

func (x *Index) generationFor(at time.Duration) *generation {
	if n := len(x.generations); n > 0 {
		g := x.generations[n-1]
		if at-g.packs[0].at < x.window/generationsPerWindow && len(g.positions) < x.budget.limit/generationsPerBudget {
			return g
		}
	}
	g := &generation{positions: map[key]resource.Position{}, newest: at}
	x.generations = append(x.generations, g)
	return g
}

func (x *Index) size() (ids int) {
	for _, g := range x.generations {
		ids += len(g.positions)
	}
	return ids
}

// Forget is for a log that has lost the packs from first to last. Their events must be stored when they are sent again.
func (x *Index) Forget(first, last uint64) {
	lost := func(seq uint64) bool { return first <= seq && seq <= last }
	x.generations = slices.DeleteFunc(x.generations, func(g *generation) bool {
		maps.DeleteFunc(g.positions, func(_ key, p resource.Position) bool { return lost(p.Seq()) })
		g.packs = slices.DeleteFunc(g.packs, func(s stamp) bool { return lost(s.seq) })
		return len(g.packs) == 0
	})
}

// ForgetEnd is Forget for the newest packs, as far back as they are lost. It asks only about the newest if that is not,
// and else about a few more.
func (x *Index) ForgetEnd(lost func(seq uint64, accepted time.Time) bool) {
	var first uint64
	for _, g := range slices.Backward(x.generations) {
		lostAt := func(i int) bool { return lost(g.packs[i].seq, time.Unix(0, g.packs[i].accepted)) }
		newest := len(g.packs) - 1
		if !lostAt(newest) {
			break
		}
		first = g.packs[sort.Search(newest, lostAt)].seq
	}
	if first != 0 {
		x.Forget(first, math.MaxUint64)
	}
}

func (x *Index) find(k key) (_ resource.Position, found bool) {
	for _, g := range slices.Backward(x.generations) {
		if p, found := g.positions[k]; found {
			i, _ := slices.BinarySearchFunc(g.packs, p.Seq(), func(s stamp, seq uint64) int { return cmp.Compare(s.seq, seq) })
			return p, !x.expired(g.packs[i].at)
		}
	}
	return 0, false
}

// A Verdict says whether an item is a duplicate, and where its event is or will be.
type Verdict struct {
	Duplicate bool
	// Stored is the event's position if the log has it. Otherwise it is 0, and Fresh is its index among the fresh items.
	Stored resource.Position
	Fresh  int
}

// Sift returns the items that are still to be stored, and a verdict on each of those given. It changes nothing, since
// an event counts only once its pack is in the log.
func (x *Index) Sift(items []store.Item) (fresh []store.Item, verdicts []Verdict) {
	fresh, verdicts = make([]store.Item, 0, len(items)), make([]Verdict, len(items))
	taken := make(map[key]int, len(items))
	for i, item := range items {
		k := keyOf(item.Event)
		if p, found := x.find(k); found {
			verdicts[i] = Verdict{Duplicate: true, Stored: p}
		} else if first, found := taken[k]; found {
			verdicts[i] = Verdict{Duplicate: true, Fresh: first}
		} else {
			verdicts[i], taken[k] = Verdict{Fresh: len(fresh)}, len(fresh)
			fresh = append(fresh, item)
		}
	}
	return fresh, verdicts
}
