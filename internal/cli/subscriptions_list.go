package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A listed is an element of `subscriptions list -o json`.
type listed struct {
	Subscription subscription.Subscription `json:"subscription"`
	Status       resource.Status           `json:"status"`
}

func (p *program) listSubscriptionsCommand() *cobra.Command {
	var query client.SubscriptionQuery
	var limit count
	state := oneOf(append([]string{""}, resource.Names(resource.States)...)...)
	cmd := &cobra.Command{
		Use:     "list [PART_OF_NAME]",
		Aliases: []string{"ls"},
		Short:   "List subscriptions with their health",
		Example: `  eventbus subscriptions list
  eventbus subscriptions list --state down
  eventbus subscriptions list --label team=billing --label tier
  eventbus subscriptions list --tenant acme

  # A copy of them all that apply takes back, with secrets masked
  eventbus subscriptions list -o json | jq '.[].subscription' > all.json`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVarP(&query.Bus, "bus", "b", "", "only those of the bus with this `name`")
	completeFlag(cmd, "bus", p.live(busNames))
	p.addTenantFlag(cmd, &query.Tenant, "only those of the tenant with this `name`")
	cmd.Flags().StringArrayVarP(&query.Labels, "label", "l", nil, "only those with this `key[=value]`; may be repeated, and all must hold")
	state.add(cmd, "state", "", "only those in this state")
	cmd.Flags().Var(&limit, "limit", "list at most so many")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		query.Search = optionalArg(args)
		if _, err := resource.ParseLabelSelector(query.Labels); err != nil {
			return misuse("--label: %w", err)
		}
		statuses, err := firstOf(p, c.Statuses(ctx, query, resource.State(state.value)), limit)
		var rows []listed
		if err == nil {
			rows, err = withSubscriptions(ctx, c, query, statuses)
		}
		switch {
		case err != nil:
			return err
		case p.json():
			p.out.JSON(rows)
		case len(rows) > 0:
			p.printSubscriptions(rows)
		case query.Bus+query.Tenant+query.Search+state.value == "" && len(query.Labels) == 0:
			p.note("%s", emptyListNote(p.caller(ctx, c)))
		case strings.Contains(strings.Join(query.Labels, " "), ","):
			p.note("no subscription is like that; a comma is part of a label's value, so repeat --label to ask for several")
		default:
			p.note("no subscription is like that")
		}
		return nil
	})
}

func emptyListNote(caller *access.Principal) string {
	switch {
	case createAdvice(caller) == "":
		return "this token sees no subscriptions"
	case caller.Tenant() != "":
		return "there are no subscriptions yet; `eventbus subscriptions create` makes one"
	}
	return "there are no subscriptions yet; `eventbus subscriptions create` or `eventbus apply` makes one"
}

// withSubscriptions joins statuses to their subscriptions. Both lists are in the order of the ids.
func withSubscriptions(ctx context.Context, c *client.Client, query client.SubscriptionQuery, statuses []resource.Status) ([]listed, error) {
	rows := []listed{}
	for s, err := range c.Subscriptions(ctx, query) {
		if err != nil {
			return nil, err
		}
		for len(statuses) > 0 && statuses[0].ID < s.ID {
			statuses = statuses[1:] // it was deleted meanwhile
		}
		if len(statuses) == 0 {
			break
		}
		if statuses[0].ID == s.ID {
			rows, statuses = append(rows, listed{s, statuses[0]}), statuses[1:]
		}
	}
	return rows, nil
}

func (p *program) printSubscriptions(rows []listed) {
	headings := []string{"NAME", "BUS", "STATE", ">DELIVERED", ">BACKLOG", ">DEAD", "SINK"}
	if slices.ContainsFunc(rows, func(row listed) bool { return len(row.Status.Labels) > 0 }) {
		headings = append(headings, "LABELS")
	}
	table := newTenantTable(slices.ContainsFunc(rows, func(row listed) bool { return row.Status.Tenant != "" }), headings...)
	for _, row := range rows {
		s := row.Status
		state := healthText(s)
		if s.FilterErrors != nil {
			state += terminal.Yellow.Of(", filter errors")
		}
		if s.Damage != "" {
			state += terminal.Red.Of(", damaged")
		}
		cells := []any{terminal.Bold.Of(s.ID), s.Bus, state, number(s.Delivered), alarming(s.Backlog, terminal.Yellow),
			alarming(s.DeadLetters, terminal.Red), destination(row.Subscription), labelsText(s.Labels).Clip(listedLabelsWidth)}
		table.row(s.Tenant, cells[:len(headings)]...)
	}
	p.out.Table("", table.Table)
}

// listedLabelsWidth keeps a subscription with many labels to one line of a list. Its status shows them all.
const listedLabelsWidth = 60
