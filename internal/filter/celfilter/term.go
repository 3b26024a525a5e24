package celfilter

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// A term is the compilation of one Foreign node. Its maps are by the IDs of cel-go's tree.
type term struct {
	*compiler
	reads map[int64]eventpath.Path
	// rounds has the work of one round of each loop.
	rounds   map[int64]int
	patterns map[int64]constantPattern
	// searches has the pattern of each call of matches in which that is constant.
	searches map[int64]*pattern
	binds    bool
	// terms is what it counts toward the limit on a filter's terms.
	terms   int
	sums    []arithmetic
	named   []eventpath.Path
	subject eventpath.Path
}

// compile rewrites, checks and plans e.
func (t *term) compile(e ast.Expr) expr.Node {
	t.reads, t.rounds, t.searches = map[int64]eventpath.Path{}, map[int64]int{}, map[int64]*pattern{}
	work := t.rewrite(e, nil, 0)
	if t.err != nil {
		return expr.Node{}
	}
	// The checker is not given the positions, since it would drop those of the other terms.
	checked, errs := checker.Check(ast.NewAST(e, ast.NewSourceInfo(nil)), t.text, t.env.checker)
	if found := errs.GetErrors(); len(found) > 0 {
		t.refuseTypes(found[0])
		return expr.Node{}
	}
	if result := checked.GetType(e.ID()); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		t.refuse(e.ID(), "expected a condition, but this gives %s; compare it with something", withArticle(result.TypeName()))
		return expr.Node{}
	}
	t.subject = onlyPath(t.reads)
	root, err := t.env.planner.NewInterpretable(checked, interpreter.CustomDecoratorV2(t.decorate))
	if err != nil {
		t.refuse(e.ID(), "%v", reword(err.Error()))
		return expr.Node{}
	}
	p := program{&body{root, work}, t.binds}
	return expr.Node{Op: expr.Foreign, Path: t.subject, Program: &expr.Program{Run: p.run, Warning: t.warning(checked), Terms: t.terms, Reads: slices.Clone(t.named)}}
}

// onlyPath returns the path of all the reads, or the zero Path if they differ.
func onlyPath(reads map[int64]eventpath.Path) (only eventpath.Path) {
	for _, path := range reads {
		if path.String() == "" || only.String() != "" && path.String() != only.String() {
			return eventpath.Path{}
		}
		only = path
	}
	return only
}

func (t *term) refuseTypes(err *common.Error) {
	var function, signature string
	if rest, ok := strings.CutPrefix(err.Message, "found no matching overload for '"); ok {
		function, signature, _ = strings.Cut(strings.TrimSuffix(rest, "'"), "' applied to '")
	}
	if function == "" {
		t.refuse(err.ExprID, "%s", expr.Shorten(typeNames.Replace(err.Message)))
		return
	}
	remedy := ""
	switch {
	case strings.Contains(signature, "timestamp") && strings.Contains(signature, "string"):
		remedy = "; write a time as timestamp('2026-03-01T09:30:00Z'), and a duration as duration('90m')"
	case isArithmetic(function) && strings.Contains(signature, "double") && strings.Contains(signature, "int"):
		remedy = "; arithmetic does not mix types, so write 1.0 for 1, or convert with int() or double()"
	case function == operators.In && strings.HasSuffix(signature, "string)"):
		remedy = "; in takes a list such as ['a', 'b'], and contains() finds text in a string"
	case function == operators.LogicalNot:
		remedy = "; put what it negates in parentheses"
	}
	t.refuse(err.ExprID, "%s cannot be applied to %s%s", functionName(function), expr.Shorten(typeNames.Replace(signature)), remedy)
}

// decorate is given each step as cel-go plans it, from the leaves up, and returns the one to use.
func (t *term) decorate(planned step) (step, error) {
	id := planned.ID()
	if path, ok := t.reads[id]; ok {
		delete(t.reads, id) // A selection from the step comes back with the same ID.
		return &read{stepID(id), path, t.subject != eventpath.Path{}}, nil
	}
	switch s := planned.(type) {
	case interpreter.InterpretableCall:
		planned = t.call(s)
	case interpreter.InterpretableConstructor:
		planned = t.container(s)
	}
	if work, ok := t.rounds[id]; ok {
		return &body{planned, work}, nil
	}
	return planned, nil
}

// conversions are the functions that are applied to a constant when the filter is compiled.
var conversions = []string{"dyn", "int", "uint", "double", "timestamp", "duration", "ip", "cidr"}

func (t *term) call(planned interpreter.InterpretableCall) step {
	id, function, args := stepID(planned.ID()), planned.Function(), planned.Args()
	switch function {
	case operators.NotStrictlyFalse:
		return planned // It takes an error as its argument, and is counted with its loop.
	case "or", "orValue":
		return &alternative{id, function, args[0], args[1]}
	}
	s := &call{stepID: id, function: function, args: args, cost: t.env.costs[function]}
	var found bool
	s.binding, found = t.env.bindings.FindOverload(planned.OverloadID())
	if !found {
		s.binding, _ = t.env.bindings.FindOverload(function)
	}
	if p := t.searches[planned.ID()]; p != nil {
		s.cost = &cost{instead: p.search}
	}
	if slices.Contains(conversions, function) {
		return t.fold(s, args)
	}
	return s
}

func (t *term) container(planned interpreter.InterpretableConstructor) step {
	parts := planned.InitVals()
	s := &container{planned, 2 * nodeWork, containerBytes + valueBytes*len(parts)}
	if planned.Type() == types.MapType { // Its keys are hashed and sorted.
		s.work, s.bytes = s.work+nodeWork*(len(parts)+8)*bits.Len(uint(len(parts))), 4*s.bytes
	}
	return t.fold(s, parts)
}

// fold returns s as a constant if its operands are constants.
func (t *term) fold(s step, operands []step) step {
	for _, operand := range operands {
		if _, ok := operand.(interpreter.InterpretableConst); !ok {
			return s
		}
	}
	value := new(run).evaluate(s)
	if types.IsError(value) {
		t.refuse(s.ID(), "%s", outcomeOf(value).Reason)
		return s
	}
	return interpreter.NewConstValue(s.ID(), value)
}

// A constantPattern is a regular expression that is written out, and the text that its matches start with.
type constantPattern struct {
	*pattern
	prefix string
}

// constantPattern compiles e if it is a string, and only once. Otherwise, or after an error, it gives the zero value.
func (t *term) constantPattern(e ast.Expr) constantPattern {
	source, isConstant := constantText(e)
	if p, done := t.patterns[e.ID()]; done || !isConstant || t.err != nil {
		return p
	}
	p, tree, err := compilePattern(source, func(work int) bool {
		t.patternWork += work
		t.terms += work / workPerTerm
		return t.patternWork <= maxPatternWork
	})
	if err != nil {
		t.refuse(e.ID(), "the regular expression %v", err)
		return constantPattern{}
	}
	if t.patterns == nil {
		t.patterns = map[int64]constantPattern{}
	}
	t.patterns[e.ID()] = constantPattern{p, anchoredPrefix(tree)}
	return t.patterns[e.ID()]
}

// An arithmetic is a calculation with a value from the data.
type arithmetic struct {
	function, path string
	other          ast.Expr
}

func (t *term) noteArithmetic(function string, operands []ast.Expr, vars *scope) {
	for i, operand := range operands {
		if path := t.pathText(operand, vars); isDataPath(path) {
			t.sums = append(t.sums, arithmetic{function, path, operands[1-i]})
		}
	}
}

// warning is about the first calculation that fails for every usual number in the data.
func (t *term) warning(checked *ast.AST) string {
	for _, sum := range t.sums {
		path, other := expr.Shorten(sum.path), checked.GetType(sum.other.ID()).Kind()
		switch {
		case sum.function == operators.Modulo:
			return fmt.Sprintf("a number at %s is a double, and %% takes ints, so this is an error; convert it with int()", path)
		case other != types.IntKind && other != types.UintKind:
			continue
		}
		remedy := "convert one side with int() or double()"
		if v, ok := constant(sum.other); ok {
			text, _ := v.AsText()
			remedy = fmt.Sprintf("write %s.0, or convert the number with int()", text)
		}
		return fmt.Sprintf("a number at %s is a double, and %s does not mix a double with an int, so this is an error; %s", path, functionName(sum.function), remedy)
	}
	return ""
}
