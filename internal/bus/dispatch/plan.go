package dispatch

import (
	"context"
	"hash/maphash"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A Plan is one version of a subscription, compiled. An attempt keeps the one that it began with. It is safe for
// concurrent use.
type Plan struct {
	Filter *dialects.Filter
	Policy lane.Policy
	Owner  fair.Owner

	id     string
	uid    store.ID
	shaper shaper
	sink   Sink // It is nil for a pull subscription.
	// replies is set if the sink's answers are published.
	replies bool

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
	plan := &Plan{
		Filter: compiled.Filter, Owner: sub.Owner(),
		Policy: lane.Policy{
			Sink: compiled.Target.URL, Concurrency: compiled.Concurrency, RateLimit: compiled.RateLimit,
			BatchSize: compiled.BatchSize, BatchWait: compiled.BatchWait.Milliseconds(), OrderBy: spec.Delivery.OrderBy,
			Attempts: retry.Attempts, Backoff: retry.Backoff.Milliseconds(), MaxBackoff: retry.MaxBackoff.Milliseconds(),
			MaxAge: retry.MaxAge.Milliseconds(), Handshake: spec.ProtocolSettings.Handshake != "",
			// Each commit writes the windows out, and a tenant could make its hundred as large as it likes.
			Frugal: spec.Tenant != "",
		},
		id: sub.ID, uid: sub.UID, shaper: compiled, replies: spec.Reply != nil,
	}
	switch spec.Protocol {
	case subscription.ProtocolPull:
		plan.Policy.Pull, plan.Policy.Lease = true, compiled.Target.Timeout.Milliseconds()
	case subscription.ProtocolNATS:
		plan.sink, err = d.newNATSSink(spec, compiled)
	default:
		plan.sink = d.newWebhook(sub, spec, compiled)
	}
	if err != nil {
		return nil, err
	}
	if len(spec.Transformer) > 0 {
		plan.transforming = make(chan struct{}, 1)
	}
	return plan, nil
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
