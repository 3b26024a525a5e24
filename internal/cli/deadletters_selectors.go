package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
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
