package dialects

import (
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/filterlint"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxReads bounds Reads, which takes a pass over the filter to locate each.
const maxReads = 100

// A Read is the first place at which a filter reads a path of the data.
type Read struct {
	// Path is written as in data.items[*].sku.
	Path string
	// InPattern says that the path is an event pattern's, and so also passes through arrays and keys with dots.
	InPattern bool
	// Pointer and Column are as in a Warning.
	Pointer string
	Column  int
}

// Reads lists the first 100 paths of the data that the filter reads.
func (f *Filter) Reads() []Read {
	var reads []Read
	listed := map[string]bool{}
	add := func(n *expr.Node, path eventpath.Path) {
		if len(path.Steps()) == 0 || listed[path.Key()] || len(reads) == maxReads {
			return
		}
		listed[path.Key()] = true
		at := f.locate(n, int(n.Start))
		reads = append(reads, Read{path.String(), path.IsFlat(), at.Pointer, at.Column})
	}
	var visit func(nodes []expr.Node)
	visit = func(nodes []expr.Node) {
		for i := range nodes {
			n := &nodes[i]
			// The fields below a pattern's group name the whole paths.
			if n.Op != expr.Within {
				add(n, n.Path)
			}
			if n.Op != expr.Foreign {
				visit(n.Args)
				continue
			}
			for _, path := range n.Program.Reads {
				add(n, path)
			}
		}
	}
	visit(f.nodes)
	return reads
}

// SelectedTypes returns, in alphabetical order, the types that pass the filter's conditions on the type alone. It tries
// the known ones and those that the filter names. It returns none if there is no such condition that every match must
// meet. The error is ctx's, soon after it ends.
func (f *Filter) SelectedTypes(ctx context.Context, known []string) ([]string, error) {
	tests, named := filterlint.TypeTests(f.nodes)
	if len(tests) == 0 {
		return nil, nil
	}
	candidates := slices.Compact(slices.Sorted(slices.Values(slices.Concat(known, named))))
	var selected []string
	err := cpu.Run(ctx, func(meter *cpu.Meter) {
		selected = slices.DeleteFunc(slices.Clone(candidates), func(eventType string) bool { return !passes(eventType, tests, meter) })
	})
	return selected, err
}

// makeEventWork is for making the event that a type is tried in.
const makeEventWork = 1000

func passes(eventType string, tests []expr.Node, meter *cpu.Meter) bool {
	if !meter.Spend(makeEventWork) {
		return false
	}
	e, err := event.New([]event.Attribute{{Name: "id", Value: "1"}, {Name: "source", Value: "/"}, {Name: "type", Value: eventType}}, event.Data{})
	if err != nil {
		return false // No event can have that type.
	}
	c := expr.Context{Event: e, Meter: *meter}
	holds := c.Holds(tests)
	*meter = c.Meter
	return holds
}
