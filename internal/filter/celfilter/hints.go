package celfilter

import (
	"net/netip"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// hints returns conditions that are true whenever e is. The index finds a filter by them, and nothing evaluates them.
func (t *term) hints(e ast.Expr, vars *scope) []expr.Node {
	if n, ok := t.native(e, vars); ok {
		return hintOf(n)
	}
	if e.Kind() == ast.ComprehensionKind {
		return t.existsHints(e.AsComprehension(), vars)
	}
	if test, ok := asTest(e); ok {
		return t.testHints(test, vars)
	}
	call := e.AsCall()
	args := call.Args()
	switch function := call.FunctionName(); {
	case function == operators.LogicalAnd:
		var all []expr.Node
		for _, arg := range args {
			all = append(all, t.hints(arg, vars)...)
		}
		return all
	case function == operators.LogicalOr:
		return t.eitherHints(args, vars)
	case function == operators.Conditional:
		return t.eitherHints(args[1:], vars)
	case function == operators.In:
		return t.memberHints(args[0], args[1], vars)
	case function == "containsIP" && len(args) == 1:
		return t.blockHints(call.Target(), args[0], vars)
	case function == "matches":
		return t.patternHints(call, vars)
	}
	return nil
}

// hintOf returns a predicate as a hint. A path that ends in [*] is the variable of a loop, which is a key if the loop
// goes through a map, so a test of text on it may also be met by one.
func hintOf(n expr.Node) []expr.Node {
	steps := n.Path.Steps()
	switch {
	case n.Op == expr.NotEqual:
		return nil
	case n.Op == expr.Exists:
		n.Args = nil
		return []expr.Node{n}
	case len(steps) == 0 || steps[len(steps)-1].Kind != eventpath.Every || !n.Expects().Has(expr.String):
		return []expr.Node{n}
	case n.Folded || n.Op != expr.Equal && n.Op != expr.In:
		return nil
	}
	elements := n.Path.String()
	container := elements[:len(elements)-len("[*]")]
	constants, options := n.Args, []expr.Node{n}
	if n.Op == expr.Equal {
		constants = []expr.Node{n}
	}
	for _, constant := range constants {
		if constant.Kind != expr.String {
			continue
		}
		key, ok := parsePath(container + eventpath.KeyStep(constant.Text))
		if !ok {
			return nil
		}
		options = append(options, expr.Reading(expr.Exists, key))
	}
	return []expr.Node{{Op: expr.Or, Args: options}}
}

func (t *term) eitherHints(alternatives []ast.Expr, vars *scope) []expr.Node {
	options := make([]expr.Node, len(alternatives))
	for i, alternative := range alternatives {
		switch hints := t.hints(alternative, vars); len(hints) {
		case 0:
			return nil
		case 1:
			options[i] = hints[0]
		default:
			options[i] = expr.Node{Op: expr.And, Args: hints}
		}
	}
	return []expr.Node{{Op: expr.Or, Args: options}}
}

// existsHints knows exists by its round, which is result || condition.
func (t *term) existsHints(loop ast.ComprehensionExpr, vars *scope) []expr.Node {
	round := loop.LoopStep().AsCall()
	if round.FunctionName() != operators.LogicalOr {
		return nil
	}
	return t.hints(round.Args()[1], t.within(loop, vars))
}

// testHints is for a test whose subject is a path in all but case or a default, or whose constants are rounded.
func (t *term) testHints(test test, vars *scope) []expr.Node {
	n, subject := test.node, test.subject
	isOrder := n.Op > expr.NotEqual
	if call := subject.AsCall(); call.FunctionName() == "lowerAscii" || call.FunctionName() == "upperAscii" {
		if isOrder || !test.isOfText() {
			return nil
		}
		n.Folded, subject = true, call.Target()
	}
	text := t.pathText(subject, vars)
	if call := subject.AsCall(); call.FunctionName() == "orValue" && len(call.Args()) == 1 && !n.Folded && !test.rounded {
		if fallback, ok := constant(call.Args()[0]); ok && !isRounded(call.Args()[0]) && !n.PassesCEL(fallback) {
			text = t.optionalPathText(call.Target(), vars)
		}
	}
	path, ok := parsePath(text)
	if !ok || variableFor(path) == timeVariable {
		return nil
	}
	if test.rounded && n.Op == expr.Less {
		n.Op = expr.LessOrEqual
	} else if test.rounded && n.Op == expr.Greater {
		n.Op = expr.GreaterOrEqual
	}
	return hintOf(at(path, n))
}

// optionalPathText is pathText for a selection such as data.?a.b, which gives an optional value.
func (t *term) optionalPathText(e ast.Expr, vars *scope) string {
	container, key := e.AsSelect().Operand(), e.AsSelect().FieldName()
	if call := e.AsCall(); call.FunctionName() == operators.OptSelect {
		container = call.Args()[0]
		key, _ = constantText(call.Args()[1])
		if text := t.memberText(container, key, vars); text != "" {
			return text
		}
	} else if e.Kind() != ast.SelectKind || e.AsSelect().IsTestOnly() {
		return ""
	}
	if object := t.optionalPathText(container, vars); isDataPath(object) {
		return object + eventpath.KeyStep(key)
	}
	return ""
}

// memberHints is for a constant in a list or a map of the data.
func (t *term) memberHints(member, container ast.Expr, vars *scope) []expr.Node {
	text := t.pathText(container, vars)
	elements, ok := parsePath(text + "[*]")
	test, isConstant := compared(container, expr.Equal, member)
	if !isDataPath(text) || !ok || !isConstant {
		return nil
	}
	return hintOf(at(elements, test.node))
}

// blockHints is for cidr(constant).containsIP(address), where the address is a path or ip(path).
func (t *term) blockHints(block, address ast.Expr, vars *scope) []expr.Node {
	text, _ := constantText(argumentOf("cidr", block))
	prefix, err := netip.ParsePrefix(text)
	path, ok := t.pathOf(address, vars)
	if !ok {
		path, ok = t.pathOf(argumentOf("ip", address), vars)
	}
	if err != nil || !ok || block.AsCall().FunctionName() != "cidr" {
		return nil
	}
	return hintOf(expr.Block(path, prefix))
}

// argumentOf returns x if e is function(x), and otherwise e.
func argumentOf(function string, e ast.Expr) ast.Expr {
	if call := e.AsCall(); call.FunctionName() == function && !call.IsMemberFunction() && len(call.Args()) == 1 {
		return call.Args()[0]
	}
	return e
}

func (t *term) patternHints(call ast.CallExpr, vars *scope) []expr.Node {
	operands := operandsOf(call)
	if len(operands) != 2 {
		return nil
	}
	path, ok := t.pathOf(operands[0], vars)
	if p := t.constantPattern(operands[1]); ok && p.prefix != "" {
		return hintOf(at(path, expr.Node{Op: expr.StartsWith, Text: p.prefix}))
	}
	return nil
}

// operandsOf returns the target of a call, if it has one, and its arguments.
func operandsOf(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}
