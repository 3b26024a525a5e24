package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/deliverat"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// MaxHops is how many buses an event may pass through. More is taken for a loop.
	MaxHops = 8

	// maxDelay bounds deliverat: the log keeps everything from a delayed event on.
	maxDelay = 30 * 24 * time.Hour

	// loadPatience bounds a start's wait for the dedupwindows of all buses together.
	loadPatience = 30 * time.Second
)

// Origin is what a request says about its events besides themselves: their hops and their trace.
type Origin = store.Via

// RoomFor returns ErrOverloaded if Publish would now refuse so many bytes. Asking first spares an overloaded
// replica the parsing of what it cannot take.
func (e *Engine) RoomFor(ctx context.Context, name string, bytes int) error {
	b := e.knownBus(ctx, name)
	if b == nil {
		return nil
	}
	err := b.log.RoomFor(bytes)
	if err != nil {
		// The request has at least one event, and the rest are never read.
		b.counters.refused.Add(1)
	}
	return err
}

// Publish returns once the events are stored, in their order, with the caller's tenant. After ErrUnavailable some may be.
func (e *Engine) Publish(ctx context.Context, name string, events []event.Event, origin Origin) ([]resource.Receipt, error) {
	if e.stopping.Load() {
		return nil, refusal.ErrStopping
	}
	caller := access.FromContext(ctx)
	if name == resource.SystemBus && caller.SeesBus(name) {
		return nil, access.ErrSystemBus
	}
	for i := 0; i < len(events) && caller.Tenant() != ""; i++ {
		claimed, err := caller.Claim(events[i])
		if err != nil {
			return nil, err
		}
		events[i] = claimed
	}
	return e.publish(ctx, name, eventlog.Items(events, origin))
}

// publish works until the logs close, which comes after the last attempt has ended.
func (e *Engine) publish(ctx context.Context, name string, items []store.Item) (_ []resource.Receipt, err error) {
	defer explain(&err)
	b := e.knownBus(ctx, name)
	if b == nil {
		b, err = e.currentBus(ctx, name)
		if err != nil {
			return nil, err
		}
	}
	for i, item := range items {
		if problem := e.checkEvent(item.Event); problem != nil {
			return nil, &refusal.BadEvent{Index: i, Count: len(items), Problem: problem}
		}
	}
	receipts := make([]resource.Receipt, len(items))
	if len(items) == 0 {
		return receipts, nil
	}
	types := e.types.Of(b.UID)
	if err := types.Check(ctx, items); err != nil {
		return nil, err
	}
	placed, err := b.log.Append(ctx, items, b.Settings.DedupWindow != 0)
	if err != nil {
		if errors.Is(err, store.ErrUnavailable) && e.registry.busByUID(b.UID) == nil {
			return nil, catalog.ErrNoBus(name)
		}
		b.counters.refused.Add(uint64(len(items)))
		return nil, err
	}
	duplicates := 0
	for i, p := range placed {
		receipts[i] = resource.Receipt{Source: items[i].Event.Source(), ID: items[i].Event.ID(), Position: p.Position, Duplicate: p.Duplicate}
		if p.Duplicate {
			duplicates++
		}
	}
	types.Saw(items, receipts, time.Now())
	b.counters.accepted.Add(uint64(len(items) - duplicates))
	b.counters.duplicates.Add(uint64(duplicates))
	return receipts, nil
}

func (e *Engine) checkEvent(ev event.Event) *event.InputError {
	if len(ev.Record()) > e.store.MaxRecordSize() {
		return &event.InputError{Detail: fmt.Sprintf("the event is larger than the limit of %d bytes", e.MaxEventSize()), TooLarge: true}
	}
	at, problem := deliverat.Of(ev)
	switch {
	case problem != nil:
		return problem
	case !at.IsZero() && time.Until(at) > maxDelay:
		return &event.InputError{Pointer: "/deliverat", Detail: "deliverat may be at most 30 days ahead"}
	}
	return nil
}

// loadDedupWindows keeps a replica that starts from taking events that it could only make wait. A log that is long, or
// cannot be read, holds up the other buses for loadPatience at most, and is read on in the background.
func (e *Engine) loadDedupWindows(ctx context.Context) {
	patience, cancel := context.WithTimeout(ctx, loadPatience)
	defer cancel()
	for _, b := range e.registry.allBuses() {
		err := b.log.LoadDedupWindow(patience)
		if patience.Err() != nil && ctx.Err() == nil {
			e.logger.Warn("the ids of a dedupwindow are not read yet, so events for its bus wait or are refused until they are", "bus", b.Name)
			return
		}
		if err != nil && ctx.Err() == nil {
			e.logger.Warn("the ids of a dedupwindow could not be read", "bus", b.Name, "error", err)
		}
	}
}
