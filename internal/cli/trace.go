package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// maxAttemptsShown is how many of an event's attempts are listed, unless one subscription is asked about.
const maxAttemptsShown = 3

type tracer struct {
	*program
	client                    *client.Client
	caller                    *access.Principal
	bus, subscription, tenant string
	query                     client.EventQuery
	limit                     count
	explain                   bool
	// anyBus is set if nothing says which bus is meant.
	anyBus bool
}

func (p *program) traceCommand() *cobra.Command {
	t := &tracer{program: p, limit: 30}
	cmd := &cobra.Command{
		Use:        "trace [POSITION|ID]",
		SuggestFor: []string{"why", "describe"},
		Short:      "Show what became of an event, and why",
		Long: `Show what became of an event in each subscription: its attempts and the next
retry, or the clause that turned it away.

Name the event by its position or its id. An id is looked for in every bus,
unless --bus names one. Without either, it is the newest event, or the newest
with the --source, --type and --tenant given.`,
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
	p.addTenantFlag(cmd, &t.tenant, "the `name` of the event's tenant")
	f.StringVar(&t.subscription, "subscription", "", "only the subscription with this `name`, in full")
	f.BoolVar(&t.explain, "explain", false, "show every clause of every filter")
	f.Var(&t.limit, "limit", "list at most so many subscriptions, those that matched first; 0 is the most, 1,000")
	completeFlag(cmd, "subscription", p.live(subscriptionNames))
	p.addBusFlag(cmd, &t.bus)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		var filters filterValues
		filters.requireTenant(t.tenant)
		filter, err := p.searchFilter(&filters)
		if err != nil {
			return err
		}
		t.client, t.caller, t.query.Filter = c, p.caller(ctx, c), filter
		t.anyBus = t.subscription == "" && !f.Changed("bus")
		if t.subscription != "" && !f.Changed("bus") {
			status, err := c.Status(ctx, t.subscription)
			if err != nil {
				return explainMissingSubscription(ctx, c, t.subscription, err)
			}
			t.bus = status.Bus
		}
		return explainMissingBus(ctx, c, t.bus, t.run(ctx, args))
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
			traces, err := t.traceAt(ctx, place{bus: t.bus, position: position})
			if !client.HasStatus(err, http.StatusNotFound) {
				return traces, err
			}
			notThere = err // it may yet be an id, such as 2026-12
		}
		q.ID = args[0]
	}
	found, buses, err := t.findInBuses(ctx, q)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, cmp.Or(notThere, t.neverArrived(buses, q))
	case len(found) > maxSameID:
		found = found[:maxSameID]
		t.note("more than %d events have this id, and these are the newest; `eventbus tail --id` lists all", maxSameID)
	case len(found) > 1:
		t.note("%d events have this id", len(found))
	}
	slices.Reverse(found)
	return t.traceAt(ctx, found...)
}

func (t *tracer) traceAt(ctx context.Context, places ...place) (traces []resource.Trace, _ error) {
	for _, at := range places {
		trace, err := t.client.Trace(ctx, at.bus, at.position, t.subscription, cmp.Or(int(t.limit), bus.MaxPage))
		if err != nil {
			return nil, err
		}
		trace.Bus = at.bus // An earlier release leaves it out.
		traces = append(traces, trace)
	}
	return traces, nil
}

func (t *tracer) print(trace resource.Trace) {
	lead := stamp(trace.Accepted, trace.Position)
	if trace.Bus != t.bus {
		lead += terminal.Format(" on bus %s", terminal.Bold.Of(trace.Bus))
	}
	t.printStored(trace.Bus, lead, trace.Event, false)
	switch {
	case trace.Total == 0 && t.caller.SeesWholeBuses():
		t.out.Line("\nBus %s has no subscriptions, so it went nowhere.", trace.Bus)
		return
	case trace.Total == 0:
		t.out.Line("\nThis token sees no subscription on bus %s.", trace.Bus)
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
	offer := func(purpose, command string) {
		t.out.Line("%s%s eventbus %s %s %s", indent, terminal.Dim.Of(purpose), command, fate.ID, trace.Position)
	}
	switch {
	case t.caller.May(access.Manage) != nil:
		// Nothing is offered that the bus would refuse this token.
	case fate.Outcome == resource.Retrying:
		offer("to try now:", "retry")
	case t.caller.MaySendByHand(trace.Bus) != nil:
		// The other offers write to the log.
	case fate.Outcome == resource.DeadLettered:
		offer("to try again:", "deadletters redrive")
	case fate.Outcome == resource.Earlier && alone:
		offer("to send it now:", "resend")
	case fate.Outcome == resource.Delivered && t.subscription != "":
		offer("to send it again:", "resend")
	}
}
