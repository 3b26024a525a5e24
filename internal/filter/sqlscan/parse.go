package sqlscan

import (
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// Node completes n, which began at start and ended with the last token passed.
func (s *Scanner) Node(start int, n expr.Node) expr.Node {
	n.Lang, n.Start, n.End = s.language.Lang, int32(start), int32(s.lastEnd)
	return n
}

// Comparison returns the operator that the token is, if it is a comparison.
func (s *Scanner) Comparison() (expr.Op, bool) {
	if s.Kind != Symbol {
		return 0, false
	}
	switch s.Text {
	case "=":
		return expr.Equal, true
	case "!=", "<>":
		return expr.NotEqual, true
	case "<":
		return expr.Less, true
	case "<=":
		return expr.LessOrEqual, true
	case ">":
		return expr.Greater, true
	case ">=":
		return expr.GreaterOrEqual, true
	}
	return 0, false
}

// AtNumber reports whether a number starts here, perhaps with a sign.
func (s *Scanner) AtNumber() bool {
	if !s.Is("-") && !s.Is("+") {
		return s.Kind == Number
	}
	ahead := *s
	ahead.Next()
	return ahead.Kind == Number && (ahead.Start == s.End || s.language.Lang == expr.SQL92)
}

// Constant reads a string, a number, TRUE or FALSE, if one starts here.
func (s *Scanner) Constant() (expr.Node, bool) {
	start := s.Start
	var v expr.Value
	switch {
	case s.Kind == String:
		v = expr.StringValue(s.Text)
	case s.Is("TRUE") || s.Is("FALSE"):
		v = expr.BooleanValue(s.Is("TRUE"))
	case s.AtNumber():
		sign := ""
		if s.Kind == Symbol {
			sign = strings.TrimPrefix(s.Text, "+")
			s.Next()
		}
		if _, ok := decimal.Parse(s.Text); !ok {
			s.Refuse(start, "the exponent of a number has at most %d digits", decimal.MaxExponentDigits)
			return expr.Node{}, true
		}
		v = expr.NumberLiteral(sign + s.Text)
	default:
		return expr.Node{}, false
	}
	s.Next()
	return s.Node(start, expr.Constant(v)), true
}

// Path reads the token, a name or a DataPath, as what to read from the event.
func (s *Scanner) Path() expr.Node {
	start, path := s.Start, s.path
	if s.Kind != DataPath {
		var err *eventpath.SyntaxError
		if path, _, err = eventpath.Scan(s.source[start:]); err != nil {
			s.Refuse(start+err.Offset, "%s%s", err.Detail, s.hyphenHint())
		}
	}
	s.Next()
	return s.Node(start, expr.Reading(expr.Read, path))
}

// Enter goes one level deeper, or refuses to. Leave comes back.
func (s *Scanner) Enter() {
	s.depth++
	if s.depth > expr.MaxNesting {
		s.Refuse(s.Start, "the expression is nested more than %d deep; flatten it", expr.MaxNesting)
	}
	s.Next()
}

// Leave ends what Enter began.
func (s *Scanner) Leave() { s.depth-- }

// Close reads the parenthesis that ends what Enter began.
func (s *Scanner) Close(expected string) {
	s.Leave()
	if !s.Accept(")") {
		s.Expected(expected)
	}
}

// Finish checks what is known only of the whole, and returns the first error.
func (s *Scanner) Finish(root *expr.Node) *event.InputError {
	if s.Kind != End {
		s.Expected("an operator or the end of the expression")
	}
	if s.err != nil {
		return s.err
	}
	if n := misplacedWildcard(root); n != nil {
		s.Refuse(int(n.Start), "a path with [*] has many values, so it can only be the left side of a test, as in %s = 'x'", expr.Shorten(n.Path.String()))
	}
	if terms := root.Terms(); terms > expr.MaxTerms {
		s.refuseWhole("the expression has %d terms and the limit is %d; split the subscription", terms, expr.MaxTerms)
	}
	return s.err
}

func misplacedWildcard(root *expr.Node) *expr.Node {
	return root.Find(func(n *expr.Node) bool { return n.Op == expr.Read && n.Wildcard })
}
