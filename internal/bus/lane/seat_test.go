package lane

import (
	"reflect"
	"testing"

	"github.com/eventbus/eventbus/internal/backlog"
)

// newIdleLane returns one whose set has not started, and which therefore needs no host.
func newIdleLane(policy Policy) *Lane {
	state, _ := backlog.Restore(nil)
	l := NewSet(state, func(int64) int64 { return 0 }).Add(new(Seat), 1, nil, nil)
	l.Configure(&policy, 1)
	return l
}

func restsAfterACommit(l *Lane, now int64) bool {
	l.Pump(now)
	l.set.Commit(nil, false)
	l.set.Rest(now)
	return l.seat.Lane() == nil
}

func TestALaneStaysAwakeForWhatItsSeatCannotHold(t *testing.T) {
	const now = 1000
	for what, bringAbout := range map[string]func(*Lane){
		"a backlog":            func(l *Lane) { l.Take(backlog.Entry{Pos: 1}, nil, now) },
		"a scan":               func(l *Lane) { l.FallBehind(1) },
		"a suspension":         func(l *Lane) { l.mode = suspended },
		"the load of a chunk":  func(l *Lane) { l.loading = &ChunkLoad{} },
		"an eviction":          func(l *Lane) { l.evictBefore = 1 },
		"a worker's visit":     func(l *Lane) { l.WorkerAsked(1, now) },
		"a stall":              func(l *Lane) { l.ScanFailed("no store", now) },
		"a hold":               func(l *Lane) { l.progress.HoldUntil = now + 1 },
		"a failure":            func(l *Lane) { l.health.failed(&job{}, Answer{}, false, 0, now) },
		"a sink that hangs":    func(l *Lane) { l.health.speed = Hanging },
		"a very slow answer":   func(l *Lane) { l.health.took = 100_000 },
		"a sink just back":     func(l *Lane) { l.health.ramp = 2 },
		"a pause not stored":   func(l *Lane) { l.health.gone = true },
		"an alarm of just now": func(l *Lane) { l.health.alarmedAt = now },
	} {
		l := newIdleLane(Policy{Concurrency: 1})
		bringAbout(l)
		if restsAfterACommit(l, now) {
			t.Errorf("a lane rests in spite of %s", what)
		}
	}
}

func TestALaneWakesAsItWas(t *testing.T) {
	l := newIdleLane(Policy{RateLimit: 10, Handshake: true, OrderBy: "subject"})
	l.health.timeAnswer(Answer{Code: 200, Took: 900}, Unknown)
	l.sinkAllowed(5, 1000)
	if !restsAfterACommit(l, 1000) {
		t.Fatal("the lane does not rest")
	}
	woken := l.set.Wake(l.seat, nil, l.policy, l.control)
	// It is listed to rest again.
	l.listedIdle = true
	if !reflect.DeepEqual(woken, l) {
		t.Errorf("got %+v, want %+v", woken, l)
	}
}

// A shard calls Rest for each lane that it restores and for each status, so no call may look at the same lanes again.
func TestLanesWithChangesRestAfterTheCommitAndCostNothingUntilThen(t *testing.T) {
	l := newIdleLane(Policy{})
	set, seat := l.set, l.seat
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
