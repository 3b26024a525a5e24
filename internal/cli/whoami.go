package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) whoamiCommand() *cobra.Command {
	return p.remote(&cobra.Command{
		Use:               "whoami",
		SuggestFor:        []string{"login", "me"},
		Short:             "Show the token in use, and what it may do",
		Example:           "  eventbus whoami\n  eventbus whoami -o json | jq -r .name",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, c *client.Client, _ []string) error {
		caller, err := c.Whoami(ctx)
		switch {
		case err != nil:
			return err
		case p.json():
			p.out.JSON(caller)
		case caller.Name == access.Anonymous.Name():
			p.out.Line("%s at %s, which has no tokens, so anyone may do anything", terminal.Bold.Of(caller.Name), c.URL())
		default:
			p.out.Line("token %s at %s", terminal.Bold.Of(caller.Name), c.URL())
			var d details
			d.rights(caller.Rights, caller.Expires)
			p.out.Table("  ", &d.Table)
		}
		return nil
	})
}

// rights adds the rows that say what a token may do, and until when.
func (d *details) rights(r resource.Rights, expires time.Time) {
	d.row(true, "scopes", "%s", commaList(r.Scopes))
	d.row(r.Tenant != "", "tenant", "%s", r.Tenant)
	d.row(true, "buses", "%s", narrowingText(r.Buses))
	d.row(r.Tenant == "" || r.Subscriptions != nil, "subscriptions", "%s", narrowingText(r.Subscriptions))
	d.row(expires.IsZero(), "expires", "%s", terminal.Dim.Of("never"))
	d.row(!expires.IsZero(), "expires", "%s, %s", clock(expires), relative(expires))
}

// narrowingText puts "all" in brackets, since a bus or a subscription may have that name.
func narrowingText(names []string) terminal.Text {
	if names == nil {
		return terminal.Dim.Of("(all)")
	}
	return commaList(names)
}
