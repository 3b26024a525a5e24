package importer

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/suggest"
)

// A filterSyntax is one vendor's form of the filters of the CloudEvents Subscriptions API.
type filterSyntax struct {
	// checkKey reports a key of exact, prefix or suffix that would read something else here.
	checkKey func(d *draft, key string, at node)
	// expressions converts each dialect whose value is a text.
	expressions map[string]func(d *draft, at node) filter
}

var commonDialects = []string{"exact", "prefix", "suffix", "all", "any", "not"}

// filters converts a list that must all hold. An empty filter in it takes every event, and so it can go.
func (s filterSyntax) filters(d *draft, list node) []filter {
	if list.present() && !list.isList() {
		d.fail(list, "expected a list of filters")
	}
	var filters []filter
	for n := range list.elements() {
		if dialect, value := s.dialect(d, n); dialect != "" {
			filters = append(filters, s.convert(d, dialect, value, 1))
		}
	}
	return filters
}

// dialect returns the one dialect that a filter sets, or "".
func (s filterSyntax) dialect(d *draft, n node) (dialect string, value node) {
	if n.present() && !n.isObject() {
		d.fail(n, `expected a filter such as {"exact": {"type": "order.paid"}}`)
	}
	known := slices.Clone(commonDialects)
	for name := range s.expressions {
		known = append(known, name)
	}
	slices.Sort(known)
	for key, member := range n.members() {
		key = strings.ToLower(key)
		switch {
		case !slices.Contains(known, key):
			d.fail(member, "the dialect is unknown; %s", suggest.Remedy(key, known, "expected one of "+strings.Join(known, ", ")))
		case !member.present(), member.empty() && key != "not":
		case dialect != "":
			d.fail(n, "a filter has one dialect, but this has %s and %s; list them as two filters", dialect, key)
		default:
			dialect, value = key, member
		}
	}
	return dialect, value
}

// nested converts a filter within another. The vendors do not agree on what an empty one means there.
func (s filterSyntax) nested(d *draft, n node, depth int) filter {
	before := len(d.errors)
	dialect, value := s.dialect(d, n)
	switch {
	case depth >= expr.MaxNesting:
		d.fail(n, "the filters are nested more than %d deep; flatten them", expr.MaxNesting)
	case dialect != "":
		return s.convert(d, dialect, value, depth+1)
	case len(d.errors) == before:
		d.fail(n, "the filter is empty; give it a dialect, or remove it")
	}
	return filter{}
}

func (s filterSyntax) group(d *draft, list node, depth int) []filter {
	if !list.isList() {
		d.fail(list, "expected a list of filters")
	}
	var filters []filter
	for n := range list.elements() {
		filters = append(filters, s.nested(d, n, depth))
	}
	return filters
}

func (s filterSyntax) convert(d *draft, dialect string, value node, depth int) filter {
	var f filter
	switch dialect {
	case "all":
		return filter{All: s.group(d, value, depth)}
	case "any":
		return filter{Any: s.group(d, value, depth)}
	case "not":
		negated := s.nested(d, value, depth)
		return filter{Not: &negated}
	case "exact":
		f.Exact = json.RawMessage(value.raw)
	case "prefix":
		f.Prefix = json.RawMessage(value.raw)
	case "suffix":
		f.Suffix = json.RawMessage(value.raw)
	default:
		if !value.isText() {
			d.fail(value, "expected an expression in a string")
			return f
		}
		return s.expressions[dialect](d, value)
	}
	if d.checkFilter(value, f) {
		for key, member := range value.members() {
			s.checkKey(d, key, member)
		}
	}
	return f
}

// checkFilter compiles a filter that holds no other, so that a fault is reported at its place in the original.
func (d *draft) checkFilter(from node, f filter) bool {
	return len(d.errors) <= maxNotes && d.check(from, output{Filters: []filter{f}}, f.SQL+f.CEL)
}
