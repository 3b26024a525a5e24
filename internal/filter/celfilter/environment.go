package celfilter

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"cel.dev/cel-go/parser"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// An environment is cel-go's parser, checker and planner, which all expressions share. They are put together here, and
// not used through a cel.Env, because that has only the slower of the two parsers and keeps more for each program.
type environment struct {
	parser   *parser.Parser
	checker  *checker.Env
	planner  interpreter.Interpreter
	bindings interpreter.Dispatcher
	types    types.Provider
	factory  ast.ExprFactory
	costs    map[string]*cost
	// functions has the names that a user may call, those of macros included.
	functions []string
}

// The checker knows a part of the event by one of these names, which gives its type and no more.
const (
	anyVariable        = "@any"
	stringVariable     = "@string"
	timeVariable       = "@time"
	attributesVariable = "@attributes"
)

// sharedEnvironment is built at the first CEL filter, so that nothing else waits for it.
var sharedEnvironment = sync.OnceValue(func() *environment {
	env, err := newEnvironment()
	if err != nil {
		panic(fmt.Sprintf("celfilter: cel-go refuses its own libraries: %v", err))
	}
	return env
})

func newEnvironment() (*environment, error) {
	libraries, err := cel.NewEnv(cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Math(), ext.Network(), ext.Encoders(),
		ext.Bindings(), ext.TwoVarComprehensions())
	if err != nil {
		return nil, err
	}
	env := &environment{bindings: interpreter.NewDispatcher(), types: libraries.CELTypeProvider(), factory: ast.NewExprFactory(), costs: costs()}

	// The maps that these two build would be iterated in a different order each time.
	macros := slices.DeleteFunc(libraries.Macros(), func(m cel.Macro) bool { return strings.HasPrefix(m.Function(), "transformMap") })
	for _, m := range macros {
		env.functions = append(env.functions, m.Function())
	}
	env.parser, err = parser.NewParser(parser.Macros(macros...), parser.EnablePrattParser(true), parser.EnableOptionalSyntax(true),
		parser.EnableVariadicOperatorASTs(true), parser.MaxRecursionDepth(expr.MaxNesting+1), parser.ErrorRecoveryLimit(1))
	if err != nil {
		return nil, err
	}

	if env.checker, err = checker.NewEnv(libraries.Container, env.types, checker.CrossTypeNumericComparisons(true)); err != nil {
		return nil, err
	}
	for name, declaration := range libraries.Functions() {
		if env.costs[name] == nil {
			continue
		}
		if err := env.declare(declaration); err != nil {
			return nil, err
		}
	}
	slices.Sort(env.functions)

	adapter := libraries.CELTypeAdapter()
	env.planner = interpreter.NewInterpreter(env.bindings, libraries.Container, env.types, adapter,
		interpreter.NewAttributeFactory(libraries.Container, adapter, env.types))
	return env, env.checker.AddIdents(
		decls.NewVariable(anyVariable, types.DynType),
		decls.NewVariable(stringVariable, types.StringType),
		decls.NewVariable(timeVariable, types.TimestampType),
		decls.NewVariable(attributesVariable, types.NewMapType(types.StringType, types.DynType)))
}

func (env *environment) declare(function *decls.FunctionDecl) error {
	if !strings.ContainsAny(function.Name(), "_@") {
		env.functions = append(env.functions, function.Name())
	}
	bindings, err := function.Bindings()
	if err != nil {
		return err
	}
	if err := env.bindings.Add(bindings...); err != nil {
		return err
	}
	return env.checker.AddFunctions(function)
}
