package jsonscan

import (
	"iter"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Trim returns s without the JSON white space around it.
func Trim(s string) string { return strings.Trim(s, " \t\r\n") }

// An Item is a member of an object or an element of an array.
type Item struct {
	Key   string // decoded; empty for an element
	Value string // JSON text
	Start int    // the offset of the key, or of the element, in the container
	End   int    // the offset just past the value
}

// ValueStart returns the offset of the value in the container.
func (item Item) ValueStart() int { return item.End - len(item.Value) }

// Items yields what a valid object or array holds, in order and duplicates
// included. It yields nothing for any other value.
func Items(container string) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		// gjson would yield a scalar as its own only item.
		if !opensWith(container, '{') && !opensWith(container, '[') {
			return
		}
		gjson.Parse(container).ForEach(func(key, value gjson.Result) bool {
			start := value.Index
			if key.Type == gjson.String {
				start = key.Index
			}
			return yield(Item{Key: key.Str, Value: value.Raw, Start: start, End: value.Index + len(value.Raw)})
		})
	}
}

func opensWith(value string, bracket byte) bool { return at(value, SkipSpace(value, 0), bracket) }

// Members yields each key, decoded, and the JSON text of its value, in order
// and duplicates included. It yields nothing unless object is a valid object.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		if opensWith(object, '{') {
			gjson.Parse(object).ForEach(func(key, value gjson.Result) bool { return yield(key.Str, value.Raw) })
		}
	}
}

// Elements yields the JSON text of each element. It yields nothing unless
// array is a valid array.
func Elements(array string) iter.Seq[string] {
	return func(yield func(value string) bool) {
		if opensWith(array, '[') {
			gjson.Parse(array).ForEach(func(_, value gjson.Result) bool { return yield(value.Raw) })
		}
	}
}

// Child returns the item that one step of an RFC 6901 pointer names: the first
// member with that key, or the element with that index.
func Child(container, step string) (Item, bool) {
	isArray, index := opensWith(container, '['), 0
	for item := range Items(container) {
		name := item.Key
		if isArray {
			name = strconv.Itoa(index)
		}
		if name == step {
			return item, true
		}
		index++
	}
	return Item{}, false
}

var (
	pointerEscapes   = strings.NewReplacer("~", "~0", "/", "~1")
	pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")
)

// Pointer returns the RFC 6901 pointer to the member key of what parent points to.
func Pointer(parent, key string) string { return parent + "/" + pointerEscapes.Replace(key) }

// PointerSteps returns the keys and indexes that an RFC 6901 pointer is made of, unescaped.
func PointerSteps(pointer string) []string {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = pointerUnescapes.Replace(step)
	}
	return steps
}
