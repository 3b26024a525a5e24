package dialects

import (
	"strconv"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/filterlint"
	"github.com/eventbus/eventbus/internal/filter/pattern"
	"github.com/eventbus/eventbus/internal/filter/sqlscan"
)

// A Warning is about a filter that compiles but is unlikely to mean what its
// author did.
type Warning struct {
	// Pointer is within the JSON that was given to Compile. A subscription
	// prefixes it with /filters.
	Pointer string `json:"pointer"`
	// Column is 1-based, in characters, within an expression; 0 if none.
	Column int    `json:"column,omitempty"`
	Detail string `json:"detail"`
}

// Warnings lists the places where CloudEvents SQL groups operators unlike other
// SQL, the words that are not read as they look, and the clauses that plainly can
// never match. It lists at most 20.
func (f *Filter) Warnings() []Warning {
	findings := filterlint.Check(f.nodes)
	if len(findings) == 0 {
		return nil
	}
	warnings := make([]Warning, len(findings))
	for i, finding := range findings {
		warnings[i] = f.locate(finding.Node, finding.Offset)
		warnings[i].Detail = finding.Detail
	}
	return warnings
}

// locate says where a node was written. Those of Restrict were not, and get the
// pointer of the whole.
func (f *Filter) locate(target *expr.Node, offset int) Warning {
	filters := f.nodes[f.restrictions:]
	i := holder(filters, target)
	if i < 0 {
		return Warning{}
	}
	n, pointer := &filters[i], ""
	if !f.single {
		pointer = "/" + strconv.Itoa(i)
	}
	for n != target && (n.Op == expr.And || n.Op == expr.Or || n.Op == expr.Not) {
		i = holder(n.Args, target)
		n, pointer = &n.Args[i], childPointer(pointer, n, i)
	}
	w := Warning{Pointer: pointer + "/" + dialectOf(n)}
	switch {
	case n.Op == expr.Selector && n.Lang == expr.Pattern:
		w.Pointer += pattern.Pointers(n.Text)[int32(offset)]
	case n.Op == expr.Selector:
		w.Column = sqlscan.Column(n.Text, offset)
	}
	return w
}

// holder returns which of the nodes is target or has it below, or -1.
func holder(nodes []expr.Node, target *expr.Node) int {
	for i := range nodes {
		if nodes[i].Find(func(n *expr.Node) bool { return n == target }) != nil {
			return i
		}
	}
	return -1
}
