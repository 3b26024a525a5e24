package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// forwardOptions holds the flags of `receive --forward`.
type forwardOptions struct {
	url     string
	mode    choice
	timeout duration
	secrets words
}

func (o *forwardOptions) add(cmd *cobra.Command) {
	o.mode, o.timeout = oneOf(string(delivery.Structured), string(delivery.Binary)), duration(time.Minute)
	f := cmd.Flags()
	f.StringVar(&o.url, "forward", "", "post each event to this `URL`, and settle it by the answer")
	o.mode.add(cmd, "mode", "", "the content mode of those requests")
	f.Var(&o.timeout, "timeout", "wait this long for each answer")
	f.Var(&o.secrets, "signing-secrets", "sign each request with these")
	withVariables(f, "signing-secrets")
}

func (o *forwardOptions) check(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("forward") {
		for _, name := range []string{"mode", "timeout", "signing-secrets"} {
			// The variable may be set for the sake of another command.
			if flag := spelling(cmd.Flags(), name); cmd.Flags().Changed(name) && flag == "--"+name {
				return misuse("%s needs --forward", flag)
			}
		}
		return nil
	}
	if _, err := webhook.ParseURL(o.url); err != nil {
		return misuse("--forward takes a URL such as http://localhost:3000/events: %w", err)
	}
	if o.timeout == 0 {
		return misuse("--timeout must be longer than 0, such as 15s")
	}
	return nil
}

// What becomes of a forwarded event.
const (
	acknowledged = "acknowledged"
	released     = "released"
	rejected     = "rejected"
)

// A forwarded is the local program's answer to one event.
type forwarded struct {
	Status  int    `json:"status"` // 0 if there was none
	Outcome string `json:"outcome"`
	Detail  string `json:"detail"`
}

func (f forwarded) text() terminal.Text {
	mark := map[string]terminal.Text{acknowledged: markGood, released: markWaiting, rejected: markBad}[f.Outcome]
	return terminal.Format("%s %s: %s", mark, f.Outcome, f.Detail)
}

// A forwarder posts events with the bus's own sender, so that the program gets what a webhook would.
type forwarder struct {
	*receiver
	running  context.Context // ends at a stop
	sender   *delivery.Sender
	endpoint *delivery.Endpoint
	final    []int // the statuses that are not worth another attempt
	// taken counts the events, and unanswered the latest requests in a row that got no answer.
	taken, unanswered atomic.Int64
}

func newForwarder(running context.Context, r *receiver) (*forwarder, error) {
	defaults, err := subscription.Parse([]byte("{}"))
	if err != nil {
		return nil, err
	}
	o := r.forward
	f := &forwarder{receiver: r, running: running, final: defaults.Delivery.Retry.Final}
	f.sender = delivery.NewSender(delivery.Config{Policy: delivery.Policy{AllowPrivate: true}, UserAgent: "eventbus/" + r.Build.Version})
	if err = f.sender.CheckURL(o.url); err == nil {
		f.endpoint, err = f.sender.Endpoint(delivery.Target{
			URL: o.url, Mode: delivery.Mode(o.mode.value), Timeout: time.Duration(o.timeout), SigningSecrets: o.secrets,
		}, nil)
	}
	if err != nil {
		f.sender.Close()
		return nil, usageError{err}
	}
	return f, nil
}

func (f *forwarder) handle(ctx context.Context, m client.Message) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(f.abort, cancel)()
	f.taken.Add(1)
	// A worker cannot tell a replay from a repeat. With the same ID, a program that drops repeats would drop both.
	result := f.endpoint.Send(ctx, delivery.Message{Events: []event.Event{m.Event}, ID: "msg_" + rand.Text(), Attempt: m.Attempt})
	answer := f.judge(result)
	// The program has had the event, so its answer counts even if it cannot be printed.
	_ = f.print(m, &answer)

	reason := shownError{errors.New(answer.Detail)}
	if result.Err == nil {
		f.unanswered.Store(0)
	}
	switch {
	case answer.Outcome == acknowledged:
		return nil
	case answer.Outcome == rejected:
		return client.Reject(reason)
	case result.Status == http.StatusGone:
		f.fail(errors.New("the program answered 410 Gone, which asks for no more events; the subscription keeps them"))
		return client.RetryAfter(0, reason)
	case result.RetryAfter > 0:
		until := time.Now().Add(result.RetryAfter)
		f.hold(ctx, result.RetryAfter)
		return client.RetryAfter(time.Until(until), reason)
	case result.Err != nil:
		// While the program is down, going on at full speed would cost every waiting event an attempt.
		f.hold(ctx, backoff(int(f.unanswered.Add(1))))
	}
	return reason
}

func (f *forwarder) judge(result delivery.Result) forwarded {
	if result.Err != nil {
		return forwarded{Outcome: released, Detail: "the program did not answer: " + result.Err.Error()}
	}
	answer := forwarded{Status: result.Status, Outcome: released, Detail: "the program answered " + webhook.Status(result.Status)}
	if result.OK() {
		answer.Outcome = acknowledged
		return answer
	}
	if slices.Contains(f.final, result.Status) {
		answer.Outcome = rejected
	}
	if excerpt := strings.Join(strings.Fields(result.Excerpt), " "); excerpt != "" {
		answer.Detail += ": " + excerpt
	}
	return answer
}

// hold keeps an event that has failed for a while, so that no other is taken in its place. A stop ends that.
func (f *forwarder) hold(ctx context.Context, d time.Duration) {
	if f.taken.Load() == int64(f.end) {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-f.running.Done():
	}
}
