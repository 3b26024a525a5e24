// Package eventtype checks the data of events against a JSON Schema, and says which paths a schema rules out.
//
// The jsonschema library compiles a schema and applies its keywords. This package bounds what both may cost, keeps the
// library from loading anything, and turns its trees of errors into one pointer and one reason.
package eventtype

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/filter/regex"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// schemaPointer is where a schema is in the body that declares a type.
	schemaPointer = "/schema"
	// baseURL is what the library knows a schema by. Nothing can be loaded from its scheme.
	baseURL = "eventbus:///schema"

	// maxPatternWork bounds the compiling of all the patterns of a schema together.
	maxPatternWork = 4 * regex.MaxWork
	// compileValueWork is what compiling counts for each value of a schema.
	compileValueWork = 20_000
)

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	root     *jsonschema.Schema
	warnings []resource.Fault
	// tracksEvaluated says that the schema has unevaluatedProperties or unevaluatedItems, for which the library keeps
	// a set of each container's members.
	tracksEvaluated bool

	// checkers holds the idle ones, each with its own copy of the subschemas.
	checkers sync.Pool
}

// Compile reads a schema of draft 4, 6, 7, 2019-09 or 2020-12, and takes one that names none for the last. The error is
// an *event.InputError whose pointer begins with /schema. If the meter stops, the result means nothing.
func Compile(text []byte, meter *cpu.Meter) (*Schema, error) {
	doc, problem := readDocument(string(text))
	if problem != nil {
		return nil, problem
	}
	// The library cannot be interrupted, so it is counted as one step.
	if !meter.Spend(compileValueWork * doc.values) {
		return nil, refuse("", "compiling the schema was cut short; try again")
	}
	roots, err := compileRoots(doc)
	if err != nil {
		return nil, doc.explain(err)
	}
	all, problem := subschemas(roots)
	if problem == nil {
		problem = checkSubschemas(all, doc)
	}
	if problem != nil {
		return nil, problem
	}
	s := &Schema{root: roots[0], tracksEvaluated: slices.ContainsFunc(all, hasUnevaluated)}
	s.warnings = s.lint(all, doc, meter)
	return s, nil
}

// Warnings lists what the schema says that its author is unlikely to have meant.
func (s *Schema) Warnings() []resource.Fault { return s.warnings }

// refuse takes a pointer within the schema.
func refuse(pointer, format string, args ...any) *event.InputError {
	return &event.InputError{Pointer: schemaPointer + pointer, Detail: fmt.Sprintf(format, args...)}
}

// compileRoots returns the schema, and then its definitions. The library would pass over one that is not used yet, with
// whatever is wrong in it.
func compileRoots(doc *document) ([]*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(noLoader{})
	c.UseRegexpEngine((&patterns{compiled: map[string]pattern{}}).compile)
	if err := c.AddResource(baseURL, doc.root); err != nil {
		return nil, err
	}
	root, err := c.Compile(baseURL)
	if err != nil {
		return nil, err
	}
	roots := []*jsonschema.Schema{root}
	for _, keyword := range []string{"$defs", "definitions"} {
		definitions, _ := doc.at("/" + keyword).(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(definitions)) {
			definition, err := c.Compile(baseURL + "#/" + keyword + "/" + url.PathEscape(jsonscan.Pointer("", name)[1:]))
			if err != nil {
				return nil, err
			}
			roots = append(roots, definition)
		}
	}
	return roots, nil
}

// noLoader takes the place of the library's own, which opens files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// pointerOf returns the pointer in a location that the library gives, and reports whether that is within the schema.
func pointerOf(location string) (pointer string, within bool) {
	address, fragment, _ := strings.Cut(location, "#")
	pointer, err := url.PathUnescape(fragment)
	return pointer, err == nil && address == baseURL
}

// patterns compiles the regular expressions of one schema, each once.
type patterns struct {
	compiled map[string]pattern
	work     int
}

var errPatternsTooCostly = fmt.Errorf("brings the schema's patterns past the limit of about %d ms to compile; use fewer repeats and Unicode classes", maxPatternWork>>20)

func (p *patterns) compile(source string) (jsonschema.Regexp, error) {
	if known, ok := p.compiled[source]; ok {
		return known, nil
	}
	compiled, _, err := regex.Compile(source, func(work int) bool {
		p.work += work
		return p.work <= maxPatternWork
	})
	if p.work > maxPatternWork {
		return nil, errPatternsTooCostly
	}
	if err != nil {
		return nil, err
	}
	p.compiled[source] = pattern{Pattern: compiled}
	return p.compiled[source], nil
}

// A pattern is a regular expression as the library calls it. Those in a compiled Schema have no budget, and are never
// run: whoever searches makes a copy with its own.
type pattern struct {
	*regex.Pattern
	budget *budget
}

func (p pattern) MatchString(text string) bool { return p.Match(text, p.budget) }

func countedOn(b *budget, compiled jsonschema.Regexp) pattern {
	return pattern{compiled.(pattern).Pattern, b}
}
