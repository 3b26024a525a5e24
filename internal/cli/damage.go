package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) damageCommand() *cobra.Command {
	return p.remote(&cobra.Command{
		Use:   "damage",
		Short: "List the damage that the running bus has found in its store",
		Long: `List what the replicas have found missing or unreadable since they started,
newest first, with what was done about it. It exits 3 if there is anything.

For a store that is stopped, use ` + "`eventbus check`.",
		Example: `  eventbus damage
  eventbus damage -o json | jq '.[] | select(.kind == "log")'`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, c *client.Client, _ []string) error {
		// The bus leaves the damage out for a narrowed token, which must not pass for a sound store.
		if err := p.caller(ctx, c).May(access.ReadAll); err != nil {
			return err
		}
		stats, err := c.Stats(ctx)
		switch {
		case err != nil:
			return err
		case p.json():
			p.out.JSON(append([]damage.Finding{}, stats.Damage...))
		case len(stats.Damage) == 0:
			p.out.Line("%s no replica has found damage since it started", markGood)
		default:
			p.printFindings(stats.Damage, true)
		}
		if len(stats.Damage) > 0 {
			return &failure{code: exitDamaged}
		}
		return nil
	})
}

func (p *program) printFindings(findings []damage.Finding, withTimes bool) {
	for _, f := range findings {
		place := terminal.Bold.Of(f.Kind)
		if f.Bus != "" {
			place += terminal.Format(", bus %s", f.Bus)
		}
		if f.Subscription != "" {
			place += terminal.Format(", subscription %s", f.Subscription)
		}
		if withTimes {
			place += terminal.Format(", %s", relative(f.Time))
		}
		p.out.Line("%s %s: %s", markBad, place, f.Detail)
		if f.Cost != "" {
			p.out.Line("  %s %s", terminal.Dim.Of("cost:"), f.Cost)
		}
	}
}
