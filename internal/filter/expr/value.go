package expr

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/pkg/event"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds. Missing is also SQL's NULL.
const (
	Missing Kind = iota
	String
	Integer
	Number
	Boolean
	Composite // a JSON object or array
	JSONNull  // a value only to patterns and CEL
	failed    // the evaluator's fault says why
)

func (k Kind) String() string {
	return [...]string{"NULL", "a String", "an Integer", "a Number", "a Boolean", "an object or array", "null", "an error"}[k]
}

// Value is an operand or a result.
type Value struct {
	// Text is a String itself, a Number as written, true or false, or a
	// Composite's JSON. An Integer may lack it.
	Text string
	Int  int32 // of an Integer, and 0 or 1 for a Boolean
	Kind Kind
	// dataText marks a String at a data path, and an Integer that was calculated from one. Producers write amounts
	// and large identifiers as text, so where the specification's 32-bit Integer would fail, such a value is a Number.
	dataText bool
}

// NullValue is the value of the kind JSONNull.
var NullValue = Value{Kind: JSONNull, Text: "null"}

// StringValue returns s as a Value.
func StringValue(s string) Value { return Value{Kind: String, Text: s} }

// BooleanValue returns b as a Value.
func BooleanValue(b bool) Value {
	if b {
		return Value{Kind: Boolean, Text: "true", Int: 1}
	}
	return Value{Kind: Boolean, Text: "false"}
}

func integerValue(i int32) Value { return Value{Kind: Integer, Int: i} }

// FromAttribute returns the value of an event's attribute, if it is present.
func FromAttribute(text string, kind event.Type, present bool) Value {
	switch {
	case !present:
		return Value{}
	case kind == event.Integer:
		i, _ := parseInteger(text)
		return Value{Kind: Integer, Text: text, Int: i}
	case kind == event.Boolean:
		return BooleanValue(text == "true")
	}
	return StringValue(text)
}

// FromData returns a value that was read from an event's data.
func FromData(v eventpath.Value) Value {
	switch v.Kind {
	case eventpath.Missing, eventpath.Null:
		return Value{}
	case eventpath.String:
		text, _ := v.Text()
		return Value{Kind: String, Text: text, dataText: true}
	case eventpath.Number:
		return Value{Kind: Number, Text: v.Raw}
	case eventpath.Bool:
		return BooleanValue(v.Raw == "true")
	}
	return Value{Kind: Composite, Text: v.Raw}
}

// AsText casts to String. Only scalars have a text.
func (v Value) AsText() (string, bool) {
	if v.Kind == Integer && v.Text == "" {
		return strconv.Itoa(int(v.Int)), true
	}
	return v.Text, String <= v.Kind && v.Kind <= Boolean
}

// AsNumber casts to Number.
func (v Value) AsNumber() (decimal.Number, bool) {
	if v.Kind == Boolean {
		v = integerValue(v.Int)
	}
	text, ok := v.AsText()
	if !ok {
		return decimal.Number{}, false
	}
	return decimal.Parse(text)
}

// widened returns numeric text from the data as a Number, unless it can be cast to an Integer. Text that can stays a
// String, because Integers divide differently.
func (v Value) widened() Value {
	if !v.dataText || v.Kind != String {
		return v
	}
	if _, isInteger := parseInteger(v.Text); isInteger {
		return v
	}
	if _, isNumber := decimal.Parse(v.Text); !isNumber {
		return v
	}
	return Value{Kind: Number, Text: v.Text}
}

// wholeResult returns the result of arithmetic on Integers, and false if it overflows.
func wholeResult(i int64, dataText bool) (Value, bool) {
	switch {
	case fitsInteger(i):
		return Value{Kind: Integer, Int: int32(i), dataText: dataText}, true
	case dataText:
		return Value{Kind: Number, Text: strconv.FormatInt(i, 10)}, true
	}
	return Value{}, false
}

func (v Value) millionths() (int64, bool) {
	if v.Kind == Integer {
		return int64(v.Int) * decimal.Million, true
	}
	return decimal.Millionths(v.Text)
}

func (v Value) asInteger() (int32, bool) {
	switch v.Kind {
	case Integer, Boolean:
		return v.Int, true
	case String:
		return parseInteger(v.Text)
	case Number:
		n, isNumber := decimal.Parse(v.Text)
		i, whole := n.Int64()
		return int32(i), isNumber && whole && fitsInteger(i)
	}
	return 0, false
}

// AsBoolean casts to Boolean as CloudEvents SQL does.
func (v Value) AsBoolean() (value, ok bool) {
	switch v.Kind {
	case Integer, Boolean:
		return v.Int != 0, true
	case String:
		return ParseBoolean(v.Text)
	case Number:
		n, ok := decimal.Parse(v.Text)
		return n.Sign() != 0, ok
	}
	return false, false
}

// ParseBoolean reads true or false in any case.
func ParseBoolean(text string) (value, ok bool) {
	// The lengths keep out the letters that only fold to ASCII ones.
	value = len(text) == len("true") && strings.EqualFold(text, "true")
	return value, value || len(text) == len("false") && strings.EqualFold(text, "false")
}

// NumberLiteral returns the value of a number's text in CloudEvents SQL.
func NumberLiteral(text string) Value {
	i, ok := parseInteger(text)
	switch {
	case !ok:
		return Value{Kind: Number, Text: text}
	case text[0] == '+' || strings.TrimPrefix(text, "-")[0] == '0':
		return integerValue(i) // its text is not the canonical one
	}
	return Value{Kind: Integer, Text: text, Int: i}
}

// parseInteger is strconv.ParseInt without the allocation of an error.
func parseInteger(text string) (int32, bool) {
	sign := int64(1)
	if text != "" && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	var i int64
	for _, c := range []byte(text) {
		if i = i*10 + int64(c-'0'); c-'0' > 9 || i > -math.MinInt32 {
			return 0, false
		}
	}
	return int32(sign * i), text != "" && fitsInteger(sign*i)
}

func fitsInteger(i int64) bool { return i == int64(int32(i)) }

// String describes v for a message.
func (v Value) String() string {
	switch v.Kind {
	case Missing:
		return "missing"
	case JSONNull:
		return v.Text
	case String:
		return strconv.Quote(Shorten(v.Text))
	case Composite:
		if v.Text[0] == '[' {
			return "an array"
		}
		return "an object"
	}
	text, _ := v.AsText()
	return Shorten(text)
}

// maxQuoted, in bytes, keeps a message short however large the text in it is.
const maxQuoted = 200

// Shorten cuts text to a length that suits a message.
func Shorten(text string) string {
	if len(text) <= maxQuoted {
		return text
	}
	end := maxQuoted
	for end > maxQuoted-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}
