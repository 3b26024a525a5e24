package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// maxPositions is how many positions go in one request. They may be in its URL, which proxies keep short.
const maxPositions = 200

func (p *program) deadLettersCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "deadletters",
		Aliases: []string{"deadletter", "dlq"},
		Short:   "Count, list, redrive and delete the events that a subscription gave up on",
		Example: `  eventbus deadletters causes billing
  eventbus deadletters list billing --status 503
  eventbus deadletters redrive billing --status 503`,
	}, p.deadLetterCausesCommand(), p.listDeadLettersCommand(), p.changeDeadLettersCommand(&cobra.Command{
		Use:        "redrive SUBSCRIPTION (POSITION... | SELECTORS | --all)",
		SuggestFor: []string{"retry", "replay"},
		Short:      "Queue dead letters to be delivered again",
		Long: `Queue dead letters to be delivered again. If the bus's log has little room or time, that goes at the sink's pace.
If the subscription then delivers nothing, the rest stay dead letters, and the command fails and says how many.
With a filter, that count includes those that the filter was not tried on.`,
		Example: `  eventbus deadletters redrive billing 42-0 57-3
  eventbus deadletters redrive billing --cause timeout --from 2h
  eventbus deadletters redrive billing --all`,
	}, "redriven", redriveDeadLetters), p.changeDeadLettersCommand(&cobra.Command{
		Use:        "delete SUBSCRIPTION (POSITION... | SELECTORS | --all)",
		Aliases:    []string{"rm"},
		SuggestFor: []string{"purge", "clear"},
		Short:      "Delete dead letters for good",
		Example: `  eventbus deadletters delete billing 42-0
  eventbus deadletters delete billing --status 400 --sql "type = 'order.draft'"

  # Keep a copy first
  eventbus deadletters list billing --limit 0 -o json > dead.json
  eventbus deadletters delete billing --all`,
	}, "deleted", deleteDeadLetters))
}

func (p *program) listDeadLettersCommand() *cobra.Command {
	limit := count(50)
	var verbose bool
	var selectors selectorFlags
	cmd := &cobra.Command{
		Use:     "list SUBSCRIPTION",
		Aliases: []string{"ls"},
		Short:   "List a subscription's dead letters, oldest first",
		Example: `  eventbus deadletters list billing
  eventbus deadletters list billing --status 500 --sql "data.total > 100"

  # Would the mended transformer take them?
  eventbus deadletters list billing -o json | eventbus test -f billing.yaml`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	selectors.addFlags(cmd)
	selectors.filters.addFlags(cmd)
	cmd.Flags().Var(&limit, "limit", "list at most so many; 0 is all")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "print each event in full")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		q, narrowed, err := p.deadLetterQuery(cmd, &selectors)
		if err != nil {
			return err
		}
		letters, err := firstOf(p, c.DeadLetters(ctx, args[0], q), limit)
		switch {
		case err != nil:
			return explainMissingSubscription(ctx, c, args[0], err)
		case p.json():
			p.out.JSON(letters)
			return nil
		case len(letters) == 0:
			p.noteNoDeadLetters(args[0], narrowed)
		}
		for _, letter := range letters {
			p.printEvent(stamp(letter.Time, letter.Position), letter.Event, verbose)
			p.out.Line("  %s %s %s", markBad, letter.Reason, terminal.Dim.Of("("+counted(letter.Attempts, "attempt")+")"))
		}
		return nil
	})
}

// A deadLetterChange acts on the dead letters at some positions or, if there are none, on those that q selects. It counts
// those that it has dealt with and those that it has left.
type deadLetterChange func(ctx context.Context, c *client.Client, id string, positions []resource.Position, q client.DeadLetterQuery) (done, left int, err error)

func redriveDeadLetters(ctx context.Context, c *client.Client, id string, positions []resource.Position, q client.DeadLetterQuery) (done, left int, err error) {
	var result resource.Redrive
	if len(positions) == 0 {
		result, err = c.RedriveWhere(ctx, id, q)
	} else {
		result, err = c.Redrive(ctx, id, positions)
	}
	return result.Redriven, result.Remaining, err
}

func deleteDeadLetters(ctx context.Context, c *client.Client, id string, positions []resource.Position, q client.DeadLetterQuery) (done, left int, err error) {
	if len(positions) == 0 {
		done, err = c.DeleteDeadLettersWhere(ctx, id, q)
	} else {
		done, err = c.DeleteDeadLetters(ctx, id, positions)
	}
	return done, 0, err
}

func (p *program) changeDeadLettersCommand(cmd *cobra.Command, participle string, change deadLetterChange) *cobra.Command {
	var all bool
	var selectors selectorFlags
	cmd.Args = takes(1, -1)
	cmd.ValidArgsFunction = byPlace(p.live(subscriptionNames), p.live(deadLetterPositions))
	cmd.Flags().BoolVar(&all, "all", false, "every dead letter of the subscription")
	selectors.addFlags(cmd)
	selectors.filters.addFlags(cmd)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		name, positions := args[0], make([]resource.Position, len(args)-1)
		q, narrowed, err := p.deadLetterQuery(cmd, &selectors)
		if err != nil {
			return err
		}
		if (all || narrowed) == (len(positions) > 0) {
			return misuse("give either the positions that `eventbus deadletters list %s` shows, or selectors such as --cause, or --all", name)
		}
		for i := range positions {
			if err := positions[i].UnmarshalText([]byte(args[i+1])); err != nil {
				return usageError{err}
			}
		}
		slices.Sort(positions)
		requests := slices.Collect(slices.Chunk(slices.Compact(positions), maxPositions))
		if len(positions) == 0 {
			requests = append(requests, nil)
		}
		total, remaining := 0, 0
		for _, some := range requests {
			if remaining > 0 {
				remaining += len(some)
				continue
			}
			n, left, err := change(ctx, c, name, some, q)
			if err != nil && total > 0 {
				return withHint(err, "the %s before position %s were %s", counted(total, "dead letter"), some[0], participle)
			} else if err != nil {
				return explainMissingSubscription(ctx, c, name, err)
			}
			total, remaining = total+n, left
		}
		return p.printDeadLetterChange(name, participle, total, remaining)
	})
}

func (p *program) printDeadLetterChange(name, participle string, total, remaining int) error {
	counts, mark := map[string]int{participle: total}, markGood
	if remaining > 0 {
		counts["remaining"], mark = remaining, markWaiting
	}
	if p.json() {
		p.out.JSON(counts)
	} else {
		p.out.Line("%s %s of %s %s", mark, counted(total, "dead letter"), name, participle)
	}
	if remaining == 0 {
		return nil
	}
	return withHint(fmt.Errorf("%s remaining: %s is not delivering fast enough for the room in its bus's log, or the bus is stopping", counted(remaining, "dead letter"), name),
		"see `eventbus subscriptions status %s`, and redrive again once it delivers", name)
}

func deadLetterPositions(ctx context.Context, c *client.Client, args []string, _ string) ([]string, error) {
	const most = 100 // each comes with its whole event
	letters, err := client.Collect(c.DeadLetters(ctx, args[0], client.DeadLetterQuery{}), most)
	var positions []string
	for _, letter := range letters {
		positions = append(positions, letter.Position.String())
	}
	return positions, err
}
