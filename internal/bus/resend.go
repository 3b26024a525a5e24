package bus

import (
	"context"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/search"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// A resent event and a test event are appended to the log for one subscription alone, as a redriven one is. So they are
// stored before the call returns, and take their turn under all the subscription's limits.

// ErrUnwanted is the ErrConflict of a resend that would go through if it were forced.
var ErrUnwanted = fmt.Errorf("%w: the event is not wanted", ErrConflict)

// Resend queues an event of the log for one subscription once more. Without force, its present filter has to take that,
// and the event must not be waiting for it already.
func (e *Engine) Resend(ctx context.Context, id string, p resource.Position, force bool) (_ resource.StoredEvent, err error) {
	defer explain(&err)
	s, b, err := e.subscriptionAt(ctx, id, 0)
	if err != nil {
		return resource.StoredEvent{}, err
	}
	item, err := e.item(ctx, b.Name, p)
	if err != nil {
		return resource.StoredEvent{}, err
	}
	// No force sends one customer another's event.
	if s.Tenant != "" && tenant.Of(item.Event) != s.Tenant {
		return resource.StoredEvent{}, refusal.New(ErrConflict, "the subscription is the tenant %s's, and the event at %s is not", s.Tenant, p)
	}
	if !force {
		err = e.checkNotWaiting(ctx, s, p)
	}
	if ownTestEvent := item.Test() && item.Via.For == s.UID; err == nil && !force && !ownTestEvent {
		err = checkWanted(ctx, s, p, item.Event)
	}
	if err != nil {
		return resource.StoredEvent{}, err
	}
	_, err = e.appendFor(ctx, b, eventlog.CopyFor(item, s.UID, p))
	if err == nil {
		b.counters.resent.Add(1)
	}
	return stored(p, item.Event), err
}

func (e *Engine) checkNotWaiting(ctx context.Context, s *catalog.Subscription, p resource.Position) error {
	response, err := e.callOwner(ctx, peerRequest{Shard: s.Shard, Trace: &shard.TraceQuery{Position: p, Lane: s.UID, Limit: 1}})
	if lanes := response.Trace.Lanes; err == nil && len(lanes) > 0 && lanes[0].Waiting != "" {
		return refusal.New(ErrUnwanted, "the event is still %s for %s, and would arrive twice; wait, retry it now, or force the resend", lanes[0].Waiting, s.ID)
	}
	return err
}

// checkWanted keeps a mistyped position from sending a sink an event that was never meant for it.
func checkWanted(ctx context.Context, s *catalog.Subscription, p resource.Position, ev event.Event) error {
	filter, err := s.Filter()
	if err != nil {
		return refusal.New(ErrUnwanted, "the subscription's filter does not compile (%v); replace it, or force the resend", err)
	}
	step := search.Begin(ctx, filter)
	defer step.End()
	matched, err := step.Match(p, ev)
	if matched || err != nil {
		return err
	}
	explanation, err := filter.ExplainContext(ctx, ev)
	if err != nil {
		return err
	}
	return refusal.New(ErrUnwanted, "the filter of %s turns the event away (%s); change the filter, or force the resend", s.ID, strings.TrimSuffix(explanation.Summary, "."))
}

func (e *Engine) appendFor(ctx context.Context, b *openBus, item store.Item) (resource.Position, error) {
	if err := access.FromContext(ctx).MaySendByHand(b.Name); err != nil {
		return 0, err
	}
	if e.stopping.Load() {
		return 0, refusal.ErrStopping
	}
	placed, err := b.log.Append(ctx, []store.Item{item}, false)
	if err != nil {
		return 0, err
	}
	return placed[0].Position, nil
}
