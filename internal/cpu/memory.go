package cpu

import (
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

// A run keeps what it has allocated while it waits between two turns, and thousands of runs may wait. So it has to
// reserve that memory. These limits are in bytes.
const (
	// freeMemory is what a run may keep without a reservation.
	freeMemory = 4 << 10
	// SmallMemory is the limit of a small reservation. A run needs a large one before it allocates more, even in a turn.
	SmallMemory = 8 << 20
)

var (
	smallReservations = fair.NewPool(8 * SmallMemory)
	// largeReservations is as large as the most that one jq program may allocate.
	largeReservations = fair.NewPool(256 << 20)
)

// A reservation is kept until its run ends. Runs are therefore set apart by how long that may be: then a brief one does not
// wait for a transformer that takes seconds, nor that for a filter that takes minutes.
const (
	briefRun fair.Class = iota
	slowJob
	slowRun
)

// briefTime is for how long a run counts as brief.
const briefTime = 50 * time.Millisecond

// A need is the reservation that a run asks for.
type need struct {
	bytes int64
	class fair.Class
}

func (n need) pool() *fair.Pool {
	if n.bytes > SmallMemory {
		return largeReservations
	}
	return smallReservations
}

// needFor asks for twice what is held, so that a run that grows starts again only a few times.
func (r *run) needFor(held int) need {
	n := need{bytes: 2 * int64(held), class: briefRun}
	if held <= SmallMemory {
		n.bytes = min(n.bytes, SmallMemory)
	}
	if r.ran > briefTime {
		n.class = r.slowClass
	}
	return n
}

func (n need) with(other need) need {
	return need{max(n.bytes, other.bytes), max(n.class, other.class)}
}

// keep reports whether the run has reserved what it holds, or can do so at once. If not, r.need is what to wait for.
func (r *run) keep(held int) bool {
	n := r.needFor(held)
	if held <= freeMemory || int64(held) <= r.need.bytes && n.class <= r.need.class {
		return true
	}
	if r.expected != nil && r.expected.pool() == n.pool() {
		n = n.with(*r.expected)
	}
	r.need = r.need.with(n)
	r.reservation.Release()
	r.reservation, _ = r.need.pool().TryTake(request(r.ctx, r.need.class, r.need.bytes))
	return r.reservation.Amount() > 0
}

// awaitMemory waits for the reservation that the run was last refused, if any. It reports false if the context has ended.
func (r *run) awaitMemory() bool {
	if r.need.bytes > 0 {
		r.reservation, r.err = r.need.pool().Take(r.ctx, request(r.ctx, r.need.class, r.need.bytes))
	}
	return r.err == nil
}
