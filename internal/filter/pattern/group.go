package pattern

import (
	"slices"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// Fields under one array must hold for the same element, and any key of the data may turn out to have an array. So the
// conditions that go through one key are gathered under a Within node, however they were written.

// group returns the nodes for conditions that must all hold, and that share their first depth keys.
func (c *compiler) group(conditions []condition, depth int) ([]expr.Node, *event.InputError) {
	conditions, keys, err := c.distribute(conditions, depth)
	if err != nil {
		return nil, err
	}
	sharing := map[string][]condition{}
	for i, through := range keys {
		if through.isOnly() {
			sharing[through.keys[0]] = append(sharing[through.keys[0]], conditions[i])
		}
	}
	// Attributes come first. They are cheaper to test, and the data of an event that they exclude is nobody's problem.
	var nodes, inData []expr.Node
	for i, next := range conditions {
		var more []expr.Node
		if !keys[i].isOnly() {
			more, err = c.node(next, depth)
		} else if key := keys[i].keys[0]; sharing[key] != nil {
			more, err = c.within(sharing[key], depth+1)
			delete(sharing, key)
		}
		if err != nil {
			return nil, err
		}
		if depth == 0 && len(keys[i].keys) > 0 {
			inData = append(inData, more...)
		} else {
			nodes = append(nodes, more...)
		}
	}
	return slices.Concat(nodes, inData), nil
}

// within returns the nodes for conditions that all go through the same first depth keys.
func (c *compiler) within(conditions []condition, depth int) ([]expr.Node, *event.InputError) {
	nodes, err := c.group(conditions, depth)
	if err != nil || fieldsAtOnce(conditions) < 2 {
		return nodes, err
	}
	first := conditions[0]
	for first.alternatives != nil {
		first = first.alternatives[0].conditions[0]
	}
	path, err := c.path(first.keys[:depth])
	if err != nil {
		return nil, err
	}
	return []expr.Node{{Op: expr.Within, Lang: expr.Pattern, Path: path, Args: nodes}}, c.count(1)
}

// fieldsAtOnce returns the most fields that have to hold together.
func fieldsAtOnce(conditions []condition) (fields int) {
	for _, next := range conditions {
		most := 1
		for _, a := range next.alternatives {
			most = max(most, fieldsAtOnce(a.conditions))
		}
		fields += most
	}
	return fields
}

func (c *compiler) node(next condition, depth int) ([]expr.Node, *event.InputError) {
	n := next.node
	if next.alternatives == nil {
		return []expr.Node{n}, c.count(n.Terms())
	}
	for _, a := range next.alternatives {
		nodes, err := c.group(a.conditions, depth)
		if err != nil {
			return nil, err
		}
		if len(nodes) > 1 {
			nodes = []expr.Node{{Op: expr.And, Lang: expr.Pattern, Args: nodes, Start: a.start, End: a.end}}
		}
		n.Args = append(n.Args, nodes[0])
	}
	return []expr.Node{n}, nil
}

// A passage lists the keys of the data, at one depth, that a condition goes through on the way to its fields.
type passage struct {
	keys []string
	// stops says that one of the fields goes through none.
	stops bool
}

func (p passage) isOnly() bool { return len(p.keys) == 1 && !p.stops }

func (p *passage) add(next condition, depth int) {
	for _, a := range next.alternatives {
		for _, inner := range a.conditions {
			p.add(inner, depth)
		}
	}
	switch {
	case next.alternatives != nil:
	case len(next.keys) > depth+1 && next.keys[0] == "data":
		p.keys = append(p.keys, next.keys[depth])
	default:
		p.stops = true
	}
}

// maxMoves leaves room for each of the most terms to be moved several times.
const maxMoves = 8 * expr.MaxTerms

// distribute returns conditions that mean the same, with their passages, and in which an $or that goes several ways
// shares none of them with its neighbours. Those that it did share one with have moved into each of its alternatives.
func (c *compiler) distribute(conditions []condition, depth int) ([]condition, []passage, *event.InputError) {
	passages, users := make([]passage, len(conditions)), map[string]int{}
	for i, next := range conditions {
		p := &passages[i]
		p.add(next, depth)
		slices.Sort(p.keys)
		p.keys = slices.Compact(p.keys)
		for _, key := range p.keys {
			users[key]++
		}
	}
	host, contested := -1, map[string]bool{}
	for i, p := range passages {
		for _, key := range p.keys {
			if !p.isOnly() && users[key] > 1 {
				host, contested[key] = i, true
			}
		}
	}
	if host < 0 {
		return conditions, passages, nil
	}
	var kept, moved []condition
	for i, next := range conditions {
		switch {
		case i == host:
		case slices.ContainsFunc(passages[i].keys, func(key string) bool { return contested[key] }):
			moved = append(moved, next)
		default:
			kept = append(kept, next)
		}
	}
	or := conditions[host]
	// The copies would be counted as terms in the end, but could fill the memory before that.
	c.moves += len(moved) * len(or.alternatives)
	if c.moves > maxMoves {
		return nil, nil, tooManyTerms()
	}
	or.alternatives = slices.Clone(or.alternatives)
	for i := range or.alternatives {
		or.alternatives[i].conditions = slices.Concat(moved, or.alternatives[i].conditions)
	}
	return c.distribute(append(kept, or), depth)
}
