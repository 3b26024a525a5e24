package bus

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// The log has no index by source, id or type, so one request reads at most this much of it.
	browseBytes = 64 << 20
	// readCost stands for the work of reading an event, however small it is.
	readCost = 256

	// MaxSample is the most events that a filter is tried on, and sampleBytes the most of the log that is read for it.
	MaxSample   = 100_000
	sampleBytes = 256 << 20
)

// An EventQuery selects events of a log. From and To are included, and each is "earliest", "latest", a time or a
// position. After is the cursor, and is left out.
type EventQuery struct {
	From, To         string
	After            resource.Position
	Source, ID, Type string
	Newest           bool // It puts the newest first.
	Limit            int
}

func (q EventQuery) selects(e event.Event) bool {
	return (q.Source == "" || q.Source == e.Source()) && (q.ID == "" || q.ID == e.ID()) && (q.Type == "" || q.Type == e.Type())
}

// Events returns a page, and the After of the next one unless that is known to be empty. A page may be short.
func (e *Engine) Events(ctx context.Context, name string, q EventQuery) (page []resource.StoredEvent, next resource.Position, err error) {
	defer explain(&err)
	b, extent, err := e.logExtent(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	first, last, err := b.log.ResolveRange(ctx, extent, cmp.Or(q.From, "earliest"), cmp.Or(q.To, "latest"))
	if err != nil {
		return nil, 0, err
	}
	if q.After != 0 && q.Newest {
		last = min(last, q.After-1)
	} else if q.After != 0 {
		first = max(first, q.After+1)
	}
	var previous resource.Position
	var read, kept int
	err = b.log.Walk(ctx, first, last, eventlog.Direction(q.Newest), func(p resource.Position, ev event.Event) bool {
		selected := q.selects(ev)
		read += len(ev.Record()) + readCost
		if read > browseBytes || selected && (len(page) == pageSize(q.Limit) || kept > pageBytes) {
			next = previous
			return false
		}
		previous = p
		if selected {
			page, kept = append(page, stored(p, eventlog.Detach(ev))), kept+len(ev.Record())
		}
		return true
	})
	return page, next, err
}

func (e *Engine) logExtent(ctx context.Context, name string) (*openBus, store.Extent, error) {
	b, err := e.currentBus(ctx, name)
	if err != nil {
		return nil, store.Extent{}, err
	}
	extent, err := b.log.Extent(ctx)
	return b, extent, err
}

func stored(p resource.Position, ev event.Event) resource.StoredEvent {
	return resource.StoredEvent{Position: p, Accepted: ev.Accepted().UTC(), Event: ev}
}

// Event returns the event at a position.
func (e *Engine) Event(ctx context.Context, name string, p resource.Position) (_ resource.StoredEvent, err error) {
	defer explain(&err)
	b, extent, err := e.logExtent(ctx, name)
	if err != nil {
		return resource.StoredEvent{}, err
	}
	if p.Seq() < extent.First {
		return resource.StoredEvent{}, refusal.New(ErrNotFound, "the log of the bus %q no longer reaches back to %s: it begins at %s", name, p, resource.At(extent.First, 0))
	}
	item, err := b.log.Item(ctx, p)
	if errors.Is(err, store.ErrNotFound) || item.Private() {
		return resource.StoredEvent{}, refusal.New(ErrNotFound, "the bus %q has no event at %s", name, p)
	}
	return stored(p, item.Event), err
}

// Sample yields the last events of a log, newest first, and ends after an error. They may be kept.
func (e *Engine) Sample(ctx context.Context, name string, last int) iter.Seq2[resource.StoredEvent, error] {
	return func(yield func(resource.StoredEvent, error) bool) {
		wanted := true
		err := e.walkNewest(ctx, name, last, func(ev resource.StoredEvent) bool {
			wanted = yield(ev, nil)
			return wanted
		})
		if wanted && err != nil {
			yield(resource.StoredEvent{}, err)
		}
	}
}

func (e *Engine) walkNewest(ctx context.Context, name string, last int, visit func(resource.StoredEvent) bool) (err error) {
	defer explain(&err)
	if last < 1 || last > MaxSample {
		return refusal.BadInput("/last", "last must be from 1 to %d", MaxSample)
	}
	b, extent, err := e.logExtent(ctx, name)
	if err != nil {
		return err
	}
	visited, read := 0, 0
	err = b.log.Walk(ctx, resource.At(extent.First, 0), eventlog.End(extent)-1, eventlog.NewestFirst, func(p resource.Position, ev event.Event) bool {
		visited++
		read += len(ev.Record())
		return visit(stored(p, eventlog.Detach(ev))) && visited < last && read < sampleBytes && ctx.Err() == nil
	})
	return cmp.Or(err, ctx.Err())
}

// A Tail follows a log as it grows. One goroutine uses it.
type Tail struct {
	registry *registry
	bus      *openBus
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
	t := &Tail{registry: e.registry, bus: b, query: q, next: min(max(q.After+1, resource.At(extent.First, 0)), eventlog.End(extent))}
	if q.After == 0 {
		t.next, err = b.log.ResolveFrom(ctx, extent, cmp.Or(q.From, "latest"), "/from")
	}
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
		// Look up now and then, since a deleted log only falls silent.
		awhile, cancel := context.WithTimeout(ctx, 3*background.PollInterval)
		packs, next, err := t.bus.log.Await(awhile, t.next.Seq())
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			continue
		}
		if err != nil {
			return nil, refusal.Explain(err)
		}
		size := 0
		for _, pack := range packs {
			// A slow reader holds on to what it is given, so that is kept small.
			if size > eventlog.PackBytes {
				next = pack.Seq
				break
			}
			size += pack.Size
			for i, item := range pack.Items {
				if p := resource.At(pack.Seq, i); p >= t.next && !item.Private() && t.query.selects(item.Event) {
					events = append(events, stored(p, item.Event))
				}
			}
		}
		t.next = resource.At(next, 0)
	}
	return events, nil
}
