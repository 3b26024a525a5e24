package cli

import (
	"cmp"
	"context"

	"github.com/eventbus/eventbus/internal/bus"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) attemptsCommand() *cobra.Command {
	limit := count(20)
	var failed bool
	cmd := &cobra.Command{
		Use:        "attempts NAME",
		SuggestFor: []string{"logs", "failures"},
		Short:      "List a subscription's latest attempts, with what the sink or the worker answered",
		Example: `  eventbus subscriptions attempts billing --limit 100
  eventbus subscriptions attempts billing --failed`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	cmd.Flags().BoolVar(&failed, "failed", false, "only those that failed")
	cmd.Flags().Var(&limit, "limit", "list at most so many, newest first; 0 is the most, 1,000")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		query := client.AttemptQuery{Limit: cmp.Or(int(limit), bus.MaxPage)}
		if failed {
			query.Outcome = resource.Failed
		}
		attempts, err := c.Attempts(ctx, args[0], query)
		switch {
		case err != nil:
			return explainMissingSubscription(ctx, c, args[0], err)
		case p.json():
			p.out.JSON(attempts)
		case len(attempts) == 0 && failed:
			p.note("no attempt of %s has failed lately", args[0])
		case len(attempts) == 0:
			p.note("%s has made no attempt lately; `eventbus trace --subscription %[1]s` tries the newest event on it", args[0])
		default:
			table := terminal.NewTable("TIME", "POSITION", "TYPE", "ID", ">ATTEMPT", "ANSWER", ">TOOK", "DETAIL")
			for _, a := range attempts {
				table.Row(clock(a.Time), terminal.Cyan.Of(a.Position), cell(a.EventType), cell(a.EventID), a.Attempt, answer(a), took(a), remark(a))
			}
			p.out.Table("", table)
		}
		return nil
	})
}

func (p *program) backlogCommand() *cobra.Command {
	limit := count(20)
	cmd := &cobra.Command{
		Use:               "backlog NAME",
		SuggestFor:        []string{"waiting", "pending", "queue"},
		Short:             "List the events that wait for a subscription, and why",
		Example:           "  eventbus subscriptions backlog billing",
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	cmd.Flags().Var(&limit, "limit", "list at most so many, the next to go first; 0 is all")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		waiting, err := firstOf(p, c.Backlog(ctx, args[0]), limit)
		switch {
		case err != nil:
			return explainMissingSubscription(ctx, c, args[0], err)
		case p.json():
			p.out.JSON(waiting)
		case len(waiting) == 0:
			p.note("nothing waits for %s", args[0])
		default:
			table := terminal.NewTable("POSITION", "TYPE", "ID", ">ATTEMPTS", "NEXT TRY", "WHY")
			for _, w := range waiting {
				next := markNeutral
				if !w.NextAttempt.IsZero() {
					next = terminal.Escape(relative(w.NextAttempt))
				}
				table.Row(terminal.Cyan.Of(w.Position), cell(w.EventType), cell(w.EventID), w.Attempts, next, w.Summary)
			}
			p.out.Table("", table)
		}
		return nil
	})
}
