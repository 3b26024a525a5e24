package dialects

import (
	"iter"

	"github.com/eventbus/eventbus/internal/filter/filterindex"
	"github.com/eventbus/eventbus/pkg/event"
)

// An Index holds filters by key and finds those that match an event. It reads
// the event's data once, and tries only the filters whose values, parts of
// text, ranges or address blocks the event has, and those that are not Indexed.
// It is safe for concurrent use.
type Index[K comparable] struct {
	// index has the filters that have no tenant.
	index   filterindex.Index[K]
	tenants tenantIndexes[K]
}

// NewIndex returns an empty Index.
func NewIndex[K comparable]() *Index[K] { return new(Index[K]) }

// Set adds a filter, or replaces the one with that key. A concurrent Match sees
// either the old filter or the new, if the two have the same tenant.
func (x *Index[K]) Set(key K, f *Filter) {
	name, nodes := f.tenant()
	if name == "" {
		x.tenants.remove(key)
		x.index.Set(key, nodes, int(f.slots))
		return
	}
	x.index.Remove(key)
	x.tenants.set(name, key, nodes, int(f.slots), &x.index)
}

// Remove takes out the filter with that key, if there is one.
func (x *Index[K]) Remove(key K) {
	x.index.Remove(key)
	x.tenants.remove(key)
}

// Len returns the number of filters.
func (x *Index[K]) Len() int { return x.index.Len() + x.tenants.len() }

// Match appends to dst the key of each filter that matches e, once and in no
// particular order.
func (x *Index[K]) Match(e event.Event, dst []K) []K {
	if its := x.tenants.of(e); its != nil {
		dst = its.Match(e, dst)
	}
	return x.index.Match(e, dst)
}

// Verdicts is what Try made of an event. Its memory is used again by the next Try.
type Verdicts[K comparable] struct{ found filterindex.Verdicts[K] }

// Try is Match for a caller that must not be held up. It leaves a filter undecided
// that passes its allowance of work; Filter.MatchContext then gives the verdict.
//
// Every filter is allowed about two microseconds. It goes on beyond that only if
// patient is nil or true for its key, and while the event's filters together are
// within about 50 microseconds and 10 more for each kilobyte of the event. One
// filter may have half of that, and the filters of the event's tenant have as much
// again. The work is counted, not timed. Patient must not use the Index.
//
// Try also finds the Problem of each filter that it evaluates. When a value is of the
// wrong kind for filters that the index would not try, it tries a sample of up to 32 of them.
func (x *Index[K]) Try(e event.Event, v *Verdicts[K], patient func(K) bool) {
	found := &v.found
	clear(found.Problems) // They point into the event before.
	found.Matched, found.Undecided, found.Problems = found.Matched[:0], found.Undecided[:0], found.Problems[:0]
	x.index.Try(e, found, patient)
	if its := x.tenants.of(e); its != nil {
		its.Try(e, found, patient)
	}
}

// Matched lists the filters that match.
func (v *Verdicts[K]) Matched() []K { return v.found.Matched }

// Undecided lists the filters that passed their allowance.
func (v *Verdicts[K]) Undecided() []K { return v.found.Undecided }

// Problems yields each filter that had a problem, once. Such a filter may have matched all the same.
func (v *Verdicts[K]) Problems() iter.Seq2[K, Problem] {
	return func(yield func(K, Problem) bool) {
		for _, p := range v.found.Problems {
			if !yield(p.Key, Problem{p.Fault.Detached()}) {
				return
			}
		}
	}
}
