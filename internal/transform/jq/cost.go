package jq

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// What gojq's values take in memory: an array's element, an empty object, and an object's member.
	elementCost = 16
	objectCost  = 320
	memberCost  = 64
	// escapeCost is the most bytes that a format writes for one, as in \u0000.
	escapeCost = 6

	// maxDepth keeps gojq's recursion over a value within the stack.
	maxDepth = 2 * event.MaxDepth
	// maxDigits bounds arithmetic and parsing, whose time grows with the square of the digits, and the memory of a
	// number that one instruction makes. It is enough for any float written out.
	maxDigits = 400
)

var (
	errDepth  = fmt.Errorf("the program made a value or a path nested deeper than %d levels", maxDepth)
	errDigits = fmt.Errorf("jq takes numbers of up to %d digits, and met a longer one", maxDigits)
)

// functions gives the program the means to charge this meter.
func (m *meter) functions() []gojq.CompilerOption {
	// A check charges for its input and passes it on.
	check := func(name string, arity int, charge func(input any, arguments []any)) gojq.CompilerOption {
		return gojq.WithFunction(name, arity, arity, func(input any, arguments []any) any {
			charge(input, arguments)
			return input
		})
	}
	operator := func(name string, charge func(left, right any)) gojq.CompilerOption {
		return gojq.WithFunction(name, 2, 2, func(_ any, operands []any) any {
			charge(operands[0], operands[1])
			return []any{operands[0], operands[1]}
		})
	}
	return []gojq.CompilerOption{
		check("_frame", 1, func(_ any, a []any) { m.charge(a[0].(int)) }),
		check("_shallow", 1, func(v any, a []any) { m.charge(shallow(v), a[0].(int)) }),
		check("_walk", 1, func(v any, a []any) { m.charge(m.weigh(v).values, elementCost, a[0].(int)-1) }),
		check("_deep", 1, func(v any, a []any) { m.charge(m.weigh(v).total(), a[0].(int)) }),
		check("_encoding", 0, func(v any, _ []any) { m.charge(m.weigh(v).total(), escapeCost) }),
		check("_digits", 0, func(v any, _ []any) { m.digits(v) }),
		check("_key", 0, func(v any, _ []any) { m.key(v) }),
		check("_keys", 0, func(v any, _ []any) { m.keys(v) }),
		check("_update", 2, func(v any, a []any) { m.update(v, a[0], a[1]) }),
		check("_rectangle", 0, func(v any, _ []any) { m.rectangle(v) }),
		check("_concatenation", 1, func(v any, a []any) { m.concatenation(v, a[0]) }),
		check("_containment", 1, func(v any, a []any) { m.pairwise(v, a[0]) }),
		check("_search", 1, func(v any, a []any) { m.search(v, a[0]) }),
		check("_pattern", 2, func(v any, a []any) { m.match(v, a[0], a[1]) }),
		operator("_sum", func(l, r any) { m.charge(shallow(l) + shallow(r)) }),
		operator("_difference", m.difference),
		operator("_product", m.product),
		operator("_quotient", m.quotient),
		operator("_comparison", m.comparison),
	}
}

// shallow is the cost of copying v without what it holds.
func shallow(v any) int {
	switch v := v.(type) {
	case string:
		return len(v)
	case json.Number:
		return len(v)
	case *big.Int:
		return v.BitLen()
	case []any:
		return len(v) * elementCost
	case map[string]any:
		return objectCost + len(v)*memberCost
	}
	return 0
}

// weight is the size of a value with its shared parts counted every time that they occur.
type weight struct{ values, bytes int }

func (w weight) total() int { return w.values*elementCost + w.bytes }

// weigh measures v, and charges for the walk, which therefore ends even if v is astronomically large.
func (m *meter) weigh(v any) weight {
	var w weight
	m.addWeight(&w, v, 0)
	return w
}

func (m *meter) addWeight(w *weight, v any, depth int) {
	if depth > maxDepth {
		m.stop(errDepth)
	}
	if m.err != nil {
		return
	}
	w.values++
	switch v := v.(type) {
	case []any:
		m.charge(len(v)+1, elementCost)
		for _, element := range v {
			m.addWeight(w, element, depth+1)
		}
	case map[string]any:
		m.charge(len(v)+1, memberCost)
		for key, member := range v {
			w.bytes = min(w.bytes+len(key), maxWork)
			m.addWeight(w, member, depth+1)
		}
	default:
		w.bytes = min(w.bytes+shallow(v), maxWork)
	}
}

// digits refuses text from which a number that is too long could be read.
func (m *meter) digits(v any) {
	text, _ := v.(string)
	m.charge(len(text))
	run := 0
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			run = 0
		} else if run++; run > maxDigits {
			m.stop(errDigits)
			return
		}
	}
}

// key refuses an array as an index: it is a search, whose subject no guard gets to see.
func (m *meter) key(v any) {
	if _, ok := v.([]any); ok {
		m.stop(errors.New("an array was used as an index; to search for it, use indices"))
	}
}

func (m *meter) keys(path any) {
	keys, _ := path.([]any)
	if len(keys) > maxDepth {
		m.stop(errDepth)
		return
	}
	m.charge(len(keys), elementCost)
	for _, key := range keys {
		m.key(key)
	}
}

// update charges for setting paths in v to value: each container on the way is copied, and an array grows to reach
// the index. Paths in a row share the copies along their common start.
func (m *meter) update(v, paths, value any) {
	list, _ := paths.([]any)
	var previous []any
	for _, path := range list {
		m.keys(path)
		m.weigh(path) // Deleting sorts the paths.
		if m.err != nil {
			return
		}
		keys, _ := path.([]any)
		container, copied := v, previous != nil
		for i, key := range keys {
			if !copied {
				m.charge(max(shallow(container), objectCost))
			}
			copied = copied && i+1 < len(previous) && gojq.Compare(previous[i], key) == 0
			container = m.descend(container, key, value)
		}
		previous = keys
	}
}

func (m *meter) descend(container, key, value any) any {
	elements, _ := container.([]any)
	switch key := key.(type) {
	case string:
		members, _ := container.(map[string]any)
		return members[key]
	case map[string]any: // Such a key is a slice, which is spliced anew every time.
		m.charge(shallow(container) + shallow(value))
		return container
	}
	i, _ := gojq.ToInt(key)
	if i < 0 {
		i += len(elements)
	}
	if i >= 0 && i < len(elements) {
		return elements[i]
	}
	m.charge(i, elementCost)
	return nil
}

// rectangle charges for transposing, which pads every row to the longest.
func (m *meter) rectangle(v any) {
	rows, _ := v.([]any)
	longest := elementCost
	for _, row := range rows {
		longest = max(longest, shallow(row))
	}
	m.charge(len(rows)+2, longest)
}

func (m *meter) concatenation(v, separator any) {
	add := func(piece any) { m.charge(elementCost+shallow(piece)+shallow(separator), 2) }
	switch v := v.(type) {
	case []any:
		for _, piece := range v {
			add(piece)
		}
	case map[string]any:
		for _, piece := range v {
			add(piece)
		}
	}
}

// pairwise charges for comparing every part of one value with every part of another.
func (m *meter) pairwise(left, right any) {
	l, r := m.weigh(left), m.weigh(right)
	m.charge(l.values, r.total())
	m.charge(r.values, l.bytes)
}

func (m *meter) search(haystack, needle any) {
	text, ok := haystack.(string)
	if !ok {
		m.pairwise(haystack, needle)
		return
	}
	// gojq searches a string as an array of characters.
	m.charge(len(text)+shallow(needle), 3*elementCost+shallow(needle))
}

func (m *meter) difference(left, right any) {
	if _, ok := left.([]any); ok {
		m.pairwise(left, right)
	}
}

func (m *meter) product(left, right any) {
	if _, ok := right.(string); ok {
		left, right = right, left
	}
	switch left := left.(type) {
	case string:
		times, _ := gojq.ToInt(right)
		m.charge(len(left), times)
	case map[string]any:
		m.charge(m.weigh(left).values+m.weigh(right).values, memberCost)
	case *big.Int:
		// A decimal digit is a little over three bits.
		if shallow(left)+shallow(right) > maxDigits*10/3 {
			m.stop(errDigits)
		}
	default:
		if _, ok := right.(*big.Int); ok {
			m.product(right, left)
		}
	}
}

func (m *meter) quotient(left, right any) {
	text, _ := left.(string)
	if separator, ok := right.(string); ok {
		m.charge(len(text))
		m.charge(strings.Count(text, separator)+1, 3*elementCost)
	}
}

func (m *meter) comparison(left, right any) {
	if gojq.TypeOf(left) == gojq.TypeOf(right) {
		m.charge(min(m.weigh(left).total(), m.weigh(right).total()))
	}
}
