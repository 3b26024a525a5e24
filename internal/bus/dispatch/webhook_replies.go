package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// overloadHold is how long a subscription waits after the bus has had no room for a reply, as a producer would.
const overloadHold = time.Second

var errNoMemoryForReply = refusal.New(refusal.ErrOverloaded, "there was no memory for the sink's reply, because other large ones were being read")

// replies publishes what the sink of one subscription answers with.
type replies struct {
	dispatcher *Dispatcher
	bus        string
	tenant     string // tenant is the subscription's, and may be empty.
	owner      fair.Owner
}

// send gives the verdict Done only once any reply is stored.
func (p *replies) send(ctx context.Context, endpoint *delivery.Endpoint, request Request, final []int) Response {
	// The attempt holds memory for its events, and so it cannot wait for more.
	memory := reservation{pool: p.dispatcher.Memory, owner: p.owner, use: readingReply}
	defer memory.release()
	result, events := endpoint.SendForReply(ctx, request.Message, func(bytes int) error {
		if !memory.cover(bytes) {
			return errNoMemoryForReply
		}
		return nil
	})
	if len(events) > 0 {
		if err := p.publish(ctx, events, request); err != nil {
			result.Err = fmt.Errorf("the sink's reply could not be published on the bus %s: %w", p.bus, err)
		}
	}

	// Without a code, a Reject gives its detail as the whole reason, and a Throttle costs the events no attempt.
	r := responseTo(result, final)
	_, refused := errors.AsType[*event.InputError](result.Err)
	switch {
	case refused || errors.Is(result.Err, delivery.ErrInvalidReply):
		r.Verdict, r.Code = lane.Reject, 0
	case errors.Is(result.Err, refusal.ErrOverloaded):
		r.Verdict, r.Code, r.Hold = lane.Throttle, 0, overloadHold.Milliseconds()
	}
	return r
}

// publish gives the events the tenant of what they answer. Only the sink of a subscription without one may name another.
func (p *replies) publish(ctx context.Context, events []event.Event, request Request) error {
	for i, e := range events {
		if p.tenant == "" && (request.Tenant == "" || tenant.Of(e) != "") {
			continue
		}
		claimed, err := tenant.Claim(e, cmp.Or(p.tenant, request.Tenant))
		if errors.Is(err, tenant.ErrOther) {
			return refusal.BadInput("/tenant", "%v; have the sink leave tenant out", err)
		}
		if err != nil {
			return err
		}
		events[i] = claimed
	}
	via := store.Via{Hops: request.Hops, TraceParent: request.TraceParent, TraceState: request.TraceState}
	return p.dispatcher.config.Reply(ctx, p.bus, events, via)
}
