package eventtype

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/filter/decimal"
)

const (
	// constantWork is for passing one value of an enum, and comparedBytes is how many bytes one unit of work compares.
	constantWork, comparedBytes = 10, 16
	// canonicalWork is for writing one value in its canonical form.
	canonicalWork = 200
)

// constants describes the values of const and enum, by what comparing with them costs.
type constants struct {
	// work is for the constants themselves, whatever they are compared with.
	work int
	// numberWork is what their numbers add against a number, and containerWork what their objects and arrays add
	// against one of those.
	numbers, numberWork       int
	containers, containerWork int
}

func constantsOf(s *jsonschema.Schema) (k constants) {
	var values []any
	if s.Enum != nil {
		values = s.Enum.Values
	}
	if s.Const != nil {
		values = append(slices.Clip(values), *s.Const)
	}
	for _, value := range values {
		k.work += constantWork
		switch value := value.(type) {
		case string:
			k.work += len(value) / comparedBytes
		case json.Number:
			k.numbers, k.numberWork = k.numbers+1, k.numberWork+weigh(nil, value)
		case map[string]any, []any:
			k.containers, k.containerWork = k.containers+1, k.containerWork+weigh(nil, value)
		}
	}
	return k
}

// comparisonWork returns the most that comparing a value with the constants can take.
func (k constants) comparisonWork(path []string, value any) int {
	switch value.(type) {
	case json.Number:
		if k.numbers > 0 {
			return k.work + k.numberWork + k.numbers*weigh(path, value)
		}
	case map[string]any, []any:
		if k.containers > 0 {
			return k.work + k.containerWork + k.containers*weigh(path, value)
		}
	}
	return k.work
}

// weigh returns the work of going through all of a value, which is at path. It aborts at a number that is too large.
func weigh(path []string, value any) int {
	work := memberWork
	switch value := value.(type) {
	case json.Number:
		work += workOnNumber(path, value)
	case string:
		work += len(value) / comparedBytes
	case []any:
		for i, element := range value {
			work += weigh(append(path, strconv.Itoa(i)), element)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			work += canonicalWork + len(key)/comparedBytes + weigh(append(path, key), value[key])
		}
	}
	return work
}

// findRepeat is uniqueItems, in time that is linear in the array. The library's own hashes values without their signs
// and their brackets, so a producer could make any number of them collide.
func (c *checker) findRepeat(path []string, array []any) *jsonschema.ValidationError {
	first, held := map[string]int{}, 0
	defer func() { c.budget.hold(-held) }()
	var form []byte
	for i, element := range array {
		form = c.appendCanonical(form[:0], element)
		if j, repeated := first[string(form)]; repeated {
			f := &failure{path: append(slices.Clone(path), strconv.Itoa(i)), text: "repeats element " + strconv.Itoa(j) + ", and the elements must differ"}
			return &jsonschema.ValidationError{ErrorKind: summary{failure: f}}
		}
		first[string(form)], held = i, held+elementBytes+len(form)
		c.budget.hold(elementBytes + len(form))
	}
	return nil
}

// appendCanonical appends bytes that are the same for two values exactly if JSON Schema calls those equal.
func (c *checker) appendCanonical(dst []byte, value any) []byte {
	c.budget.Spend(canonicalWork)
	switch value := value.(type) {
	case string:
		c.budget.Spend(len(value))
		return codec.Text(append(dst, '"'), value)
	case json.Number:
		c.budget.Spend(2 * len(value))
		if n, ok := decimal.Parse(string(value)); ok {
			return codec.Text(append(dst, '0'), n.String())
		}
		// Its exponent has more than 18 digits, so its text has to do.
		return codec.Text(append(dst, '0'), value)
	case bool:
		return strconv.AppendBool(dst, value)
	case []any:
		dst = append(dst, '[')
		for _, element := range value {
			dst = c.appendCanonical(dst, element)
		}
		return append(dst, ']')
	case map[string]any:
		c.budget.Spend(canonicalWork * len(value))
		dst = append(dst, '{')
		for _, key := range slices.Sorted(maps.Keys(value)) {
			dst = c.appendCanonical(c.appendCanonical(dst, key), value[key])
		}
		return append(dst, '}')
	}
	return append(dst, "null"...)
}
