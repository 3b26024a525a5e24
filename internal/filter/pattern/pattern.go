// Package pattern compiles the event patterns of Amazon EventBridge.
package pattern

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxNames, in bytes, bounds the full names of a pattern's fields together. A long key is written once, but is part of
// the name of every field below it.
const maxNames = 256 << 10

// A condition is a field with its list of values, or an $or. Nesting is gone from it: a field has all of its keys.
type condition struct {
	keys         []string
	node         expr.Node
	alternatives []alternative
}

// An alternative is one object of an $or.
type alternative struct {
	start, end int32
	conditions []condition
}

// A compiler counts a pattern against the limits.
type compiler struct{ depth, names, terms, moves int }

// Parse compiles a pattern, given as valid JSON with no white space around it. The error's pointer is within it.
func Parse(source string) (expr.Node, *event.InputError) {
	if source[0] == '"' {
		return expr.Node{}, refuse("expected a pattern, but found a string; write the object itself, without quotes around it")
	}
	var c compiler
	conditions, err := c.object(nil, nil, source, 0)
	if err != nil {
		return expr.Node{}, err
	}
	c.terms = 0
	nodes, err := c.group(conditions, 0)
	return expr.Node{Op: expr.Selector, Lang: expr.Pattern, Text: source, Args: nodes}, err
}

func refuse(format string, args ...any) *event.InputError {
	return &event.InputError{Detail: fmt.Sprintf(format, args...)}
}

func within(key string, err *event.InputError) *event.InputError {
	err.Pointer = jsonscan.Pointer("", key) + err.Pointer
	return err
}

func (c *compiler) count(terms int) *event.InputError {
	c.terms += terms
	if c.terms > expr.MaxTerms {
		return tooManyTerms()
	}
	return nil
}

func tooManyTerms() *event.InputError {
	return refuse("the pattern has more than %d terms, counting a field once for each $or alternative that it is tested with; split it", expr.MaxTerms)
}

// object appends the conditions of an object that is below those keys, and at that offset in the source.
func (c *compiler) object(conditions []condition, keys []string, raw string, offset int) ([]condition, *event.InputError) {
	const expected = `expected fields and their values, such as {"type": ["order.paid"]}, but found %s`
	if raw[0] != '{' {
		return nil, refuse(expected, jsonscan.Describe(raw))
	}
	c.depth++
	if c.depth > expr.MaxNesting {
		return nil, tooDeep()
	}
	given := map[string]bool{}
	for member := range jsonscan.Items(raw) {
		if given[member.Key] {
			return nil, within(member.Key, refuse("the key is given twice; put its values in one list, or use $or"))
		}
		given[member.Key] = true
		var err *event.InputError
		if conditions, err = c.member(conditions, keys, member, offset); err != nil {
			return nil, within(member.Key, err)
		}
	}
	c.depth--
	if len(given) == 0 {
		return nil, refuse(expected, "an empty object")
	}
	return conditions, nil
}

func tooDeep() *event.InputError {
	return refuse("the pattern is nested more than %d deep", expr.MaxNesting)
}

func (c *compiler) member(conditions []condition, keys []string, member jsonscan.Item, offset int) ([]condition, *event.InputError) {
	var next condition
	var err *event.InputError
	if member.Key == "$or" {
		next.node = expr.Node{Op: expr.Or, Lang: expr.Pattern}
		next.alternatives, err = c.alternatives(keys, member.Value, offset+member.ValueStart())
	} else {
		if len(keys)+strings.Count(member.Key, ".") >= expr.MaxNesting {
			return nil, tooDeep()
		}
		next.keys = extend(keys, member.Key)
		if member.Value[0] == '{' {
			return c.object(conditions, next.keys, member.Value, offset+member.ValueStart())
		}
		next.node, err = c.field(next.keys, member.Value)
	}
	next.node.Start, next.node.End = int32(offset+member.Start), int32(offset+member.End)
	return append(conditions, next), err
}

// aliases lets a rule be pasted as it is written for EventBridge's own envelope.
var aliases = map[string]string{"detail": "data", "detail-type": "type"}

// extend returns keys followed by the parts of a key that may have dots.
func extend(keys []string, key string) []string {
	extended := slices.Concat(keys, strings.Split(key, "."))
	if name, ok := aliases[extended[0]]; ok {
		extended[0] = name
	}
	return extended
}

func (c *compiler) alternatives(keys []string, raw string, offset int) ([]alternative, *event.InputError) {
	var alternatives []alternative
	if raw[0] == '[' {
		for element := range jsonscan.Items(raw) {
			conditions, err := c.object(nil, keys, element.Value, offset+element.Start)
			if err != nil {
				return nil, within(strconv.Itoa(len(alternatives)), err)
			}
			alternatives = append(alternatives, alternative{int32(offset + element.Start), int32(offset + element.End), conditions})
		}
	}
	if len(alternatives) < 2 {
		return nil, refuse("$or takes a list of two objects or more")
	}
	return alternatives, nil
}

// path returns what keys read. Outside the data they are the name of an attribute, which is put in quotes if no event
// can have it, so that it is not taken for another path.
func (c *compiler) path(keys []string) (eventpath.Path, *event.InputError) {
	name := strings.Join(keys, ".")
	c.names += len(name)
	if c.names > maxNames {
		return eventpath.Path{}, refuse("written out in full, the names of the pattern's fields take more than %d bytes; split it", maxNames)
	}
	switch {
	case keys[0] == "data":
		return eventpath.Flat(keys[1:]), nil
	case name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789") != "":
		return eventpath.OfAttribute(strconv.Quote(name)), nil
	}
	path, _ := eventpath.Parse(name) // It shares one copy of a usual name, and has no reason to refuse this one.
	return path, nil
}

// Pointers maps the Start of each node of a pattern to where it is written, as a pointer within the source.
func Pointers(source string) map[int32]string {
	pointers := map[int32]string{}
	var visit func(pointer, container string, offset int)
	visit = func(pointer, container string, offset int) {
		index := 0
		for item := range jsonscan.Items(container) {
			step := item.Key
			if container[0] == '[' {
				step = strconv.Itoa(index)
			}
			index++
			at := jsonscan.Pointer(pointer, step)
			pointers[int32(offset+item.Start)] = at
			if item.Value[0] == '{' || item.Key == "$or" {
				visit(at, item.Value, offset+item.ValueStart())
			}
		}
	}
	visit("", source, 0)
	return pointers
}
