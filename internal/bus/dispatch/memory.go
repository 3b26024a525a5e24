package dispatch

import (
	"context"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// memoryBudget bounds the bytes of the events that all attempts and costly filters of a replica hold.
	memoryBudget = 192 << 20
	// copiesInFlight is how often an event is in memory while it is sent: as itself, and in the request.
	copiesInFlight = 2

	// Requests for up to smallAmount are one class, and those beyond largeAmount another.
	smallAmount = 64 << 10
	largeAmount = 512 << 10
	sizeClasses = 3
)

// A use is what memory or a socket is held for, which tells how soon it will be released.
type use uint8

// The first uses are those of attempts: their lane.Speed, plus transforming if they have a transformer.
const (
	transforming = use(lane.Hanging) + 1
	filtering    = 2 * transforming
	// An answer to a worker is held until the worker has read it.
	pulling = filtering + 1
	// Replies have a use of their own, so that no number of requests can leave them without memory.
	readingReply = pulling + 1
)

// A reservation is the memory of one attempt or filter. It never waits while it holds any: whoever runs short drops
// its events, waits for all that it needs, and begins again. So no two can wait for each other.
type reservation struct {
	pool  *fair.Pool
	owner fair.Owner
	use   use

	grant fair.Grant
	// wanted is the amount that cover last asked for.
	wanted int64
}

// request keeps amounts of different sizes in different classes, so that small events never queue behind large ones.
func (r *reservation) request() fair.Request {
	class := fair.Class(r.use) * sizeClasses
	switch {
	case r.wanted > largeAmount:
		class += 2
	case r.wanted > smallAmount:
		class++
	}
	return fair.Request{Class: class, Owner: r.owner, Amount: r.wanted}
}

// cover reports whether the reservation is, or could at once be made, large enough for so many bytes of events.
func (r *reservation) cover(bytes int) bool {
	needed, held := int64(bytes)*copiesInFlight, r.grant.Amount()
	if needed <= held {
		return true
	}
	// Doubling spares a batch a request for each event.
	r.wanted = max(needed, min(2*held, maxBatchBytes*copiesInFlight))
	larger, ok := r.pool.TryTake(r.request())
	if ok {
		r.grant.Release()
		r.grant = larger
	}
	return ok
}

// await waits for what cover could not get. The caller must hold no event.
func (r *reservation) await(ctx context.Context) (err error) {
	r.release()
	r.grant, err = r.pool.Take(ctx, r.request())
	return err
}

func (r *reservation) release() {
	r.grant.Release()
	r.grant = fair.Grant{}
}

// WithEvent reads an event for work that may take long, within an owner's share of memory.
func (d *Dispatcher) WithEvent(ctx context.Context, owner fair.Owner, log *eventlog.Log, p resource.Position, work func(store.Item) error) error {
	memory := reservation{pool: d.Memory, owner: owner, use: filtering}
	defer memory.release()
	for {
		item, err := log.ItemFor(ctx, owner, p)
		if err != nil {
			return err
		}
		covered := memory.cover(len(item.Event.Record()))
		if covered {
			item.Event = eventlog.Detach(item.Event)
			return work(item)
		}
		if err := memory.await(ctx); err != nil {
			return err
		}
	}
}
