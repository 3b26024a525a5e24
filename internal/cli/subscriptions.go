package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func (p *program) subscriptionsCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:        "subscriptions",
		Aliases:    []string{"subscription", "subs", "sub"},
		SuggestFor: []string{"subscribe", "status", "list", "get", "pause", "resume", "diagnose"},
		Short:      "List, inspect, pause and delete subscriptions",
		Example: `  eventbus subscriptions list
  eventbus subscriptions status billing
  eventbus subscriptions get billing > billing.yaml`,
	},
		p.listSubscriptionsCommand(), p.getSubscriptionCommand(), p.createSubscriptionCommand(), p.statusCommand(),
		p.diagnoseCommand(), p.attemptsCommand(), p.backlogCommand(), p.sendTestCommand(), p.rotateSubscriptionCommand(), p.deleteSubscriptionCommand(),
		p.switchCommand(&cobra.Command{
			Use:     "pause NAME...",
			Short:   "Hold a subscription's deliveries; it keeps what matches meanwhile",
			Example: "  eventbus subscriptions pause billing",
		}, (*client.Client).Pause),
		p.switchCommand(&cobra.Command{
			Use:        "resume NAME...",
			SuggestFor: []string{"unpause", "start"},
			Short:      "Deliver again after a pause, a 410, a Retry-After or an outage",
			Example:    "  eventbus subscriptions resume billing",
		}, (*client.Client).Resume),
	)
}

func (p *program) getSubscriptionCommand() *cobra.Command {
	return forEach(p, subscriptionsByName, &cobra.Command{
		Use:        "get NAME...",
		SuggestFor: []string{"show", "export"},
		Short:      "Print a subscription as YAML that apply takes back",
		Example: `  eventbus subscriptions get billing
  eventbus subscriptions get billing > billing.yaml && $EDITOR billing.yaml && eventbus apply -f billing.yaml`,
	}, func(ctx context.Context, c *client.Client, name string) (json.RawMessage, error) {
		s, err := c.Subscription(ctx, name)
		if err != nil {
			return nil, err
		}
		return json.Marshal(s)
	}, p.printDocument)
}

func (p *program) switchCommand(cmd *cobra.Command, change func(*client.Client, context.Context, string) (resource.Status, error)) *cobra.Command {
	return forEach(p, subscriptionsByName, cmd, func(ctx context.Context, c *client.Client, name string) (resource.Status, error) {
		return change(c, ctx, name)
	}, func(s resource.Status, _ int) {
		p.out.Line("%s %s is %s, with %s waiting", markGood, terminal.Bold.Of(s.ID), healthText(s), counted(s.Backlog, "event"))
	})
}

func (p *program) deleteSubscriptionCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "delete NAME...",
		Aliases: []string{"rm"},
		Short:   "Delete a subscription",
		Example: "  eventbus subscriptions delete billing",
	}
	cmd.Flags().BoolVar(&force, "force", false, "even if it has a backlog or dead letters, which go with it")
	return forEach(p, subscriptionsByName, cmd, func(ctx context.Context, c *client.Client, name string) (none subscription.Subscription, _ error) {
		// A token that cannot delete is left for the bus to refuse, since --force would not help it.
		if !force && p.caller(ctx, c).May(access.Manage) == nil {
			switch s, err := c.Status(ctx, name); {
			case err != nil:
				return none, err
			case s.Backlog+s.DeadLetters > 0:
				err = fmt.Errorf("%s has %s waiting and %s", name, counted(s.Backlog, "event"), counted(s.DeadLetters, "dead letter"))
				return none, withHint(err, "--force deletes them with it")
			}
		}
		return c.DeleteSubscription(ctx, name, 0)
	}, func(s subscription.Subscription, _ int) {
		p.out.Line("%s %s deleted", markGood, terminal.Bold.Of(s.ID))
	})
}
