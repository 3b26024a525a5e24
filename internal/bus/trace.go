package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// tracedAttempts is how many of the latest attempts a trace shows for one subscription.
const tracedAttempts = 50

// Attempts returns a subscription's latest attempts, newest first.
func (e *Engine) Attempts(ctx context.Context, id string, limit int) (attempts []resource.Attempt, err error) {
	defer explained(&err)
	s, _, err := e.catalog.sub(ctx, id)
	if err != nil {
		return nil, err
	}
	a, err := e.askOwner(ctx, question{Shard: s.Shard, Statuses: []store.ID{s.UID}, SaveAttempts: true})
	if err != nil || len(a.Statuses) == 0 || a.Statuses[0].Matched == 0 {
		return nil, err
	}
	found, err := e.store.RecentAttempts(ctx, s.Shard, s.UID, pageSize(limit))
	for _, attempt := range found {
		attempts = append(attempts, attempt.Attempt)
	}
	return attempts, err
}

// Trace says what became of an event in one subscription, or in all those of its bus if id is empty.
func (e *Engine) Trace(ctx context.Context, name string, p resource.Position, id string, limit int) (t resource.Trace, err error) {
	defer explained(&err)
	if t.StoredEvent, err = e.Event(ctx, name, p); err != nil {
		return t, err
	}
	b := e.catalog.knownBus(name)
	if b == nil {
		return t, errNoBus(name)
	}
	findings, err := e.findings(ctx, b, traceQuestion{Position: p, Limit: pageSize(limit)}, id, &t)
	if err != nil {
		return t, err
	}
	attempts := map[store.ID][]resource.Attempt{}
	for _, f := range findings {
		attempts[f.Lane] = []resource.Attempt{}
	}
	err = e.store.EventAttempts(ctx, b.UID, p, t.Accepted, func(a store.Attempt) {
		if list, wanted := attempts[a.Subscription]; wanted {
			attempts[a.Subscription] = append(list[max(0, len(list)-tracedAttempts+1):], a.Attempt)
		}
	})
	t.Subscriptions = []resource.Fate{}
	for i := 0; i < len(findings) && err == nil; i++ {
		f := findings[i]
		if s := e.catalog.knownSub(f.ID); s != nil && s.UID == f.Lane {
			fate := resource.Fate{ID: f.ID, Attempts: attempts[f.Lane]}
			err = e.judgeFate(ctx, s, f, t.StoredEvent, &fate)
			t.Subscriptions = append(t.Subscriptions, fate)
		}
	}
	return t, err
}

// findings asks each shard concerned, and adds up their totals in t.
func (e *Engine) findings(ctx context.Context, b *bus, q traceQuestion, id string, t *resource.Trace) (findings []finding, err error) {
	first, last := 0, b.Settings.Shards-1
	if id != "" {
		s, its, err := e.catalog.sub(ctx, id)
		if err != nil {
			return nil, err
		}
		if its.UID != b.UID {
			return nil, refuse(ErrNotFound, "the subscription %q is on the bus %q, and the event is on %q", id, its.name, b.name)
		}
		first, last, q.Lane = s.Shard.Number, s.Shard.Number, s.UID
	}
	for n := first; n <= last; n++ {
		a, err := e.askOwner(ctx, question{Shard: store.ShardID{Bus: b.UID, Number: n}, Trace: &q, SaveAttempts: true})
		if err != nil {
			return nil, err
		}
		t.Total, t.Matched, findings = t.Total+a.Trace.Total, t.Matched+a.Trace.Matched, append(findings, a.Trace.Findings...)
	}
	slices.SortFunc(findings, compareFindings)
	return findings[:min(len(findings), q.Limit)], nil
}

func (e *Engine) judgeFate(ctx context.Context, s *sub, f finding, ev resource.StoredEvent, fate *resource.Fate) error {
	var last resource.Attempt
	if n := len(fate.Attempts); n > 0 {
		last = fate.Attempts[n-1]
	}
	if f.Waiting != "" {
		fate.Outcome, fate.NextAttempt, fate.Summary = f.Waiting, timeAt(f.Due), waitingSummary(f, last)
		return nil
	}
	if (f.Matched || last.Outcome != "") && last.Outcome != resource.Delivered {
		switch letter, err := e.store.DeadLetters(s.Shard).Get(ctx, s.UID, ev.Position); {
		case err == nil:
			fate.Outcome, fate.Summary = resource.DeadLettered, "It is a dead letter: "+letter.Reason
			return nil
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
	}
	switch {
	case last.Outcome == resource.Delivered:
		fate.Outcome, fate.Summary = resource.Delivered, fmt.Sprintf("Delivered at attempt %d: %s.", last.Attempt, statusText(last.Status))
	case last.Outcome == resource.Dropped:
		fate.Outcome, fate.Summary = resource.Dropped, "It matched, and the transformer's jq program gave no output for it."
	case last.Outcome == resource.Failed:
		fate.Outcome, fate.Summary = resource.Settled, "It no longer waits, and has no dead letter now. Its last recorded attempt failed: "+attemptText(last)
	case ev.Position < s.Start:
		fate.Outcome, fate.Summary = resource.Earlier, "It was accepted before the subscription began. A replay would try it."
	case f.Matched:
		fate.Outcome, fate.Summary = resource.Settled, "It matched and no longer waits. The attempt log does not reach back to it."
	default:
		return explainFiltered(s, ev, fate)
	}
	return nil
}

func explainFiltered(s *sub, ev resource.StoredEvent, fate *resource.Fate) error {
	selected, earlier := s.earlierAt(ev.Position)
	if !earlier {
		spec, err := s.spec()
		if err != nil {
			return err
		}
		selected = selectionOf(spec, s.From)
	}
	filter, err := selected.compile()
	if err != nil {
		return err
	}
	explanation := filter.Explain(ev.Event)
	fate.Outcome, fate.Summary, fate.Explanation = resource.Filtered, explanation.Summary, &explanation
	if !s.remembers(ev.Position) {
		fate.Summary += " (by a later filter: the one in force then is no longer kept)"
	} else if earlier {
		fate.Summary += " (by the filter in force then; it has changed since)"
	}
	return nil
}

func attemptText(a resource.Attempt) string { return cmp.Or(a.Error, statusText(a.Status)) }

func waitingSummary(f finding, last resource.Attempt) string {
	summary := "It matched, and waits for its turn."
	switch {
	case f.Waiting == resource.Delayed:
		summary = "It matched, and waits for its deliverat."
	case f.Waiting == resource.Retrying && last.Outcome == resource.Failed:
		summary = fmt.Sprintf("Attempt %d failed, and it will be tried again: %s.", last.Attempt, attemptText(last))
	case f.Waiting == resource.Retrying:
		summary = "An attempt failed, and it will be tried again."
	}
	return strings.TrimSpace(summary + " " + f.Note)
}
