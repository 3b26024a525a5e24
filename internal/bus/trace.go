package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// tracedAttempts is how many of the latest attempts a trace shows for one subscription.
const tracedAttempts = 50

// Trace says what became of an event in one subscription, or in all those of its bus if id is empty.
func (e *Engine) Trace(ctx context.Context, name string, p resource.Position, id string, limit int) (t resource.Trace, err error) {
	defer explain(&err)
	t.Bus = name
	t.StoredEvent, err = e.Event(ctx, name, p)
	if err != nil {
		return t, err
	}
	b := e.registry.bus(name)
	if b == nil {
		return t, catalog.ErrNoBus(name)
	}
	lanes, err := e.ownerTraces(ctx, b, shard.TraceQuery{Position: p, Limit: pageSize(limit)}, id, &t)
	if err != nil {
		return t, err
	}
	attempts := map[store.ID][]resource.Attempt{}
	for _, inLane := range lanes {
		attempts[inLane.Lane] = []resource.Attempt{}
	}
	err = e.store.EventAttempts(ctx, b.UID, p, t.Accepted, func(a store.Attempt) {
		if list, wanted := attempts[a.Subscription]; wanted {
			attempts[a.Subscription] = append(list[max(0, len(list)-tracedAttempts+1):], a.Attempt)
		}
	})
	if err != nil {
		return t, err
	}
	t.Subscriptions = []resource.Fate{}
	for _, inLane := range lanes {
		s := e.catalog.KnownSubscription(inLane.ID)
		if s == nil || s.UID != inLane.Lane {
			continue // It was deleted after its owner had answered.
		}
		fate := resource.Fate{ID: inLane.ID, Attempts: attempts[inLane.Lane]}
		if err := e.explainFate(ctx, s, inLane, t.StoredEvent, &fate); err != nil {
			return t, err
		}
		t.Subscriptions = append(t.Subscriptions, fate)
	}
	return t, nil
}

// ownerTraces asks each shard concerned, and adds up their totals in t.
func (e *Engine) ownerTraces(ctx context.Context, b *openBus, q shard.TraceQuery, id string, t *resource.Trace) (lanes []shard.LaneTrace, err error) {
	first, last := 0, b.Settings.Shards-1
	if id != "" {
		s, its, err := e.subscriptionAt(ctx, id, 0)
		if err != nil {
			return nil, err
		}
		if its.UID != b.UID {
			return nil, refusal.New(ErrNotFound, "the subscription %q is on the bus %q, and the event is on %q", id, its.Name, b.Name)
		}
		first, last, q.Lane = s.Shard.Number, s.Shard.Number, s.UID
	}
	caller, visible := access.FromContext(ctx), map[store.ShardID][]store.ID{}
	if !caller.SeesWholeBuses() {
		for _, s := range e.visibleSubscriptions(caller) {
			visible[s.Shard] = append(visible[s.Shard], s.UID)
		}
	}
	for n := first; n <= last; n++ {
		shardID := store.ShardID{Bus: b.UID, Number: n}
		q.Among = visible[shardID]
		if q.Among == nil && !caller.SeesWholeBuses() {
			continue
		}
		response, err := e.callOwner(ctx, peerRequest{Shard: shardID, Trace: &q, SaveAttempts: true})
		if err != nil {
			return nil, err
		}
		t.Total, t.Matched, lanes = t.Total+response.Trace.Total, t.Matched+response.Trace.Matched, append(lanes, response.Trace.Lanes...)
	}
	slices.SortFunc(lanes, shard.CompareLaneTraces)
	return lanes[:min(len(lanes), q.Limit)], nil
}

// explainFate fills in the outcome and the summary of a fate that has its attempts.
func (e *Engine) explainFate(ctx context.Context, s *catalog.Subscription, inLane shard.LaneTrace, ev resource.StoredEvent, fate *resource.Fate) error {
	var last resource.Attempt
	if n := len(fate.Attempts); n > 0 {
		last = fate.Attempts[n-1]
	}
	if inLane.Waiting != "" {
		fate.Outcome, fate.NextAttempt, fate.Summary = inLane.Waiting, millis.Time(inLane.Due), waitingSummary(inLane.Wait, last)
		return nil
	}
	if (inLane.Matched || last.Outcome != "") && last.Outcome != resource.Delivered {
		reason, err := e.deadLettersOf(s).Reason(ctx, ev.Position)
		switch {
		case err == nil:
			fate.Outcome, fate.Summary = resource.DeadLettered, "It is a dead letter: "+reason
			return nil
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
	}
	switch {
	case last.Outcome == resource.Delivered && last.Status == 0:
		fate.Outcome, fate.Summary = resource.Delivered, fmt.Sprintf("Delivered at attempt %d%s.", last.Attempt, takenBy(s))
	case last.Outcome == resource.Delivered:
		fate.Outcome, fate.Summary = resource.Delivered, fmt.Sprintf("Delivered at attempt %d: %s.", last.Attempt, dispatch.StatusText(last.Status))
	case last.Outcome == resource.Dropped:
		fate.Outcome, fate.Summary = resource.Dropped, "It matched, and the transformer's jq program gave no output for it."
	case last.Outcome == resource.Failed:
		fate.Outcome, fate.Summary = resource.Settled, "It no longer waits, and has no dead letter now. Its last recorded attempt failed: "+attemptText(last)
	case ev.Position < s.Start:
		fate.Outcome, fate.Summary = resource.Earlier, "It was accepted before the subscription began. A replay or a resend would try it."
	case inLane.Matched:
		fate.Outcome, fate.Summary = resource.Settled, "It matched and no longer waits. The attempt log does not reach back to it."
	default:
		return explainFiltered(ctx, s, ev, fate)
	}
	return nil
}

func explainFiltered(ctx context.Context, s *catalog.Subscription, ev resource.StoredEvent, fate *resource.Fate) error {
	filter, earlier := s.EarlierFilter(ev.Position)
	if !earlier {
		var err error
		filter, err = s.Filter()
		if err != nil {
			fate.Outcome, fate.Summary = resource.Settled, "It does not wait. The filter does not compile, and so cannot tell whether it matched: "+err.Error()
			return nil
		}
	}
	explanation, err := filter.ExplainContext(ctx, ev.Event)
	if err != nil {
		return err
	}
	fate.Outcome, fate.Summary, fate.Explanation = resource.Filtered, explanation.Summary, &explanation
	if !s.Remembers(ev.Position) {
		fate.Summary += " (by a later filter: the one in force then is no longer kept)"
	} else if earlier {
		fate.Summary += " (by the filter in force then; it has changed since)"
	}
	return nil
}

// takenBy says who took an event without an HTTP status, as far as the subscription's present protocol tells.
func takenBy(s *catalog.Subscription) string {
	// A subscription that cannot be read whole is reported elsewhere.
	switch spec, _ := s.Decode(); spec.Protocol {
	case subscription.ProtocolPull:
		return ": a worker acknowledged it"
	case subscription.ProtocolNATS:
		return ": the NATS server took it"
	}
	return ""
}

func attemptText(a resource.Attempt) string { return cmp.Or(a.Error, dispatch.StatusText(a.Status)) }

// waitingSummary says why an event waits. last is its last attempt, as far as that is known.
func waitingSummary(wait shard.Wait, last resource.Attempt) string {
	summary := "It matched, and waits for its turn."
	switch {
	case wait.Undecided:
		summary = "It waits in the log, and has not been tried against the filter."
	case wait.Leased:
		summary = "A worker holds it."
	case wait.InFlight:
		summary = "An attempt is in flight."
	case wait.Waiting == resource.Delayed:
		summary = "It matched, and waits for its deliverat."
	case wait.Waiting == resource.Retrying && last.Outcome == resource.Failed:
		summary = fmt.Sprintf("Attempt %d failed, and it will be tried again: %s.", last.Attempt, attemptText(last))
	case wait.Waiting == resource.Retrying:
		summary = "An attempt failed, and it will be tried again."
	}
	return strings.TrimSpace(summary + " " + wait.Note)
}
