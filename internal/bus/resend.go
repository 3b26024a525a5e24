package bus

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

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

// SendTest queues an event for one attempt by one subscription, whatever its filter says. No list or tail shows it, but
// its position has a trace. A nil event stands for one of the type eventbus.test.
func (e *Engine) SendTest(ctx context.Context, id string, ev *event.Event) (_ resource.StoredEvent, err error) {
	defer explain(&err)
	s, b, err := e.subscriptionAt(ctx, id, 0)
	if err != nil {
		return resource.StoredEvent{}, err
	}
	if ev != nil {
		ev, err = e.admitTest(ctx, s, *ev)
		if err != nil {
			return resource.StoredEvent{}, err
		}
	} else {
		made, err := event.Parse(fmt.Appendf(nil, testEvent, strings.ToLower(rand.Text()[:20]), time.Now().UTC().Format(time.RFC3339)))
		if err != nil {
			return resource.StoredEvent{}, err
		}
		ev = &made
	}
	if s.Tenant != "" {
		*ev, err = tenant.Claim(*ev, s.Tenant)
		if err != nil {
			return resource.StoredEvent{}, refusal.BadInput("/event/tenant", "the subscription is the tenant %s's, and %v; leave tenant out", s.Tenant, err)
		}
	}
	if problem := e.checkEvent(*ev); problem != nil {
		problem.Pointer = "/event" + problem.Pointer
		return resource.StoredEvent{}, problem
	}
	p, err := e.appendFor(ctx, b, store.Item{Event: *ev, Via: &store.Via{For: s.UID}})
	if err != nil {
		return resource.StoredEvent{}, err
	}
	b.counters.tests.Add(1)
	return stored(p, ev.WithAccepted(time.Now())), nil
}

// admitTest is about a test event that the caller has written itself.
func (e *Engine) admitTest(ctx context.Context, s *catalog.Subscription, ev event.Event) (*event.Event, error) {
	caller := access.FromContext(ctx)
	if caller.Tenant() != "" && len(ev.Record()) > maxTenantTest {
		return nil, &event.InputError{Pointer: "/event", TooLarge: true, Detail: fmt.Sprintf("a tenant's test event has at most %d KiB", maxTenantTest>>10)}
	}
	// One that cannot be read whole does not compile, and sends nothing.
	if spec, _ := s.Decode(); spec.Reply != nil && !caller.SeesAll() {
		if err := e.checkReply(ctx, spec.Reply); err != nil {
			return nil, err
		}
	}
	ev, err := caller.Claim(ev)
	return &ev, err
}

const testEvent = `{"specversion":"1.0","id":"test-%s","source":"/eventbus","type":"eventbus.test","time":"%s",` +
	`"datacontenttype":"application/json","data":{"message":"This is a test event."}}`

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

// Retry ends the backoff of one event or, if p is 0, of all. It also ends a hold by Retry-After and the wait for a probe.
func (e *Engine) Retry(ctx context.Context, id string, p resource.Position) (_ resource.Status, err error) {
	defer explain(&err)
	s, err := e.subscription(ctx, id)
	if err != nil {
		return resource.Status{}, err
	}
	if s.PausedAt != 0 {
		return resource.Status{}, refusal.New(ErrConflict, "the subscription is paused, and sends nothing: resume it, which also tries its retries at once")
	}
	response, err := e.callOwner(ctx, peerRequest{Shard: s.Shard, Retry: &shard.RetryQuery{Lane: s.UID, Position: p}})
	switch wait := response.Retried; {
	case err != nil:
		return resource.Status{}, err
	case wait == nil:
		return resource.Status{}, errNotUpgraded
	case p == 0 || wait.Waiting == resource.Retrying:
		return e.Status(ctx, id)
	case wait.Waiting == "":
		return resource.Status{}, refusal.New(ErrConflict, "no event at %s waits for this subscription; resend it, or redrive it if it is a dead letter", p)
	default:
		return resource.Status{}, refusal.New(ErrConflict, "the event at %s does not wait for a retry. %s", p, waitingSummary(*wait, resource.Attempt{}))
	}
}
