package eventpath

import (
	"iter"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Kind is the type of a Value.
type Kind uint8

// The kinds of values. A JSON null is Missing.
const (
	Missing Kind = iota
	String
	Number
	Bool
	Object
	Array
)

// A Value is what a path found. It points into the event.
type Value struct {
	Kind Kind
	// Raw is JSON text, a string's quotes included, unless Plain is set.
	Raw string
	// Plain marks an attribute or a payload that is not JSON: Raw is its text.
	Plain bool
}

// FromJSON returns the value of valid JSON text with no white space around it.
func FromJSON(raw string) Value {
	if raw == "" || raw[0] == 'n' {
		return Value{}
	}
	kind := Number
	switch raw[0] {
	case '"':
		kind = String
	case 't', 'f':
		kind = Bool
	case '{':
		kind = Object
	case '[':
		kind = Array
	}
	return Value{Kind: kind, Raw: raw}
}

// Text returns a string itself, "true" or "false", or a number as it was
// written. Other values have no text.
func (v Value) Text() (string, bool) {
	switch {
	case v.Kind == String && !v.Plain:
		return jsonscan.Unquote(v.Raw), true
	case v.Kind == String || v.Kind == Number || v.Kind == Bool:
		return v.Raw, true
	}
	return "", false
}

var attributeKinds = [...]Kind{event.String: String, event.Integer: Number, event.Boolean: Bool}

// Get returns the first value at p, which is Missing if there is none.
func (p Path) Get(e event.Event) (first Value) {
	p.each(e, func(v Value) bool {
		first = v
		return false
	})
	return first
}

// All yields every value at p that is not Missing.
func (p Path) All(e event.Event) iter.Seq[Value] {
	return func(yield func(Value) bool) { p.each(e, yield) }
}

func (p Path) each(e event.Event, yield func(Value) bool) {
	if p.attribute != "" {
		if a, ok := e.Attribute(p.attribute); ok {
			yield(Value{Kind: attributeKinds[a.Type], Raw: a.Value, Plain: true})
		}
		return
	}
	switch data := e.Data(); {
	case data.Kind == event.JSONData:
		descend(jsonscan.Trim(data.Bytes), p.steps, yield)
	case data.Kind != event.NoData && len(p.steps) == 0:
		yield(Value{Kind: String, Raw: data.Bytes, Plain: true})
	}
}

// descend yields the values at steps below raw, and reports whether to go on.
func descend(raw string, steps []Step, yield func(Value) bool) bool {
	for i, s := range steps {
		switch {
		case s.Kind == Every:
			for element := range jsonscan.Elements(raw) {
				if !descend(element, steps[i+1:], yield) {
					return false
				}
			}
			return true
		case s.Kind == Key || s.Kind == KeyOrIndex && strings.HasPrefix(raw, "{"):
			raw = member(raw, s.Key)
		default:
			raw = element(raw, s.Index)
		}
	}
	v := FromJSON(raw)
	return v.Kind == Missing || yield(v)
}

func member(object, key string) string {
	for k, v := range jsonscan.Members(object) {
		if k == key {
			return v
		}
	}
	return ""
}

func element(array string, index int) string {
	if index < 0 {
		for range jsonscan.Elements(array) {
			index++
		}
	}
	for v := range jsonscan.Elements(array) {
		if index == 0 {
			return v
		}
		index--
	}
	return ""
}
