package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/transform/jq"
	"github.com/eventbus/eventbus/pkg/event"
)

// Limits on a transformer, which bound the memory that it holds and the time to compile it.
const (
	maxSize         = 256 << 10
	maxNesting      = 64
	maxVariables    = 256
	maxSteps        = 256 // those inside array_foreach included
	maxArguments    = 256 // of one command
	maxPlaceholders = 1000
)

// Compile checks a transformer, given as JSON. It returns nil for one that is absent or has no parts. The error is an
// *event.InputError.
func Compile(transformer []byte) (*Transformer, error) { return new(compiler).transformer(transformer) }

// CompileForTenant also bounds the time that regular expressions take to parse. Others' transformers have been accepted
// without that limit, and so stay free of it.
func CompileForTenant(transformer []byte) (*Transformer, error) {
	return (&compiler{boundsPatterns: true}).transformer(transformer)
}

func (c *compiler) transformer(transformer []byte) (*Transformer, error) {
	if len(transformer) > maxSize {
		return nil, refuse("", "the transformer has %d bytes and the limit is %d; shorten it", len(transformer), maxSize)
	}
	text := jsonscan.Trim(string(transformer))
	if text == "" || text == "null" {
		return nil, nil
	}
	if err := jsonscan.Validate(text, maxNesting); err != nil {
		return nil, refuse("", "the transformer cannot be read as JSON: %v", err)
	}
	parts, err := fields("", text, "a transformer", "define", "pipeline", "template", "template_type", "jq")
	if err != nil {
		return nil, err
	}
	var t Transformer
	if t.define, err = c.define(parts["define"]); err != nil {
		return nil, err
	}
	if t.pipeline, err = c.pipeline(parts["pipeline"]); err != nil {
		return nil, err
	}
	for i := range t.pipeline {
		t.pipeline[i].addReach(&t.reach, true)
	}
	if t.template, err = c.template(parts["template"], parts["template_type"]); err != nil {
		return nil, err
	}
	if t.program, err = program(parts["jq"]); err != nil {
		return nil, err
	}
	if t.pipeline == nil && t.template == nil && t.program == nil {
		return nil, nil
	}
	t.variables, t.warnings = c.variables, c.warnings()
	return &t, nil
}

// compiler holds what one part of a transformer needs to know of those before it.
type compiler struct {
	variables []string
	// fromMember says of each variable whether a path into the data defines it.
	fromMember   []bool
	passages     []passage
	steps        int
	placeholders int
	patternWork  int

	boundsPatterns bool
}

func refuse(pointer, format string, arguments ...any) error {
	return &event.InputError{Pointer: pointer, Detail: fmt.Sprintf(format, arguments...)}
}

// locate places err at pointer. Its column, if it has one, counts from after the given number of characters.
func locate(err error, pointer string, skipped int) error {
	refusal, ok := errors.AsType[*event.InputError](err)
	if !ok {
		return &event.InputError{Pointer: pointer, Detail: err.Error()}
	}
	refusal.Pointer = pointer
	if refusal.Column > 0 {
		refusal.Column += skipped
	}
	return refusal
}

// fields returns the members of an object that are not null, and refuses unknown and repeated ones.
func fields(pointer, object, what string, known ...string) (map[string]string, error) {
	list := strings.Join(known, ", ")
	if object[0] != '{' {
		return nil, refuse(pointer, "%s is an object with the fields %s, and this is %s", what, list, jsonscan.Describe(object))
	}
	found := map[string]string{}
	for name, value := range jsonscan.Members(object) {
		switch {
		case !slices.Contains(known, name):
			return nil, refuse(jsonscan.Pointer(pointer, name), "%s has no field %.80q; %s", what, name, suggest.Remedy(name, known, "its fields are "+list))
		case found[name] != "":
			return nil, refuse(jsonscan.Pointer(pointer, name), "%q is given twice; keep one", name)
		case value != "null":
			found[name] = value
		}
	}
	return found, nil
}

func (c *compiler) define(object string) (*reader, error) {
	if object == "" {
		return nil, nil
	}
	if object[0] != '{' {
		return nil, refuse("/define", `define is an object such as {"login": "$.data.sender.login"}, and this is %s`, jsonscan.Describe(object))
	}
	var values reader
	for name, value := range jsonscan.Members(object) {
		pointer := jsonscan.Pointer("/define", name)
		switch {
		case !isName(name):
			return nil, refuse(pointer, "the name of a variable holds only letters, digits, _ and -; rename %.80q", name)
		case slices.Contains(c.variables, name):
			return nil, refuse(pointer, "%.80q is defined twice; keep one", name)
		case len(c.variables) == maxVariables:
			return nil, refuse(pointer, "there are more than %d variables; use paths in place of some", maxVariables)
		}
		o, err := c.operand(value)
		if err != nil {
			return nil, locate(err, pointer, 0)
		}
		if o.form == variableForm {
			return nil, refuse(pointer, "a variable is defined by a path or a constant, not by another variable; repeat the path")
		}
		values.add(o)
		c.variables, c.fromMember = append(c.variables, name), append(c.fromMember, len(o.path.Steps()) > 0)
		c.noteConstant(pointer, o, value)
	}
	return &values, nil
}

func program(value string) (*jq.Program, error) {
	if value == "" || value == `""` {
		return nil, nil
	}
	if value[0] != '"' {
		return nil, refuse("/jq", `jq is a program in a string, such as ".data |= {id}", and this is %s`, jsonscan.Describe(value))
	}
	p, err := jq.Compile(jsonscan.Unquote(value))
	if err != nil {
		return nil, locate(err, "/jq", 0)
	}
	return p, nil
}
