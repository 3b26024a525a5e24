package cli

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/pkg/client"
)

// A collection is the resources of one kind, as commands that take their names see them.
type collection struct {
	names lister
	// explainMissing adds a hint to err if it says that nothing has this name.
	explainMissing func(ctx context.Context, c *client.Client, name string, err error) error
}

var (
	subscriptionsByName = collection{subscriptionNames, explainMissingSubscription}
	sourcesByName       = collection{sourceNames, explainMissingSource}
	tokensByName        = collection{tokenNames, explainMissingToken}
)

// forEach makes cmd call do for each resource that it names, until one fails.
// With -o json each result is printed, one after another.
func forEach[T any](p *program, of collection, cmd *cobra.Command, do func(ctx context.Context, c *client.Client, name string) (T, error), print func(result T, index int)) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, -1), p.live(of.names)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, names []string) error {
		for i, name := range names {
			result, err := do(ctx, c, name)
			switch {
			case err != nil:
				return of.explainMissing(ctx, c, name, err)
			case p.json():
				p.out.JSON(result)
			default:
				print(result, i)
			}
		}
		return nil
	})
}

// firstOf returns the start of a list, and says so if there is more. A limit of 0 is none.
func firstOf[T any](p *program, items iter.Seq2[T, error], limit count) ([]T, error) {
	if limit == 0 {
		return client.Collect(items, 0)
	}
	some, err := client.Collect(items, int(limit)+1)
	if len(some) > int(limit) {
		some = some[:limit]
		p.note("these are the first %s; --limit 0 lists all", number(limit))
	}
	return some, err
}
