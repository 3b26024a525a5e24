package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// attemptPatience outlasts the default timeout of an attempt, and attemptInterval is how often the trace is read.
	attemptPatience = 20 * time.Second
	attemptInterval = 100 * time.Millisecond

	aboutTheWait = "It waits up to 20 s for the first attempt, and exits 1 if that fails."
)

func (p *program) resendCommand() *cobra.Command {
	var force, noWait bool
	cmd := &cobra.Command{
		Use:        "resend SUBSCRIPTION POSITION",
		SuggestFor: []string{"redeliver"},
		Short:      "Deliver one event to one subscription again",
		Long: `Deliver one event of the log to one subscription again. Once it is delivered,
its dead letter goes, if it has one. "eventbus trace ID" shows its position.

` + aboutTheWait,
		Example:           "  eventbus resend billing 42-0",
		Args:              takes(2, 2),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	cmd.Flags().BoolVar(&force, "force", false, "even if the subscription's filter turns it away, or it still waits")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return as soon as it is queued")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		position, err := resource.ParsePosition(args[1])
		if err != nil {
			return usageError{err}
		}
		w, err := p.watchSubscription(ctx, c, args[0])
		if err != nil {
			return err
		}
		before, err := w.fate(ctx, position)
		if err != nil {
			return err
		}
		stored, err := c.Resend(ctx, args[0], position, force)
		if problem, ok := errors.AsType[*client.Problem](err); ok && len(problem.Faults) > 0 && problem.Faults[0].Pointer == "/force" {
			return withHint(err, "--force sends it all the same")
		}
		if err != nil {
			return err
		}
		return w.report(ctx, stored, before.Attempts, noWait)
	})
}

func (p *program) sendTestCommand() *cobra.Command {
	var source eventSource
	var noWait bool
	cmd := &cobra.Command{
		Use:        "test NAME [EVENT_FILE]",
		SuggestFor: []string{"ping", "send"},
		Short:      "Send a test event to one subscription, and show the answer",
		Long: `Send a test event to one subscription alone. It skips the filter, and is then
transformed, signed and queued as any other. Without a file or flags the bus
makes one, of the type eventbus.test. It has one attempt, and becomes a dead
letter if that fails.

` + aboutTheWait,
		Example: `  eventbus subscriptions test billing
  eventbus subscriptions test billing --type order.paid --data '{"total": 250}'`,
		Args:              takes(1, 2),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	source.addFlags(cmd)
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return as soon as it is queued")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		var given *event.Event
		if len(args) > 1 || slices.ContainsFunc(eventFlags, cmd.Flags().Changed) {
			if given, err = p.oneEvent(cmd, &source, args[1:]); err != nil {
				return err
			}
		}
		w, err := p.watchSubscription(ctx, c, args[0])
		if err != nil {
			return err
		}
		stored, err := c.SendTest(ctx, args[0], given)
		if err != nil {
			return err
		}
		return w.report(ctx, stored, nil, noWait)
	})
}

func (p *program) oneEvent(cmd *cobra.Command, source *eventSource, paths []string) (*event.Event, error) {
	if err := source.choose(cmd, paths, p.Stdin); err != nil {
		return nil, err
	}
	events, err := client.Collect(p.events(cmd.Context(), source), 2)
	if err != nil {
		return nil, err
	}
	if len(events) != 1 {
		return nil, fmt.Errorf("%s must hold exactly one event", paths[0])
	}
	return &events[0].Event, nil
}

// An attemptWatch follows an event that was queued for one subscription, up to its first attempt.
type attemptWatch struct {
	*program
	client *client.Client
	status resource.Status
}

func (p *program) watchSubscription(ctx context.Context, c *client.Client, name string) (attemptWatch, error) {
	status, err := c.Status(ctx, name)
	return attemptWatch{p, c, status}, aboutSubscription(ctx, c, name, err)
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
	for deadline := time.Now().Add(attemptPatience); time.Now().Before(deadline); {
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

func (p *program) retryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry SUBSCRIPTION [POSITION]",
		Short: "Try a subscription's waiting retries now, or one of them",
		Long: `Try a subscription's waiting retries now, or one of them. It also ends a hold by
Retry-After, and the wait for the next probe of a sink that is down. Events that
were given up are dead letters, and need "eventbus deadletters redrive".`,
		Example: `  eventbus retry billing
  eventbus retry billing 42-0`,
		Args:              takes(1, 2),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		var status resource.Status
		subject := "the retries of " + args[0] + " are"
		if len(args) == 1 {
			status, err = c.RetryAll(ctx, args[0])
		} else if position, notOne := resource.ParsePosition(args[1]); notOne != nil {
			return usageError{notOne}
		} else {
			status, err = c.Retry(ctx, args[0], position)
			subject = "the event at " + args[1] + " is"
		}
		switch {
		case err != nil:
			return aboutSubscription(ctx, c, args[0], err)
		case p.json():
			p.out.JSON(status)
		default:
			p.out.Line("%s %s due now; `eventbus subscriptions attempts %s` shows the answers", markGood, subject, args[0])
		}
		return nil
	})
}
