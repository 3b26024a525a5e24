package eventtype

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/pkg/event"
)

// A role says what a subschema is applied to, and what its failure means for the schema that has it.
type role uint8

const (
	// toSameValue is the role of $ref, allOf, not and their like.
	toSameValue role = iota
	// toOneChild is for a member or an element that the schema names.
	toOneChild
	// toManyChildren is for any number of members or elements, all of which must fit.
	toManyChildren
	// toUnevaluated is toManyChildren for those that no other subschema has accepted.
	toUnevaluated
	// toNames is toManyChildren for the names of the members.
	toNames
	// toCandidates is the role of contains, for which any element may fail.
	toCandidates
)

// withSubschemas returns a copy of s in which each subschema is what replace gives for it.
func withSubschemas(s *jsonschema.Schema, replace func(*jsonschema.Schema, role) *jsonschema.Schema) *jsonschema.Schema {
	one := func(sub *jsonschema.Schema, r role) *jsonschema.Schema {
		if sub == nil {
			return nil
		}
		return replace(sub, r)
	}
	list := func(subs []*jsonschema.Schema, r role) []*jsonschema.Schema {
		subs = slices.Clone(subs)
		for i := range subs {
			subs[i] = replace(subs[i], r)
		}
		return subs
	}
	// A keyword that also takes a Boolean or a list of names keeps those.
	either := func(value any, r role) any {
		switch value := value.(type) {
		case *jsonschema.Schema:
			return replace(value, r)
		case []*jsonschema.Schema:
			return list(value, toOneChild)
		}
		return value
	}
	c := *s
	c.Ref, c.Not = one(s.Ref, toSameValue), one(s.Not, toSameValue)
	c.If, c.Then, c.Else = one(s.If, toSameValue), one(s.Then, toSameValue), one(s.Else, toSameValue)
	c.AllOf, c.AnyOf, c.OneOf = list(s.AllOf, toSameValue), list(s.AnyOf, toSameValue), list(s.OneOf, toSameValue)
	c.DependentSchemas = mapValues(s.DependentSchemas, toSameValue, replace)
	c.Dependencies = mapValues(s.Dependencies, toSameValue, either)

	c.Properties = mapValues(s.Properties, toOneChild, replace)
	c.PatternProperties = mapValues(s.PatternProperties, toManyChildren, replace)
	c.AdditionalProperties = either(s.AdditionalProperties, toManyChildren)
	c.PropertyNames, c.UnevaluatedProperties = one(s.PropertyNames, toNames), one(s.UnevaluatedProperties, toUnevaluated)

	c.PrefixItems, c.Items2020 = list(s.PrefixItems, toOneChild), one(s.Items2020, toManyChildren)
	c.Items, c.AdditionalItems = either(s.Items, toManyChildren), either(s.AdditionalItems, toManyChildren)
	c.Contains, c.UnevaluatedItems = one(s.Contains, toCandidates), one(s.UnevaluatedItems, toUnevaluated)
	return &c
}

func mapValues[K comparable, V any](m map[K]V, r role, replace func(V, role) V) map[K]V {
	m = maps.Clone(m)
	for key, value := range m {
		m[key] = replace(value, r)
	}
	return m
}

// subschemasOf returns the subschemas of s that have one of the roles, or with none given all, in a fixed order.
func subschemasOf(s *jsonschema.Schema, roles ...role) (subs []*jsonschema.Schema) {
	withSubschemas(s, func(sub *jsonschema.Schema, r role) *jsonschema.Schema {
		if len(roles) == 0 || slices.Contains(roles, r) {
			subs = append(subs, sub)
		}
		return sub
	})
	slices.SortFunc(subs, func(a, b *jsonschema.Schema) int { return strings.Compare(a.Location, b.Location) })
	return subs
}

// isOnlyReference reports whether s has a $ref of a draft in which that hides the keywords beside it. The library
// compiles some of those all the same.
func isOnlyReference(s *jsonschema.Schema) bool { return s.Ref != nil && s.DraftVersion < 2019 }

func hasUnevaluated(s *jsonschema.Schema) bool {
	return s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil
}

// subschemas returns the roots and all that they lead to, each once. It refuses references that leave the schema, as
// those to the metaschemas do that the library has built in, and references whose target only a run would decide.
func subschemas(roots []*jsonschema.Schema) (all []*jsonschema.Schema, problem *event.InputError) {
	seen := map[*jsonschema.Schema]bool{}
	for waiting := slices.Clone(roots); len(waiting) > 0; waiting = waiting[1:] {
		s := waiting[0]
		if seen[s] {
			continue
		}
		pointer, _ := pointerOf(s.Location)
		_, refersWithin := pointerOf(cmp.Or(s.Ref, s).Location)
		switch {
		case !refersWithin:
			return nil, refuse(pointer+"/$ref", outsideSchema)
		case s.DynamicRef != nil:
			return nil, refuse(pointer+"/$dynamicRef", "$dynamicRef is not supported; write $ref")
		case s.RecursiveRef != nil:
			return nil, refuse(pointer+"/$recursiveRef", "$recursiveRef is not supported; write $ref")
		}
		seen[s], all, waiting = true, append(all, s), append(waiting, subschemasOf(s)...)
	}
	return all, nil
}

const (
	// maxChain bounds how far $ref, allOf and their like nest on one value. The library looks back along the whole chain
	// at each step of it.
	maxChain = 32
	// maxApplications bounds the subschemas that one of them applies to its own value. A few references can double that
	// at each step.
	maxApplications = 10_000
)

// An expansion is what a subschema leads to without going down into its value. The zero expansion is still being measured.
type expansion struct{ chain, applications int }

// checkSubschemas refuses what could not be checked on any data.
func checkSubschemas(all []*jsonschema.Schema, doc *document) *event.InputError {
	expansions := map[*jsonschema.Schema]expansion{}
	for _, s := range all {
		if problem := cmp.Or(measure(s, expansions), checkCounts(s, doc)); problem != nil {
			return problem
		}
	}
	return nil
}

func measure(s *jsonschema.Schema, expansions map[*jsonschema.Schema]expansion) *event.InputError {
	if _, measured := expansions[s]; measured {
		return nil
	}
	expansions[s] = expansion{}
	pointer, _ := pointerOf(s.Location)
	total := expansion{1, 1}
	for _, sub := range subschemasOf(s, toSameValue) {
		if problem := measure(sub, expansions); problem != nil {
			return problem
		}
		if expansions[sub] == (expansion{}) {
			if sub == s.Ref {
				pointer += "/$ref"
			}
			return refuse(pointer, "the references go round in a circle here, on the same value; refer back only from below properties or items")
		}
		total = expansion{max(total.chain, 1+expansions[sub].chain), total.applications + expansions[sub].applications}
	}
	switch {
	case total.chain > maxChain:
		return refuse(pointer, "$ref, allOf, anyOf and their like nest more than %d deep from here, on the same value; flatten them", maxChain)
	case total.applications > maxApplications:
		return refuse(pointer, "with its references written out, this applies more than %d subschemas to the same value; refer to each part once", maxApplications)
	}
	expansions[s] = total
	return nil
}

var countKeywords = []string{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains"}

// checkCounts refuses a count that the library would let overflow, and so take for a small or a negative one.
func checkCounts(s *jsonschema.Schema, doc *document) *event.InputError {
	pointer, _ := pointerOf(s.Location)
	keywords, _ := doc.at(pointer).(map[string]any)
	for _, keyword := range countKeywords {
		text, given := keywords[keyword].(json.Number)
		n, _ := decimal.Parse(string(text))
		if _, fits := n.Int64(); given && !fits {
			return refuse(pointer+"/"+keyword, "%s is larger than any event can be; lower it, or leave it out", keyword)
		}
	}
	return nil
}
