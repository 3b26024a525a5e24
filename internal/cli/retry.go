package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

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
			return explainMissingSubscription(ctx, c, args[0], err)
		case p.json():
			p.out.JSON(status)
		default:
			p.out.Line("%s %s due now; `eventbus subscriptions attempts %s` shows the answers", markGood, subject, args[0])
		}
		return nil
	})
}
