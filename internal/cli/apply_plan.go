package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// An effect is what apply does to one resource.
type effect string

const (
	created   effect = "created"
	updated   effect = "updated"
	unchanged effect = "unchanged"
	pruned    effect = "pruned"
)

// A step is the work on one resource, and an element of `apply -o json`.
type step struct {
	heading
	Effect  effect   `json:"effect"`
	Changes []change `json:"changes,omitempty"`
	// SecretsUnchecked says that the file holds secrets which only the bus can compare, and that it has not.
	SecretsUnchecked bool `json:"secretsunchecked,omitempty"`
	// Backtest is set by a dry run, for an update that changes which events the sink gets, or their shape.
	Backtest *resource.Backtest `json:"backtest,omitempty"`

	// onBus is the bus that the resource is on once the step is taken. A bus itself is on none.
	onBus string
	// tenant is that of a subscription or a source once the step is taken.
	tenant string
	write  func(context.Context, *client.Client) (writeResult, error)
	// next is a subscription as an update leaves it.
	next subscription.Subscription
	// planWarnings come from comparing the file with what is stored.
	planWarnings []dialects.Warning
	// lateWarnings are those that the bus adds to what the file shows by itself.
	lateWarnings []dialects.Warning
}

// A writeResult is what the bus made of a write.
type writeResult struct {
	changed  bool
	warnings []dialects.Warning
}

// A planContext holds what the plan of every definition needs to know.
type planContext struct {
	caller *access.Principal
	// buses has the names of those that the caller sees, and of those that earlier steps make.
	buses []string
}

// plan finds the steps that make the bus match the definitions, and the mistakes that can be known without writing.
func plan(ctx context.Context, c *client.Client, caller *access.Principal, definitions []definition) ([]step, error) {
	buses, err := busNames(ctx, c, nil, "")
	if err != nil {
		return nil, err
	}
	with := planContext{caller: caller, buses: buses}
	var steps []step
	var faults []error
	for _, d := range inWritingOrder(definitions) {
		s, err := d.plan(ctx, c, with)
		if _, inFile := errors.AsType[*input.Error](err); err != nil && !inFile {
			return nil, err
		}
		if h := d.head(); h.Resource == kindBus {
			with.buses = append(with.buses, h.Name)
		}
		steps, faults = append(steps, s), append(faults, err)
	}
	return steps, errors.Join(faults...)
}

func inWritingOrder(definitions []definition) []definition {
	return slices.SortedStableFunc(slices.Values(definitions), func(a, b definition) int {
		return slices.Index(writingOrder, a.head().Resource) - slices.Index(writingOrder, b.head().Resource)
	})
}

// checkBus refuses the name of a bus that neither exists nor is in the files. An empty one is the default bus, also for a
// token that sees only another, so that a file means the same whoever applies it.
func (h heading) checkBus(pointer, name string, with planContext) error {
	name = cmp.Or(name, resource.DefaultBus)
	if slices.Contains(with.buses, name) {
		return nil
	}
	if outside := outsideNarrowing("bus", name, with.caller.Describe().Buses); outside != nil {
		return h.origin.At(pointer, 0, fmt.Sprintf("%v; write bus: with a name that it sees", outside))
	}
	remedy := ""
	if with.caller.SeesAll() {
		remedy = ", and `eventbus buses create` or a document with resource: bus makes one"
	}
	return h.origin.At(pointer, 0, fmt.Sprintf("there is no bus %q%s%s", name, remedy, didYouMean(name, with.buses)))
}

// checkUsersBus is checkBus for a source, a type or a reply, none of which the system bus takes.
func (h heading) checkUsersBus(pointer, name string, with planContext) error {
	if name == resource.SystemBus {
		return h.origin.At(pointer, 0, fmt.Sprintf("the bus %s holds only the events that eventbus makes about itself; use another bus", name))
	}
	return h.checkBus(pointer, name, with)
}

// found tells the answer that a resource does not exist from a failure to ask.
func found(err error) (bool, error) {
	if client.HasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

// compareSettings sets the effect and the changes of s from the JSON forms of two settings, which hold no secret. For a
// resource that does not exist, stored has the defaults, so that only what the file says is a change.
func (s *step) compareSettings(exists bool, stored, next any) (err error) {
	s.Changes, err = difference(stored, next)
	switch {
	case !exists:
		s.Effect = created
		for i := range s.Changes {
			s.Changes[i].From = nil
		}
	case len(s.Changes) > 0:
		s.Effect = updated
	default:
		s.Effect = unchanged
	}
	return err
}

// writes reports whether the step changes something, or has to let the bus find that out.
func (s *step) writes() bool { return s.Effect != unchanged || s.SecretsUnchecked }

// take writes the step, unless that would change nothing.
func (s *step) take(ctx context.Context, c *client.Client) error {
	if !s.writes() {
		return nil
	}
	result, err := s.write(ctx, c)
	switch {
	case err != nil:
		return locateRefusal(s.origin, err)
	case !result.changed:
		s.Effect, s.Changes = unchanged, nil
	case s.Effect == unchanged:
		s.Effect = updated
	}
	s.SecretsUnchecked = false
	s.lateWarnings = slices.DeleteFunc(result.warnings, func(w dialects.Warning) bool { return slices.Contains(s.warnings, w) })
	return nil
}
