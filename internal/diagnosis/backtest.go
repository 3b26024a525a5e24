package diagnosis

import (
	"context"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxSampleBytes ends a list of samples early, since a backtest has three more of them to hold.
const maxSampleBytes = 1 << 20

// A Change is a subscription as it is stored, and as it would be.
type Change struct {
	Before, After *subscription.Compiled
	// SameTransformer spares running the transformers.
	SameTransformer bool
}

// Backtest diagnoses the changed subscription, and finds the events that it treats differently. The error is that of
// the events or of ctx, or ErrTooSlow.
func Backtest(ctx context.Context, events Events, change Change) (resource.Backtest, error) {
	b := newBacktest(change)
	if err := b.after.scan(ctx, events, b.add); err != nil {
		return resource.Backtest{}, err
	}
	sample, err := b.after.result(ctx)
	b.result.Sample = sample
	return b.result, err
}

type backtest struct {
	change Change
	before matcher
	after  *trial
	result resource.Backtest
}

func newBacktest(change Change) *backtest {
	none := resource.Difference{Samples: []resource.AffectedEvent{}}
	return &backtest{
		change: change, before: newMatcher(change.Before.Filter), after: newTrial(change.After),
		result: resource.Backtest{Gained: none, Lost: none, Reshaped: none},
	}
}

// add takes its contexts as trial.add does.
func (b *backtest) add(ctx, analysis context.Context, e resource.StoredEvent) error {
	matchedBefore, err := b.before.match(ctx, e.Event)
	if err != nil {
		return err
	}
	matchedAfter, err := b.after.add(ctx, analysis, e)
	if err != nil {
		return err
	}
	switch {
	case matchedAfter && !matchedBefore:
		record(&b.result.Gained, e, func() string { return whyNot(analysis, b.change.Before, e) })
	case matchedBefore && !matchedAfter:
		record(&b.result.Lost, e, func() string { return whyNot(analysis, b.change.After, e) })
	case matchedBefore && !b.change.SameTransformer:
		detail, ended := compareOutputs(analysis, b.change, e.Event)
		if ended != nil {
			b.result.Uncompared++
		} else if detail != "" {
			record(&b.result.Reshaped, e, func() string { return resource.Clip(detail) })
		}
	}
	return nil
}

// record counts an event, and asks for its detail only if it becomes a sample.
func record(d *resource.Difference, e resource.StoredEvent, detail func() string) {
	d.Count++
	held := 0
	for _, sample := range d.Samples {
		held += len(sample.Event.Record())
	}
	if len(d.Samples) < maxSamples && held < maxSampleBytes {
		d.Samples = append(d.Samples, resource.AffectedEvent{StoredEvent: e, Detail: detail()})
	}
}

// whyNot says why a subscription does not match an event, unless the time for that is over.
func whyNot(analysis context.Context, s *subscription.Compiled, e resource.StoredEvent) string {
	x, ended := s.Filter.ExplainContext(analysis, e.Event)
	if ended != nil {
		return ""
	}
	return x.Summary
}
