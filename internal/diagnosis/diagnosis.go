// Package diagnosis tries a subscription on recent events. It says which clauses turn them away, which paths they
// lack, and what a change to the subscription would do.
//
// It knows filters only by their explanations, so a new dialect needs nothing here.
package diagnosis

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const (
	// maxSamples is how many events of each kind an answer has.
	maxSamples = 10
	// maxExplainedClauses bounds the work of building explanations, which grows with the events times the size of the
	// filter, even where an early clause decides.
	maxExplainedClauses = 1_000_000
	// analysisTime ends all work but the counting of matches, and scanTime ends that too, so that a costly filter does
	// not keep the other dry runs out. They are times because much can go into waiting for turns of the processor.
	analysisTime, scanTime = 10 * time.Second, 20 * time.Second
)

// ErrTooSlow is the error of a scan that has not finished with one event when its time is over.
var ErrTooSlow = fmt.Errorf("the filter was not decided on one event within the limit of %v; simplify it, or try again when the bus is less busy", scanTime)

// Events yields the events to try, newest first, and ends after an error.
type Events = iter.Seq2[resource.StoredEvent, error]

// Diagnose counts the events that a subscription matches, and says why it does not match the others. The error is
// that of the events or of ctx, or ErrTooSlow.
func Diagnose(ctx context.Context, events Events, s *subscription.Compiled) (resource.Sample, error) {
	t := newTrial(s)
	err := t.scan(ctx, events, func(ctx, analysis context.Context, e resource.StoredEvent) error {
		_, err := t.add(ctx, analysis, e)
		return err
	})
	if err != nil {
		return resource.Sample{}, err
	}
	return t.result(ctx)
}

// scan adds events until they end or the time is over. If add fails, which it does only when its ctx has ended, it has
// counted nothing.
func (t *trial) scan(ctx context.Context, events Events, add func(ctx, analysis context.Context, e resource.StoredEvent) error) error {
	scanning, endScan := context.WithTimeout(ctx, scanTime)
	defer endScan()
	analysis, endAnalysis := context.WithTimeout(scanning, analysisTime)
	defer endAnalysis()
	for e, err := range events {
		if err != nil {
			return err
		}
		if scanning.Err() != nil || add(scanning, analysis, e) != nil {
			return cmp.Or(ctx.Err(), t.endEarly())
		}
	}
	return nil
}

// endEarly says that the time is over. With no event to show, an answer would look like that for an empty bus.
func (t *trial) endEarly() error {
	if t.sample.Scanned == 0 {
		return ErrTooSlow
	}
	detail := fmt.Sprintf("the limit of %v left time for only the newest %d of the events", scanTime, t.sample.Scanned)
	t.sample.Warnings = append(t.sample.Warnings, resource.Fault{Pointer: "/last", Detail: detail})
	return nil
}

// A trial gathers what one subscription makes of a run of events.
type trial struct {
	matcher     matcher
	sample      resource.Sample
	reasons     reasons
	paths       paths
	clausesLeft int
}

func newTrial(s *subscription.Compiled) *trial {
	t := &trial{matcher: newMatcher(s.Filter), clausesLeft: maxExplainedClauses}
	t.sample.Samples, t.sample.Warnings = []resource.StoredEvent{}, []resource.Fault{}
	for _, w := range s.Warnings {
		t.sample.Warnings = append(t.sample.Warnings, resource.Fault{Pointer: w.Pointer, Column: w.Column, Detail: w.Detail})
	}
	return t
}

// add counts an event. It looks into the event too, unless analysis, which ends no later than ctx, has ended.
func (t *trial) add(ctx, analysis context.Context, e resource.StoredEvent) (matched bool, err error) {
	matched, err = t.matcher.match(ctx, e.Event)
	if err != nil {
		return false, err
	}
	t.sample.Scanned++
	if matched {
		t.sample.Count++
		if len(t.sample.Samples) < maxSamples {
			t.sample.Samples = append(t.sample.Samples, e)
		}
	}
	// A match is explained only for the sake of the paths that the filter reads.
	if !matched || t.sample.Scanned == 1 || t.paths.searching() {
		x, explained := t.explain(analysis, e.Event)
		switch {
		case explained:
			t.paths.note(&x)
			t.reasons.add(&x, e.Position)
		case !matched:
			t.sample.Unexplained++
		}
	}
	t.paths.search(analysis, e.Event)
	return matched, nil
}

// explain reports false once the work or the time for explanations is spent.
func (t *trial) explain(analysis context.Context, e event.Event) (dialects.Explanation, bool) {
	if t.clausesLeft <= 0 {
		return dialects.Explanation{}, false
	}
	x, err := t.matcher.filter.ExplainContext(analysis, e)
	t.clausesLeft -= size(&x)
	return x, err == nil
}

func size(x *dialects.Explanation) int {
	clauses := 1
	for i := range x.Children {
		clauses += size(&x.Children[i])
	}
	return clauses
}

func (t *trial) result(ctx context.Context) (resource.Sample, error) {
	missing, err := t.paths.warnings(ctx)
	t.sample.Reasons, t.sample.Warnings = t.reasons.mostFirst(), append(t.sample.Warnings, missing...)
	return t.sample, err
}

// A matcher gives a filter's verdicts. Only the events on which the filter is costly wait for a turn of the processor.
type matcher struct {
	filter *dialects.Filter
	index  *dialects.Index[struct{}]
}

func newMatcher(filter *dialects.Filter) matcher {
	index := dialects.NewIndex[struct{}]()
	index.Set(struct{}{}, filter)
	return matcher{filter, index}
}

func (m matcher) match(ctx context.Context, e event.Event) (bool, error) {
	var verdicts dialects.Verdicts[struct{}]
	m.index.Try(e, &verdicts, nil)
	if len(verdicts.Undecided()) == 0 {
		return len(verdicts.Matched()) > 0, nil
	}
	return m.filter.MatchContext(ctx, e)
}
