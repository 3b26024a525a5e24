package transform

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/transform/splice"
)

// A form is a way to write an operand.
type form uint8

const (
	constantForm form = iota
	pathForm
	variableForm
)

// An operand says where a value comes from.
type operand struct {
	form     form
	written  string // a path or a variable, for messages; a constant's JSON text
	path     eventpath.Path
	variable int
	// fromMember marks a variable that is defined by a path into the data.
	fromMember bool
}

// operand reads an argument of a command, or the definition of a variable.
func (c *compiler) operand(value string) (operand, error) {
	if value[0] != '"' {
		return operand{written: value}, nil
	}
	text := jsonscan.Unquote(value)
	if escaped, ok := strings.CutPrefix(text, `\`); ok && (isPath(escaped) || strings.HasPrefix(escaped, "<")) {
		return operand{written: quote(escaped)}, nil
	}
	reference := strings.TrimSpace(text)
	if isPath(reference) {
		return pathOperand(reference)
	}
	inner, opened := strings.CutPrefix(reference, "<")
	inner, closed := strings.CutSuffix(inner, ">")
	switch {
	case opened && closed && strings.HasPrefix(inner, "$."):
		return operand{}, fmt.Errorf("outside a template a path has no < and >; write %.80q", inner)
	case !opened || !closed || !isName(inner):
		return operand{written: value}, nil
	}
	if o, ok := c.variable(inner); ok {
		return o, nil
	}
	return operand{}, fmt.Errorf("there is no variable %.80q; %s", inner,
		suggest.Remedy(inner, c.variables, "add it to define, or put a backslash before the < to mean that text"))
}

func (c *compiler) variable(name string) (operand, bool) {
	i := slices.Index(c.variables, name)
	return operand{form: variableForm, written: "<" + name + ">", variable: i, fromMember: i >= 0 && c.fromMember[i]}, i >= 0
}

func isName(text string) bool { return text != "" && !strings.ContainsFunc(text, notInName) }

func notInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

func isPath(text string) bool { return strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "@.") }

// pathOperand reads "$." and a path, or "@." and a path below the data.
func pathOperand(text string) (operand, error) {
	full := text[len("$."):]
	if text[0] == '@' {
		full = "data." + full
	}
	path, err := eventpath.Parse(full)
	if err != nil {
		return operand{}, locate(err, "", len(text)-len(full))
	}
	return operand{form: pathForm, written: text, path: path}, nil
}

// inData reports whether o is a path to the data or into it.
func (o *operand) inData() bool {
	_, isAttribute := o.path.Attribute()
	return o.form == pathForm && !isAttribute
}

// value returns the operand's value, or "" if it is missing.
func (o *operand) value(d *draft) (string, error) {
	value := o.written
	switch o.form {
	case pathForm:
		return d.get(o.path)
	case variableForm:
		value = d.variables[o.variable]
	}
	return value, d.spend(len(value))
}

// A reader gets the values of many operands with one pass over the data.
type reader struct {
	operands []operand
	tree     splice.Tree
}

func (r *reader) add(o operand) (slot int) {
	slot = len(r.operands)
	r.operands = append(r.operands, o)
	if inTree(&o) {
		r.tree.Add(o.path.Steps(), slot)
	}
	return slot
}

func inTree(o *operand) bool { return len(o.path.Steps()) > 0 && !o.path.HasWildcard() }

func (r *reader) read(d *draft) ([]string, error) {
	values := make([]string, len(r.operands))
	size := 0
	for i := range r.operands {
		if o := &r.operands[i]; !inTree(o) {
			var err error
			if values[i], err = o.value(d); err != nil {
				return nil, err
			}
			// Unlike the others, these values may be copies.
			size += len(values[i])
			if size > maxHeld {
				return nil, errHeld
			}
		}
	}
	if err := d.descend(d.data.Bytes, r.tree.Depth()); err != nil {
		return nil, err
	}
	r.tree.Read(d.json(), func(slot int, value string, rest []eventpath.Step) {
		if len(rest) > 0 && d.spend(len(value)) == nil && d.descend(value, len(rest)) == nil {
			value = splice.Get(value, rest)
		}
		values[slot] = present(value)
	})
	return values, d.spend(len(d.data.Bytes))
}
