package backlog

import (
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/codec"
)

// These add to the commits that a State was restored from, when it moves to another store.

// AppendMoves adds that the stored chunks have other sequence numbers.
func (s State) AppendMoves(commit []byte, moved func(seq uint64) uint64) []byte {
	for _, id := range slices.Sorted(maps.Keys(s.Lanes)) {
		for c := range s.Lanes[id].Queues.chunks() {
			if c.seq != 0 {
				header := *c
				header.seq = moved(c.seq)
				commit = header.appendTo(commit)
			}
		}
	}
	return commit
}

// AppendOpenTallies adds that the lanes are sure of none of their dead letters, as just before all are deleted. The
// shard's next owner counts those that it finds.
func (s State) AppendOpenTallies(commit []byte) []byte {
	for _, id := range slices.Sorted(maps.Keys(s.Lanes)) {
		// A tally that is all zero would mean that none was ever kept.
		commit = appendTally(commit, id, Tally{Newest: max(s.Lanes[id].Progress.Tally.Newest, 1)})
	}
	return commit
}

func appendTally(commit []byte, lane uint64, t Tally) []byte {
	commit = codec.Fixed(append(commit, recordLaneTally), lane)
	return codec.Uints(commit, t.Count, uint64(t.Newest), uint64(t.From), uint64(t.To))
}
