package filterlint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// A clause is a condition that must hold, or with negated must not.
type clause struct {
	*expr.Node
	source  string
	negated bool
	// whole is set for a whole CloudEvents SQL expression, whose value is not cast.
	whole bool
}

// Clauses are compared in pairs, and sets member by member. Past these sizes a
// contradiction is not plain, and is not looked for.
const (
	maxPaired  = 64
	maxMembers = 64
	// maxOuter bounds the clauses around a choice with which each alternative is compared.
	maxOuter = 8
)

// conjunction reports why nodes can never hold together, and with the outer
// clauses, if that is plain.
func (l *linter) conjunction(outer []clause, nodes []expr.Node, source, verdict string) {
	clauses := flatten(append(make([]clause, 0, 8), outer...), nodes, source)
	for i := len(outer); i < len(clauses); i++ {
		c := clauses[i]
		reason := impossible(c)
		for j := 0; j < i && i < maxPaired && reason == ""; j++ {
			if other := clauses[j]; contradict(other, c) {
				reason = fmt.Sprintf("%s and %s cannot both hold", other, c)
			}
		}
		if reason != "" {
			l.report(c.Node, "%s: %s", verdict, reason)
			return
		}
	}
	for _, c := range clauses[len(outer):] {
		for i := 0; c.Op == expr.Or && !c.negated && i < len(c.Args) && !l.full(); i++ {
			// A constant alternative, such as FALSE, is written on purpose.
			if c.Lang == expr.Plain || !isConstant(&c.Args[i]) {
				l.conjunction(clauses[:min(len(clauses), maxOuter)], c.Args[i:i+1], c.source, "this alternative can never match")
			}
		}
	}
}

func flatten(clauses []clause, nodes []expr.Node, source string) []clause {
	for i := range nodes {
		switch n := &nodes[i]; {
		case n.Op == expr.Selector && !n.Args[0].IsCondition():
			clauses = append(clauses, clause{Node: &n.Args[0], source: n.Text, whole: n.Lang == expr.CESQL})
		case n.Op == expr.Selector:
			clauses = flatten(clauses, n.Args, n.Text)
		case n.Op == expr.And || n.Op == expr.Members:
			clauses = flatten(clauses, n.Args, source)
		case n.Op == expr.Not && n.Args[0].IsPredicate():
			clauses = append(clauses, clause{Node: &n.Args[0], source: source, negated: true})
		default:
			clauses = append(clauses, clause{Node: n, source: source})
		}
	}
	return clauses
}

func (c clause) String() string {
	text := expr.Shorten(c.source[c.Start:c.End])
	if c.Lang == expr.Plain {
		texts := []string{expr.StringValue(c.Text).String()}
		if c.Op == expr.In {
			texts = texts[:0]
			for i := range c.Args {
				texts = append(texts, c.Args[i].Value().String())
			}
		}
		verb := map[expr.Op]string{expr.Is: " is ", expr.In: " is ", expr.StartsWith: " starts with ", expr.EndsWith: " ends with "}
		text = expr.Shorten(c.Path.String() + verb[c.Op] + strings.Join(texts, " or "))
	}
	if c.negated {
		return "NOT (" + text + ")"
	}
	return "(" + text + ")"
}

// onConstants reports whether c tests the one value of a path against a few constants.
func (c clause) onConstants() bool {
	return c.IsPredicate() && c.HasPath() && !c.Path.HasMany() && len(c.Args) <= maxMembers &&
		(c.Lang == expr.Pattern || !slices.ContainsFunc(c.Args, func(n expr.Node) bool { return n.Op != expr.Literal }))
}

func (c clause) passes(v expr.Value) bool {
	if _, isAttribute := c.Path.Attribute(); c.Lang == expr.CEL && v.Kind == expr.Missing && !isAttribute {
		return true // What other dialects call missing may be a null, which CEL can test.
	}
	return c.Passes(v) != c.negated
}

// impossible says why c is false for every event, or returns "".
func impossible(c clause) string {
	kind, undecided := c.ResultKind(), undecidable(c)
	switch {
	case c.whole && (kind != expr.Missing && kind != expr.Boolean || c.Path.IsRequired()):
		return fmt.Sprintf("%s is not a Boolean; compare it with something", c)
	case c.Lang != expr.Plain && c.Op != expr.Or && isConstant(c.Node):
		if new(expr.Context).Holds([]expr.Node{*c.Node}) == c.negated {
			return fmt.Sprintf("%s reads nothing from the event and is never true", c)
		}
	case undecided != "":
		return undecided
	case !c.onConstants():
	case c.Op == expr.Exists && c.Path.IsRequired() && c.negated != c.Negated:
		return "every event has " + c.Path.String()
	case c.Lang.IsTyped() && c.Path.IsRequired() && !c.negated && c.Op != expr.NotEqual && !c.Negated && !c.Expects().Has(expr.String):
		return c.Path.String() + " is always a string"
	case c.Path.String() == "specversion" && !c.passes(expr.StringValue("1.0")):
		return `specversion is always "1.0"`
	case c.Lang == expr.SQL92 && !c.negated:
		return impossibleSQL92(c)
	}
	return ""
}

// undecidable names a constant that makes a comparison or a BETWEEN NULL or an error whatever the event, or returns "".
// NOT leaves both as they are, except over a [*] path, where they count as false.
func undecidable(c clause) string {
	if c.Op < expr.Between || c.Lang.IsTyped() || c.negated && c.Wildcard {
		return ""
	}
	var constants []expr.Value
	if len(c.Args) == 0 {
		constants = append(constants, c.Value())
	}
	for i := range c.Args {
		if c.Args[i].Op == expr.Literal {
			constants = append(constants, c.Args[i].Value())
		}
	}
	for _, v := range constants {
		_, isNumber := v.AsNumber()
		switch {
		case v.Kind == expr.Missing && c.Op == expr.Between:
			return "BETWEEN with NULL is NULL; for a range with one bound, write <= or >="
		case v.Kind == expr.Missing:
			return "a comparison with NULL is NULL; write IS NULL or IS NOT NULL"
		case c.Op == expr.Equal || c.Op == expr.NotEqual:
		case !isNumber || v.Kind == expr.Boolean && c.Lang == expr.SQL92:
			return fmt.Sprintf("only numbers have an order, and %s is not one", v)
		}
	}
	return ""
}

func isConstant(n *expr.Node) bool {
	return n.Find(func(n *expr.Node) bool { return n.HasPath() || n.Op == expr.Now || n.Op == expr.Foreign }) == nil
}

func impossibleSQL92(c clause) string {
	switch {
	case c.Op <= expr.Contains && c.Text == "":
		return fmt.Sprintf("%s is false, since its pattern is empty", c)
	case c.Op == expr.In && c.Negated && slices.ContainsFunc(c.Args, func(n expr.Node) bool { return n.Kind == expr.Missing }):
		return "NOT IN is never true of a list with NULL in it"
	}
	return ""
}

func contradict(a, b clause) bool {
	if !a.HasPath() || a.Path.String() != b.Path.String() || !a.onConstants() || !b.onConstants() {
		return false
	}
	if excludes(a, b) || excludes(b, a) {
		return true
	}
	if a.negated || b.negated || a.Negated || b.Negated || a.Folded || b.Folded {
		return false
	}
	switch {
	case a.Op == expr.StartsWith && b.Op == a.Op:
		return !strings.HasPrefix(a.Text, b.Text) && !strings.HasPrefix(b.Text, a.Text)
	case a.Op == expr.EndsWith && b.Op == a.Op:
		return !strings.HasSuffix(a.Text, b.Text) && !strings.HasSuffix(b.Text, a.Text)
	}
	return below(a, b) || below(b, a)
}

// excludes reports whether a allows only a few values, none of which passes b.
func excludes(a, b clause) bool {
	values, few := a.allowed()
	return few && !slices.ContainsFunc(values, b.passes)
}

// allowed lists the values that can pass c, if they are few.
func (c clause) allowed() (values []expr.Value, few bool) {
	if c.Op == expr.Exists {
		return []expr.Value{{}}, c.negated != c.Negated
	}
	if c.negated || c.Negated || c.Folded {
		return nil, false
	}
	var constants []expr.Value
	switch c.Op {
	case expr.Is:
		constants = append(constants, expr.StringValue(c.Text))
	case expr.Equal:
		constants = append(constants, c.Value())
	case expr.In:
		for i := range c.Args {
			member := &c.Args[i]
			if member.Op == expr.Is && !member.Folded {
				constants = append(constants, expr.StringValue(member.Text))
			} else {
				constants = append(constants, member.Value())
			}
		}
	}
	for _, v := range constants {
		b, isBoolean := expr.ParseBoolean(v.Text)
		_, isNumber := v.AsNumber()
		switch {
		case v.Kind != expr.String || (isBoolean || isNumber) && c.Lang != expr.Plain && c.Op != expr.Is:
			return nil, false // Casts let many texts equal it.
		case isBoolean:
			values = append(values, expr.BooleanValue(b))
		case isNumber:
			values = append(values, expr.NumberLiteral(v.Text), expr.Value{Kind: expr.Number, Text: v.Text})
		}
		values = append(values, v)
	}
	return values, len(values) > 0
}

// below reports whether every number that passes a is less than all that pass b.
func below(a, b clause) bool {
	high, okHigh := a.bound(1, expr.Less, expr.LessOrEqual)
	low, okLow := b.bound(0, expr.Greater, expr.GreaterOrEqual)
	if !okHigh || !okLow {
		return false
	}
	order := decimal.Compare(high, low)
	return order < 0 || order == 0 && (a.Op == expr.Less || b.Op == expr.Greater)
}

// bound returns the lower (0) or upper (1) bound that c puts on a number.
func (c clause) bound(side int, strict, inclusive expr.Op) (decimal.Number, bool) {
	switch {
	case c.Lang == expr.CEL && !c.IsNumber():
	case c.Op == expr.Between:
		return c.Args[side].Value().AsNumber()
	case c.Op == strict || c.Op == inclusive || c.Op == expr.Equal && c.Kind != expr.Boolean:
		return c.Value().AsNumber()
	}
	return decimal.Number{}, false
}
