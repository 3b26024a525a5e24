package cpu

import (
	"context"

	"github.com/eventbus/eventbus/internal/fair"
)

// A run keeps what it has allocated while it waits between two turns, and thousands of runs may wait. These limits,
// in bytes, bound that memory.
const (
	// freeMemory is what any run may keep.
	freeMemory = 4 << 10
	// sharedMemory is the pool for those that keep more.
	sharedMemory = 64 << 20
	// A run that keeps more than hugeMemory takes half of the pool, whatever it needs, so there is one such at a time.
	hugeMemory = 8 << 20
)

const (
	usualRun fair.Class = iota
	hugeRun
)

var memory = fair.NewPool(sharedMemory)

// Run does work in turns, for the owner in ctx. The work counts on the Meter that it is given, and returns soon after
// that has stopped. It must be safe to repeat: if there is no room for its memory between two turns, it is stopped,
// and started again when there is. The error is ctx's, and with it the work is not complete.
func Run(ctx context.Context, work func(Meter)) error {
	r := &run{}
	defer func() { r.room.Release() }()
	for {
		if err := r.try(ctx, work); err != nil || r.lacks == 0 {
			return err
		}
		r.room.Release()
		if r.room, r.err = memory.Take(ctx, roomFor(ctx, r.lacks)); r.err != nil {
			return r.err
		}
		r.lacks = 0
	}
}

// A run is the Supply behind the Meter that Run gives out.
type run struct {
	turn *Turn
	room fair.Grant
	// The work has been stopped if one of these is set: for the want of room for so many bytes, or for good.
	lacks int
	err   error
}

func (r *run) try(ctx context.Context, work func(Meter)) error {
	if r.turn, r.err = Take(ctx); r.err != nil {
		return r.err
	}
	defer r.turn.Release()
	work(NewMeter(workPerLook, r))
	return r.err
}

func (r *run) More(owed int64, held int) int64 {
	if r.turn.Over() {
		if !r.keep(held) {
			r.lacks = held
			return 0
		}
		if r.err = r.turn.Yield(); r.err != nil {
			return 0
		}
	}
	return owed + workPerLook
}

// keep reports whether the run has room for so many bytes, or can have it at once.
func (r *run) keep(held int) bool {
	request := roomFor(r.turn.ctx, held)
	if held <= freeMemory || min(int64(held), request.Amount) <= r.room.Amount() {
		return true
	}
	r.room.Release()
	var granted bool
	r.room, granted = memory.TryTake(request)
	return granted
}

// roomFor asks for twice what is held, so that a run that grows starts again only a few times.
func roomFor(ctx context.Context, held int) fair.Request {
	if held > hugeMemory {
		return fair.Request{Class: hugeRun, Owner: fair.OwnerOf(ctx), Amount: sharedMemory / 2}
	}
	return fair.Request{Class: usualRun, Owner: fair.OwnerOf(ctx), Amount: min(2*int64(held), hugeMemory)}
}
