package cli

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// printExplanation prints the clauses of a filter as a tree, each with what it saw.
func (p *program) printExplanation(indent terminal.Text, root dialects.Explanation) {
	if len(root.Children) == 0 {
		p.out.Line("%s%s", indent, terminal.Dim.Of(root.Summary))
	}
	p.printClauses(indent, root.Children)
}

func (p *program) printClauses(indent terminal.Text, clauses []dialects.Explanation) {
	for i, x := range clauses {
		branch, trunk := terminal.Dim.Of("├─"), terminal.Dim.Of("│ ")
		if i == len(clauses)-1 {
			branch, trunk = terminal.Dim.Of("└─"), "  "
		}
		p.out.Line("%s%s %s", indent, branch, describeClause(x))
		p.printClauses(indent+trunk+" ", x.Children)
	}
}

func describeClause(x dialects.Explanation) terminal.Text {
	text := terminal.Escape(x.Summary)
	switch isExpression := slices.Contains([]string{"sql", "cesql", "sql92", "cel"}, x.Kind); {
	case len(x.Children) > 0 && isExpression:
		text = terminal.Format("%s  %s", terminal.Bold.Of(x.Kind), terminal.Dim.Of(strings.Join(strings.Fields(x.Clause), " ")))
	case x.Kind == "element":
		text = terminal.Bold.Of(x.Clause)
	case len(x.Children) > 0:
		text = terminal.Bold.Of(x.Kind)
	case x.Result == dialects.Skipped:
		text = terminal.Dim.Of(cmp.Or(x.Clause, x.Kind) + " (not needed)")
	case x.Result == dialects.False && accentsDiffer(string(x.Value), x.Clause):
		text += terminal.Yellow.Of(" (one side has accents as separate characters, and text is compared as it is written)")
	}
	mark := map[dialects.Result]terminal.Text{
		dialects.True:    markGood,
		dialects.False:   markBad,
		dialects.Null:    terminal.Yellow.Of("?"),
		dialects.Error:   terminal.Red.Of("!"),
		dialects.Skipped: markNeutral,
	}[x.Result]
	return mark + " " + text
}

// accentsDiffer reports whether only one of two texts is in Unicode's composed form, which no screen shows.
func accentsDiffer(a, b string) bool {
	accented := func(s string) bool { return norm.NFC.String(s) != norm.NFD.String(s) }
	return accented(a) && accented(b) && norm.NFC.IsNormalString(a) != norm.NFC.IsNormalString(b)
}
