package dialects

import (
	"github.com/eventbus/eventbus/internal/filter/filterindex"
	"github.com/eventbus/eventbus/pkg/event"
)

// An Index holds filters by key and finds those that match an event. It reads
// the event's data once, and tries only the filters whose equalities, prefixes,
// suffixes or substrings the event has, and those that are not Indexed. It is
// safe for concurrent use.
type Index[K comparable] struct {
	index filterindex.Index[K]
}

// NewIndex returns an empty Index.
func NewIndex[K comparable]() *Index[K] { return new(Index[K]) }

// Set adds a filter, or replaces the one with that key. A concurrent Match sees
// either the old filter or the new.
func (x *Index[K]) Set(key K, f *Filter) { x.index.Set(key, f.nodes, int(f.slots)) }

// Remove takes out the filter with that key, if there is one.
func (x *Index[K]) Remove(key K) { x.index.Remove(key) }

// Len returns the number of filters.
func (x *Index[K]) Len() int { return x.index.Len() }

// Match appends to dst the key of each filter that matches e, once and in no
// particular order.
func (x *Index[K]) Match(e event.Event, dst []K) []K { return x.index.Match(e, dst) }

// MatchQuickly is Match for a caller that must not be held up. It gives up on a
// filter that passes its allowance of work, and appends its key to undecided;
// Filter.MatchContext then gives the verdict.
//
// Every filter is allowed about two microseconds. It goes on beyond that only if
// patient is nil or true for its key, and while the event's filters together are
// within about 50 microseconds and 10 more for each kilobyte of the event. One
// filter may have half of that. The work is counted, not timed. Patient must not
// use the Index.
func (x *Index[K]) MatchQuickly(e event.Event, matched, undecided []K, patient func(K) bool) ([]K, []K) {
	return x.index.MatchQuickly(e, matched, undecided, patient)
}
