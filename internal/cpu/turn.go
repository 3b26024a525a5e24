package cpu

import (
	"context"
	"runtime"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
)

const (
	// timeSlice is how long a turn lasts. A step that cannot be interrupted, such as one pass over a large event, may add to it.
	timeSlice = time.Millisecond
	// A tenant works for a quarter of the time, in slices that are as much shorter. A core that is busy throughout delays
	// whatever the system wakes on it, and a customer must not be able to cause that.
	tenantShare = 4
	// clockCheckWork is how much work is done between two readings of the clock.
	clockCheckWork = 100_000
	// longStep is the most work that one step may do in a turn.
	longStep = 32 << 20
)

// The pools belong to the process, as the cores do.
var (
	// turns leaves at least half of the cores for ingest, routing and delivery.
	turns = fair.NewPool(int64(max(1, runtime.GOMAXPROCS(0)/2)))
	// longSteps takes the place of a turn during a long step, such as one of jq's regular expressions on a large text, so
	// that only other such steps wait for it.
	longSteps = fair.NewPool(1)
	// tenants keeps each one to its share.
	tenants = fair.NewPacer(timeSlice/2, 2*timeSlice)
	// steps spaces out a tenant's calls of Take. Each has a cost outside its turn, and one that comes later finds more to do.
	steps = fair.NewPacer(timeSlice, time.Minute)
)

// Work that has just arrived is in a class of its own, so that a crowd of long runs delays a short one by one slice.
const (
	firstTurn fair.Class = iota
	laterTurn
)

// Usage returns how many turns are taken, how many there are, and how many runs wait to start or to go on.
func Usage() (used, capacity int64, waiting int) {
	used, waiting = turns.Usage()
	for _, pool := range []*fair.Pool{longSteps, smallReservations, largeReservations, runaways} {
		_, more := pool.Usage()
		waiting += more
	}
	return used, turns.Capacity(), waiting
}

// A Turn is a place on the processor, counted for the owner in a context. The zero Turn is none.
type Turn struct {
	grant fair.Grant
	began time.Time
	owner fair.Owner
}

// Take waits for a turn, or until ctx ends. It is for work that can stop by itself when the turn is over, and that
// keeps nothing from one turn to the next. The caller releases the turn.
func Take(ctx context.Context) (*Turn, error) {
	if wait := steps.Charge(fair.OwnerOf(ctx), timeSlice, time.Now()); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	t, err := await(ctx, turns, firstTurn)
	return &t, err
}

func await(ctx context.Context, pool *fair.Pool, class fair.Class) (Turn, error) {
	if err := ctx.Err(); err != nil {
		return Turn{}, err
	}
	grant, err := pool.Take(ctx, request(ctx, class, 1))
	return Turn{grant, time.Now(), fair.OwnerOf(ctx)}, err
}

func request(ctx context.Context, class fair.Class, amount int64) fair.Request {
	return fair.Request{Class: class, Owner: fair.OwnerOf(ctx), Amount: amount}
}

func (t *Turn) held() bool { return t.grant.Amount() > 0 }

// Over reports whether the turn has had its slice.
func (t *Turn) Over() bool {
	if t.owner.Tenant != 0 {
		return time.Since(t.began) >= timeSlice/tenantShare
	}
	return time.Since(t.began) >= timeSlice
}

// Release ends the turn, unless it has ended.
func (t *Turn) Release() {
	if rest := t.rest(); rest > 0 {
		time.AfterFunc(rest, t.grant.Release)
	} else {
		t.grant.Release()
	}
	*t = Turn{}
}

// rest returns how long a tenant's place stays taken after its turn, with the core left free. Others wait no longer for
// that than for anyone's slice.
func (t *Turn) rest() time.Duration {
	if !t.held() || t.owner.Tenant == 0 {
		return 0
	}
	took := time.Since(t.began)
	return min(tenants.Charge(t.owner, tenantShare*min(took, timeSlice), t.began)-took, timeSlice)
}
