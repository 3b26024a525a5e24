package celfilter

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/containers"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/suggest"
)

// rewrite readies e for the checker. It replaces each path with a variable of that path's type, and refuses the names
// that mean nothing. It returns the work of the nodes that do not count their own, with depth loops around e.
func (t *term) rewrite(e ast.Expr, vars *scope, depth int) (work int) {
	t.terms++
	work = nodeWork + scopeWork*depth
	path, isPath := t.pathOf(e, vars)
	if isPath {
		t.noteNamed(path)
	}
	if isPath && !path.HasWildcard() {
		t.replace(e, path, variableFor(path))
		return work
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return textBytes(e.AsLiteral()) / comparedBytes
	case ast.IdentKind:
		if name := e.AsIdent(); isAttributes(e, vars) {
			t.replace(e, eventpath.Path{}, attributesVariable)
		} else if vars.find(name) == nil && !t.isType(name) {
			t.refuseName(e.ID(), name)
		}
	case ast.SelectKind:
		if name, ok := containers.ToQualifiedName(e); ok && t.isType(name) {
			return 0
		}
		selection := e.AsSelect()
		t.checkMember(selection.Operand(), selection.FieldName(), vars)
		work += len(selection.FieldName())/comparedBytes + t.rewrite(selection.Operand(), vars, depth)
	case ast.CallKind:
		work += t.rewriteCall(e, vars, depth)
	case ast.ListKind:
		if len(e.AsList().OptionalIndices()) > 0 {
			t.refuse(e.ID(), noOptionalItems)
		}
		for _, element := range e.AsList().Elements() {
			work += t.rewriteErased(element, vars, depth)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			if entry.AsMapEntry().IsOptional() {
				t.refuse(e.ID(), noOptionalItems)
			}
			work += t.rewrite(entry.AsMapEntry().Key(), vars, depth) + t.rewriteErased(entry.AsMapEntry().Value(), vars, depth)
			t.countKey(entry.AsMapEntry().Key())
		}
	case ast.ComprehensionKind:
		work += t.rewriteLoop(e.AsComprehension(), vars, depth)
	default:
		t.refuse(e.ID(), "there are no message types here; a map is written as {'key': value}")
	}
	return work
}

// noOptionalItems refuses what a filter has little use for, and cel-go's error for which would print a value of any size.
const noOptionalItems = "a list or a map cannot have an item that starts with ?; give the value a default with orValue()"

// noteNamed lists a path that the term names, unless one that is listed goes on from it.
func (t *term) noteNamed(path eventpath.Path) {
	const maxNamed = 16
	text := path.String()
	goesOn := func(other eventpath.Path) bool {
		rest, ok := strings.CutPrefix(other.String(), text)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	}
	// The variable of a loop may as well be a key of a map, which has no path.
	if len(t.named) < maxNamed && !strings.HasSuffix(text, "[*]") && !slices.ContainsFunc(t.named, goesOn) {
		t.named = append(t.named, path)
	}
}

func (t *term) replace(e ast.Expr, path eventpath.Path, variable string) {
	e.SetKindCase(t.env.factory.NewIdent(e.ID(), variable))
	t.reads[e.ID()] = path
}

func (t *term) rewriteCall(e ast.Expr, vars *scope, depth int) (work int) {
	call := e.AsCall()
	function, operands := call.FunctionName(), operandsOf(call)
	if call.IsMemberFunction() {
		if namespace := call.Target().AsIdent(); t.env.costs[namespace+"."+function] != nil {
			function, operands = namespace+"."+function, call.Args()
		} else if slices.Contains(namespaces, namespace) && t.env.costs[function] == nil {
			function = namespace + "." + function
		}
	}
	if t.env.costs[function] == nil {
		t.refuseFunction(e.ID(), function)
		return 0
	}
	isSelection := function == operators.Index || function == operators.OptIndex || function == operators.OptSelect
	switch {
	case isSelection:
		key, isKey := constantText(operands[1])
		if isKey || !isAttributes(operands[0], vars) {
			t.checkMember(operands[0], key, vars)
		}
	case function == "orValue":
		if path, ok := parsePath(t.optionalPathText(call.Target(), vars)); ok {
			t.noteNamed(path)
		}
	case isArithmetic(function):
		t.noteArithmetic(function, operands, vars)
	case function == "matches" && len(operands) == 2:
		if p := t.constantPattern(operands[1]); p.pattern != nil {
			t.searches[e.ID()] = p.pattern
		}
	case slices.Contains(timeParts, function) && len(operands) == 2:
		t.checkZone(operands[1])
	}

	// The checker orders an int against a double, but would not let them be equal.
	mixesNumbers := (function == operators.Equals || function == operators.NotEquals) && mayBeNumber(operands[0], vars) && mayBeNumber(operands[1], vars) ||
		function == operators.In && mayBeNumber(operands[0], vars)
	nestsType := function == "type" || strings.HasPrefix(function, "optional.of")
	for _, operand := range operands {
		if nestsType {
			work += t.rewriteErased(operand, vars, depth)
		} else {
			work += t.rewrite(operand, vars, depth)
		}
	}
	if mixesNumbers {
		t.erase(operands[0])
	}
	if isSelection {
		t.countKey(operands[1])
	}
	return work
}

// namespaces are the words before the dot in functions such as sets.contains, those that are not enabled included.
var namespaces = []string{"base64", "cel", "json", "lists", "math", "optional", "regex", "sets", "strings"}

// numberFunctions give a number, as do arithmetic, the parts of a time and those of math.
var numberFunctions = []string{"int", "uint", "double", "size", "indexOf", "lastIndexOf", "family", "prefixLength", operators.Negate}

// mayBeNumber reports whether e is written as a number, a function that gives one, or a variable of a loop or a binding.
func mayBeNumber(e ast.Expr, vars *scope) bool {
	switch e.AsLiteral().(type) {
	case types.Int, types.Uint, types.Double:
		return true
	}
	function := e.AsCall().FunctionName()
	return isArithmetic(function) || slices.Contains(numberFunctions, function) || slices.Contains(timeParts, function) ||
		strings.HasPrefix(function, "math.") || e.AsCall().Target().AsIdent() == "math" || vars.find(e.AsIdent()) != nil
}

func (t *term) rewriteLoop(loop ast.ComprehensionExpr, vars *scope, depth int) (work int) {
	const startLoopWork = 4 * nodeWork
	// A macro that binds a name to a value does so with a loop over nothing, whose accumulator is that name.
	isBinding := loop.LoopCondition().AsLiteral() == types.False
	t.binds = t.binds || isBinding
	if path, ok := t.pathOf(loop.IterRange(), vars); ok {
		t.checkContainer(loop.IterRange(), path, "")
	}
	inner := t.within(loop, vars)
	work = startLoopWork + t.rewrite(loop.IterRange(), vars, depth) + t.rewrite(loop.AccuInit(), vars, depth) +
		t.rewrite(loop.Result(), &scope{name: loop.AccuVar(), outer: vars}, depth+1)
	t.rounds[loop.LoopStep().ID()] = t.rewrite(loop.LoopCondition(), inner, depth+1) + t.rewrite(loop.LoopStep(), inner, depth+1)
	return work
}

// rewriteErased is rewrite for a value whose type would become part of another. Types that nest can double with each
// loop, as in [1].map(x, {x: x}).map(x, {x: x}), and the checker's time with them, so such a value is made dyn.
func (t *term) rewriteErased(e ast.Expr, vars *scope, depth int) (work int) {
	work = t.rewrite(e, vars, depth)
	if _, isRead := t.reads[e.ID()]; !isRead && e.Kind() != ast.LiteralKind {
		t.erase(e)
	}
	return work
}

// countKey passes a key that is no constant through a call, which counts the work of hashing it.
func (t *term) countKey(key ast.Expr) {
	if key.Kind() != ast.LiteralKind {
		t.erase(key)
	}
}

// erase turns e into dyn(e). The node within takes over the ID, and with it the position and all that is noted of e.
func (t *term) erase(e ast.Expr) {
	id, inner := e.ID(), t.env.factory.NewUnspecifiedExpr(e.ID())
	inner.SetKindCase(e)
	t.lastAddedID--
	if position, ok := t.positions.GetOffsetRange(id); ok {
		t.positions.SetOffsetRange(t.lastAddedID, position)
	}
	e.SetKindCase(t.env.factory.NewUnspecifiedExpr(id))
	e.RenumberIDs(func(int64) int64 { return t.lastAddedID })
	e.SetKindCase(t.env.factory.NewCall(t.lastAddedID, "dyn", inner))
}

// checkMember refuses a key that the container cannot have.
func (t *term) checkMember(container ast.Expr, key string, vars *scope) {
	if isAttributes(container, vars) && !isAttributeName(key) {
		t.refuseName(container.ID(), key)
	} else if path, ok := t.pathOf(container, vars); ok {
		t.checkContainer(container, path, key)
	}
}

// checkContainer refuses an attribute that is used as a list or a map, which is a path that lacks its "data.".
func (t *term) checkContainer(e ast.Expr, path eventpath.Path, key string) {
	name, isAttribute := path.Attribute()
	if !isAttribute {
		return
	}
	meant := "data." + name
	if key != "" {
		meant += eventpath.KeyStep(key)
	}
	t.refuse(e.ID(), "%s is an attribute, and has no members or elements; for a member of the data, write %s", expr.Shorten(name), expr.Shorten(meant))
}

func (t *term) refuseName(id int64, name string) {
	name = expr.Shorten(name)
	switch lower := strings.ToLower(name); {
	case name == "data":
		t.refuse(id, "the data is no attribute; write data alone")
	case slices.Contains([]string{"true", "false", "null", "data", "ce", "message"}, lower):
		t.refuse(id, "%q is not known; write %s", name, lower)
	case isAttributeName(lower):
		t.refuse(id, "%q is no attribute, whose names are in lower case; write %s, or %s for a member of the data", name, lower, "data"+eventpath.KeyStep(name))
	default:
		t.refuse(id, "%q is no attribute, whose names hold only letters and digits; for a member of the data, write %s", name, "data"+eventpath.KeyStep(name))
	}
}

func (t *term) refuseFunction(id int64, name string) {
	if slices.Contains(t.env.functions, name) {
		t.refuse(id, "%s() does not take these arguments; write it as in has(data.key) or data.list.exists(x, x > 1)", name)
		return
	}
	name = expr.Shorten(name)
	t.refuse(id, "there is no function %q; %s", name, suggest.Remedy(name, t.env.functions, "docs/cel.md lists those that there are"))
}

func (t *term) checkZone(e ast.Expr) {
	if name, ok := constantText(e); ok && isZoneName(name) && t.err == nil {
		if _, err := loadZone(name); err != nil {
			t.refuse(e.ID(), "%v", err)
		}
	}
}
