// Package sql92 compiles RocketMQ's selector language to a tree.
package sql92

import (
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/sqlscan"
	"github.com/eventbus/eventbus/pkg/event"
)

const noArithmetic = "sql92 has no arithmetic; use the sql dialect"

var language = sqlscan.Language{
	Lang: expr.SQL92,
	Keywords: []string{
		"AND", "OR", "NOT", "IN", "IS", "NULL", "BETWEEN", "CONTAINS", "STARTSWITH", "ENDSWITH", "TRUE", "FALSE", "NOW",
	},
	Hints: map[string]string{
		"LIKE": "write CONTAINS, STARTSWITH or ENDSWITH, or use the sql dialect",
		"XOR":  "use the sql dialect",
		`"`:    "strings take single quotes",
		"-":    noArithmetic + `, and write a key that holds "-" as data['a-b']`,
		"+":    noArithmetic, "*": noArithmetic, "/": noArithmetic, "%": noArithmetic,
	},
}

type parser struct{ sqlscan.Scanner }

// Parse returns a Selector for source.
//
// RocketMQ reads 1AND as a number and a keyword, since its names cannot start with a digit. An extension's name can,
// so RocketMQ's reading is for an expression that makes no sense with such a name in it.
func Parse(source string) (expr.Node, *event.InputError) {
	n, err := parse(&language, source)
	if err == nil {
		return n, nil
	}
	asRocketMQ := language
	asRocketMQ.NumberThenKeyword = true
	n, secondErr := parse(&asRocketMQ, source)
	if secondErr != nil && secondErr.Column > 0 && secondErr.Column <= err.Column {
		return expr.Node{}, err // The reading that got further is the one that was meant.
	}
	return n, secondErr
}

func parse(language *sqlscan.Language, source string) (expr.Node, *event.InputError) {
	var p parser
	p.Init(language, source)
	root := []expr.Node{p.or()}
	err := p.Finish(&root[0])
	if err == nil {
		p.requireConditions(root)
		err = p.Finish(&root[0])
	}
	if err != nil {
		return expr.Node{}, err
	}
	return expr.Node{Op: expr.Selector, Lang: expr.SQL92, Text: source, Args: root}, nil
}

// requireConditions refuses a constant that stands where only a test can.
func (p *parser) requireConditions(nodes []expr.Node) {
	for i := range nodes {
		n := &nodes[i]
		_, isBoolean := expr.ParseBoolean(n.Text)
		switch {
		case n.Op == expr.And || n.Op == expr.Or || n.Op == expr.Not:
			p.requireConditions(n.Args)
		case n.Op == expr.Now || n.Op == expr.Literal && n.Kind != expr.Missing && !isBoolean:
			p.Refuse(int(n.Start), "expected a condition, but found a value alone; compare it with a property")
		}
	}
}

func (p *parser) or() expr.Node {
	start := p.Start
	first := p.and()
	if !p.Is("OR") {
		return first
	}
	operands := append(make([]expr.Node, 0, 8), first)
	for p.Accept("OR") {
		operands = append(operands, p.and())
	}
	return p.Node(start, expr.Node{Op: expr.Or, Args: slices.Clone(operands)})
}

func (p *parser) and() expr.Node {
	start := p.Start
	first := p.not()
	if !p.Is("AND") {
		return first
	}
	operands := append(make([]expr.Node, 0, 8), first)
	for p.Accept("AND") {
		operands = append(operands, p.not())
	}
	return p.Node(start, expr.Node{Op: expr.And, Args: slices.Clone(operands)})
}

func (p *parser) not() expr.Node {
	if !p.Is("NOT") {
		return p.predicate()
	}
	start := p.Start
	p.Enter()
	operand := p.not()
	p.Leave()
	return p.Node(start, expr.Node{Op: expr.Not, Args: []expr.Node{operand}})
}

func (p *parser) predicate() expr.Node {
	start := p.Start
	subject := p.operand()
	if op, ok := p.Comparison(); ok {
		p.Next()
		return p.Node(start, expr.Predicate(op, subject, p.operand()))
	}
	if p.Accept("IS") {
		return p.Node(start, p.isNull(subject))
	}
	var n expr.Node
	negated := p.Accept("NOT")
	switch {
	case p.Accept("IN"):
		n = p.in(subject)
	case p.Accept("BETWEEN"):
		n = p.between(subject)
	case p.Accept("CONTAINS"):
		n = p.textTest(expr.Contains, subject)
	case p.Accept("STARTSWITH"):
		n = p.textTest(expr.StartsWith, subject)
	case p.Accept("ENDSWITH"):
		n = p.textTest(expr.EndsWith, subject)
	case negated:
		p.Expected("IN, BETWEEN, CONTAINS, STARTSWITH or ENDSWITH after NOT")
	default:
		return subject
	}
	n.Negated = negated
	return p.Node(start, n)
}

func (p *parser) isNull(subject expr.Node) expr.Node {
	n := expr.Predicate(expr.Exists, subject)
	n.Negated = !p.Accept("NOT")
	if !p.Accept("NULL") {
		p.Expected("NULL or NOT NULL after IS")
	}
	if n.Wildcard {
		p.Refuse(int(subject.Start), "a path with [*] has many values, so IS NULL cannot test it; use EXISTS in the sql dialect")
	}
	return n
}

func (p *parser) in(subject expr.Node) expr.Node {
	if !p.Accept("(") {
		p.Expected("a list in parentheses")
	}
	var set []expr.Node
	for more := true; more; more = p.Accept(",") {
		set = append(set, p.constant("a constant"))
	}
	if !p.Accept(")") {
		p.Expected(`"," or ")"`)
	}
	return expr.Predicate(expr.In, subject, set...)
}

func (p *parser) between(subject expr.Node) expr.Node {
	low := p.operand()
	if !p.Accept("AND") {
		p.Expected("AND and the upper bound")
	}
	high := p.operand()
	x, okLow := low.Value().AsNumber()
	y, okHigh := high.Value().AsNumber()
	if low.Op == expr.Literal && high.Op == expr.Literal && okLow && okHigh && decimal.Compare(x, y) > 0 {
		p.Refuse(int(low.Start), "the bounds of BETWEEN are in the wrong order; write BETWEEN %s AND %s", high.Value(), low.Value())
	}
	return expr.Predicate(expr.Between, subject, low, high)
}

func (p *parser) textTest(op expr.Op, subject expr.Node) expr.Node {
	if p.Kind != sqlscan.String {
		p.Expected("a string in single quotes")
	}
	n := expr.Predicate(op, subject)
	n.Text = p.Text
	p.Next()
	return n
}

func (p *parser) operand() expr.Node {
	start := p.Start
	switch {
	case p.Kind == sqlscan.Word && strings.HasPrefix(p.Peek(), "("):
		p.Refuse(start, "sql92 has no functions; use the sql dialect for %s", expr.Shorten(p.Text))
	case p.Kind == sqlscan.Word && p.Text == "TAGS":
		p.Next()
		return p.Node(start, expr.Reading(expr.Read, expr.TagPath))
	case p.Kind == sqlscan.Word || p.Kind == sqlscan.DataPath:
		return p.Path()
	case p.Accept("NOW"):
		return p.Node(start, expr.Node{Op: expr.Now})
	case p.Is("("):
		p.Enter()
		n := p.or()
		p.Close(`an operator or ")"`)
		n.Parens = true
		return n
	}
	return p.constant("a property or a constant")
}

func (p *parser) constant(expected string) expr.Node {
	if start := p.Start; p.Accept("NULL") {
		return p.Node(start, expr.Constant(expr.Value{}))
	}
	n, ok := p.Constant()
	if !ok {
		p.Expected(expected)
	}
	return n
}
