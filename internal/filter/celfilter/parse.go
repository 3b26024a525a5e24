// Package celfilter compiles the cel dialect, the Common Expression Language, to the tree that all dialects share.
//
// cel-go parses an expression. Its &&, || and ! become nodes of that tree, and so does each term that tests a path
// against constants. Any other term becomes a Foreign node, whose program runs cel-go on that term alone and counts
// the work.
package celfilter

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// Parse compiles an expression to a Selector.
func Parse(source string) (expr.Node, *event.InputError) {
	if len(source) > expr.MaxExpressionSize {
		return expr.Node{}, &event.InputError{Detail: fmt.Sprintf("the expression has %d bytes and the limit is %d; split it under all or any", len(source), expr.MaxExpressionSize)}
	}
	all, tooDeepAt := tokenize(source, expr.MaxNesting)
	switch {
	case tooDeepAt >= 0:
		return expr.Node{}, tooDeep(source, tooDeepAt)
	case len(all) == 0:
		return expr.Node{}, &event.InputError{Column: 1, Detail: "the expression is empty; write a condition such as type == 'order.paid'"}
	}
	env := sharedEnvironment()
	text := newOneLine(source)
	tree, errs := env.parser.Parse(text)
	if found := errs.GetErrors(); len(found) > 0 {
		return expr.Node{}, syntaxError(source, found[0])
	}
	c := compiler{env: env, text: text, tokens: all, positions: tree.SourceInfo()}
	root := c.condition(tree.Expr(), span{0, int32(len(all))})
	if c.err != nil {
		return expr.Node{}, c.err
	}
	return expr.Node{Op: expr.Selector, Lang: expr.CEL, Text: source, End: int32(len(source)), Args: []expr.Node{root}}, nil
}

// A compiler turns cel-go's tree into ours. After an error its nodes mean nothing.
type compiler struct {
	env       *environment
	text      oneLine
	tokens    tokens
	positions *ast.SourceInfo
	err       *event.InputError

	lastAddedID int64 // The nodes that are added to cel-go's tree count down from 0.
	// patternWork is what compiling the constant regular expressions has cost so far.
	patternWork int
}

// refuse keeps the first error, with the column of the node that has the ID.
func (c *compiler) refuse(id int64, format string, args ...any) {
	if c.err == nil {
		position, _ := c.positions.GetOffsetRange(id)
		c.err = &event.InputError{Column: int(position.Start) + 1, Detail: fmt.Sprintf(format, args...)}
	}
}

// condition compiles an expression that must give a Boolean.
func (c *compiler) condition(e ast.Expr, s span) expr.Node {
	// cel-go drops a double minus, and its tree then has an && or an || where the tokens have none.
	if s.first >= s.end {
		c.refuse(e.ID(), "a minus cannot stand before a condition; to negate one, write !")
		return expr.Node{}
	}
	var n expr.Node
	s, hasParentheses := c.tokens.unwrap(s)
	switch call := e.AsCall(); {
	case c.err != nil:
	case call.FunctionName() == operators.LogicalAnd:
		n = c.chain(expr.And, andToken, call.Args(), s)
	case call.FunctionName() == operators.LogicalOr:
		n = c.chain(expr.Or, orToken, call.Args(), s)
	case call.FunctionName() == operators.LogicalNot:
		n = expr.Node{Op: expr.Not, Args: []expr.Node{c.condition(call.Args()[0], c.tokens.afterNots(s))}}
	default:
		n = c.term(e)
	}
	place(&n, c.tokens[s.first].start, c.tokens[s.end-1].end)
	n.Parens = hasParentheses
	return n
}

func (c *compiler) chain(op expr.Op, operator tokenKind, operands []ast.Expr, rest span) expr.Node {
	args := make([]expr.Node, 0, len(operands))
	for _, operand := range operands {
		var s span
		s, rest = c.tokens.cut(rest, operator)
		if n := c.condition(operand, s); n.Op == op {
			args = append(args, n.Args...)
		} else {
			args = append(args, n)
		}
	}
	if len(args) < cap(args) {
		args = slices.Clone(args)
	}
	return expr.Node{Op: op, Args: args}
}

// place marks n, and the nodes below it that have no source of their own, as CEL from start to end.
func place(n *expr.Node, start, end int32) {
	n.Lang, n.Start, n.End = expr.CEL, start, end
	for i := range n.Args {
		if n.Args[i].End == 0 {
			place(&n.Args[i], start, end)
		}
	}
}

func (c *compiler) term(e ast.Expr) expr.Node {
	if n, ok := c.native(e, nil); ok {
		return n
	}
	t := term{compiler: c}
	hints := t.hints(e, nil) // This comes first, since the tree is rewritten for the checker.
	n := t.compile(e)
	n.Args = slices.Clone(hints)
	return n
}

// constantText returns a string literal. It is a copy, which does not keep cel-go's copy of the source alive.
func constantText(e ast.Expr) (string, bool) {
	v, ok := constant(e)
	return v.Text, ok && v.Kind == expr.String
}
