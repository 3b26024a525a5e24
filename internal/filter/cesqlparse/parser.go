// Package cesqlparse compiles CloudEvents SQL to a tree.
package cesqlparse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/like"
	"github.com/eventbus/eventbus/internal/filter/sqlscan"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
)

var language = sqlscan.Language{
	Lang:     expr.CESQL,
	Keywords: []string{"AND", "OR", "XOR", "NOT", "LIKE", "IN", "EXISTS", "TRUE", "FALSE"},
	Hints: map[string]string{
		"IS":         "write EXISTS name or NOT EXISTS name, or use the sql92 dialect",
		"BETWEEN":    "write x >= a AND x <= b, or use the sql92 dialect",
		"CONTAINS":   "write LIKE '%text%', or use the sql92 dialect",
		"STARTSWITH": "write LIKE 'text%', or use the sql92 dialect",
		"ENDSWITH":   "write LIKE '%text', or use the sql92 dialect",
	},
}

// Error is why an expression does not compile.
type Error struct {
	*event.InputError
	// BadCall is set when no function has the name and the number of arguments.
	BadCall bool
}

type parser struct {
	sqlscan.Scanner
	badCall bool
}

// Parse returns a Selector for source.
func Parse(source string) (expr.Node, *Error) {
	var p parser
	p.Init(&language, source)
	root := []expr.Node{p.logic()}
	if err := p.Finish(&root[0]); err != nil {
		return expr.Node{}, &Error{err, p.badCall}
	}
	return expr.Node{Op: expr.Selector, Lang: expr.CESQL, Text: source, Args: root}, nil
}

// logic reads AND, OR and XOR, which share one level.
func (p *parser) logic() expr.Node {
	start := p.Start
	left := p.comparison()
	for {
		var op expr.Op
		switch {
		case p.Is("AND"):
			op = expr.And
		case p.Is("OR"):
			op = expr.Or
		case p.Is("XOR"):
			op = expr.Xor
		default:
			return left
		}
		operands := append(make([]expr.Node, 0, 8), left)
		for keyword := p.Text; p.Accept(keyword); {
			operands = append(operands, p.comparison())
		}
		left = p.Node(start, expr.Node{Op: op, Args: slices.Clone(operands)})
	}
}

func (p *parser) comparison() expr.Node {
	start := p.Start
	left := p.sum()
	for op, ok := p.Comparison(); ok; op, ok = p.Comparison() {
		p.Next()
		left = p.Node(start, expr.Predicate(op, left, p.sum()))
	}
	return left
}

func (p *parser) sum() expr.Node {
	start := p.Start
	left := p.product()
	for {
		op := expr.Add
		if p.Accept("-") {
			op = expr.Subtract
		} else if !p.Accept("+") {
			return left
		}
		left = p.Node(start, expr.Node{Op: op, Args: []expr.Node{left, p.product()}})
	}
}

func (p *parser) product() expr.Node {
	start := p.Start
	left := p.postfix()
	for {
		var op expr.Op
		switch {
		case p.Accept("*"):
			op = expr.Multiply
		case p.Accept("/"):
			op = expr.Divide
		case p.Accept("%"):
			op = expr.Remainder
		default:
			return left
		}
		left = p.Node(start, expr.Node{Op: op, Args: []expr.Node{left, p.postfix()}})
	}
}

// postfix reads LIKE and IN.
func (p *parser) postfix() expr.Node {
	start := p.Start
	n := p.unary()
	for {
		negated := p.Accept("NOT")
		switch {
		case p.Accept("LIKE"):
			n = p.like(n)
		case p.Accept("IN"):
			if !p.Is("(") {
				p.Expected("a list in parentheses")
			}
			p.Enter()
			n = expr.Predicate(expr.In, n, p.list()...)
		case negated:
			p.Expected("LIKE or IN after NOT")
		default:
			return n
		}
		n.Negated = negated
		n = p.Node(start, n)
	}
}

func (p *parser) like(subject expr.Node) expr.Node {
	if p.Kind != sqlscan.String {
		p.Expected("a pattern in quotes")
	}
	op, text := expr.Like, p.Text
	if run, ok := like.Simple(text); ok {
		text = run.Text
		switch {
		case run.AtStart && run.AtEnd:
			op = expr.Is
		case run.AtStart:
			op = expr.StartsWith
		case run.AtEnd:
			op = expr.EndsWith
		default:
			op = expr.Contains
		}
	}
	p.Next()
	n := expr.Predicate(op, subject)
	n.Text = text
	return n
}

// list reads expressions up to the closing parenthesis.
func (p *parser) list() []expr.Node {
	list := []expr.Node{p.logic()}
	for p.Accept(",") {
		list = append(list, p.logic())
	}
	p.Close(`an operator, "," or ")"`)
	return list
}

func (p *parser) unary() expr.Node {
	start, op := p.Start, expr.Not
	if p.Is("-") && !p.AtNumber() {
		op = expr.Negate
	} else if !p.Is("NOT") {
		return p.primary()
	}
	p.Enter()
	operand := p.unary()
	p.Leave()
	return p.Node(start, expr.Node{Op: op, Args: []expr.Node{operand}})
}

func (p *parser) primary() expr.Node {
	start := p.Start
	switch {
	case p.Kind == sqlscan.Word && strings.HasPrefix(p.Peek(), "("):
		return p.call()
	case p.Kind == sqlscan.Word || p.Kind == sqlscan.DataPath:
		return p.Path()
	case p.Accept("EXISTS"):
		// A name such as 1e5 is read as a number anywhere else.
		isName := p.Kind == sqlscan.Word || p.Kind == sqlscan.Number && !strings.ContainsAny(p.Text, ".+-")
		if !isName && p.Kind != sqlscan.DataPath {
			p.Expected("an attribute or a data path")
		}
		return p.Node(start, expr.Predicate(expr.Exists, p.Path()))
	case p.Is("("):
		p.Enter()
		n := p.logic()
		p.Close(`an operator or ")"`)
		n.Parens = true
		return n
	}
	n, ok := p.Constant()
	if !ok {
		p.Expected("a value, an attribute or a data path")
	}
	return n
}

func (p *parser) call() expr.Node {
	start, name := p.Start, p.Text
	p.Next()
	p.Enter()
	var args []expr.Node
	if p.Accept(")") {
		p.Leave()
	} else {
		args = p.list()
	}
	id, least, most, known := expr.Function(name)
	if !known {
		remedy := "the functions are " + strings.Join(expr.FunctionNames(), ", ")
		if nearest, ok := suggest.Nearest(strings.ToUpper(name), expr.FunctionNames()); ok {
			remedy = "did you mean " + nearest + "?"
		}
		p.refuseCall(start, "there is no function %s; %s", expr.Shorten(name), remedy)
	}
	if len(args) < least || len(args) > most {
		p.refuseCall(start, "%s takes %s, but has %d", strings.ToUpper(name), arguments(least, most), len(args))
	}
	return p.Node(start, expr.Node{Op: expr.Call, Int: id, Args: args})
}

func (p *parser) refuseCall(start int, format string, args ...any) {
	if !p.Refused() {
		p.badCall = true
		p.Refuse(start, format, args...)
	}
}

func arguments(least, most int) string {
	switch {
	case most == expr.Variadic:
		return fmt.Sprintf("%d or more arguments", least)
	case most > least:
		return fmt.Sprintf("%d or %d arguments", least, most)
	case most == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", most)
}
