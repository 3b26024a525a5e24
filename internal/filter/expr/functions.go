package expr

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxConcat, in bytes, bounds the memory of a joined string. It leaves room to
	// join any two values of an event.
	maxConcat = 2 * event.MaxSize
	// maxDelimiter, in bytes, bounds what CONCAT_WS repeats. Nested calls could
	// otherwise multiply a string at each level.
	maxDelimiter = 256
)

// Variadic, as a function's greatest number of arguments, means that there is no upper bound.
const Variadic = math.MaxInt

const (
	fnAbs = iota
	fnBool
	fnConcat
	fnConcatWS
	fnInt
	fnLeft
	fnLength
	fnLower
	fnRight
	fnString
	fnSubstring
	fnTrim
	fnUpper
)

type function struct {
	name        string
	least, most int // arguments
	result      Kind
}

var functions = [...]function{
	fnAbs:       {"ABS", 1, 1, Integer},
	fnBool:      {"BOOL", 1, 1, Boolean},
	fnConcat:    {"CONCAT", 0, Variadic, String},
	fnConcatWS:  {"CONCAT_WS", 1, Variadic, String},
	fnInt:       {"INT", 1, 1, Integer},
	fnLeft:      {"LEFT", 2, 2, String},
	fnLength:    {"LENGTH", 1, 1, Integer},
	fnLower:     {"LOWER", 1, 1, String},
	fnRight:     {"RIGHT", 2, 2, String},
	fnString:    {"STRING", 1, 1, String},
	fnSubstring: {"SUBSTRING", 2, 3, String},
	fnTrim:      {"TRIM", 1, 1, String},
	fnUpper:     {"UPPER", 1, 1, String},
}

// Function finds a function by its name, in any case. A Call holds the id.
func Function(name string) (id int32, least, most int, ok bool) {
	i := slices.IndexFunc(functions[:], func(f function) bool { return strings.EqualFold(f.name, name) })
	if i < 0 {
		return 0, 0, 0, false
	}
	return int32(i), functions[i].least, functions[i].most, true
}

// FunctionNames lists the functions.
func FunctionNames() []string {
	names := make([]string, len(functions))
	for i, f := range functions {
		names[i] = f.name
	}
	return names
}

func (c *Context) call(n *Node) Value {
	switch n.Int {
	case fnConcat, fnConcatWS:
		return c.concat(n)
	case fnAbs:
		return c.abs(n)
	case fnBool:
		return c.argument(n, 0, Boolean)
	case fnInt:
		return c.argument(n, 0, Integer)
	}
	v := c.argument(n, 0, String)
	if v.Kind == failed {
		return v
	}
	switch n.Int {
	case fnLength:
		return integerValue(int32(utf8.RuneCountInString(v.Text)))
	case fnLower:
		return c.changeCase(v.Text, strings.ToLower)
	case fnUpper:
		return c.changeCase(v.Text, strings.ToUpper)
	case fnTrim:
		return StringValue(strings.TrimSpace(v.Text))
	case fnLeft, fnRight:
		return c.end(n, v.Text)
	case fnSubstring:
		return c.substring(n, v.Text)
	}
	return v
}

// argument evaluates an argument of n and casts it. It counts a pass over the
// text, which is what most functions make.
func (c *Context) argument(n *Node, i int, want Kind) Value {
	v := c.value(&n.Args[i])
	if v.Kind == failed || !c.spendOn(v.Text) {
		return Value{Kind: failed}
	}
	switch want {
	case String:
		if text, ok := v.AsText(); ok {
			return StringValue(text)
		}
	case Integer:
		if integer, ok := v.widened().asInteger(); ok {
			return integerValue(integer)
		}
	default:
		if b, ok := v.AsBoolean(); ok {
			return BooleanValue(b)
		}
	}
	c.failCast(n, v, want)
	return Value{Kind: failed}
}

func (c *Context) abs(n *Node) Value {
	v := c.value(&n.Args[0])
	if v.Kind == failed || !c.spendOn(v.Text) {
		return Value{Kind: failed}
	}
	v = v.widened()
	if v.Kind == Number {
		return Value{Kind: Number, Text: strings.TrimLeft(v.Text, "+-")}
	}
	i, ok := v.asInteger()
	if !ok {
		c.failCast(n, v, Integer)
		return Value{Kind: failed}
	}
	result, ok := wholeResult(max(int64(i), -int64(i)), v.dataText)
	if !ok {
		return c.failWith(n, BadMath, overflow, integerValue(math.MaxInt32))
	}
	return result
}

func (c *Context) concat(n *Node) Value {
	var joined strings.Builder
	separator, first, held := "", 0, c.Meter.Held
	for i := range n.Args {
		v := c.argument(n, i, String)
		switch {
		case v.Kind == failed:
			return v
		case i == 0 && n.Int == fnConcatWS:
			separator, first = v.Text, 1
			continue
		case i > first+1 && len(separator) > maxDelimiter:
			return c.fail(n, BadCall, "CONCAT_WS repeats only a delimiter of at most 256 bytes")
		case i > first:
			joined.WriteString(separator)
		}
		if joined.Len()+len(v.Text) > maxConcat {
			return c.fail(n, BadCall, "the result of "+functions[n.Int].name+" is longer than 2 MiB")
		}
		joined.WriteString(v.Text)
		c.Meter.Held = held + len(separator) + joined.Cap()
		if !c.spendOn(separator) {
			return Value{Kind: failed}
		}
	}
	return StringValue(joined.String())
}

// end is LEFT and RIGHT.
func (c *Context) end(n *Node, text string) Value {
	count := c.argument(n, 1, Integer)
	switch {
	case count.Kind == failed:
		return count
	case count.Int < 0:
		return c.failWith(n, BadCall, "LEFT and RIGHT take no negative length", StringValue(text))
	case n.Int == fnLeft:
		return StringValue(text[:offset(text, int(count.Int))])
	}
	return StringValue(text[offset(text, utf8.RuneCountInString(text)-int(count.Int)):])
}

func (c *Context) substring(n *Node, text string) Value {
	position, count := c.argument(n, 1, Integer), integerValue(math.MaxInt32)
	if position.Kind == failed {
		return position
	}
	if len(n.Args) > 2 {
		count = c.argument(n, 2, Integer)
	}
	length, start := utf8.RuneCountInString(text), int(position.Int)
	switch {
	case count.Kind == failed:
		return count
	case count.Int < 0:
		return c.fail(n, BadCall, "SUBSTRING takes no negative length")
	case start > length || start < -length:
		return c.fail(n, BadCall, "the position given to SUBSTRING is outside the string")
	case start == 0:
		return StringValue("")
	case start < 0:
		start += length + 1
	}
	text = text[offset(text, start-1):]
	return StringValue(text[:offset(text, int(count.Int))])
}

// offset returns how many bytes the first characters of text take.
func offset(text string, characters int) int {
	for i := range text {
		if characters <= 0 {
			return i
		}
		characters--
	}
	return len(text)
}
