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
	Detail string
}

type linter struct{ findings []Finding }

// Check returns the findings on a filter that needs all of nodes to hold.
func Check(nodes []expr.Node) []Finding {
	var l linter
	l.traps(nodes, "")
	l.conjunction(nil, nodes, "", "the filter can never match")
	return l.findings
}

func (l *linter) full() bool { return len(l.findings) == maxFindings }

func (l *linter) report(n *expr.Node, format string, args ...any) {
	if !l.full() {
		l.findings = append(l.findings, Finding{n, fmt.Sprintf(format, args...)})
	}
}
