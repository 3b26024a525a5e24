// Package filterlint finds what compiles in a filter but is unlikely to be meant.
package filterlint

import (
	"fmt"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// maxFindings keeps the answer to a generated filter readable.
const maxFindings = 20

// A Finding is a warning about one node.
type Finding struct {
	Node   *expr.Node
	Offset int // in bytes, within the node's expression if it has one
	Detail string
}

type linter struct{ findings []Finding }

// Check returns the findings on a filter that needs all of nodes to hold.
func Check(nodes []expr.Node) []Finding {
	var l linter
	l.traps(nodes, "")
	l.names(nodes)
	l.typed(nodes)
	l.conjunction(nil, nodes, "", "the filter can never match")
	return l.findings
}

func (l *linter) full() bool { return len(l.findings) == maxFindings }

func (l *linter) report(n *expr.Node, format string, args ...any) {
	l.reportAt(n, int(n.Start), format, args...)
}

func (l *linter) reportAt(n *expr.Node, offset int, format string, args ...any) {
	if !l.full() {
		l.findings = append(l.findings, Finding{n, offset, fmt.Sprintf(format, args...)})
	}
}
