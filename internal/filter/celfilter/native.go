package celfilter

import (
	"math"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// A test is a subject against constants. Its node lacks the path.
type test struct {
	subject ast.Expr
	node    expr.Node
	// rounded says that a constant is a whole number that a double cannot tell from the next.
	rounded bool
}

// comparisons has the operation of each operator, and the one that says the same with the operands exchanged.
var comparisons = map[string]struct{ op, mirrored expr.Op }{
	operators.Equals:        {expr.Equal, expr.Equal},
	operators.NotEquals:     {expr.NotEqual, expr.NotEqual},
	operators.Less:          {expr.Less, expr.Greater},
	operators.LessEquals:    {expr.LessOrEqual, expr.GreaterOrEqual},
	operators.Greater:       {expr.Greater, expr.Less},
	operators.GreaterEquals: {expr.GreaterOrEqual, expr.LessOrEqual},
}

var textTests = map[string]expr.Op{"startsWith": expr.StartsWith, "endsWith": expr.EndsWith, "contains": expr.Contains}

// native returns the predicate that gives the same as e on every event, if there is one. A term that the checker would
// refuse has none, so those that have one need no check.
func (c *compiler) native(e ast.Expr, vars *scope) (expr.Node, bool) {
	if path, ok := c.pathOf(e, vars); ok {
		return expr.Reading(expr.Read, path), variableFor(path) == anyVariable
	}
	if selection := e.AsSelect(); selection.IsTestOnly() {
		return c.presence(selection.Operand(), selection.FieldName(), vars)
	}
	if call := e.AsCall(); call.FunctionName() == operators.In && isAttributes(call.Args()[1], vars) {
		name, _ := constantText(call.Args()[0])
		return c.presence(call.Args()[1], name, vars)
	}
	t, ok := asTest(e)
	if !ok || t.rounded {
		return expr.Node{}, false
	}
	path, ok := c.pathOf(t.subject, vars)
	variable := variableFor(path)
	return at(path, t.node), ok && (variable == anyVariable || variable == stringVariable && t.isOfText())
}

// presence returns has(container.key).
func (c *compiler) presence(container ast.Expr, key string, vars *scope) (expr.Node, bool) {
	path, ok := parsePath(c.memberText(container, key, vars))
	n := expr.Reading(expr.Exists, path)
	if parent, isData := c.pathOf(container, vars); isData {
		n.Args = []expr.Node{expr.Reading(expr.Read, parent)}
	}
	return n, ok
}

// at returns n as a test of the value at a path.
func at(path eventpath.Path, n expr.Node) expr.Node {
	n.Path, n.Wildcard = path, path.HasWildcard()
	return n
}

// asTest returns e if it compares something with a constant, looks for it among constants, or for a constant in its text.
func asTest(e ast.Expr) (test, bool) {
	call := e.AsCall()
	args := call.Args()
	if comparison, ok := comparisons[call.FunctionName()]; ok {
		if args[1].Kind() == ast.LiteralKind {
			return compared(args[0], comparison.op, args[1])
		}
		return compared(args[1], comparison.mirrored, args[0])
	}
	if call.FunctionName() == operators.In {
		return among(args[0], args[1].AsList().Elements())
	}
	op, ok := textTests[call.FunctionName()]
	if !ok || !call.IsMemberFunction() || len(args) != 1 {
		return test{}, false
	}
	// Every string passes with an empty text, which to the index is a test that nothing passes.
	text, ok := constantText(args[0])
	return test{subject: call.Target(), node: expr.Node{Op: op, Text: text}}, ok && text != ""
}

func compared(subject ast.Expr, op expr.Op, against ast.Expr) (test, bool) {
	v, ok := constant(against)
	n := expr.Constant(v)
	n.Op = op
	hasOrder := v.Kind != expr.JSONNull && v.Kind != expr.Boolean
	return test{subject, n, isRounded(against)}, ok && (op <= expr.NotEqual || hasOrder)
}

func among(subject ast.Expr, members []ast.Expr) (test, bool) {
	t := test{subject: subject, node: expr.Node{Op: expr.In, Args: make([]expr.Node, len(members))}}
	for i, member := range members {
		v, ok := constant(member)
		if !ok {
			return test{}, false
		}
		t.node.Args[i], t.rounded = expr.Constant(v), t.rounded || isRounded(member)
	}
	return t, len(members) > 0
}

// isOfText reports whether all the constants are strings.
func (t test) isOfText() bool { return t.node.Expects() == 1<<expr.String }

// constant returns a literal other than bytes. A whole number is given as the nearest double.
func constant(e ast.Expr) (expr.Value, bool) {
	switch v := e.AsLiteral().(type) {
	case types.String:
		return expr.StringValue(strings.Clone(string(v))), true
	case types.Bool:
		return expr.BooleanValue(bool(v)), true
	case types.Null:
		return expr.NullValue, true
	case types.Int:
		return numberValue(float64(v)), true
	case types.Uint:
		return numberValue(float64(v)), true
	case types.Double:
		return numberValue(float64(v)), true
	}
	return expr.Value{}, false
}

func numberValue(f float64) expr.Value {
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return expr.NumberLiteral(strconv.FormatFloat(f, format, -1, 64))
}

func isRounded(e ast.Expr) bool {
	switch v := e.AsLiteral().(type) {
	case types.Int:
		return v <= -maxExact || v >= maxExact
	case types.Uint:
		return v >= maxExact
	}
	return false
}
