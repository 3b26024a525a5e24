// Package filterindex finds the filters that match an event without trying the
// others. Each filter is filed under something that it needs of an event, such
// as a path's value or prefix. An event's values lead to candidates, and each
// candidate's own tree decides.
package filterindex

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// An Index holds filters by key. The zero Index is empty and ready. Matches share
// mu and bring their own scratch space; a change holds it alone, for as long as
// it takes to file one filter.
type Index[K comparable] struct {
	mu       sync.RWMutex
	root     bucket[K]
	entries  map[K]*entry[K]
	paths    eventpath.Set
	searches sync.Pool
	// lender is nil, or the index whose searches this one uses in place of its own.
	lender *Index[K]
}

// Sibling returns an empty Index that shares its scratch space with x. Thousands that are each searched now and then
// would otherwise make theirs anew after every collection.
func (x *Index[K]) Sibling() *Index[K] { return &Index[K]{lender: x} }

type entry[K comparable] struct {
	key    K
	paths  []eventpath.ID // by slot
	places []place[K]
	// These back the two above while they are short, as is usual.
	fewPaths [4]eventpath.ID
	onePlace [1]place[K]
	filter   []expr.Node
}

// Set adds or replaces a filter, which matches if all its nodes hold. They have
// been through expr.Link, which gave that many slots.
func (x *Index[K]) Set(key K, filter []expr.Node, slots int) {
	e := &entry[K]{key: key, filter: filter}
	e.paths, e.places = slices.Grow(e.fewPaths[:0], slots)[:slots], e.onePlace[:0]
	needs := appendAll(make([]need, 0, 8), filter, 0)

	x.mu.Lock()
	defer x.mu.Unlock()
	x.addPaths(e, filter)
	x.remove(key)
	if x.entries == nil {
		x.entries = make(map[K]*entry[K])
	}
	x.entries[key] = e
	if len(needs) == 0 {
		x.root.add(e)
		return
	}
	x.file(&x.root, e, needs, nil, allowance{buckets: max(minBuckets, 4*widest(needs)), levels: maxLevels})
}

func (x *Index[K]) addPaths(e *entry[K], nodes []expr.Node) {
	for i := range nodes {
		n := &nodes[i]
		if n.Slot > 0 {
			e.paths[n.Slot-1] = x.paths.Add(n.Path)
		}
		x.addPaths(e, n.Args)
	}
}

// Remove takes a filter out, if there is one with that key.
func (x *Index[K]) Remove(key K) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(key)
}

func (x *Index[K]) remove(key K) {
	e := x.entries[key]
	if e == nil {
		return
	}
	delete(x.entries, key)
	for i := range e.places {
		e.places[i].bucket.remove(e.places[i].member, &x.paths)
	}
	for _, id := range e.paths {
		x.paths.Remove(id)
	}
}

// Len returns the number of filters.
func (x *Index[K]) Len() int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.entries)
}

const (
	// crowded is the length of a bucket's list from which newcomers go a level
	// down. Trying that few filters costs about as much as a lookup.
	crowded = 2
	// maxLevels is how many of its needs a filter may be filed by.
	maxLevels = 6
	// minBuckets is how many buckets any filter may be in. Sets multiply from
	// level to level, and this keeps the product in proportion to the filter.
	minBuckets = 64
)

// An allowance is what is left of those limits.
type allowance struct{ buckets, levels int }

// file puts e below b, by the one of needs that the fewest other filters have.
// The rest of them, and spare, may tell it from those that have it too.
func (x *Index[K]) file(b *bucket[K], e *entry[K], needs, spare []need, left allowance) {
	best, _ := b.cheapest(needs, left)
	if best < 0 {
		b.add(e)
		return
	}
	n := &needs[best]
	rest := func() []need { return slices.Concat(needs[:best], needs[best+1:], spare) }
	if n.isChoice() {
		others, width := rest(), n.width()
		if len(others) > maxLevels {
			others = others[:maxLevels] // or each option would weigh them all again
		}
		for _, option := range n.options {
			x.file(b, e, option, others, allowance{left.buckets * widest(option) / width, left.levels})
		}
		return
	}
	child := b.child(n, &x.paths)
	if len(child.members) < crowded || left.levels == 1 || n.unlikely {
		child.add(e)
		return
	}
	x.file(child, e, rest(), nil, allowance{left.buckets, left.levels - 1})
}

// cheapest returns which of the needs that fit the allowance would make a
// filter a candidate least often, or -1.
func (b *bucket[K]) cheapest(needs []need, left allowance) (best, least int) {
	best = -1
	for i := range needs {
		if n := &needs[i]; n.width() <= left.buckets {
			if cost := b.cost(n, left); best < 0 || cost < least {
				best, least = i, cost
			}
		}
	}
	return best, least
}

// cost guesses how often a need holds. The best sign is how many filters are
// filed under it already. Between new keys, a path that has many is the one
// that tells filters apart, and using it adds no lookup.
func (b *bucket[K]) cost(n *need, left allowance) int {
	const perFilter, newKey = 64, 24
	if n.isChoice() {
		sum := 0
		for _, option := range n.options {
			_, cost := b.cheapest(option, left)
			sum += cost
		}
		return sum
	}
	if n.unlikely {
		return 0
	}
	cost := newKey + n.commonness()
	if left.levels > 1 {
		// That no other filter has the same range says nothing of how many events are in it. So a broad need waits for
		// a level further down, and tells apart the filters that share all their keys.
		const beyondAnyKey = 1 << 32
		cost += beyondAnyKey * n.breadth()
	}
	if f := b.below.field(n.path); f != nil {
		cost -= bits.Len32(uint32(f.keys[n.test]))
		if shared := f.buckets.get(n.hash); shared != nil {
			cost += perFilter * int(shared.load)
		}
	}
	return cost
}

// breadth is zero for a need that names its values, and grows for a range, a single bound and mere presence.
func (n *need) breadth() int {
	switch {
	case n.test == present:
		return 3
	case n.test != inSpan:
		return 0
	case n.span.low == everyNumber.low || n.span.high == everyNumber.high:
		return 2
	case n.span.high > n.span.low+2*decimal.RoundingRanks:
		return 1
	}
	return 0
}

var testRanks = [tests]int{
	prefix: 1, suffix: 1, substring: 4, folded + equalText: 1, folded + prefix: 2, folded + suffix: 2, folded + substring: 5,
	inBlock4: 4, inBlock6: 4, inSpan: 4, equalTruth: 16, present: 32,
}

// commonness ranks needs by what is known of them before any is filed.
func (n *need) commonness() int {
	rank := testRanks[n.test]
	if n.test.isOfPart() && n.length < 4 {
		rank += 8
	}
	switch n.path.String() {
	case "type", "source", "tag":
		rank += 8
	case "specversion", "datacontenttype":
		rank += 32
	}
	return rank
}
