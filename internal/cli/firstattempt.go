package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

const (
	// attemptTimeout outlasts the default timeout of an attempt, and attemptInterval is how often the trace is read.
	attemptTimeout  = 20 * time.Second
	attemptInterval = 100 * time.Millisecond

	aboutTheWait = "It waits up to 20 s for the first attempt, and exits 1 if that fails."
)

// An attemptWatch follows an event that was queued for one subscription, up to its first attempt.
type attemptWatch struct {
	*program
	client *client.Client
	status resource.Status
}

func (p *program) watchSubscription(ctx context.Context, c *client.Client, name string) (attemptWatch, error) {
	status, err := c.Status(ctx, name)
	return attemptWatch{p, c, status}, explainMissingSubscription(ctx, c, name, err)
}

func (w attemptWatch) fate(ctx context.Context, position resource.Position) (resource.Fate, error) {
	trace, err := w.client.Trace(ctx, w.status.Bus, position, w.status.ID, 1)
	if len(trace.Subscriptions) == 0 {
		return resource.Fate{}, err
	}
	return trace.Subscriptions[0], nil
}

// await returns nil if the event has had no new attempt in time. It is given those from before.
func (w attemptWatch) await(ctx context.Context, position resource.Position, before []resource.Attempt) (*resource.Attempt, error) {
	for deadline := time.Now().Add(attemptTimeout); time.Now().Before(deadline); {
		fate, err := w.fate(ctx, position)
		if err != nil {
			return nil, err
		}
		for _, a := range fate.Attempts {
			// An earlier copy of the event may be having its retries.
			if a.Attempt == 1 && !slices.Contains(before, a) {
				return &a, nil
			}
		}
		if err := sleep(ctx, attemptInterval); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// A queuedEvent is what resend and test print with -o json.
type queuedEvent struct {
	resource.StoredEvent
	Attempt *resource.Attempt `json:"attempt,omitempty"`
}

func (w attemptWatch) report(ctx context.Context, stored resource.StoredEvent, before []resource.Attempt, noWait bool) (err error) {
	s, queued := w.status, queuedEvent{StoredEvent: stored}
	follow := fmt.Sprintf("`eventbus trace %s --subscription %s` follows it", stored.Position, s.ID)
	unattended := s.State == resource.Paused || s.Pull != nil && s.Pull.Waiting+s.Pull.Leased == 0
	if !noWait && !unattended {
		if queued.Attempt, err = w.await(ctx, stored.Position, before); err != nil {
			return withHint(err, "the event is queued, and %s", follow)
		}
	}
	switch a := queued.Attempt; {
	case w.json():
		w.out.JSON(queued)
	case a == nil && s.State != resource.Active:
		w.out.Line("%s queued for %s, which is %s; %s", markWaiting, terminal.Bold.Of(s.ID), stateText(s.State), follow)
	case a == nil:
		w.out.Line("%s queued for %s; %s", markWaiting, terminal.Bold.Of(s.ID), follow)
	default:
		mark, _ := outcomeLook(a.Outcome)
		w.printEvent(stamp(a.Time, stored.Position), stored.Event, false)
		w.out.Line("%s %s  %s  %s  %s", mark, terminal.Bold.Of(s.ID), answer(*a), took(*a), remark(*a))
	}
	if queued.Attempt != nil && queued.Attempt.Outcome == resource.Failed {
		return withHint(errors.New("the attempt failed"), "%s", follow)
	}
	return nil
}
