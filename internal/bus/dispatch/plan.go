package dispatch

import (
	"context"
	"hash/maphash"
	"unique"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A Plan is one version of a subscription, compiled. An attempt keeps the one that it began with. It is safe for
// concurrent use.
type Plan struct {
	Filter *dialects.Filter
	Owner  fair.Owner
	// Pull is set if workers fetch the events.
	Pull bool
	// replies is set if the sink's answers are published.
	replies bool

	sub *catalog.Subscription
	// policy lacks its Sink, so that the many subscriptions with the same settings share it.
	policy   unique.Handle[lane.Policy]
	sinkHash uint64
	shaper   shaper // It is nil without a transformer and an order.
	sink     Sink   // It is nil for a pull subscription.

	// transforming is nil without a transformer. It lets the subscription transform one event at a time, so that it
	// cannot take every core. It is no mutex, because an attempt that is cut short must be able to leave the queue.
	transforming chan struct{}
}

// A shaper is the part of a compiled subscription that works on its events.
type shaper interface {
	OrderKey(event.Event) string
	Transform(context.Context, event.Event) (out event.Event, keep bool, err error)
}

// Compile returns the plan of a stored subscription.
func (d *Dispatcher) Compile(sub *catalog.Subscription) (*Plan, error) {
	spec, err := sub.Decode()
	if err != nil {
		return nil, err
	}
	compiled, err := spec.Compile()
	if err != nil {
		return nil, err
	}
	retry := compiled.Retry
	policy := lane.Policy{
		Concurrency: compiled.Concurrency, RateLimit: compiled.RateLimit,
		BatchSize: compiled.BatchSize, BatchWait: compiled.BatchWait.Milliseconds(), OrderBy: spec.Delivery.OrderBy,
		Attempts: retry.Attempts, Backoff: retry.Backoff.Milliseconds(), MaxBackoff: retry.MaxBackoff.Milliseconds(),
		MaxAge: retry.MaxAge.Milliseconds(), Handshake: spec.ProtocolSettings.Handshake != "",
		// Each commit writes the windows out, and a tenant could make its hundred as large as it likes.
		Frugal: spec.Tenant != "",
	}
	plan := &Plan{
		Filter: compiled.Filter, Owner: sub.Owner(), sub: sub, replies: spec.Reply != nil,
		sinkHash: maphash.String(keySeed, compiled.Target.URL),
	}
	switch spec.Protocol {
	case subscription.ProtocolPull:
		plan.Pull, policy.Pull, policy.Lease = true, true, compiled.Target.Timeout.Milliseconds()
	case subscription.ProtocolNATS:
		plan.sink, err = d.newNATSSink(spec, compiled)
	default:
		plan.sink = d.newWebhook(sub, spec, compiled)
	}
	if err != nil {
		return nil, err
	}
	plan.policy = unique.Make(policy)
	if len(spec.Transformer) > 0 {
		plan.transforming = make(chan struct{}, 1)
	}
	if plan.transforming != nil || compiled.Ordered() {
		plan.shaper = compiled
	}
	return plan, nil
}

// Policy returns a copy for the subscription's lane.
func (p *Plan) Policy() *lane.Policy {
	policy := p.policy.Value()
	policy.Sink = p.sinkHash
	return &policy
}

// use tells how soon an attempt will release what it holds. One with a transformer may wait for the processor.
func (p *Plan) use(speed lane.Speed) use {
	if p.transforming != nil {
		return use(speed) + transforming
	}
	return use(speed)
}

var keySeed = maphash.MakeSeed()

// Key returns an event's order key. Keys hold only within this process.
func (p *Plan) Key(ev event.Event) lane.Key {
	return lane.Key(maphash.String(keySeed, p.shaper.OrderKey(ev)))
}
