package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

const (
	// maxNamesakes is how many events with the same id are traced. A producer may reuse one without end.
	maxNamesakes = 5
	// namesakePatience is how long the rest of the log is searched for them, once one is found.
	namesakePatience = 5 * time.Second
	// maxAttemptsShown is how many of an event's attempts are listed, unless one subscription is asked about.
	maxAttemptsShown = 3
)

type tracer struct {
	*program
	client            *client.Client
	bus, subscription string
	query             client.EventQuery
	limit             count
	explain           bool
}

func (p *program) traceCommand() *cobra.Command {
	t := &tracer{program: p, limit: 30}
	cmd := &cobra.Command{
		Use:        "trace [POSITION|ID]",
		SuggestFor: []string{"why", "describe"},
		Short:      "Show what became of an event, and why",
		Long: `Show what became of an event in each subscription: its attempts and the next
retry, or the clause that turned it away.

Name the event by its position or its id. Otherwise it is the newest one, or the
newest with the --source and --type given.`,
		Example: `  eventbus trace
  eventbus trace 42-0
  eventbus trace --source /shop --id order-1017

  # Why did billing not get it? Shows every clause and every attempt
  eventbus trace order-1017 --subscription billing`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := cmd.Flags()
	f.StringVar(&t.query.ID, "id", "", "the event's `id`, which may look like a position here")
	f.StringVarP(&t.query.Source, "source", "s", "", "the event's `source`")
	f.StringVarP(&t.query.Type, "type", "t", "", "the event's `type`")
	f.StringVar(&t.subscription, "subscription", "", "only the subscription with this `name`, in full")
	f.BoolVar(&t.explain, "explain", false, "show every clause of every filter")
	f.Var(&t.limit, "limit", "list at most so many subscriptions, those that matched first")
	completeFlag(cmd, "subscription", p.live(subscriptionNames))
	p.addBusFlag(cmd, &t.bus)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		t.client = c
		if t.subscription != "" && !f.Changed("bus") {
			status, err := c.Status(ctx, t.subscription)
			if err != nil {
				return aboutSubscription(ctx, c, t.subscription, err)
			}
			t.bus = status.Bus
		}
		return aboutBus(ctx, c, t.bus, t.run(ctx, args))
	})
}

func (t *tracer) run(ctx context.Context, args []string) error {
	traces, err := t.traceNamed(ctx, args)
	if err != nil {
		return err
	}
	if t.json() {
		t.out.JSON(traces)
		return nil
	}
	for i, trace := range traces {
		if i > 0 {
			t.out.Line("")
		}
		t.print(trace)
	}
	return nil
}

// traceNamed traces the events that the command line means, oldest first.
func (t *tracer) traceNamed(ctx context.Context, args []string) ([]resource.Trace, error) {
	q := t.query
	var notThere error
	if len(args) == 1 {
		position, err := resource.ParsePosition(args[0])
		switch {
		case q.ID != "":
			return nil, misuse("%q and --id both name the event; leave one out", args[0])
		case err == nil && q == client.EventQuery{}:
			traces, err := t.traceAt(ctx, position)
			if !client.HasStatus(err, http.StatusNotFound) {
				return traces, err
			}
			notThere = err // it may yet be an id, such as 2026-12
		}
		q.ID = args[0]
	}
	found, err := t.search(ctx, q)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, cmp.Or(notThere, t.neverArrived(q))
	case len(found) > maxNamesakes:
		found = found[:maxNamesakes]
		t.note("more than %d events have this id, and these are the newest; `eventbus tail --id` lists all", maxNamesakes)
	case len(found) > 1:
		t.note("%d events have this id", len(found))
	}
	slices.Reverse(found)
	return t.traceAt(ctx, found...)
}

func (t *tracer) traceAt(ctx context.Context, positions ...resource.Position) (traces []resource.Trace, _ error) {
	for _, position := range positions {
		trace, err := t.client.Trace(ctx, t.bus, position, t.subscription, int(t.limit))
		if err != nil {
			return nil, err
		}
		traces = append(traces, trace)
	}
	return traces, nil
}

// search returns the position of the newest event that q selects and, if q has an id, of some older ones.
func (t *tracer) search(ctx context.Context, q client.EventQuery) (found []resource.Position, _ error) {
	searching, giveUp := context.WithCancel(ctx)
	defer giveUp()
	q.Newest, q.PageSize = true, 1
	for stored, err := range t.client.Events(searching, t.bus, q) {
		switch {
		case err != nil && searching.Err() != nil && ctx.Err() == nil:
			t.note("the log is long, so not all of it was searched for older events with this id")
			return found, nil
		case err != nil:
			return nil, err
		case found == nil:
			defer time.AfterFunc(namesakePatience, giveUp).Stop()
		}
		if found = append(found, stored.Position); q.ID == "" || len(found) > maxNamesakes {
			break
		}
	}
	return found, nil
}

func (t *tracer) neverArrived(q client.EventQuery) error {
	var wanted []string
	for _, a := range [][2]string{{"id", q.ID}, {"source", q.Source}, {"type", q.Type}} {
		if a[1] != "" {
			wanted = append(wanted, fmt.Sprintf("%s %q", a[0], a[1]))
		}
	}
	if wanted == nil {
		return withHint(fmt.Errorf("bus %s has no events", t.bus), "send one with `eventbus send --type hello`")
	}
	return withHint(fmt.Errorf("bus %s has no event with %s", t.bus, strings.Join(wanted, " and ")),
		"the bus never accepted it, or it is past the retention, or it went to another bus; `eventbus tail` shows what did come")
}

func (t *tracer) print(trace resource.Trace) {
	t.printEvent(stamp(trace.Accepted, trace.Position), trace.Event, false)
	if trace.Total == 0 {
		t.out.Line("\nBus %s has no subscriptions, so it went nowhere.", t.bus)
		return
	}
	t.out.Line("")
	table := terminal.NewTable()
	for _, fate := range trace.Subscriptions {
		mark, style := outcomeLook(fate.Outcome)
		table.Row(mark+" "+terminal.Bold.Of(fate.ID), style.Of(fate.Outcome), fate.Summary)
	}
	for i, line := range table.Lines() {
		t.out.Line("%s", line)
		t.printDetails(trace, trace.Subscriptions[i])
	}
	if trace.Total > 1 {
		t.out.Line("\n%s of %s matched", number(trace.Matched), counted(trace.Total, "subscription"))
	}
	if hidden := trace.Total - len(trace.Subscriptions); hidden > 0 {
		t.note("%s not listed; name one with --subscription, or raise --limit", counted(hidden, "subscription"))
	}
}

func outcomeLook(outcome resource.Outcome) (terminal.Text, terminal.Style) {
	switch outcome {
	case resource.Delivered, resource.Settled:
		return markGood, terminal.Green
	case resource.Pending, resource.Retrying, resource.Delayed:
		return markWaiting, terminal.Yellow
	case resource.DeadLettered:
		return markBad, terminal.Red
	}
	return markNeutral, terminal.Dim
}

func (t *tracer) printDetails(trace resource.Trace, fate resource.Fate) {
	const indent = "    "
	alone := trace.Total == 1
	if fate.Explanation != nil && (t.explain || alone && fate.Outcome == resource.Filtered) {
		t.printExplanation(indent, *fate.Explanation)
	}
	attempts := fate.Attempts
	if !alone {
		attempts = attempts[max(len(attempts)-maxAttemptsShown, 0):]
		if len(attempts) == 1 && attempts[0].Outcome != resource.Failed {
			attempts = nil // the summary says it all
		}
	}
	table := terminal.NewTable()
	for _, a := range attempts {
		table.Row(terminal.Dim.Of(terminal.Format("attempt %d", a.Attempt)), clock(a.Time), answer(a), took(a), remark(a))
	}
	t.out.Table(indent, table)
	if !fate.NextAttempt.IsZero() {
		t.out.Line("%s%s   %s, %s", indent, terminal.Dim.Of("next try"), clock(fate.NextAttempt), relative(fate.NextAttempt))
	}
	switch fate.Outcome {
	case resource.DeadLettered:
		t.out.Line("%s%s eventbus deadletters redrive %s %s", indent, terminal.Dim.Of("to try again:"), fate.ID, trace.Position)
	case resource.Earlier:
		if alone {
			t.out.Line("%s%s eventbus replay %s --from %s --to %[4]s", indent, terminal.Dim.Of("to send it now:"), fate.ID, trace.Position)
		}
	}
}
