package filterlint

import (
	"strings"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// traps finds where CloudEvents SQL reads unlike other SQL.
func (l *linter) traps(nodes []expr.Node, source string) {
	for i := 0; i < len(nodes) && !l.full(); i++ {
		switch n := &nodes[i]; {
		case n.Lang == expr.SQL92:
		case n.Op == expr.Selector:
			l.traps(n.Args, n.Text)
		case n.Lang == expr.CESQL && continuesChain(n):
			l.mixedChain(n, source)
		case n.Lang == expr.CESQL && n.HasPath() && n.Path.String() == "null":
			l.report(n, "this language has no NULL, so this reads an extension of that name; write EXISTS name or NOT EXISTS name, or use the sql92 dialect")
		default:
			if n.Lang == expr.CESQL && n.IsPredicate() && !n.HasPath() {
				l.bareNot(n, source)
			}
			l.traps(n.Args, source)
		}
	}
}

func isLogic(n *expr.Node) bool { return n.Op == expr.And || n.Op == expr.Or || n.Op == expr.Xor }

// continuesChain reports whether n follows another logical operator, which can
// only be a different one, without parentheses.
func continuesChain(n *expr.Node) bool {
	return isLogic(n) && isLogic(&n.Args[0]) && !n.Args[0].Parens
}

func (l *linter) mixedChain(n *expr.Node, source string) {
	chain := []*expr.Node{n}
	for link := n; continuesChain(link); link = &link.Args[0] {
		chain = append(chain, &link.Args[0])
	}
	var form strings.Builder
	form.WriteString(strings.Repeat("(", len(chain)-1))
	at := n.Start
	for i := len(chain) - 1; i > 0; i-- {
		form.WriteString(source[at:chain[i].End] + ")")
		at = chain[i].End
	}
	form.WriteString(source[at:n.End])
	l.report(n, "AND, OR and XOR share one level and run from left to right, so this means %s; add parentheses to say what you mean",
		expr.Shorten(form.String()))

	l.traps(chain[len(chain)-1].Args[:1], source)
	for i := len(chain) - 1; i >= 0; i-- {
		l.traps(chain[i].Args[1:], source)
	}
}

func (l *linter) bareNot(n *expr.Node, source string) {
	first := &n.Args[0]
	for !first.Parens && first.Op >= expr.Add && first.Op <= expr.Remainder {
		first = &first.Args[0]
	}
	if first.Op != expr.Not || first.Parens {
		return
	}
	operand := strings.TrimSpace(source[int(first.Start)+len("NOT") : n.End])
	l.report(first, "NOT binds tightest, so this means %s; to negate the whole test, write NOT (%s)",
		expr.Shorten("("+source[first.Start:first.End]+")"+source[first.End:n.End]), expr.Shorten(operand))
}
