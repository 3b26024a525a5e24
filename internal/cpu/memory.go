package cpu

import (
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

// A run keeps what it has allocated while it waits between two turns, and thousands of runs may wait. So it needs room
// for that memory. These limits are in bytes.
const (
	// freeMemory is what a run may keep without a room.
	freeMemory = 4 << 10
	// SmallMemory is the most that a small room holds. A run needs a large room before it allocates more, even in a turn.
	SmallMemory = 8 << 20
)

var (
	smallRooms = fair.NewPool(8 * SmallMemory)
	// largeRooms is as large as the most that one jq program may allocate.
	largeRooms = fair.NewPool(256 << 20)
)

// A room is kept until its run ends. Runs are therefore set apart by how long that may be: then a brief one does not
// wait for a transformer that takes seconds, nor that for a filter that takes minutes.
const (
	briefRun fair.Class = iota
	lastingJob
	lastingRun
)

// briefTime is for how long a run counts as brief.
const briefTime = 50 * time.Millisecond

// A need is the room that a run asks for.
type need struct {
	bytes int64
	class fair.Class
}

func (n need) pool() *fair.Pool {
	if n.bytes > SmallMemory {
		return largeRooms
	}
	return smallRooms
}

// needFor asks for twice what is held, so that a run that grows starts again only a few times.
func (r *run) needFor(held int) need {
	n := need{bytes: 2 * int64(held), class: briefRun}
	if held <= SmallMemory {
		n.bytes = min(n.bytes, SmallMemory)
	}
	if r.ran > briefTime {
		n.class = r.lasting
	}
	return n
}

func (n need) with(other need) need {
	return need{max(n.bytes, other.bytes), max(n.class, other.class)}
}

// keep reports whether the run has room for what it holds, or can have it at once. If not, r.need is what to wait for.
func (r *run) keep(held int) bool {
	n := r.needFor(held)
	if held <= freeMemory || int64(held) <= r.need.bytes && n.class <= r.need.class {
		return true
	}
	if r.expected != nil && r.expected.pool() == n.pool() {
		n = n.with(*r.expected)
	}
	r.need = r.need.with(n)
	r.room.Release()
	r.room, _ = r.need.pool().TryTake(request(r.ctx, r.need.class, r.need.bytes))
	return r.room.Amount() > 0
}

// awaitRoom waits for the room that the run was last refused, if any. It reports false if the context has ended.
func (r *run) awaitRoom() bool {
	if r.need.bytes > 0 {
		r.room, r.err = r.need.pool().Take(r.ctx, request(r.ctx, r.need.class, r.need.bytes))
	}
	return r.err == nil
}
