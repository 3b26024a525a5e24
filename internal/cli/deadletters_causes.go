package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) deadLetterCausesCommand() *cobra.Command {
	var selectors selectorFlags
	cmd := &cobra.Command{
		Use:        "causes SUBSCRIPTION",
		SuggestFor: []string{"summary", "groups", "count", "why"},
		Short:      "Count a subscription's dead letters by cause",
		Example: `  eventbus deadletters causes billing
  eventbus deadletters causes billing --from 2h`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	selectors.addFlags(cmd)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		q, narrowed, err := p.deadLetterQuery(cmd, &selectors)
		if err != nil {
			return err
		}
		groups, err := c.DeadLetterCauses(ctx, args[0], q)
		switch {
		case err != nil:
			return explainMissingSubscription(ctx, c, args[0], err)
		case p.json():
			p.out.JSON(groups)
		case len(groups) == 0:
			p.noteNoDeadLetters(args[0], narrowed)
		default:
			table := terminal.NewTable(">COUNT", "CAUSE", "STATUS", "FIRST", "LAST", "LATEST REASON")
			for _, g := range groups {
				status := markNeutral
				if g.Status != 0 {
					status = terminal.Red.Of(g.Status)
				}
				table.Row(number(g.Count), terminal.Bold.Of(g.Cause), status, clock(g.First), clock(g.Last), oneLine(g.Reason))
			}
			p.out.Table("", table)
		}
		return nil
	})
}

func (p *program) noteNoDeadLetters(name string, narrowed bool) {
	if narrowed {
		p.note("no dead letter of %s is like that", name)
	} else {
		p.note("%s has no dead letters", name)
	}
}
