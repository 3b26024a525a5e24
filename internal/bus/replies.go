package bus

import (
	"context"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// publishReply stores what a sink has answered with. Unlike Publish it goes on during a stop, which waits for the
// attempts in flight so that none of them is repeated.
func (e *Engine) publishReply(ctx context.Context, bus string, events []event.Event, via store.Via) error {
	if via.Hops >= MaxHops {
		return refusal.BadInput("", "it has reached the limit of %d hops, so replies probably go round in a loop; "+
			"change reply.bus, or have the filter leave the replies out", MaxHops)
	}
	_, err := e.publish(ctx, bus, eventlog.Items(events, via))
	return err
}
