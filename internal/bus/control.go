package bus

import (
	"cmp"
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Pauses and replays are fields of the subscription's record, so any replica can ask for one, and it outlives a
// restart. Each call ends by asking the owner for the status, and the owner first catches up with the record.

// Pause stops new attempts. Matches gather in the backlog.
func (e *Engine) Pause(ctx context.Context, id string) (resource.Status, error) {
	return e.control(ctx, id, sysevents.Report{Type: sysevents.SubscriptionPaused}, func(r *catalog.SubscriptionRecord) error {
		r.Pause("a pause was requested", time.Now())
		return nil
	})
}

// Resume ends a pause, a hold by Retry-After, and the wait of every retry and probe.
func (e *Engine) Resume(ctx context.Context, id string) (resource.Status, error) {
	return e.control(ctx, id, sysevents.Report{Type: sysevents.SubscriptionResumed}, func(r *catalog.SubscriptionRecord) error {
		r.Resume(time.Now())
		return nil
	})
}

// Replay delivers again the events of a range that match the present filter.
func (e *Engine) Replay(ctx context.Context, id string, within resource.ReplayRange) (resource.Status, error) {
	if within.From == "" {
		return resource.Status{}, refusal.BadInput("/from", `from is required: give "earliest", an RFC 3339 time or a position`)
	}
	report := sysevents.Report{Type: sysevents.SubscriptionReplayed, Detail: resource.Clip("from " + within.From + " to " + cmp.Or(within.To, "latest"))}
	return e.control(ctx, id, report, func(r *catalog.SubscriptionRecord) error {
		b := e.registry.busByUID(r.Shard.Bus)
		if b == nil {
			return store.ErrNotFound
		}
		extent, err := b.log.Extent(ctx)
		if err != nil {
			return err
		}
		from, to, err := b.log.ResolveReplay(ctx, extent, within)
		if err != nil {
			return err
		}
		status, err := e.Status(ctx, id)
		if err != nil {
			return err
		}
		if status.Replay != nil && status.Replay.State == resource.ReplayScanning {
			return refusal.New(ErrConflict, "the last replay is still reading its range: wait until its state in the status is no longer %q", resource.ReplayScanning)
		}
		r.Replay = catalog.Replay{Number: r.Replay.Number + 1, From: from, To: to}
		return nil
	})
}

func (e *Engine) control(ctx context.Context, id string, report sysevents.Report, change func(*catalog.SubscriptionRecord) error) (resource.Status, error) {
	var before *catalog.Subscription
	err := e.catalog.ChangeSubscription(ctx, id, func(r *catalog.SubscriptionRecord) error {
		before = catalog.NewSubscription(id, *r)
		if !e.sees(access.FromContext(ctx), before) {
			return catalog.ErrNoSubscription(id)
		}
		return change(r)
	})
	if err != nil {
		return resource.Status{}, refusal.Explain(err)
	}
	// Pausing a subscription that was paused already is not worth a record.
	if report.Type != sysevents.SubscriptionPaused || before.PausedAt == 0 {
		e.record(ctx, before, report)
	}
	return e.Status(ctx, id)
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
