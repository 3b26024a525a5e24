package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/pkg/client"
)

// A collection is the resources of one kind, as commands that take their names see them.
type collection struct {
	names lister
	// about adds a hint to err if it says that nothing has this name.
	about func(ctx context.Context, c *client.Client, name string, err error) error
}

var (
	subscriptionsByName = collection{subscriptionNames, aboutSubscription}
	sourcesByName       = collection{sourceNames, aboutSource}
	tokensByName        = collection{tokenNames, aboutToken}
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
				return of.about(ctx, c, name, err)
			case p.json():
				p.out.JSON(result)
			default:
				print(result, i)
			}
		}
		return nil
	})
}
