package lane

import (
	"testing"

	"github.com/eventbus/eventbus/internal/backlog"
)

// A shard calls Rest for each lane that it restores and for each status, so no call may look at the same lanes again.
func TestLanesWithChangesRestAfterTheCommitAndCostNothingUntilThen(t *testing.T) {
	state, _ := backlog.Restore(nil)
	set, seat := NewSet(state, func(int64) int64 { return 0 }), new(Seat)
	l := set.Add(seat, 1, nil, nil)
	l.Configure(&Policy{Concurrency: 1}, 1)
	l.NoteError("a change", 1)
	l.Pump(1)

	set.Rest(1)
	if seat.Lane() == nil {
		t.Fatal("the lane rests before its change was committed")
	}
	if len(set.idle) > 0 {
		t.Error("the next Rest will look at the lane again, though there has been no commit")
	}
	set.Commit(nil, false)
	set.Rest(1)
	if seat.Lane() != nil {
		t.Error("the lane does not rest after the commit")
	}
}
