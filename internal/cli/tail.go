package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// maxLast bounds -n, whose events are held in memory to be put in order. --from has no such bound.
const maxLast = 10_000

type tailer struct {
	*program
	client            *client.Client
	bus, tenant       string
	query             client.EventQuery // After moves along with what was printed
	last, end         count
	from, to          point
	filters           filterValues
	noFollow, verbose bool
	printed           int
}

var errEnough = errors.New("as many events were printed as were asked for")

func (p *program) tailCommand() *cobra.Command {
	t := &tailer{program: p, last: 10}
	cmd := &cobra.Command{
		Use:        "tail",
		SuggestFor: []string{"events", "logs", "watch", "follow", "search", "find", "grep"},
		Short:      "Print or search the latest events of a bus, and new ones as they come",
		Long: `Print the latest events of a bus, and new ones as they come. If the connection
is lost, it reconnects and goes on from the last event that it printed.

With filters it searches the log, and an event must pass them all. A long search
shows its progress, and Ctrl-C ends it with what it has found.

A point is ` + pointForms + `.`,
		Example: `  eventbus tail
  eventbus tail --type order.paid --from 2h
  eventbus tail --sql "data.email = 'ada@example.com'" --from 7d --no-follow

  # Who has changed what, and what has gone wrong
  eventbus tail --bus .system

  # Copy a day's events to another bus
  eventbus tail --from 2026-03-01 --to 2026-03-02 -o json | eventbus send --bus staging`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case t.from != "" && cmd.Flags().Changed("last"):
				return misuse("--last and --from both say where to start; leave one out")
			case t.last > maxLast:
				return misuse("--last takes at most %s; for more, use --from", number(maxLast))
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.VarP(&t.last, "last", "n", "start with so many past events")
	f.Var(&t.from, "from", "start at this point")
	f.Var(&t.to, "to", "end at this point")
	f.BoolVar(&t.noFollow, "no-follow", false, "end at the newest event")
	f.Var(&t.end, "count", "end after so many events")
	f.StringVarP(&t.query.Type, "type", "t", "", "only events of this `type`")
	f.StringVarP(&t.query.Source, "source", "s", "", "only events from this `source`")
	f.StringVar(&t.query.ID, "id", "", "only events with this `id`")
	p.addTenantFlag(cmd, &t.tenant, "only events of the tenant with this `name`")
	t.filters.addFlags(cmd)
	f.BoolVarP(&t.verbose, "verbose", "v", false, "print each event in full")
	p.addBusFlag(cmd, &t.bus)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		t.filters.requireTenant(t.tenant)
		filter, err := p.searchFilter(&t.filters)
		if err != nil {
			return err
		}
		t.client, t.query.Filter = c, filter
		if err := t.run(ctx); !errors.Is(err, errEnough) {
			return explainMissingBus(ctx, c, t.bus, unlessInterrupted(err))
		}
		return nil
	})
}

// newestPosition returns the position of a log's last event, or 0 if it has none.
func newestPosition(ctx context.Context, c *client.Client, bus string) (resource.Position, error) {
	for stored, err := range c.Events(ctx, bus, client.EventQuery{Newest: true, PageSize: 1}) {
		return stored.Position, err
	}
	return 0, nil
}

func (t *tailer) run(ctx context.Context) error {
	// The end of the past is fixed first, so that no event falls between it and the stream.
	newest, err := newestPosition(ctx, t.client, t.bus)
	if err != nil {
		return err
	}
	if newest != 0 {
		if err := t.printPast(ctx, cmp.Or(string(t.to), newest.String())); err != nil {
			return err
		}
	}
	if t.noFollow || t.to != "" {
		if t.printed == 0 {
			t.note("bus %s has no such events", t.bus)
		}
		return nil
	}
	if t.printed == 0 {
		t.note("waiting for events on bus %s", t.bus)
	}
	if t.query.After = newest; newest == 0 {
		t.query.From = "earliest"
	}
	return t.follow(ctx)
}

func (t *tailer) printPast(ctx context.Context, to string) error {
	q := t.query
	q.From, q.To = string(t.from), to
	if t.from != "" {
		for stored, err := range t.search(ctx, t.client, t.bus, q) {
			if err == nil {
				err = t.print(stored)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if t.last == 0 {
		return nil
	}
	q.Newest, q.PageSize = true, int(t.last)
	// What an interrupted search has found is printed too.
	var past []resource.StoredEvent
	var failure error
	for stored, err := range t.search(ctx, t.client, t.bus, q) {
		if failure = err; err == nil {
			past = append(past, stored)
		}
		if len(past) == int(t.last) {
			break
		}
	}
	for _, stored := range slices.Backward(past) {
		if err := t.print(stored); err != nil {
			return err
		}
	}
	return failure
}

func (t *tailer) follow(ctx context.Context) error {
	for failures := 0; ; {
		stream, err := t.client.Stream(ctx, t.bus, t.query)
		if err == nil {
			if failures > 0 {
				t.note("connected again")
			}
			failures, err = 0, t.drain(stream)
		}
		wait, retryable := client.Retryable(err)
		if !retryable || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if failures++; failures == 1 {
			t.note("%v; reconnecting", err)
		}
		if err := sleep(ctx, max(wait, backoff(failures))); err != nil {
			return err
		}
	}
}

func (t *tailer) drain(stream *client.Stream) error {
	defer stream.Close()
	for {
		stored, err := stream.Next()
		if err == nil {
			t.query.From, t.query.After = "", stored.Position
			err = t.print(stored)
		}
		if err != nil {
			return err
		}
	}
}

func (t *tailer) print(stored resource.StoredEvent) error {
	if t.json() {
		t.out.JSONLine(stored)
	} else {
		t.printStored(t.bus, stamp(stored.Accepted, stored.Position), stored.Event, t.verbose)
	}
	if t.printed++; t.printed == int(t.end) {
		return errEnough
	}
	return t.out.Err()
}
