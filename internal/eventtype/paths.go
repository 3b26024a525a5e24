package eventtype

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/suggest"
)

const (
	// maxPathWork bounds the search for one path in one schema. A path that is not decided by then may exist.
	maxPathWork = 20_000_000
	// visitWork is for one subschema at one step of a path, and nameWork for comparing one name with a key.
	visitWork, nameWork = 1000, 1000
)

// RulesOut reports whether no data that fits the schema has a value at a path. Where that is not plain, it says no.
// meant is a key that the schema has in place of a similar one in the path, or empty.
func (s *Schema) RulesOut(path eventpath.Path, meter *cpu.Meter) (ruledOut bool, meant string) {
	if len(path.Steps()) == 0 {
		return false, ""
	}
	b := new(budget)
	b.run(meter, maxPathWork, func() {
		search := newSearch(b, path.Steps(), path.IsFlat())
		ruledOut = !search.allows(s.root, 0)
		if ruledOut {
			meant = search.nearestKey(s.root)
		}
	})
	return ruledOut, meant
}

// A search decides whether a schema allows a value at the end of some steps. It reads only keywords that narrow what
// is allowed, and takes each by itself, so a no is always right.
type search struct {
	budget *budget
	steps  []eventpath.Step
	// flat says that the steps pass through arrays, and that a key with dots in it stands for several of them.
	flat    bool
	allowed map[place]bool

	// keys has the names that the schema lists at deadEnd, the last step at which it has refused a key.
	deadEnd int
	keys    map[string]bool
}

// A place is a subschema, and how many steps lead to its value.
type place struct {
	schema *jsonschema.Schema
	step   int
}

func newSearch(b *budget, steps []eventpath.Step, flat bool) *search {
	return &search{budget: b, steps: steps, flat: flat, allowed: map[place]bool{}, keys: map[string]bool{}}
}

// allows reports whether a value that fits s may have the steps from i on. A nil s is a keyword that is not given.
func (x *search) allows(s *jsonschema.Schema, i int) bool {
	switch {
	case s == nil:
		return true
	case s.Bool != nil:
		return *s.Bool
	case i == len(x.steps):
		return true
	case isOnlyReference(s):
		return x.allows(s.Ref, i)
	}
	x.budget.Spend(visitWork)
	at := place{s, i}
	if allowed, known := x.allowed[at]; known {
		return allowed
	}
	// A flat path can come back to the same place, through an array of arrays.
	x.allowed[at] = true
	allows := func(sub *jsonschema.Schema) bool { return x.allows(sub, i) }
	refuses := func(sub *jsonschema.Schema) bool { return !x.allows(sub, i) }
	allowed := (x.allowsInObject(s, i) || x.allowsInArray(s, i)) &&
		allows(s.Ref) && !slices.ContainsFunc(s.AllOf, refuses) &&
		(len(s.AnyOf) == 0 || slices.ContainsFunc(s.AnyOf, allows)) &&
		(len(s.OneOf) == 0 || slices.ContainsFunc(s.OneOf, allows)) &&
		(allows(s.Then) || allows(s.Else))
	x.allowed[at] = allowed
	return allowed
}

// mayBe reports whether type, const and enum let a value be an object or an array, which T is the Go type of.
func mayBe[T any](b *budget, s *jsonschema.Schema, typeName string) bool {
	is := func(value any) bool {
		b.Spend(constantWork)
		_, ok := value.(T)
		return ok
	}
	return (s.Types == nil || slices.Contains(s.Types.ToStrings(), typeName)) &&
		(s.Const == nil || is(*s.Const)) && (s.Enum == nil || slices.ContainsFunc(s.Enum.Values, is))
}

func (x *search) allowsInObject(s *jsonschema.Schema, i int) bool {
	step := x.steps[i]
	if step.Kind != eventpath.Key && step.Kind != eventpath.KeyOrIndex || !mayBe[map[string]any](x.budget, s, "object") {
		return false
	}
	key := step.Key
	for next := i + 1; !x.allowsMember(s, key, i, next); next++ {
		if !x.flat || next == len(x.steps) {
			return false
		}
		key += "." + x.steps[next].Key
	}
	return true
}

// allowsMember takes the key that the steps from i up to next spell.
func (x *search) allowsMember(s *jsonschema.Schema, key string, i, next int) bool {
	subs := x.subschemasFor(s, key)
	if len(subs) > 0 {
		return !slices.ContainsFunc(subs, func(sub *jsonschema.Schema) bool { return !x.allows(sub, next) })
	}
	listing := []*jsonschema.Schema{s}
	allowed := x.allowsByKeyword(s.AdditionalProperties, next)
	if s.AdditionalProperties == nil && s.UnevaluatedProperties != nil {
		listing = x.appliedWith(s)
		allowed = x.allows(s.UnevaluatedProperties, next) || slices.ContainsFunc(listing[1:], func(sub *jsonschema.Schema) bool {
			return sub.AdditionalProperties != nil || sub.UnevaluatedProperties != nil || len(x.subschemasFor(sub, key)) > 0
		})
	}
	if !allowed && next == i+1 {
		x.noteDeadEnd(i, listing)
	}
	return allowed
}

// subschemasFor returns what properties and patternProperties apply to a member.
func (x *search) subschemasFor(s *jsonschema.Schema, key string) (subs []*jsonschema.Schema) {
	x.budget.Spend(memberWork + len(key))
	if sub := s.Properties[key]; sub != nil {
		subs = append(subs, sub)
	}
	for p, sub := range s.PatternProperties {
		if countedOn(x.budget, p).MatchString(key) {
			subs = append(subs, sub)
		}
	}
	return subs
}

// appliedWith returns s, and then all the subschemas that may be applied to the same value.
func (x *search) appliedWith(s *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{s}
	for i := 0; i < len(all); i++ {
		x.budget.Spend(visitWork + memberWork*(len(all[i].Properties)+len(all[i].PatternProperties)))
		all = append(all, subschemasOf(all[i], toSameValue)...)
	}
	return all
}

// allowsByKeyword is allows for a keyword that takes a subschema or a Boolean.
func (x *search) allowsByKeyword(value any, i int) bool {
	if allowed, isBoolean := value.(bool); isBoolean {
		return allowed
	}
	sub, _ := value.(*jsonschema.Schema)
	return x.allows(sub, i)
}

func (x *search) allowsInArray(s *jsonschema.Schema, i int) bool {
	step, next := x.steps[i], i+1
	if x.flat {
		step, next = eventpath.Step{Kind: eventpath.Every}, i
	}
	if step.Kind == eventpath.Key || !mayBe[[]any](x.budget, s, "array") {
		return false
	}
	// Before 2020-12, items with a list stood for prefixItems, and additionalItems then for items.
	first, rest := s.PrefixItems, any(s.Items2020)
	if tuple, isTuple := s.Items.([]*jsonschema.Schema); isTuple {
		first, rest = tuple, s.AdditionalItems
	} else if s.Items != nil {
		rest = s.Items
	}
	switch {
	case step.Kind == eventpath.Every || step.Index < 0:
		return x.allowsByKeyword(rest, next) || slices.ContainsFunc(first, func(sub *jsonschema.Schema) bool { return x.allows(sub, next) })
	case step.Index < len(first):
		return x.allows(first[step.Index], next)
	}
	return x.allowsByKeyword(rest, next)
}

func (x *search) noteDeadEnd(i int, listing []*jsonschema.Schema) {
	if i < x.deadEnd {
		return
	}
	if i > x.deadEnd {
		x.deadEnd, x.keys = i, map[string]bool{}
	}
	for _, s := range listing {
		x.budget.Spend(memberWork * len(s.Properties))
		for key := range s.Properties {
			x.keys[key] = true
		}
	}
}

// nearestKey returns the key that the one at the dead end may be a slip for, if the schema allows the path up to it.
func (x *search) nearestKey(root *jsonschema.Schema) string {
	x.budget.Spend(nameWork * len(x.keys))
	written := x.steps[x.deadEnd].Key
	key, near := suggest.Nearest(written, slices.Sorted(maps.Keys(x.keys)))
	corrected := append(slices.Clone(x.steps[:x.deadEnd]), eventpath.Step{Kind: eventpath.Key, Key: key})
	if !near || key == written || !newSearch(x.budget, corrected, x.flat).allows(root, 0) {
		return ""
	}
	return key
}
