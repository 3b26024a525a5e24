package bus

import (
	"cmp"
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/search"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Tail follows a log as it grows. One goroutine uses it.
type Tail struct {
	registry *registry
	bus      *openBus
	caller   *access.Principal
	query    EventQuery
	next     resource.Position
}

// Tail begins after q.After, or else at q.From, or else at the end of the log.
func (e *Engine) Tail(ctx context.Context, name string, q EventQuery) (_ *Tail, err error) {
	defer explain(&err)
	b, extent, err := e.logExtent(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &Tail{registry: e.registry, bus: b, caller: access.FromContext(ctx), query: q}
	if q.After != 0 {
		t.next = min(max(q.After+1, resource.At(extent.First, 0)), eventlog.End(extent))
		return t, nil
	}
	t.next, err = b.log.ResolveFrom(ctx, extent, cmp.Or(q.From, "latest"), "/from")
	return t, err
}

// After returns the position after which another tail would go on where this one is. It need not be that of an event,
// and is never 0, which would mean the end of the log.
func (t *Tail) After() resource.Position { return max(t.next, 2) - 1 }

// Next waits for events. After an error it may be called again, and misses nothing.
func (t *Tail) Next(ctx context.Context) (events []resource.StoredEvent, err error) {
	for len(events) == 0 {
		if t.registry.busByUID(t.bus.UID) == nil {
			return nil, catalog.ErrNoBus(t.bus.Name)
		}
		// A deleted log only falls silent, so the wait ends now and then to check that the bus still exists.
		waiting, cancel := context.WithTimeout(ctx, 3*background.PollInterval)
		packs, next, err := t.bus.log.Await(waiting, t.next.Seq())
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			continue
		}
		if err != nil {
			return nil, refusal.Explain(err)
		}
		events, err = t.pick(ctx, packs, next)
		// After the events that came before it, the next call meets the same error.
		if err != nil && len(events) == 0 {
			return nil, err
		}
	}
	return events, nil
}

// pick returns the events that the query selects among the first of some packs, and moves the tail past those that it
// has tried. next is the sequence number that follows the last pack.
func (t *Tail) pick(ctx context.Context, packs []*store.Pack, next uint64) (events []resource.StoredEvent, err error) {
	step := search.Begin(access.NewContext(ctx, t.caller), t.query.Filter)
	defer step.End()
	size := 0
	for _, pack := range packs {
		for i, item := range pack.Items {
			p := resource.At(pack.Seq, i)
			if p < t.next || item.Private() || !t.caller.SeesEvent(item.Event) {
				continue
			}
			selected, err := t.query.selects(step, p, item.Event)
			if err != nil {
				return events, err
			}
			t.next = p + 1
			if selected {
				events = append(events, stored(p, item.Event))
			}
			if step.Over() {
				return events, nil
			}
		}
		// A slow reader holds on to what it is given, so that is kept small.
		size += pack.Size
		if size > eventlog.PackBytes {
			next = pack.Seq + 1
			break
		}
	}
	t.next = resource.At(next, 0)
	return events, nil
}
