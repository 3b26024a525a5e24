package cli

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// A createdToken is the output of `tokens create -o json`.
type createdToken struct {
	resource.Token
	// PortalURL is set for a tenant's token that may read. It holds the secret.
	PortalURL string `json:"portalurl,omitempty"`
}

func (p *program) createTokenCommand() *cobra.Command {
	var settings resource.TokenSettings
	var scopes nameList
	var secretOnly bool
	cmd := &cobra.Command{
		Use:        "create [NAME] --scope SCOPE",
		SuggestFor: []string{"add", "new", "issue"},
		Short:      "Create a token, and show its secret once",
		Long: `Create a token, and show its secret once. Without a name the bus makes one.

The scopes are publish, read, consume, which is for workers that pull, and
admin, which includes the others. A tenant's admin does not publish.

--bus, --subscription and --tenant narrow what the token sees. Left out, each
means all; given with an empty value, each is refused. For a tenant's token the
command also shows the link to that tenant's portal.`,
		Example: `  eventbus tokens create shop --scope publish --bus orders
  eventbus tokens create billing-worker --scope consume --subscription billing --expires 90d
  eventbus tokens create --tenant acme --scope admin --bus default --expires 1h

  # In a script
  SECRET=$(eventbus tokens create --scope read --expires 10m --secret-only)`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(*cobra.Command, []string) error {
			switch {
			case scopes == nil:
				return misuse("say what the token may do, with --scope publish, read, consume or admin")
			case secretOnly && p.json():
				return misuse("--secret-only and -o json both say what to print; leave one out")
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.Var(&scopes, "scope", "a `scope`: publish, read, consume or admin; may be repeated")
	completeFlag(cmd, "scope", cobra.FixedCompletions(
		[]string{string(resource.ScopePublish), string(resource.ScopeRead), string(resource.ScopeConsume), string(resource.ScopeAdmin)},
		cobra.ShellCompDirectiveNoFileComp))
	f.VarP((*nameList)(&settings.Buses), "bus", "b", "let it see only the bus with this `name`; may be repeated")
	completeFlag(cmd, "bus", p.live(busNames))
	f.Var((*nameList)(&settings.Subscriptions), "subscription", "let it see only the subscription with this `name`; may be repeated")
	completeFlag(cmd, "subscription", p.live(subscriptionNames))
	p.addTenantFlag(cmd, &settings.Tenant, "let it see only what belongs to the tenant with this `name`")
	f.Var((*singleValue)(&settings.Expires), "expires", "`when` it ends: a duration such as 1h or 90d, or an RFC 3339 time; by default never")
	f.BoolVar(&secretOnly, "secret-only", false, "print the secret and nothing else, for a script")
	return p.remote(cmd, func(_ context.Context, c *client.Client, args []string) error {
		settings.Name = optionalArg(args)
		for _, scope := range scopes {
			settings.Scopes = append(settings.Scopes, resource.Scope(strings.ToLower(scope)))
		}
		token, err := p.createToken(c, settings)
		switch {
		case err != nil:
			return err
		case secretOnly:
			p.out.Line("%s", token.Secret)
		case p.json():
			p.out.JSON(token)
		default:
			p.printCreatedToken(token)
		}
		if token.Tenant != "" && token.Buses == nil {
			p.warn("without --bus, the tenant sees the names, settings and declared types of all buses")
		}
		return nil
	})
}

func (p *program) createToken(c *client.Client, settings resource.TokenSettings) (none createdToken, _ error) {
	if err := checkTokenName(settings.Name); err != nil {
		return none, err
	}
	// The first signal lets the request end, because its answer is the only one that has the secret.
	token, err := c.CreateToken(p.abort, settings)
	if lost, ok := errors.AsType[*client.NoAnswerError](err); ok && !lost.Unsent {
		return none, withHint(err, "if `eventbus tokens list` shows the token, its secret is lost; revoke it, and make another")
	}
	if err != nil {
		return none, locateRefusal(input.Value{}, err)
	}
	made := createdToken{Token: token}
	if token.Tenant != "" && access.NewPrincipal(token.Name, token.Rights, token.Expires).May(access.Read) == nil {
		made.PortalURL = c.URL() + "/#token=" + url.QueryEscape(token.Secret)
	}
	return made, nil
}

func (p *program) printCreatedToken(t createdToken) {
	p.out.Line("%s token %s created", markGood, terminal.Bold.Of(t.Name))
	var d details
	d.row(true, "secret", "%s", t.Secret)
	d.row(t.PortalURL != "", "portal", "%s", t.PortalURL)
	d.rights(t.Rights, t.Expires)
	p.out.Table("  ", &d.Table)
	p.noteSecretShownOnce()
}
