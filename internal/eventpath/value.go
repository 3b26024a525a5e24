package eventpath

import (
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
	p.Each(e, func(v Value) bool {
		first = v
		return false
	})
	return first
}

// ReadAttribute returns the parts of the attribute p.
func (p Path) ReadAttribute(e event.Event) (text string, kind event.Type, ok bool) {
	a, ok := e.Attribute(p.parsed.text)
	return a.Value, a.Type, ok
}

// Each calls yield with every value at p that is not Missing, until it returns false.
func (p Path) Each(e event.Event, yield func(Value) bool) {
	if _, ok := p.Attribute(); ok {
		if text, kind, ok := p.ReadAttribute(e); ok {
			yield(Value{Kind: attributeKinds[kind], Raw: text, Plain: true})
		}
		return
	}
	switch data := e.Data(); {
	case p.parsed == nil:
	case data.Kind == event.JSONData:
		descend(data.Bytes, jsonscan.SkipSpace(data.Bytes, 0), p.parsed.steps, yield)
	case data.Kind != event.NoData && len(p.parsed.steps) == 0:
		yield(Value{Kind: String, Raw: data.Bytes, Plain: true})
	}
}

// descend yields the values at steps below the one at s[i], and reports whether
// to go on. It reads no further than it must.
func descend(s string, i int, steps []Step, yield func(Value) bool) bool {
	for n, step := range steps {
		switch opener := byteAt(s, i); {
		case opener == '{' && (step.Kind == Key || step.Kind == KeyOrIndex):
			i = member(s, i, step.Key)
		case opener != '[' || step.Kind == Key:
			return true
		case step.Kind == Every:
			for i, more := firstItem(s, i); more; i, more = nextItem(s, skipValue(s, i)) {
				if !descend(s, i, steps[n+1:], yield) {
					return false
				}
			}
			return true
		default:
			i = element(s, i, step.Index)
		}
	}
	v := FromJSON(s[i:skipValue(s, i)])
	return v.Kind == Missing || yield(v)
}

// member returns where the value of key starts in the object at s[i], or len(s).
func member(s string, i int, key string) int {
	for i, more := firstItem(s, i); more; i, more = nextItem(s, skipValue(s, i)) {
		var found string
		if found, i = readKey(s, i); found == key {
			return i
		}
	}
	return len(s)
}

// element returns where an element starts in the array at s[i], or len(s).
func element(s string, i, index int) int {
	if index < 0 {
		index += countElements(s, i)
	}
	for i, more := firstItem(s, i); more && index >= 0; i, more = nextItem(s, skipValue(s, i)) {
		if index == 0 {
			return i
		}
		index--
	}
	return len(s)
}

func countElements(s string, i int) (count int) {
	for i, more := firstItem(s, i); more; i, more = nextItem(s, skipValue(s, i)) {
		count++
	}
	return count
}
