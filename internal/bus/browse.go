package bus

import (
	"cmp"
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/search"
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
)

// An EventQuery selects events of a log. From and To are included, and each is "earliest", "latest", a time or a
// position. After is the cursor, and is left out.
type EventQuery struct {
	From, To         string
	After            resource.Position
	Source, ID, Type string
	Filter           *dialects.Filter // Filter may be nil.
	Newest           bool             // Newest puts the newest events first.
	Limit            int
}

func (q EventQuery) selects(step *search.Step, p resource.Position, e event.Event) (bool, error) {
	if q.Source != "" && q.Source != e.Source() || q.ID != "" && q.ID != e.ID() || q.Type != "" && q.Type != e.Type() {
		return false, nil
	}
	return step.Match(p, e)
}

// An EventPage is what one request has found. It may be short, or empty, and still have a next page.
type EventPage struct {
	Events []resource.StoredEvent
	// Next is the After of the next page, or 0 if that is known to be empty.
	Next resource.Position
	// Searched counts the events that were looked at, and Percent says how much of the whole range is now done.
	Searched, Percent int
}

// Events returns a page of the events in a bus's log that the query selects.
func (e *Engine) Events(ctx context.Context, name string, q EventQuery) (page EventPage, err error) {
	defer explain(&err)
	b, extent, err := e.logExtent(ctx, name)
	if err != nil {
		return page, err
	}
	first, last, err := b.log.ResolveRange(ctx, extent, cmp.Or(q.From, "earliest"), cmp.Or(q.To, "latest"))
	if err != nil {
		return page, err
	}
	from, to := first, last
	if q.After != 0 && q.Newest {
		to = min(last, q.After-1)
	} else if q.After != 0 {
		from = max(first, q.After+1)
	}
	page, err = findEvents(ctx, b.log, from, to, q)
	page.Percent = percentDone(first, last, page.Next, q.Newest)
	return page, err
}

func findEvents(ctx context.Context, log *eventlog.Log, first, last resource.Position, q EventQuery) (page EventPage, failure error) {
	step := search.Begin(ctx, q.Filter)
	defer step.End()
	var previous resource.Position
	var read, kept int
	caller := access.FromContext(ctx)
	direction := eventlog.OldestFirst
	if q.Newest {
		direction = eventlog.NewestFirst
	}
	err := log.Walk(ctx, first, last, direction, func(p resource.Position, ev event.Event) bool {
		read += len(ev.Record()) + readCost
		if previous != 0 && (read > browseBytes || step.Over()) {
			page.Next = previous
			return false
		}
		if !caller.SeesEvent(ev) {
			previous = p
			return true
		}
		var selected bool
		selected, failure = q.selects(step, p, ev)
		if selected && (len(page.Events) == pageSize(q.Limit) || kept > pageBytes) {
			page.Next = previous
			return false
		}
		previous = p
		page.Searched++
		if selected {
			page.Events, kept = append(page.Events, stored(p, eventlog.Detach(ev))), kept+len(ev.Record())
		}
		return failure == nil
	})
	return page, cmp.Or(err, failure)
}

// percentDone counts the messages of a range, since nothing says how many events those have.
func percentDone(first, last, next resource.Position, newestFirst bool) int {
	if next == 0 {
		return 100
	}
	done := next.Seq() - first.Seq()
	if newestFirst {
		done = last.Seq() - next.Seq()
	}
	return int(100 * done / (last.Seq() - first.Seq() + 1))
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
	item, err := e.item(ctx, name, p)
	return stored(p, item.Event), err
}

// item returns an event that users know by its position, which a test event is and a copy is not.
func (e *Engine) item(ctx context.Context, name string, p resource.Position) (store.Item, error) {
	b, extent, err := e.logExtent(ctx, name)
	if err != nil {
		return store.Item{}, err
	}
	if p.Seq() < extent.First {
		return store.Item{}, refusal.New(ErrNotFound, "the log of the bus %q no longer reaches back to %s: it begins at %s", name, p, resource.At(extent.First, 0))
	}
	item, err := b.log.Item(ctx, p)
	if errors.Is(err, store.ErrNotFound) || err == nil && !e.seesItem(access.FromContext(ctx), item) {
		return store.Item{}, refusal.New(ErrNotFound, "the bus %q has no event at %s", name, p)
	}
	return item, err
}
