package filterlint

import (
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// typed finds what is amiss in patterns and CEL: a field that no event can have, and what CEL's compiler has noted.
func (l *linter) typed(nodes []expr.Node) {
	for i := 0; i < len(nodes) && !l.full(); i++ {
		switch n := &nodes[i]; {
		case n.Op == expr.Foreign:
			if n.Program.Warning != "" {
				l.report(n, "%s", n.Program.Warning)
			}
		case n.Lang == expr.Pattern && n.IsPredicate():
			l.attributeName(n)
		default:
			l.typed(n.Args)
		}
	}
}

// attributeName reports a field whose name the pattern's compiler has put in quotes.
func (l *linter) attributeName(n *expr.Node) {
	name, err := strconv.Unquote(n.Path.String())
	if err != nil {
		return
	}
	remedy := `for a member of the data, put it under "data"`
	if lower := strings.ToLower(name); name != "" && strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789") == "" {
		remedy = "write " + strconv.Quote(expr.Shorten(lower)) + ", or " + remedy
	}
	l.report(n, "no event has the attribute %q, since names hold only digits and letters in lower case; %s", expr.Shorten(name), remedy)
}
