package cli

import (
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/internal/access"
)

// writingRules are those of the routes that write each kind.
var writingRules = map[resourceKind]access.Rule{
	kindBus: access.ManageAll, kindType: access.ManageBus, kindSubscription: access.Manage, kindSource: access.ManageBus,
}

// checkRights refuses the steps that a narrowed token may not take, so that apply does not stop half way. A token without
// the scope admin passes: its dry run plans for someone else, and its real run ends at the first write.
func checkRights(caller *access.Principal, steps []step) error {
	if caller.May(access.Manage) != nil {
		return nil
	}
	var faults []error
	for _, s := range steps {
		if denial := s.denial(caller); denial != nil {
			faults = append(faults, s.origin.At("", 0, fmt.Sprintf("%s cannot be written: %v", s.label(), denial)))
		}
	}
	return errors.Join(faults[:min(len(faults), maxFaults)]...)
}

func (s *step) denial(caller *access.Principal) error {
	switch {
	case !s.writes():
		return nil
	case s.Resource != kindSubscription || s.Effect != created:
		return caller.May(writingRules[s.Resource])
	case caller.Tenant() != "":
		return errors.New("the bus makes the ids of a tenant's subscriptions, so make it with `eventbus subscriptions create`, " +
			"and apply what `eventbus subscriptions get` prints")
	}
	return outsideNarrowing("subscription", s.Name, caller.Subscriptions())
}
