package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
)

func (p *program) sendTestCommand() *cobra.Command {
	var source eventSource
	var noWait bool
	cmd := &cobra.Command{
		Use:        "test NAME [EVENT_FILE]",
		SuggestFor: []string{"ping", "send"},
		Short:      "Send a test event to one subscription, and show the answer",
		Long: `Send a test event to one subscription alone. It skips the filter, and is then
transformed, signed and queued as any other. Without a file or flags the bus
makes one, of the type eventbus.test. It has one attempt, and becomes a dead
letter if that fails.

` + aboutTheWait,
		Example: `  eventbus subscriptions test billing
  eventbus subscriptions test billing --type order.paid --data '{"total": 250}'`,
		Args:              takes(1, 2),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	source.addFlags(cmd)
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return as soon as it is queued")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		var given *event.Event
		if len(args) > 1 || slices.ContainsFunc(eventFlags, cmd.Flags().Changed) {
			if given, err = p.oneEvent(cmd, &source, args[1:]); err != nil {
				return err
			}
		}
		w, err := p.watchSubscription(ctx, c, args[0])
		if err != nil {
			return err
		}
		stored, err := c.SendTest(ctx, args[0], given)
		if err != nil {
			return err
		}
		return w.report(ctx, stored, nil, noWait)
	})
}

func (p *program) oneEvent(cmd *cobra.Command, source *eventSource, paths []string) (*event.Event, error) {
	if err := source.choose(cmd, paths, p.Stdin); err != nil {
		return nil, err
	}
	events, err := client.Collect(p.events(cmd.Context(), source), 2)
	if err != nil {
		return nil, err
	}
	if len(events) != 1 {
		return nil, fmt.Errorf("%s must hold exactly one event", paths[0])
	}
	return &events[0].Event, nil
}
