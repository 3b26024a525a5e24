package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/bus/tokens"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) tokensCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:        "tokens",
		Aliases:    []string{"token"},
		SuggestFor: []string{"keys", "auth"},
		Short:      "Create, list and revoke the tokens of teams, workers and tenants",
		Long: `Create, list and revoke stored tokens. This needs a token with the scope admin
and no narrowing, such as one from the bus's --token-file.`,
		Example: `  eventbus tokens create billing-worker --scope consume --subscription billing
  eventbus tokens list
  eventbus tokens revoke billing-worker`,
	}, p.listTokensCommand(), p.getTokenCommand(), p.createTokenCommand(), p.revokeTokenCommand())
}

// checkTokenName keeps a secret that is given in place of a name out of URLs, messages and the audit trail.
func checkTokenName(name string) error {
	if tokens.MayBeStored(name) {
		return withHint(errors.New("that looks like a token's secret, and this command takes its name"),
			"with the secret in EVENTBUS_TOKEN, `eventbus whoami` shows the name")
	}
	return nil
}

// forEachToken is forEach for a call that takes the name of a token.
func (p *program) forEachToken(cmd *cobra.Command, do func(*client.Client, context.Context, string) (resource.Token, error), print func(resource.Token, int)) *cobra.Command {
	return forEach(p, tokensByName, cmd, func(ctx context.Context, c *client.Client, name string) (resource.Token, error) {
		if err := checkTokenName(name); err != nil {
			return resource.Token{}, err
		}
		return do(c, ctx, name)
	}, print)
}

func (p *program) listTokensCommand() *cobra.Command {
	var query client.TokenQuery
	var limit count
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the stored tokens that have not expired",
		Example:           "  eventbus tokens list\n  eventbus tokens list --tenant acme",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	p.addTenantFlag(cmd, &query.Tenant, "only those of the tenant with this `name`")
	cmd.Flags().Var(&limit, "limit", "list at most so many")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		stored, err := firstOf(p, c.Tokens(ctx, query), limit)
		switch {
		case err != nil:
			return err
		case p.json():
			p.out.JSON(stored)
		case len(stored) > 0:
			p.printTokens(stored)
		case query.Tenant != "":
			p.note("tenant %s has no tokens", query.Tenant)
		default:
			p.note("there are no stored tokens; those of the bus's --tokens and --token-file are not listed")
		}
		return nil
	})
}

func (p *program) printTokens(stored []resource.Token) {
	table := terminal.NewTable("NAME", "SCOPES", "TENANT", "BUSES", "SUBSCRIPTIONS", "EXPIRES", "CREATOR")
	for _, t := range stored {
		expires := terminal.Dim.Of("never")
		if !t.Expires.IsZero() {
			expires = terminal.Escape(relative(t.Expires))
		}
		table.Row(terminal.Bold.Of(t.Name), commaList(t.Scopes), cell(t.Tenant), narrowingText(t.Buses).Clip(cellWidth),
			narrowingText(t.Subscriptions).Clip(cellWidth), expires, t.Creator)
	}
	p.out.Table("", table)
}

func (p *program) getTokenCommand() *cobra.Command {
	return p.forEachToken(&cobra.Command{
		Use:        "get NAME...",
		SuggestFor: []string{"show", "describe"},
		Short:      "Show what a token may do, without its secret",
		Example:    "  eventbus tokens get billing-worker",
	}, (*client.Client).Token, func(t resource.Token, index int) {
		if index > 0 {
			p.out.Line("")
		}
		p.out.Line("token %s", terminal.Bold.Of(t.Name))
		var d details
		d.rights(t.Rights, t.Expires)
		d.row(true, "created", "%s, %s, by %s", clock(t.Created), relative(t.Created), t.Creator)
		p.out.Table("  ", &d.Table)
	})
}

func (p *program) revokeTokenCommand() *cobra.Command {
	return p.forEachToken(&cobra.Command{
		Use:     "revoke NAME...",
		Aliases: []string{"delete", "rm"},
		Short:   "Revoke a token, and end the tails and workers that use it",
		Long: `Revoke a token. Every replica refuses it within 2 s, and ends the tails and
workers that use it. The subscriptions and tokens that it has made stay.`,
		Example: "  eventbus tokens revoke billing-worker",
	}, (*client.Client).DeleteToken, func(t resource.Token, _ int) {
		p.out.Line("%s token %s revoked", markGood, terminal.Bold.Of(t.Name))
	})
}
