package celfilter

import (
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/eventbus/eventbus/internal/eventpath"
)

// A scope is a variable of a loop or a binding, and through outer the others that are visible with it.
type scope struct {
	name string
	// elements is the [*] path of the values that the variable takes if it goes through a list in the data, or "".
	elements string
	outer    *scope
}

func (s *scope) find(name string) *scope {
	for s != nil && s.name != name {
		s = s.outer
	}
	return s
}

// within returns the scope of the body of a loop.
func (c *compiler) within(loop ast.ComprehensionExpr, outer *scope) *scope {
	inner := &scope{name: loop.IterVar(), outer: &scope{name: loop.AccuVar(), outer: outer}}
	if loop.HasIterVar2() {
		return &scope{name: loop.IterVar2(), outer: inner}
	}
	// Each use of the variable keeps a copy of this path, so a long one goes without hints.
	const maxLength, maxSteps = 128, 8
	if list := c.pathText(loop.IterRange(), outer); isDataPath(list) && len(list) <= maxLength && strings.Count(list, ".")+strings.Count(list, "[") <= maxSteps {
		inner.elements = list + "[*]"
	}
	return inner
}

// pathOf returns the path that e reads, if it does nothing else. The variable of a loop over the data gives one with [*].
func (c *compiler) pathOf(e ast.Expr, vars *scope) (eventpath.Path, bool) {
	return parsePath(c.pathText(e, vars))
}

func parsePath(text string) (eventpath.Path, bool) {
	if text == "" {
		return eventpath.Path{}, false
	}
	path, err := eventpath.Parse(text)
	return path, err == nil
}

// pathText is pathOf as text, which is "" for an expression that is no path.
func (c *compiler) pathText(e ast.Expr, vars *scope) string {
	switch e.Kind() {
	case ast.IdentKind:
		name := e.AsIdent()
		if v := vars.find(name); v != nil {
			return v.elements
		}
		if name == "data" || isAttributeName(name) && !isAttributes(e, vars) && !c.isType(name) {
			return name
		}
	case ast.SelectKind:
		if selection := e.AsSelect(); !selection.IsTestOnly() {
			return c.memberText(selection.Operand(), selection.FieldName(), vars)
		}
	case ast.CallKind:
		if call := e.AsCall(); call.FunctionName() == operators.Index {
			return c.indexText(call.Args()[0], call.Args()[1], vars)
		}
	}
	return ""
}

func (c *compiler) indexText(container, index ast.Expr, vars *scope) string {
	switch index := index.AsLiteral().(type) {
	case types.String:
		return c.memberText(container, string(index), vars)
	case types.Int:
		// A negative index is an error in CEL, and counts from the end in a path.
		if list := c.pathText(container, vars); isDataPath(list) && index >= 0 {
			return list + "[" + strconv.FormatInt(int64(index), 10) + "]"
		}
	}
	return ""
}

func (c *compiler) memberText(container ast.Expr, key string, vars *scope) string {
	if isAttributes(container, vars) && isAttributeName(key) {
		return key
	}
	if object := c.pathText(container, vars); isDataPath(object) {
		return object + eventpath.KeyStep(key)
	}
	return ""
}

func isDataPath(text string) bool {
	rest, ok := strings.CutPrefix(text, "data")
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// isAttributes reports whether e is the map of all attributes.
func isAttributes(e ast.Expr, vars *scope) bool {
	name := e.AsIdent()
	return (name == "ce" || name == "message") && vars.find(name) == nil
}

// isType reports whether a name is one of CEL's types. The type of types gives way to the attribute.
func (c *compiler) isType(name string) bool {
	_, found := c.env.types.FindIdent(name)
	return found && name != "type"
}

// isAttributeName reports whether an event can have an attribute of that name.
func isAttributeName(name string) bool {
	return name != "" && name != "data" && !strings.ContainsFunc(name, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
}

// variableFor returns the name by which the checker knows the type at a path.
func variableFor(path eventpath.Path) string {
	switch name, _ := path.Attribute(); name {
	case "specversion", "id", "source", "type", "subject", "datacontenttype", "dataschema":
		return stringVariable
	case "time":
		return timeVariable
	}
	return anyVariable
}
