package cpu

import (
	"context"
	"runtime"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

const (
	// slice is how long a turn lasts. A step that cannot be interrupted, such as one pass over a large event, may add to it.
	slice = time.Millisecond
	// workPerLook is how much work is done between looks at the clock and the context.
	workPerLook = 100_000
)

// turns belongs to the process, as the cores do. At least half of them are left for ingest, routing and delivery.
var turns = fair.NewPool(int64(max(1, runtime.GOMAXPROCS(0)/2)))

// Work that has just arrived is in a class of its own, so that a crowd of long runs delays a short one by one slice.
const (
	firstTurn fair.Class = iota
	laterTurn
)

// Usage returns how many turns are taken, how many there are, and how many runs wait for one or for room to run in.
func Usage() (used, capacity int64, waiting int) {
	used, waiting = turns.Usage()
	_, forMemory := memory.Usage()
	return used, turns.Capacity(), waiting + forMemory
}

// A Turn is one run's use of the processor, counted for the owner in its context. One goroutine uses it.
type Turn struct {
	ctx   context.Context
	grant fair.Grant
	began time.Time
}

// Take waits for a turn, or until ctx ends. The caller releases it.
func Take(ctx context.Context) (*Turn, error) {
	t := &Turn{ctx: ctx}
	return t, t.wait(firstTurn)
}

func (t *Turn) wait(class fair.Class) (err error) {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	t.grant, err = turns.Take(t.ctx, fair.Request{Class: class, Owner: fair.OwnerOf(t.ctx), Amount: 1})
	t.began = time.Now()
	return err
}

// Over reports whether the turn has had its slice.
func (t *Turn) Over() bool { return time.Since(t.began) >= slice }

// Yield lets those that wait go first, and waits for another turn. The error is the context's.
func (t *Turn) Yield() error {
	t.Release()
	// With few cores, the rest of the process would otherwise wait for the scheduler to step in.
	runtime.Gosched()
	return t.wait(laterTurn)
}

// Release ends the turn. It does nothing if the turn has ended.
func (t *Turn) Release() {
	t.grant.Release()
	t.grant = fair.Grant{}
}
