package eventtype

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// What a check counts, in units of about a nanosecond.
const (
	// subschemaWork is for applying one subschema, and depthWork for each level above its value, which an error copies.
	subschemaWork, depthWork = 600, 16
	// memberWork is for passing one member of an object, or looking for one. A skipped element counts as much.
	memberWork = 60
	// evaluatedWork is for one entry in a set of what is not evaluated yet.
	evaluatedWork = 200
)

// What a check counts as memory: for a subschema that is being applied, for a guard with its copy, and for an entry in such a set.
const frameBytes, guardBytes, evaluatedBytes = 3 << 10, 2 << 10, 80

// A checker runs the library on a copy of a schema in which a guard stands before every subschema. The library gives its
// extensions nothing by which to tell one run from another, so each run at a time needs a checker of its own. The copy
// is made as far as data reaches it.
type checker struct {
	schema *Schema
	budget budget
	root   *jsonschema.Schema
	copies map[*jsonschema.Schema]*guarded
	guards int
	// frames has an entry for each subschema that is being applied.
	frames []frame
}

// A frame remembers the first member or element that has failed. Later ones cannot change the verdict or the report.
type frame struct {
	failed bool
	step   string
}

func newChecker(s *Schema) *checker {
	c := &checker{schema: s, copies: map[*jsonschema.Schema]*guarded{}}
	c.root = c.guard(s.root, toSameValue)
	return c
}

func (c *checker) check(value any) *Violation {
	c.budget.hold(guardBytes * c.guards)
	if tree, failed := errors.AsType[*jsonschema.ValidationError](c.root.Validate(value)); failed {
		return summarize(tree).violation()
	}
	return nil
}

// reset lets go of the data, whose keys are in the frames.
func (c *checker) reset() {
	clear(c.frames[:cap(c.frames)])
	c.frames = c.frames[:0]
}

// A guarded is the copy of one subschema, with what applying it costs.
type guarded struct {
	*jsonschema.Schema
	// nameWork is for the names that it looks for in an object.
	nameWork int
	// fractions is how many fractions it makes of a number, apart from those for its constants.
	fractions   int
	constants   constants
	uniqueItems bool
}

func (c *checker) copyOf(s *jsonschema.Schema) *guarded {
	if g := c.copies[s]; g != nil {
		return g
	}
	guardsBefore := c.guards
	g := &guarded{Schema: withSubschemas(s, c.guard), nameWork: memberWork * namesIn(s), constants: constantsOf(s), uniqueItems: s.UniqueItems}
	// The library would check formats for the older drafts only. Its search for repeats can be made quadratic.
	g.Format, g.UniqueItems = nil, false
	if isOnlyReference(s) {
		g.Const = nil
	}
	if s.Pattern != nil {
		g.Pattern = countedOn(&c.budget, s.Pattern)
	}
	counted := make(map[jsonschema.Regexp]*jsonschema.Schema, len(g.PatternProperties))
	for p, sub := range g.PatternProperties {
		counted[countedOn(&c.budget, p)] = sub
	}
	g.PatternProperties = counted
	for _, needed := range []bool{
		s.Types != nil && slices.Contains(s.Types.ToStrings(), "integer"), s.MultipleOf != nil,
		s.Minimum != nil || s.Maximum != nil || s.ExclusiveMinimum != nil || s.ExclusiveMaximum != nil,
	} {
		if needed {
			g.fractions++
		}
	}
	c.copies[s] = g
	c.budget.hold(guardBytes * (c.guards - guardsBefore))
	return g
}

func namesIn(s *jsonschema.Schema) int {
	names := len(s.Required) + len(s.DependentSchemas)
	for _, required := range s.DependentRequired {
		names += 1 + len(required)
	}
	for _, dependency := range s.Dependencies {
		required, _ := dependency.([]string)
		names += 1 + len(required)
	}
	return names
}

// A guard is an extension of the library that applies one subschema. It counts the work first, and afterwards cuts the
// tree of errors down to one, so that neither time nor memory can grow unseen.
type guard struct {
	checker  *checker
	original *jsonschema.Schema
	role     role
	target   *guarded // It is nil until data reaches it.
}

func (c *checker) guard(s *jsonschema.Schema, r role) *jsonschema.Schema {
	c.guards++
	// In draft 6 the library does least for a schema that has no keywords.
	return &jsonschema.Schema{DraftVersion: 6, Location: s.Location, Extensions: []jsonschema.SchemaExt{&guard{checker: c, original: s, role: r}}}
}

// errUnreported stands for any failure of which only the verdict counts.
var errUnreported = &jsonschema.ValidationError{}

func (g *guard) Validate(ctx *jsonschema.ValidatorContext, value any) {
	c, path := g.checker, ctx.ValueLocation()
	step, isOneOfMany := g.step(path, value)
	parent := len(c.frames) - 1
	if isOneOfMany && c.frames[parent].failed && compareSteps(c.frames[parent].step, step) < 0 {
		c.budget.Spend(subschemaWork/2 + memberWork*children(value))
		return
	}
	tree := g.apply(ctx, value)
	if tree == nil {
		return
	}
	if isOneOfMany {
		c.frames[parent] = frame{true, step}
	}
	// Below not and if, the library's own errors are empty.
	if g.role == toCandidates || tree.ErrorKind == nil {
		ctx.AddErr(errUnreported)
		return
	}
	ctx.AddErr(&jsonschema.ValidationError{ErrorKind: summarize(tree).as(g.role)})
}

// step returns the name or the index of the value, if the subschema is applied to many and all of them must fit.
func (g *guard) step(path []string, value any) (step string, isOneOfMany bool) {
	switch g.role {
	case toManyChildren, toUnevaluated:
		return path[len(path)-1], true
	case toNames:
		return value.(string), true
	}
	return "", false
}

// apply returns nil if the value fits.
func (g *guard) apply(ctx *jsonschema.ValidatorContext, value any) *jsonschema.ValidationError {
	c, path := g.checker, ctx.ValueLocation()
	if g.target == nil {
		g.target = c.copyOf(g.original)
	}
	work, bytes := subschemaWork+depthWork*len(path), frameBytes
	if c.schema.tracksEvaluated {
		work, bytes = work+evaluatedWork*children(value), bytes+evaluatedBytes*children(value)
	}
	c.budget.hold(bytes)
	c.budget.Spend(work + g.target.keywordWork(path, value))

	c.frames = append(c.frames, frame{})
	tree, _ := errors.AsType[*jsonschema.ValidationError](ctx.Validate(g.target.Schema, value, nil))
	c.frames = c.frames[:len(c.frames)-1]
	c.budget.hold(-bytes)

	if array, isArray := value.([]any); isArray && tree == nil && g.target.uniqueItems {
		return c.findRepeat(path, array)
	}
	return tree
}

// keywordWork returns what the library does with a value itself, apart from its subschemas and patterns.
func (s *guarded) keywordWork(path []string, value any) int {
	work := s.constants.comparisonWork(path, value)
	switch value := value.(type) {
	case map[string]any:
		work += s.nameWork + memberWork*len(value)
	case string:
		work += len(value)
	case json.Number:
		if s.fractions > 0 {
			work += s.fractions * workOnNumber(path, value)
		}
	}
	return work
}

func children(value any) int {
	switch value := value.(type) {
	case map[string]any:
		return len(value)
	case []any:
		return len(value)
	}
	return 0
}

// workOnNumber aborts the check at a number that the library must not be given.
func workOnNumber(path []string, n json.Number) int {
	work, ok := numberWork(n)
	if !ok {
		panic(abort{violationAt(path, numberTooLarge)})
	}
	return work
}
