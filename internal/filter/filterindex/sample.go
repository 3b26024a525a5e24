package filterindex

import (
	"math/rand/v2"
	"slices"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// No lookup leads to a filter for which a value is of the wrong kind, so the problem would stay hidden. Once a search has
// its matches, it therefore tries a sample of such filters with the work that is left. That gives only problems.

// sampledFilters and sampledSlots bound the sample of one event: the filters that are tried, and the slots of tables in
// which they are looked for.
const sampledFilters, sampledSlots = 32, 256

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

// sample starts at random places, so that every filter has its turn over many events.
func (s *search[K]) sample() {
	s.sampling, s.samplesLeft = true, sampledFilters
	rand.Shuffle(len(s.suspects), func(i, j int) { s.suspects[i], s.suspects[j] = s.suspects[j], s.suspects[i] })
	slotsLeft := sampledSlots
	// The list grows if a sampled bucket has suspects below it.
	for next := 0; next < len(s.suspects); next++ {
		f, kinds := s.suspects[next].field, s.suspects[next].kinds
		slots, first := f.buckets.slots, int(rand.Int32())
		for i := 0; i < len(slots) && slotsLeft > 0 && s.samplesLeft > 0; i, slotsLeft = i+1, slotsLeft-1 {
			if b := slots[(first+i)&(len(slots)-1)].value; b != nil && b.rejects&kinds != 0 {
				s.enter(f, b)
			}
		}
	}
	clear(s.suspects)
	s.suspects, s.sampling = s.suspects[:0], false
}

// visitSample is visit within a sample. A filter that runs out of work cannot match, and so is not left undecided.
func (s *search[K]) visitSample(b *bucket[K]) {
	first := rand.IntN(len(b.members) + 1)
	for i := 0; i < len(b.members) && s.samplesLeft > 0; i++ {
		s.samplesLeft--
		m := &b.members[(first+i)%len(b.members)]
		s.holds(m)
		reported := func(p Problem[K]) bool { return p.Key == m.entry.key }
		if !s.context.Meter.Stopped() && s.context.Problem.Kind != 0 && !slices.ContainsFunc(s.found.Problems, reported) {
			s.found.Problems = append(s.found.Problems, Problem[K]{m.entry.key, s.context.Problem})
		}
	}
	if b.below != nil && s.samplesLeft > 0 {
		s.descend(b.below)
	}
}
