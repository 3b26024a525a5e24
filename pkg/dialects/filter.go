// Package dialects compiles the filters of a CloudEvents subscription, matches
// events against them, says why they matched or not, and indexes any number of
// them so that an event costs the same however many it does not match.
//
// The dialects are exact, prefix, suffix, all, any, not, sql or cesql
// (CloudEvents SQL), sql92 (RocketMQ's selectors), tag, pattern (EventBridge's
// event patterns) and cel. They read attributes and, by paths such as
// data.items[*].sku, JSON data.
package dialects

import (
	"context"
	"slices"
	"strconv"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/filterindex"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Filter is a compiled list of filters, all of which must hold. It is
// immutable and safe for concurrent use. The zero Filter matches every event.
type Filter struct {
	nodes        []expr.Node // the restrictions, then the filters
	restrictions int32
	slots        uint16
	single       bool // written as one object, not as a list
}

// Restrict returns a filter that also requires an event to have the given source
// and one of the given types. An empty source or list requires nothing.
func (f *Filter) Restrict(source string, types []string) *Filter {
	if source == "" && len(types) == 0 {
		return f
	}
	nodes := make([]expr.Node, 0, 2)
	if source != "" {
		nodes = append(nodes, expr.Node{Op: expr.Is, Path: expr.SourcePath, Text: source})
	}
	if len(types) > 0 {
		nodes = append(nodes, oneOfTypes(types))
	}
	restricted := *f
	restricted.restrictions += int32(len(nodes))
	restricted.nodes = append(append(make([]expr.Node, 0, len(nodes)+len(f.nodes)), nodes...), f.nodes...)
	return &restricted
}

// ForTenant returns a filter that also requires an event's tenant extension to
// have the given value, unless that is empty. An Index never tries it on any
// other event.
func (f *Filter) ForTenant(name string) *Filter {
	if name == "" {
		return f
	}
	restricted := *f
	restricted.restrictions++
	restricted.nodes = slices.Concat([]expr.Node{{Op: expr.Is, Path: expr.TenantPath, Text: name}}, f.nodes)
	return &restricted
}

// tenant returns what ForTenant was given, and the other nodes.
func (f *Filter) tenant() (name string, rest []expr.Node) {
	for i := range f.nodes[:f.restrictions] {
		if f.nodes[i].Path != expr.TenantPath {
			continue
		}
		if i == 0 {
			return f.nodes[i].Text, f.nodes[1:]
		}
		return f.nodes[i].Text, f.nodes
	}
	return "", f.nodes
}

// Match reports whether e passes the filter. The NOW of sql92 is e.Accepted(),
// or the clock if that is zero.
func (f *Filter) Match(e event.Event) bool {
	var c expr.Context // a literal would be built and then copied
	c.Event = e
	return c.Holds(f.nodes)
}

// MatchContext gives the verdict of Match, for a filter that may be costly. Such
// calls keep to half of the process's cores, and take turns of about a
// millisecond on them. The error is ctx's, soon after it ends.
func (f *Filter) MatchContext(ctx context.Context, e event.Event) (bool, error) {
	holds, _, err := f.TryContext(ctx, e)
	return holds, err
}

// TryContext is MatchContext that also gives the filter's Problem with e, or nil.
func (f *Filter) TryContext(ctx context.Context, e event.Event) (holds bool, problem *Problem, err error) {
	var fault expr.Fault
	err = cpu.Run(ctx, func(meter *cpu.Meter) {
		c := expr.Context{Event: e, Meter: *meter}
		holds = c.Holds(f.nodes)
		*meter, fault = c.Meter, c.Problem
	})
	if err == nil && fault.Kind != 0 {
		problem = &Problem{fault.Detached()}
	}
	return holds && err == nil, problem, err
}

// Dialects lists the dialects that the filter is written in, in alphabetical order.
func (f *Filter) Dialects() []string {
	var names []string
	var visit func(nodes []expr.Node)
	visit = func(nodes []expr.Node) {
		for i := range nodes {
			n := &nodes[i]
			if names = append(names, dialectOf(n)); n.Op != expr.Selector && !n.IsPredicate() {
				visit(n.Args)
			}
		}
	}
	visit(f.nodes[f.restrictions:])
	slices.Sort(names)
	return slices.Compact(names)
}

// Indexed reports whether an Index can find the filter by an event's values.
// If not, the Index tries it on every event.
func (f *Filter) Indexed() bool { return filterindex.Indexable(f.nodes) }

// childPointer returns where a member of an all, an any or a not was written.
func childPointer(pointer string, parent *expr.Node, i int) string {
	if parent.Op == expr.Not {
		return pointer + "/not"
	}
	return pointer + "/" + dialectOf(parent) + "/" + strconv.Itoa(i)
}

// dialectOf returns the dialect that n was compiled from.
func dialectOf(n *expr.Node) string {
	switch n.Op {
	case expr.And:
		return "all"
	case expr.Or:
		return "any"
	case expr.Not:
		return "not"
	case expr.Members:
		return dialectOf(&n.Args[0])
	case expr.Is:
		return "exact"
	case expr.StartsWith:
		return "prefix"
	case expr.EndsWith:
		return "suffix"
	case expr.Selector:
		if n.Int == spelledCESQL {
			return "cesql"
		}
		return [...]string{expr.CESQL: "sql", expr.SQL92: "sql92", expr.Pattern: "pattern", expr.CEL: "cel"}[n.Lang]
	}
	return "tag"
}
