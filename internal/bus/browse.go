package bus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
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
	Newest           bool // newest first
	Limit            int
}

func (q EventQuery) selects(e event.Event) bool {
	return (q.Source == "" || q.Source == e.Source()) && (q.ID == "" || q.ID == e.ID()) && (q.Type == "" || q.Type == e.Type())
}

// Events returns a page, and the After of the next one unless that is known to be empty. A page may be short.
func (e *Engine) Events(ctx context.Context, name string, q EventQuery) (page []resource.StoredEvent, next resource.Position, err error) {
	defer explained(&err)
	b, extent, err := e.openLog(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	first, last, err := b.log.resolveRange(ctx, extent, cmp.Or(q.From, "earliest"), cmp.Or(q.To, "latest"))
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
	err = b.log.walk(ctx, first, last, q.Newest, func(p resource.Position, ev event.Event) bool {
		selected := q.selects(ev)
		if read += len(ev.Record()) + readCost; read > browseBytes || selected && (len(page) == pageSize(q.Limit) || kept > pageBytes) {
			next = previous
			return false
		}
		if previous = p; selected {
			page, kept = append(page, stored(p, detach(ev))), kept+len(ev.Record())
		}
		return true
	})
	return page, next, err
}

func (e *Engine) openLog(ctx context.Context, name string) (*bus, store.Extent, error) {
	b, err := e.catalog.bus(ctx, name)
	if err != nil {
		return nil, store.Extent{}, err
	}
	extent, err := b.log.extent(ctx)
	return b, extent, err
}

func stored(p resource.Position, ev event.Event) resource.StoredEvent {
	return resource.StoredEvent{Position: p, Accepted: ev.Accepted().UTC(), Event: ev}
}

// detach copies an event out of its pack, so that holding on to it does not keep the whole pack in memory.
func detach(ev event.Event) event.Event {
	copied, _ := event.FromRecord(strings.Clone(ev.Record())) // the same bytes were read before
	return copied.WithAccepted(ev.Accepted())
}

// walk visits the events from first to last, or backwards, until visit returns false. last must be in the log.
func (g *eventLog) walk(ctx context.Context, first, last resource.Position, backwards bool, visit func(resource.Position, event.Event) bool) error {
	low, high := first.Seq(), last.Seq()
	for count := uint64(4); first <= last && low <= high; {
		from, to := low, min(high, low+count-1)
		if backwards {
			from, to = high-(to-low), high
		}
		packs, bytes, err := g.stretch(ctx, from, to)
		if err != nil {
			return err
		}
		if backwards {
			slices.Reverse(packs)
			high = from - 1
		} else {
			low = to + 1
		}
		for _, pack := range packs {
			for i := range pack.Items {
				if backwards {
					i = len(pack.Items) - 1 - i
				}
				if p, item := resource.At(pack.Seq, i), pack.Items[i]; p >= first && p <= last && !item.Private() && !visit(p, item.Event) {
					return nil
				}
			}
		}
		// Aim at a megabyte at a time, and bound what a sudden run of large packs can take.
		count = min(max(count*(1<<20)/uint64(bytes+1), 1), 2*count, 64)
	}
	return nil
}

// stretch returns the packs from one sequence number to another that the log still has.
func (g *eventLog) stretch(ctx context.Context, from, to uint64) (packs []*store.Pack, bytes int, err error) {
	for from <= to {
		more, next, err := g.read(ctx, from, int(to-from+1))
		if err != nil || next == from {
			return packs, bytes, err
		}
		for _, p := range more {
			if p.Seq <= to {
				packs, bytes = append(packs, p), bytes+p.Size
			}
		}
		from = next
	}
	return packs, bytes, nil
}

// Event returns the event at a position.
func (e *Engine) Event(ctx context.Context, name string, p resource.Position) (_ resource.StoredEvent, err error) {
	defer explained(&err)
	b, extent, err := e.openLog(ctx, name)
	if err != nil {
		return resource.StoredEvent{}, err
	}
	if p.Seq() < extent.First {
		return resource.StoredEvent{}, refuse(ErrNotFound, "the log of the bus %q no longer reaches back to %s: it begins at %s", name, p, resource.At(extent.First, 0))
	}
	item, err := b.log.item(ctx, p)
	if errors.Is(err, store.ErrNotFound) || item.Private() {
		return resource.StoredEvent{}, refuse(ErrNotFound, "the bus %q has no event at %s", name, p)
	}
	return stored(p, item.Event), err
}

// Sample tries a filter on the last events of a log, and returns the newest that match.
func (e *Engine) Sample(ctx context.Context, name string, filter *dialects.Filter, last, samples int) (result resource.Sample, err error) {
	defer explained(&err)
	if last < 1 || last > MaxSample {
		return result, badInput("/last", "last must be from 1 to %d", MaxSample)
	}
	b, extent, err := e.openLog(ctx, name)
	if err != nil {
		return result, err
	}
	result.Samples = []resource.StoredEvent{}
	read := 0
	err = b.log.walk(ctx, resource.At(extent.First, 0), end(extent)-1, true, func(p resource.Position, ev event.Event) bool {
		if result.Scanned++; filter.Match(ev) {
			if result.Count++; len(result.Samples) < samples {
				result.Samples = append(result.Samples, stored(p, detach(ev)))
			}
		}
		read += len(ev.Record())
		return result.Scanned < last && read < sampleBytes && ctx.Err() == nil
	})
	return result, cmp.Or(err, ctx.Err())
}

// A Tail follows a log as it grows. One goroutine uses it.
type Tail struct {
	catalog *catalog
	bus     *bus
	query   EventQuery
	next    resource.Position
}

// Tail begins after q.After, or else at q.From, or else at the end of the log.
func (e *Engine) Tail(ctx context.Context, name string, q EventQuery) (_ *Tail, err error) {
	defer explained(&err)
	b, extent, err := e.openLog(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &Tail{catalog: e.catalog, bus: b, query: q, next: min(max(q.After+1, resource.At(extent.First, 0)), end(extent))}
	if q.After == 0 {
		t.next, err = b.log.resolveFrom(ctx, extent, cmp.Or(q.From, "latest"), "/from")
	}
	return t, err
}

// Next waits for events. After an error it may be called again, and misses nothing.
func (t *Tail) Next(ctx context.Context) (events []resource.StoredEvent, err error) {
	for len(events) == 0 {
		if t.catalog.busByID(t.bus.UID) == nil {
			return nil, errNoBus(t.bus.name)
		}
		// Look up now and then, since a deleted log only falls silent.
		awhile, cancel := context.WithTimeout(ctx, 3*pollInterval)
		packs, next, err := t.bus.log.await(awhile, t.next.Seq())
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			continue
		}
		if err != nil {
			return nil, explain(err)
		}
		size := 0
		for _, pack := range packs {
			if size += pack.Size; size > packBytes+pack.Size { // a slow reader holds on to what it is given
				next = pack.Seq
				break
			}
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
