package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) resendCommand() *cobra.Command {
	var force, noWait bool
	cmd := &cobra.Command{
		Use:        "resend SUBSCRIPTION POSITION",
		SuggestFor: []string{"redeliver"},
		Short:      "Deliver one event to one subscription again",
		Long: `Deliver one event of the log to one subscription again. Once it is delivered,
its dead letter goes, if it has one. "eventbus trace ID" shows its position.

` + aboutTheWait,
		Example:           "  eventbus resend billing 42-0",
		Args:              takes(2, 2),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	cmd.Flags().BoolVar(&force, "force", false, "even if the subscription's filter turns it away, or it still waits")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return as soon as it is queued")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		position, err := resource.ParsePosition(args[1])
		if err != nil {
			return usageError{err}
		}
		w, err := p.watchSubscription(ctx, c, args[0])
		if err != nil {
			return err
		}
		before, err := w.fate(ctx, position)
		if err != nil {
			return err
		}
		stored, err := c.Resend(ctx, args[0], position, force)
		if problem, ok := errors.AsType[*client.Problem](err); ok && len(problem.Faults) > 0 && problem.Faults[0].Pointer == "/force" {
			return withHint(err, "--force sends it all the same")
		}
		if err != nil {
			return err
		}
		return w.report(ctx, stored, before.Attempts, noWait)
	})
}
