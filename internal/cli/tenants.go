package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) tenantsCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:        "tenants",
		Aliases:    []string{"tenant"},
		SuggestFor: []string{"customers"},
		Short:      "List your customers, and delete all that one of them has",
		Long: `A tenant is one of your customers. It is only a name, so there is nothing to
create: give --tenant to a token, a subscription, a source or an event.`,
		Example: `  eventbus tenants list
  eventbus tenants delete acme --force`,
	}, p.listTenantsCommand(), p.deleteTenantCommand())
}

func (p *program) listTenantsCommand() *cobra.Command {
	var limit count
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the tenants that have a subscription, a source or a token",
		Example:           "  eventbus tenants list\n  eventbus tenants list -o json | jq -r '.[].name'",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().Var(&limit, "limit", "list at most so many")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		tenants, err := firstOf(p, c.Tenants(ctx), limit)
		switch {
		case err != nil:
			return err
		case p.json():
			p.out.JSON(tenants)
		case len(tenants) == 0:
			p.note("there are no tenants; a token, a subscription or a source with --tenant makes one")
		default:
			table := terminal.NewTable("NAME", ">SUBSCRIPTIONS", ">SOURCES", ">TOKENS")
			for _, t := range tenants {
				table.Row(terminal.Bold.Of(t.Name), number(t.Subscriptions), number(t.Sources), number(t.Tokens))
			}
			p.out.Table("", table)
		}
		return nil
	})
}

func (p *program) deleteTenantCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:        "delete NAME",
		Aliases:    []string{"rm"},
		SuggestFor: []string{"offboard", "remove"},
		Short:      "Delete a tenant's subscriptions, sources and tokens",
		Long: `Revoke a tenant's tokens, and delete its sources and its subscriptions with their
backlog and dead letters. Its events stay in the logs for their retention.

Without --force it only says what would go.`,
		Example: `  eventbus tenants delete acme
  eventbus tenants delete acme --force`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(tenantNames),
	}
	cmd.Flags().BoolVar(&force, "force", false, "delete all that it has")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if err := tenant.CheckName(args[0]); err != nil {
			return usageError{err}
		}
		if !force {
			return askToDeleteTenant(ctx, c, args[0])
		}
		deleted, err := c.DeleteTenant(ctx, args[0])
		switch _, retryable := client.Retryable(err); {
		case retryable:
			return withHint(err, "a part may be deleted already; run the command again for the rest")
		case err != nil:
			return err
		case p.json():
			p.out.JSON(deleted)
		case hasNothing(deleted):
			p.out.Line("%s tenant %s has nothing to delete", markNeutral, terminal.Bold.Of(deleted.Name))
		default:
			p.out.Line("%s tenant %s deleted, with %s", markGood, terminal.Bold.Of(deleted.Name), holdings(deleted))
		}
		return nil
	})
}

// askToDeleteTenant returns the error that says what --force would delete.
func askToDeleteTenant(ctx context.Context, c *client.Client, name string) error {
	var others []string
	for t, err := range c.Tenants(ctx) {
		if err != nil {
			return err
		}
		if t.Name == name {
			return withHint(fmt.Errorf("tenant %s has %s", name, holdings(t)), "--force deletes them, with the subscriptions' backlog and dead letters")
		}
		others = append(others, t.Name)
	}
	return withHint(fmt.Errorf("there is no tenant %q%s", name, didYouMean(name, others)), "`eventbus tenants list` shows them")
}

func hasNothing(t resource.Tenant) bool { return t.Subscriptions+t.Sources+t.Tokens == 0 }

func holdings(t resource.Tenant) string {
	return fmt.Sprintf("%s, %s and %s", counted(t.Subscriptions, "subscription"), counted(t.Sources, "source"), counted(t.Tokens, "token"))
}
