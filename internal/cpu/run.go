package cpu

import (
	"context"
	"runtime"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

// Run does work in turns, for the owner in ctx. The work counts on the Meter that it is given, and returns soon after
// that has stopped. It must be safe to repeat: if there is no room for its memory between two turns, it is stopped,
// and started again when there is. The error is ctx's, and with it the work is not complete.
func Run(ctx context.Context, work func(*Meter)) error {
	r := &run{ctx: ctx, slowClass: slowRun}
	defer r.end()
	r.inTurns(clockCheckWork, work)
	return r.err
}

// A run is the Supply of one piece of work. It keeps its reservation while it waits for a turn, but holds no turn
// while it waits for a reservation.
type run struct {
	ctx context.Context
	// err is the context's error, once a wait has ended with it.
	err   error
	meter Meter

	turn Turn
	// ran is the time of the turns that have ended.
	ran time.Duration
	// long is set once the work has passed its first allowance.
	long bool

	reservation fair.Grant
	need        need
	// expected is what the last run of the same Job needed, or nil.
	expected *need
	// peak is the most memory that the work has held.
	peak int
	// slowClass is the class of the reservation once the run is no longer brief.
	slowClass fair.Class
}

// inTurns starts the work as often as it takes.
func (r *run) inTurns(allowance int64, work func(*Meter)) {
	for r.awaitMemory() && r.awaitTurn(turns, firstTurn) {
		if r.try(allowance, r, work) {
			return
		}
	}
}

// try starts the work from its beginning, and reports whether that is the last time: it is complete, or ctx has ended.
func (r *run) try(allowance int64, supply Supply, work func(*Meter)) bool {
	r.meter = NewMeter(allowance, supply)
	work(&r.meter)
	r.endTurn()
	return !r.meter.Stopped() || r.err != nil
}

func (r *run) end() {
	r.endTurn()
	r.reservation.Release()
}

func (r *run) More(owed int64, held int) int64 {
	r.long, r.peak = true, max(r.peak, held)
	if !r.turn.held() && !r.tryTurn() {
		return 0
	}
	mustWait := owed > longStep || r.turn.Over()
	if (mustWait || held > SmallMemory) && !r.keep(held) {
		return 0
	}
	if mustWait {
		r.endTurn()
		// With few cores, the rest of the process would otherwise wait for the scheduler to step in.
		runtime.Gosched()
		pool := turns
		if owed > longStep {
			pool = longSteps
		}
		if !r.awaitTurn(pool, laterTurn) {
			return 0
		}
	}
	return owed + clockCheckWork
}

// tryTurn reports whether a first turn was free.
func (r *run) tryTurn() bool {
	grant, free := turns.TryTake(request(r.ctx, firstTurn, 1))
	r.turn = Turn{grant, time.Now(), fair.OwnerOf(r.ctx)}
	return free
}

// awaitTurn reports false if the context has ended.
func (r *run) awaitTurn(pool *fair.Pool, class fair.Class) bool {
	r.turn, r.err = await(r.ctx, pool, class)
	return r.err == nil
}

func (r *run) endTurn() {
	if r.turn.held() {
		r.ran += time.Since(r.turn.began)
		r.turn.Release()
	}
}
