package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxReceiveConcurrency bounds the events in memory, and the connections to the local program.
const maxReceiveConcurrency = 1000

// A receiver is a worker of a pull subscription.
type receiver struct {
	*program
	end, concurrency count
	verbose          bool
	forward          forwardOptions
	// stop takes no more events, and lets those under way be settled.
	stop context.CancelFunc

	mu      sync.Mutex // guards the output and what follows
	failure error      // why it stopped by itself

	warning atomic.Value // the text of the last one printed, which an outage would repeat without end
}

// A pulled is a line of `receive -o json`.
type pulled struct {
	Position  resource.Position `json:"position"`
	Attempt   int               `json:"attempt"`
	Event     event.Event       `json:"event"`
	Forwarded *forwarded        `json:"forwarded,omitempty"`
}

// A shownError is a handler's error that the output has told of already.
type shownError struct{ error }

func (p *program) receiveCommand() *cobra.Command {
	r := &receiver{program: p, concurrency: 1}
	cmd := &cobra.Command{
		Use:        "receive SUBSCRIPTION",
		SuggestFor: []string{"pull", "consume", "forward"},
		Short:      "Print the events of a pull subscription, or forward them to a local program",
		Long: `Take the events of a pull subscription, print them, and acknowledge each once it
is written. Other workers of the subscription do not get those; to look without
taking, use tail. A token needs only the scope consume.

With --forward it posts each event to a program, as the bus would to a webhook,
and settles it by the answer. A 2xx acknowledges it. 400, 413, 415 and 422 make
it a dead letter. After any other answer it comes again, and a 410 also ends
this command.`,
		Example: `  eventbus subscriptions create jobs --pull
  eventbus receive jobs

  # Real events for the program that you are writing, with no tunnel
  eventbus receive jobs --forward http://localhost:3000/events

  # In a script: wait for one event and print its data
  eventbus receive jobs --count 1 -o json | jq .event.data`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(pullSubscriptionNames),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if r.concurrency < 1 || r.concurrency > maxReceiveConcurrency {
				return misuse("--concurrency takes a number from 1 to %s", number(maxReceiveConcurrency))
			}
			return r.forward.check(cmd)
		},
	}
	f := cmd.Flags()
	f.Var(&r.end, "count", "exit after so many events, however they are settled")
	f.Var(&r.concurrency, "concurrency", "hold so many events at once, in no particular order")
	f.BoolVarP(&r.verbose, "verbose", "v", false, "print each event in full")
	r.forward.add(cmd)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		return explainMissingSubscription(ctx, c, args[0], r.run(ctx, c, args[0]))
	})
}

func (r *receiver) run(ctx context.Context, c *client.Client, id string) error {
	ctx, r.stop = context.WithCancel(ctx)
	defer r.stop()
	handle := r.printMessage
	if r.forward.url != "" {
		f, err := newForwarder(ctx, r)
		if err != nil {
			return err
		}
		defer f.sender.Close()
		handle = f.handle
	}
	if err := r.checkSubscription(ctx, c, id); err != nil {
		return err
	}
	r.notes.Line("Receiving from %s %s", terminal.Bold.Of(id), terminal.Dim.Of("(Ctrl-C stops)"))
	err := c.Consume(ctx, id, client.ConsumeOptions{
		Concurrency: int(r.concurrency),
		Limit:       int(r.end),
		StopTimeout: time.Duration(r.forward.timeout) + time.Second, // so that no request is cut short by it
		OnError:     r.onError,
	}, handle)
	return errors.Join(cmp.Or(r.failure, r.abort.Err()), err)
}

// checkSubscription asks once, since a bus that does not answer now is more likely the wrong address than restarting.
func (r *receiver) checkSubscription(ctx context.Context, c *client.Client, id string) error {
	s, err := c.Subscription(ctx, id)
	if err != nil && !client.HasStatus(err, http.StatusForbidden) {
		return err
	}
	caller := r.caller(ctx, c)
	// A worker's token may consume a subscription without being able to read it.
	if denial := caller.May(access.Consume); denial != nil || err != nil || s.Protocol == subscription.ProtocolPull {
		return denial
	}
	hint := "`eventbus tail` shows a bus's events without one"
	if create := createAdvice(caller); create != "" {
		hint = fmt.Sprintf("`%s --pull` makes one, and %s", create, hint)
	}
	return withHint(fmt.Errorf("%s delivers to a sink, and is not a pull subscription", id), "%s", hint)
}

func (r *receiver) printMessage(_ context.Context, m client.Message) error {
	if err := r.print(m, nil); err != nil {
		return client.RetryAfter(0, shownError{errors.New("eventbus receive could not write its output")})
	}
	return nil
}

// print writes a message, with the answer to it if it was forwarded. If it cannot, it stops the command.
func (r *receiver) print(m client.Message, answer *forwarded) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warning.Store("")
	if r.json() {
		r.out.JSONLine(pulled{Position: m.Position, Attempt: m.Attempt, Event: m.Event, Forwarded: answer})
	} else {
		lead := stamp(time.Now(), m.Position)
		if m.Attempt > 1 {
			lead += terminal.Yellow.Of(terminal.Format("  attempt %d", m.Attempt))
		}
		r.printEvent(lead, m.Event, r.verbose)
		if answer != nil {
			r.out.Line("  %s", answer.text())
		}
	}
	if r.out.Err() != nil {
		r.stop() // Run reports it.
	}
	return r.out.Err()
}

// fail stops the command with an error.
func (r *receiver) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failure = err
	r.stop()
}

// onError takes no lock, since the consumer would stop extending leases while print waits for its reader.
func (r *receiver) onError(err error) {
	if _, shown := errors.AsType[shownError](err); !shown && r.warning.Swap(err.Error()) != err.Error() {
		r.warn("%v", err)
	}
}
