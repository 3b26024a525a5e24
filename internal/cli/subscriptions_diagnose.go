package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// defaultLast is how many of the newest events a subscription is tried on.
const defaultLast = 1000

// A diagnosed is the output of `subscriptions diagnose -o json`.
type diagnosed struct {
	resource.Sample
	Status resource.Status `json:"status"`
}

func (p *program) diagnoseCommand() *cobra.Command {
	last := count(defaultLast)
	cmd := &cobra.Command{
		Use:        "diagnose NAME",
		SuggestFor: []string{"why", "debug", "explain"},
		Short:      "Say why a subscription gets nothing, or less than it should",
		Long: `Show a subscription's status, and try its filter on the newest events of its bus.
It lists the clauses that turned events away, most first, and warns of a path
that none of the events has. It changes and sends nothing.`,
		Example: `  eventbus subscriptions diagnose billing
  eventbus subscriptions diagnose billing --last 50000 -o json | jq .reasons`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	cmd.Flags().Var(&last, "last", "try it on so many of the newest events")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if err := checkLast(last, 1); err != nil {
			return err
		}
		status, err := c.Status(ctx, args[0])
		if err != nil {
			return explainMissingSubscription(ctx, c, args[0], err)
		}
		sample, err := c.Diagnose(ctx, args[0], int(last))
		switch {
		case err != nil:
			return err
		case p.json():
			p.out.JSON(diagnosed{sample, status})
		default:
			p.printStatus(status, 0)
			p.printDiagnosis(status, sample)
		}
		return nil
	})
}

func checkLast(last, least count) error {
	if last < least || last > bus.MaxSample {
		return misuse("--last must be from %d to %s", least, number(bus.MaxSample))
	}
	return nil
}

func (p *program) printDiagnosis(status resource.Status, sample resource.Sample) {
	p.out.Line("")
	switch {
	case sample.Scanned == 0:
		p.out.Line("%s the bus %s has no events; check that the producers send to it", markBad, status.Bus)
	case sample.Count == 0:
		p.out.Line("%s it matches none of the newest %s", markBad, counted(sample.Scanned, "event"))
	default:
		newest := sample.Samples[0]
		p.out.Line("%s it matches %s of the newest %s, the last at %s", markGood, number(sample.Count), counted(sample.Scanned, "event"), clock(newest.Accepted))
		p.out.Line("  %s", terminal.Dim.Of(terminal.Format("`eventbus trace %s --bus %s --subscription %s` says what became of that one", newest.Position, status.Bus, status.ID)))
	}
	if len(sample.Reasons) > 0 {
		table := terminal.NewTable(">TURNED AWAY", "CLAUSE")
		for _, r := range sample.Reasons {
			table.Row(number(r.Count), terminal.Format("%s  %s", terminal.Bold.Of(strings.Join(strings.Fields(r.Clause), " ")), terminal.Dim.Of(r.Pointer)))
			table.Row("", terminal.Format("at %s, %s", terminal.Cyan.Of(r.Position), r.Example))
		}
		p.out.Line("")
		p.out.Table("", table)
	}
	if sample.Unexplained > 0 {
		p.out.Line("these counts leave out the oldest %s that it turned away, since explaining has a limit", counted(sample.Unexplained, "event"))
	}
	if len(sample.Warnings) > 0 {
		p.out.Line("")
	}
	// The warnings are part of what was asked for, so they go to standard output.
	for _, w := range sample.Warnings {
		p.out.Line("%s %s  %s", terminal.Yellow.Of("warning:"), w.Detail, terminal.Dim.Of(w.Pointer))
	}
}
