package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// selectorFlags narrow a command to some of a subscription's dead letters.
type selectorFlags struct {
	cause    choice
	status   count
	from, to moment
	filters  filterValues
}

func (s *selectorFlags) addFlags(cmd *cobra.Command) {
	s.cause = oneOf(append([]string{""}, resource.Names(resource.DeadLetterCauses)...)...)
	s.cause.add(cmd, "cause", "", "only those with this `cause`: "+strings.Join(resource.Names(resource.DeadLetterCauses), ", "))
	cmd.Flags().Var(&s.status, "status", "only those whose sink last answered with this HTTP status")
	cmd.Flags().Var(&s.from, "from", "only those given up at this time or later, or so long ago, such as 2h")
	cmd.Flags().Var(&s.to, "to", "only those given up at this time or earlier")
}

// deadLetterQuery also reports whether the flags leave any dead letters out.
func (p *program) deadLetterQuery(cmd *cobra.Command, s *selectorFlags) (q client.DeadLetterQuery, narrowed bool, err error) {
	// Such a flag would otherwise count as not given, and widen a deletion.
	if f := cmd.Flags(); f.Changed("cause") && s.cause.value == "" || f.Changed("status") && s.status == 0 {
		return q, false, misuse("--cause cannot be empty, nor --status 0; select the dead letters without a status by their cause")
	}
	q = client.DeadLetterQuery{Cause: resource.DeadLetterCause(s.cause.value), Status: int(s.status), From: time.Time(s.from), To: time.Time(s.to)}
	q.Filter, err = p.searchFilter(&s.filters)
	return q, q != client.DeadLetterQuery{}, err
}

func (p *program) deadLetterCausesCommand() *cobra.Command {
	var selectors selectorFlags
	cmd := &cobra.Command{
		Use:        "causes SUBSCRIPTION",
		SuggestFor: []string{"summary", "groups", "count", "why"},
		Short:      "Count a subscription's dead letters by cause",
		Example: `  eventbus deadletters causes billing
  eventbus deadletters causes billing --from 2h`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	selectors.addFlags(cmd)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		q, narrowed, err := p.deadLetterQuery(cmd, &selectors)
		if err != nil {
			return err
		}
		groups, err := c.DeadLetterCauses(ctx, args[0], q)
		switch {
		case err != nil:
			return aboutSubscription(ctx, c, args[0], err)
		case p.json():
			p.out.JSON(groups)
		case len(groups) == 0:
			p.noteNoDeadLetters(args[0], narrowed)
		default:
			table := terminal.NewTable(">COUNT", "CAUSE", "STATUS", "FIRST", "LAST", "LATEST REASON")
			for _, g := range groups {
				status := markNeutral
				if g.Status != 0 {
					status = terminal.Red.Of(g.Status)
				}
				table.Row(number(g.Count), terminal.Bold.Of(g.Cause), status, clock(g.First), clock(g.Last), oneLine(g.Reason))
			}
			p.out.Table("", table)
		}
		return nil
	})
}

func (p *program) noteNoDeadLetters(name string, narrowed bool) {
	if narrowed {
		p.note("no dead letter of %s is like that", name)
	} else {
		p.note("%s has no dead letters", name)
	}
}
