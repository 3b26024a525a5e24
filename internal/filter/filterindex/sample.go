package filterindex

import (
	"math/rand/v2"
	"slices"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// No lookup leads to a filter for which a value is of the wrong kind, so the problem would stay hidden. Once a search has
// its matches, it therefore tries a sample of such filters with the work that is left. That gives only problems. It
// starts at random places, so that every filter has its turn over many events.

// A sample is what is left of one event's bounds: on the filters that are tried, and on the slots of tables in which they
// are looked for.
type sample struct{ filters, slots int }

const sampledFilters, sampledSlots = 32, 256

func (left *sample) spent() bool { return left.filters <= 0 || left.slots <= 0 }

// A suspect is a field whose value may be a problem for the filters that reject those kinds.
type suspect[K comparable] struct {
	field *field[K]
	kinds expr.Kinds
}

// suspect notes f for the sample if v may be a problem there, and reports whether it did.
func (s *search[K]) suspect(f *field[K], v expr.Value) bool {
	kinds := v.Among(f.rejects)
	if kinds != 0 {
		s.suspects = append(s.suspects, suspect[K]{f, kinds})
	}
	return kinds != 0
}

func (s *search[K]) sampleSuspects() {
	left, first := sample{sampledFilters, sampledSlots}, rand.IntN(len(s.suspects))
	for i := 0; i < len(s.suspects) && !left.spent(); i++ {
		suspect := s.suspects[(first+i)%len(s.suspects)]
		s.sampleField(suspect.field, suspect.kinds, &left)
	}
	clear(s.suspects)
	s.suspects = s.suspects[:0]
}

// sampleField takes the buckets that reject one of the kinds, or any buckets if no kind is given.
func (s *search[K]) sampleField(f *field[K], kinds expr.Kinds, left *sample) {
	slots, first := f.buckets.slots, int(rand.Int32())
	for i := 0; i < len(slots) && !left.spent(); i++ {
		left.slots--
		if b := slots[(first+i)&(len(slots)-1)].value; b != nil && (kinds == 0 || b.rejects&kinds != 0) {
			s.sampleBucket(b, left)
		}
	}
}

// sampleBucket goes through the members and the fields below them as one list.
func (s *search[K]) sampleBucket(b *bucket[K], left *sample) {
	count := len(b.members)
	if b.below != nil {
		count += len(b.below.fields)
	}
	for i, first := 0, rand.IntN(count); i < count && !left.spent(); i++ {
		if at := (first + i) % count; at < len(b.members) {
			left.filters--
			s.sampleEntry(b.members[at].entry)
		} else {
			s.sampleField(b.below.fields[at-len(b.members)], 0, left)
		}
	}
}

// sampleEntry does not leave a filter undecided that runs out of work, since the search has shown that it cannot match.
func (s *search[K]) sampleEntry(e *entry[K]) {
	s.holds(e)
	reported := func(p Problem[K]) bool { return p.Key == e.key }
	if !s.context.Meter.Stopped() && s.context.Problem.Kind != 0 && !slices.ContainsFunc(s.found.Problems, reported) {
		s.found.Problems = append(s.found.Problems, Problem[K]{e.key, s.context.Problem})
	}
}
