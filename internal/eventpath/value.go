package eventpath

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Kind is the type of a Value.
type Kind uint8

// The kinds of values. A JSON null is Missing, except to those that say otherwise.
const (
	Missing Kind = iota
	String
	Number
	Bool
	Object
	Array
	Null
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

func fromJSONOrNull(raw string) Value {
	if raw == "null" {
		return Value{Kind: Null, Raw: raw}
	}
	return FromJSON(raw)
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
	p.each(e, new(cpu.Meter), func(v Value) bool { return v.Kind == Null || yield(v) })
}

// What a read by gjson counts on its meter: for each step, and for each byte of a string with escapes. Each byte of the
// container that a step looks through counts one more.
const stepWork, unescapeWork = 50, 4

// searchedBytes is how many bytes one unit of work searches for an escape.
const searchedBytes = 8

// EachCounted is Each for work that is counted, and ends early if the meter stops. It undoes the escapes of strings, and
// gives a null as Null.
func (p Path) EachCounted(e event.Event, meter *cpu.Meter, yield func(Value) bool) {
	held := meter.Held
	p.each(e, meter, func(v Value) bool { return v.unescape(meter, held) && yield(v) })
}

// unescape makes a string Plain, and reports false if the meter stops. The work held so many bytes without it.
func (v *Value) unescape(meter *cpu.Meter, held int) bool {
	if v.Kind != String || v.Plain {
		return true
	}
	text := v.Raw[1 : len(v.Raw)-1]
	if strings.IndexByte(text, '\\') >= 0 {
		if !meter.Spend(unescapeWork * len(text)) {
			return false
		}
		text, meter.Held = jsonscan.Unquote(v.Raw), held+len(text)
	}
	v.Raw, v.Plain = text, true
	return true
}

func (p Path) each(e event.Event, meter *cpu.Meter, yield func(Value) bool) {
	if _, ok := p.Attribute(); ok {
		if text, kind, ok := p.ReadAttribute(e); ok {
			yield(Value{Kind: attributeKinds[kind], Raw: text, Plain: true})
		}
		return
	}
	switch data := e.Data(); {
	case p.parsed == nil:
	case data.Kind == event.JSONData:
		if meter.Spend(len(data.Bytes) / searchedBytes) {
			find(jsonscan.Trim(data.Bytes), p.parsed.steps, meter, yield)
		}
	case data.Kind != event.NoData && len(p.parsed.steps) == 0:
		yield(Value{Kind: String, Raw: data.Bytes, Plain: true})
	}
}

// Find calls yield with every value that steps lead to and that is not Missing,
// until it returns false, and reports whether it got to the end. The text is one
// valid JSON value with no white space around it, or "" for none.
func Find(text string, steps []Step, yield func(Value) bool) bool {
	return find(text, steps, new(cpu.Meter), func(v Value) bool { return v.Kind == Null || yield(v) })
}

func find(text string, steps []Step, meter *cpu.Meter, yield func(Value) bool) bool {
	for n, step := range steps {
		switch {
		case !step.Fits(text):
			return true
		case !meter.Spend(stepWork + len(text)):
			return false
		case step.Kind == Every:
			for element := range jsonscan.Elements(text) {
				if !meter.Spend(stepWork) || !find(element, steps[n+1:], meter, yield) {
					return false
				}
			}
			return true
		}
		// gjson is given one step at a time. With a whole path it would go on to a
		// later duplicate of a key when the first lacks the rest, which a Reader does not.
		text = step.child(text)
	}
	v := fromJSONOrNull(text)
	return v.Kind == Missing || yield(v)
}

// Fits reports whether s can go down into a value, given as JSON text.
func (s Step) Fits(value string) bool {
	switch FromJSON(value).Kind {
	case Object:
		return s.Kind == Key || s.Kind == KeyOrIndex
	case Array:
		return s.Kind != Key
	}
	return false
}

// Position returns the index that s names in an array, counted from its start.
// It is negative if s counts back past the first element.
func (s Step) Position(array string) int {
	if s.Index < 0 {
		return s.Index + int(gjson.Get(array, "#").Int())
	}
	return s.Index
}

// child returns the value that s names in a container that it fits, or "".
func (s Step) child(container string) string {
	if container[0] == '{' {
		return gjson.Get(container, gjson.Escape(s.Key)).Raw
	}
	position := s.Position(container)
	if position < 0 {
		return ""
	}
	return gjson.Get(container, strconv.Itoa(position)).Raw
}
