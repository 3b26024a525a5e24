package bus

import (
	"cmp"
	"context"
	"iter"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// MaxSample is the most events that a filter is tried on, and sampleBytes the most of the log that is read for it.
const (
	MaxSample   = 100_000
	sampleBytes = 256 << 20
)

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
	visited, read, caller := 0, 0, access.FromContext(ctx)
	err = b.log.Walk(ctx, resource.At(extent.First, 0), eventlog.End(extent)-1, eventlog.NewestFirst, func(p resource.Position, ev event.Event) bool {
		if !caller.SeesEvent(ev) {
			read += len(ev.Record()) + readCost
			return read < sampleBytes && ctx.Err() == nil
		}
		visited++
		read += len(ev.Record())
		return visit(stored(p, eventlog.Detach(ev))) && visited < last && read < sampleBytes && ctx.Err() == nil
	})
	return cmp.Or(err, ctx.Err())
}
