package bus

import (
	"context"

	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// publishReply stores what a sink has answered with.
func (e *Engine) publishReply(ctx context.Context, bus string, events []event.Event, via store.Via) error {
	_, err := e.Publish(ctx, bus, events, Origin{Hops: via.Hops, TraceParent: via.TraceParent, TraceState: via.TraceState})
	return err
}
