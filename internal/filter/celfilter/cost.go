package celfilter

import (
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// What evaluation counts, in units of about a nanosecond.
const (
	// nodeWork is for a variable, a selection, an operator or an element that is compared.
	nodeWork = 25
	// scopeWork is added for each loop around a node, through all of which cel-go looks for a variable.
	scopeWork = 8
	// errorWork is for making an error, which a loop can do again and again.
	errorWork = 300
	// comparedBytes, searchedBytes and allocatedBytes are how many bytes one unit compares, searches and allocates.
	comparedBytes, searchedBytes, allocatedBytes = 16, 2, 2
	// valueBytes is the memory of a value in a list.
	valueBytes = 32
)

// A cost says what a call counts before it is made, besides nodeWork and a comparison of its texts.
type cost struct {
	work int
	// byteWork and byteMemory are for each byte of the arguments that are strings or bytes.
	byteWork, byteMemory int
	// count counts what depends on the arguments in another way.
	count func(r *run, args []ref.Val)
	// instead, unless it gives nil, does the work in place of cel-go, whose own way could not be counted as it goes.
	instead func(r *run, args []ref.Val) ref.Val
}

// costs has every function that an expression may call. One that a library declares and that is not here is unknown.
func costs() map[string]*cost {
	byName := map[string]*cost{}
	add := func(c cost, names ...string) {
		for _, name := range names {
			byName[name] = &c
		}
	}
	add(cost{},
		operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.NotStrictlyFalse,
		operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
		operators.Negate, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo,
		operators.Index, operators.OptIndex, operators.OptSelect, "dyn", "type", "startsWith", "endsWith")
	add(cost{work: 40, count: func(r *run, _ []ref.Val) { r.allocate(valueBytes) }}, "optional.of", "optional.ofNonZeroValue")
	add(cost{work: 40},
		"optional.none", "value", "or", "orValue", "first", "last",
		"math.ceil", "math.floor", "math.round", "math.trunc", "math.abs", "math.sign", "math.sqrt",
		"math.isInf", "math.isNaN", "math.isFinite",
		"math.bitAnd", "math.bitOr", "math.bitXor", "math.bitNot", "math.bitShiftLeft", "math.bitShiftRight",
		"family", "isGlobalUnicast", "isLinkLocalMulticast", "isLinkLocalUnicast", "isLoopback", "isUnspecified",
		"isMask", "masked", "prefixLength")

	add(cost{instead: func(r *run, args []ref.Val) ref.Val { return types.Bool(r.equal(args[0], args[1])) }}, operators.Equals)
	add(cost{instead: func(r *run, args []ref.Val) ref.Val { return types.Bool(!r.equal(args[0], args[1])) }}, operators.NotEquals)
	add(cost{instead: (*run).inList}, operators.In)
	add(cost{byteMemory: 1, instead: (*run).addLists}, operators.Add)
	add(cost{work: 40, count: (*run).countComparison}, "hasValue")
	add(cost{work: 100, count: (*run).countSets}, "sets.contains", "sets.equivalent", "sets.intersects")
	add(cost{work: 100, count: (*run).countElements}, "math.@min", "math.@max")

	// These parse a text, and quote all of it in their error.
	add(cost{work: 40, byteWork: 2}, "int", "uint", "bool")
	add(cost{work: 80, byteWork: 12}, "timestamp", "duration", "ip", "cidr", "isIP", "isCIDR", "ip.isCanonical", "containsIP", "containsCIDR")
	add(cost{work: 60, byteWork: 6, count: (*run).countDouble}, "double")
	add(cost{work: 150, byteWork: 2, byteMemory: 1}, "string", "bytes", "base64.decode")
	add(cost{work: 60, byteWork: 2, byteMemory: 2}, "base64.encode")

	add(cost{byteWork: 2}, "size", "trim")
	add(cost{count: func(r *run, args []ref.Val) { r.spend(textBytes(args...) / searchedBytes) }}, "contains")
	// These turn a text into characters, of four bytes each, and back.
	add(cost{work: 60, byteWork: 10, byteMemory: 5}, "lowerAscii", "upperAscii", "charAt", "substring", "reverse")
	add(cost{work: 60, byteWork: 4, byteMemory: 4, count: (*run).countIndexOf}, "indexOf", "lastIndexOf")
	add(cost{work: 100, byteWork: 2, byteMemory: 1, count: (*run).countReplace}, "replace")
	add(cost{work: 200, byteWork: 2, count: (*run).countSplit}, "split")
	add(cost{work: 150, instead: (*run).checkJoin}, "join")
	add(cost{instead: (*run).matches}, "matches")

	add(cost{work: 80, instead: (*run).shiftToZone}, timeParts...)
	return byName
}

// textBytes returns the length of the values that are strings or bytes.
func textBytes(values ...ref.Val) (length int) {
	for _, v := range values {
		switch v := v.(type) {
		case types.String:
			length += len(v)
		case types.Bytes:
			length += len(v)
		}
	}
	return length
}

// textOf returns a string, and "" for any other value.
func textOf(v ref.Val) string {
	text, _ := v.(types.String)
	return string(text)
}

// weigh returns the most work that comparing v with anything can take, and counts the work of finding that out.
func (r *run) weigh(v ref.Val) int {
	r.spend(2 * nodeWork)
	weight := nodeWork + textBytes(v)/comparedBytes
	if optional, ok := v.(*types.Optional); ok && optional.HasValue() {
		return weight + r.weigh(optional.GetValue())
	}
	m, isMap := v.(traits.Mapper)
	for item := range items(v) {
		weight += r.weigh(item)
		if isMap {
			r.spend(textBytes(item) / comparedBytes)
			weight += 2*nodeWork + r.weigh(m.Get(item))
		}
	}
	return min(weight, maxWork+1)
}

func (r *run) countComparison(args []ref.Val) {
	if len(args) > 1 {
		r.spend(r.weigh(args[1]))
	}
}

// countSets counts a comparison of each element of one list with each of the other.
func (r *run) countSets(args []ref.Val) {
	if other, ok := args[1].(traits.Lister); ok {
		r.spend(2 * r.weigh(args[0]) * sizeOf(other))
	}
}

func (r *run) countElements(args []ref.Val) {
	for element := range items(args[0]) {
		r.spend(2*nodeWork + textBytes(element)/comparedBytes)
	}
}

func (r *run) countDouble(args []ref.Val) {
	if text, ok := args[0].(types.String); ok {
		_, moreWork := expr.ParseDouble(string(text))
		r.spend(2 * moreWork)
	}
}

// countIndexOf counts a comparison of the whole substring at each position, which is how cel-go searches.
func (r *run) countIndexOf(args []ref.Val) { r.spend(textBytes(args[0]) * textBytes(args[1])) }

// occurrences returns how often the second argument is in the first, up to the limit at the given position.
func occurrences(args []ref.Val, limitAt int) int {
	count := strings.Count(textOf(args[0]), textOf(args[1]))
	if len(args) > limitAt {
		if limit, ok := args[limitAt].(types.Int); ok && limit >= 0 {
			return min(count, int(limit))
		}
	}
	return count
}

func (r *run) countReplace(args []ref.Val) {
	count := occurrences(args, 3)
	r.allocate(count * textBytes(args[2]))
	r.spend(count * nodeWork)
}

func (r *run) countSplit(args []ref.Val) {
	count := occurrences(args, 2) + 1
	r.allocate(containerBytes + count*valueBytes)
	r.spend(count * nodeWork)
}

// checkJoin counts the work of join, and fails in its place if an element is no string. cel-go's own error would print
// that element, which can be exponentially larger than the memory that it takes.
func (r *run) checkJoin(args []ref.Val) ref.Val {
	for element := range items(args[0]) {
		if _, isString := element.(types.String); !isString {
			r.spend(errorWork)
			return types.WrapErr(&failedCall{function: "join", args: []ref.Val{element}})
		}
		r.spend(4 * nodeWork)
		r.allocate(2 * (textBytes(element) + textBytes(args[1:]...))) // The result doubles as it grows.
	}
	return nil
}
