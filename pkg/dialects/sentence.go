package dialects

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// wording has each operator's name in SQL, and how to say that it holds or not.
var wording = map[expr.Op]struct{ name, holds, fails string }{
	expr.And:            {name: "AND"},
	expr.Or:             {name: "OR"},
	expr.Xor:            {name: "XOR"},
	expr.Not:            {name: "NOT"},
	expr.Is:             {"LIKE", "equals", "does not equal"},
	expr.StartsWith:     {"STARTSWITH", "starts with", "does not start with"},
	expr.EndsWith:       {"ENDSWITH", "ends with", "does not end with"},
	expr.Contains:       {"CONTAINS", "contains", "does not contain"},
	expr.Like:           {"LIKE", "fits the pattern", "does not fit the pattern"},
	expr.Glob:           {holds: "fits the wildcard", fails: "does not fit the wildcard"},
	expr.Exists:         {name: "EXISTS"},
	expr.In:             {"IN", "is one of", "is not one of"},
	expr.Between:        {"BETWEEN", "is between", "is not between"},
	expr.Equal:          {"=", "equals", "does not equal"},
	expr.NotEqual:       {"<>", "does not equal", "equals"},
	expr.Less:           {"<", "is less than", "is not less than"},
	expr.LessOrEqual:    {"<=", "is at most", "is greater than"},
	expr.Greater:        {">", "is greater than", "is not greater than"},
	expr.GreaterOrEqual: {">=", "is at least", "is less than"},
}

// celOperators has the names that CEL does not share with SQL.
var celOperators = map[expr.Op]string{
	expr.And: "&&", expr.Or: "||", expr.Not: "!", expr.Equal: "==", expr.NotEqual: "!=", expr.In: "in", expr.Exists: "has",
	expr.StartsWith: "startsWith", expr.EndsWith: "endsWith", expr.Contains: "contains",
}

func operatorName(n *expr.Node) string {
	name := wording[n.Op].name
	switch {
	case !n.IsCondition() || n.Op == expr.Foreign:
		return "value"
	case n.Lang == expr.CEL:
		return cmp.Or(celOperators[n.Op], name)
	case n.Op == expr.Exists && n.Lang == expr.SQL92 && n.Negated:
		return "IS NULL"
	case n.Op == expr.Exists && n.Lang == expr.SQL92:
		return "IS NOT NULL"
	case n.Op >= expr.Is && n.Op <= expr.Like && n.Lang == expr.CESQL:
		name = "LIKE"
	}
	if n.Negated {
		return "NOT " + name
	}
	return name
}

// sentence says what a clause without children saw, and what follows from it.
func (x explainer) sentence(n *expr.Node, step *expr.Step, out *Explanation) string {
	subject := out.Path
	if !n.IsPredicate() {
		subject = out.Clause
	} else if !n.HasPath() {
		subject = x.text(&n.Args[0])
	}
	seen := subject + " is " + step.Subject.String()
	switch {
	case out.Result == Error && out.Missing:
		return out.Error + ", which fails the whole expression"
	case out.Result == Error && out.Value != nil && n.HasPath():
		return fmt.Sprintf("%s, and %s fails: %s", seen, out.Clause, out.Error)
	case out.Result == Error:
		return fmt.Sprintf("%s fails: %s", out.Clause, out.Error)
	case n.Wildcard:
		return x.elementsSentence(n, step, subject)
	case n.Op == expr.Literal && (out.Result == True || out.Result == Null || step.Subject.Kind == expr.Boolean):
		return fmt.Sprintf("%s is always %s", subject, out.Result)
	case out.Result == Null && n.IsPredicate():
		return fmt.Sprintf("%s, so %s is NULL", seen, out.Clause)
	case step.Subject.Kind == expr.Missing || n.Op == expr.Exists:
		return seen
	case !n.IsPredicate() && step.Subject.Kind == expr.Boolean:
		return seen
	case !n.IsPredicate() && out.Result == True:
		return seen + ", which counts as true"
	case !n.IsPredicate():
		return seen + ", which is not the Boolean true"
	case step.Subject.Kind == expr.Composite:
		return seen + ", which has no text"
	case n.Lang == expr.SQL92 && n.Op <= expr.Contains && step.Subject.Kind != expr.String:
		return seen + ", which is not a string"
	case n.Lang == expr.SQL92 && n.Op <= expr.Contains && n.Text == "":
		return out.Clause + " is false, since its pattern is empty"
	}
	return seen + ", which " + x.claim(n, step, out.Result == True) + comparedAsText(n, step)
}

// celSentence is sentence for a term of CEL, whose error need not fail the whole expression.
func (x explainer) celSentence(n *expr.Node, step *expr.Step, out *Explanation) string {
	seen := out.Path + " is " + step.Subject.String()
	switch {
	case out.Result == Error:
		return fmt.Sprintf("%s fails: %s", out.Clause, out.Error)
	case !n.HasPath():
		return fmt.Sprintf("%s is %s", out.Clause, out.Result)
	case n.Op == expr.Foreign:
		return fmt.Sprintf("%s, and %s is %s", seen, out.Clause, out.Result)
	case n.Op == expr.Read || n.Op == expr.Exists:
		return seen
	}
	return seen + ", which " + x.claim(n, step, out.Result == True) + wrongKind(n, step.Subject)
}

// wrongKind says so if v could never have passed a test that casts nothing.
func wrongKind(n *expr.Node, v expr.Value) string {
	if expected := n.Expects(); v.Kind != expr.JSONNull && expected != 0 && !expected.Has(v.Kind) {
		return fmt.Sprintf(" (it is %s, not %s)", v.Kind, expected)
	}
	return ""
}

// comparedAsText explains the two tests of CloudEvents SQL in which "7.0" is not 7, since they cast the Integer to
// a String: IN, and = with the text on its right.
func comparedAsText(n *expr.Node, step *expr.Step) string {
	text, others := step.Against, []expr.Value{step.Subject}
	switch {
	case n.Lang != expr.CESQL:
		return ""
	case n.Op == expr.In && (step.Result == expr.True) == n.Negated:
		text, others = step.Subject, nil
		for _, member := range n.Operands() {
			if member.Op == expr.Literal {
				others = append(others, member.Value())
			}
		}
	case n.Op != expr.Equal && n.Op != expr.NotEqual || (step.Result == expr.True) == (n.Op == expr.Equal):
		return ""
	}
	number, isNumber := text.AsNumber()
	for _, other := range others {
		if whole, _ := other.AsNumber(); isNumber && text.Kind == expr.String && other.Kind == expr.Integer && decimal.Compare(number, whole) == 0 {
			return fmt.Sprintf(" (they are compared as text; write %s.0 to compare numbers)", other)
		}
	}
	return ""
}

func (x explainer) elementsSentence(n *expr.Node, step *expr.Step, path string) string {
	switch {
	case step.Tried == 0:
		return path + " has no values"
	case n.Op == expr.Exists:
		return fmt.Sprintf("%s includes %s", path, step.Subject)
	case step.Result == expr.True:
		return fmt.Sprintf("%s includes %s, which %s", path, step.Subject, x.claim(n, step, true))
	}
	return fmt.Sprintf("no value of %s %s (%d tried, the first being %s)", path, x.claim(n, step, true), step.Tried, step.Subject)
}

// claim says that the predicate n holds of something, or that it does not.
func (x explainer) claim(n *expr.Node, step *expr.Step, holds bool) string {
	verb := wording[n.Op].holds
	if holds == n.Negated {
		verb = wording[n.Op].fails
	}
	operands := n.Operands()
	switch {
	case n.Op <= expr.Like:
		return verb + " " + expr.StringValue(n.Text).String()
	case n.Op == expr.Between:
		return verb + " " + x.operand(&operands[0]) + " and " + x.operand(&operands[1])
	case n.Op == expr.In:
		return verb + " " + x.set(operands)
	case len(operands) > 0 && operands[0].Op != expr.Literal:
		return fmt.Sprintf("%s %s (%s)", verb, x.text(&operands[0]), step.Against)
	}
	return verb + " " + step.Against.String()
}

func (x explainer) operand(n *expr.Node) string {
	if n.Op == expr.Literal && n.Kind != expr.Missing {
		return n.Value().String()
	}
	return x.text(n)
}

func (x explainer) set(members []expr.Node) string {
	const maxShown = 5
	var shown []string
	for i := range members[:min(len(members), maxShown)] {
		shown = append(shown, x.operand(&members[i]))
	}
	if len(members) > maxShown {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(members)-maxShown)
	}
	return strings.Join(shown, ", ")
}
