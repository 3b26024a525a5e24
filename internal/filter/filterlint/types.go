package filterlint

import (
	"slices"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// TypeTests returns those of the conditions that all have to hold which read the type and nothing else, and the texts
// that they compare it with whole.
func TypeTests(nodes []expr.Node) (tests []expr.Node, named []string) {
	for _, c := range flatten(nil, nodes, "") {
		if isConstant(c.Node) || c.Find(readsMoreThanType) != nil {
			continue
		}
		test := *c.Node
		if c.negated {
			test = expr.Node{Op: expr.Not, Lang: c.Lang, Args: []expr.Node{test}}
		}
		tests, named = append(tests, test), appendCompared(named, c.Node)
	}
	return tests, named
}

func readsMoreThanType(n *expr.Node) bool {
	isOther := func(path eventpath.Path) bool { return path.String() != expr.TypePath.String() }
	return n.HasPath() && isOther(n.Path) || n.Op == expr.Now || n.Op == expr.AnyTag ||
		n.Op == expr.Foreign && slices.ContainsFunc(n.Program.Reads, isOther)
}

func appendCompared(texts []string, n *expr.Node) []string {
	if n.Op == expr.Is || n.Op == expr.Equal && n.Kind == expr.String {
		texts = append(texts, n.Text)
	}
	for i := range n.Args {
		if member := &n.Args[i]; n.Op == expr.In && member.Op == expr.Literal {
			texts = append(texts, member.Text)
		} else {
			texts = appendCompared(texts, member)
		}
	}
	return texts
}
