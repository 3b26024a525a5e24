// Package search tries a filter that a request has brought on stored events, for a bounded time.
package search

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// stepTime is how long a step goes on, so that its caller can show progress and stop.
	stepTime = time.Second
	// maxTime is for a step whose last event is costly.
	maxTime = 10 * time.Second
)

// A Step is one stretch of a search. One goroutine uses it.
type Step struct {
	filter *dialects.Filter
	// request is the caller's context, and bounded also ends after maxTime.
	request, bounded context.Context
	cancel           context.CancelFunc
	began            time.Time
}

// Begin returns a step, which the caller must end. A nil filter matches every event.
func Begin(ctx context.Context, filter *dialects.Filter) *Step {
	s := &Step{filter: filter, request: ctx, began: time.Now()}
	s.bounded, s.cancel = context.WithTimeout(ctx, maxTime)
	return s
}

// End frees the step's timer.
func (s *Step) End() { s.cancel() }

// Over reports whether the step has had its time. The caller tries at least one event, so that the search moves on.
func (s *Step) Over() bool { return time.Since(s.began) >= stepTime }

// Match takes turns at the processor, as the costly filters of subscriptions do. The position is for the error.
func (s *Step) Match(p resource.Position, ev event.Event) (bool, error) {
	if s.filter == nil {
		return true, nil
	}
	matched, err := s.filter.MatchContext(s.bounded, ev)
	if err != nil && s.request.Err() == nil {
		return false, refusal.BadInput("/filter", "the filter has not decided on the event at %s within %s: simplify it, or search around that event", p, maxTime)
	}
	return matched, err
}
