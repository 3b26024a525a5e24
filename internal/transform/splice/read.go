// Package splice reads and edits valid JSON text in place, so that what an edit does not change keeps its bytes.
//
// Every text here is one JSON value with no white space around it, or "" for none. Of duplicate keys the first counts.
package splice

import (
	"iter"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
)

// A cursor walks the members of an object or the elements of an array. It stops before each value, so that a reader
// can go into the value without first looking for its end.
type cursor struct {
	text  string
	keyed bool
	key   string
	start int // of the member, key included
	value int
}

// open returns a cursor on the container at text[at], and false if it is empty.
func open(text string, at int) (cursor, bool) {
	c := cursor{text: text, keyed: text[at] == '{'}
	return c, c.after(at)
}

// after moves to what follows the bracket or comma at text[separator].
func (c *cursor) after(separator int) bool {
	c.start = jsonscan.SkipSpace(c.text, separator+1)
	if c.value = c.start; c.text[c.start] == '}' || c.text[c.start] == ']' {
		return false
	}
	if c.keyed {
		end := jsonscan.Skip(c.text, c.start)
		c.key = jsonscan.Unquote(c.text[c.start:end])
		c.value = jsonscan.SkipSpace(c.text, jsonscan.SkipSpace(c.text, end)+1)
	}
	return true
}

// end returns the offset past the current value.
func (c *cursor) end() int { return jsonscan.Skip(c.text, c.value) }

// next moves on from the value that ends at end. When there is no more, start is the closing bracket.
func (c *cursor) next(end int) bool {
	c.start = jsonscan.SkipSpace(c.text, end)
	return c.text[c.start] == ',' && c.after(c.start)
}

// children yields a cursor at each value in the container at text[at].
func children(text string, at int) iter.Seq[*cursor] {
	return func(yield func(*cursor) bool) {
		for c, ok := open(text, at); ok && yield(&c); {
			ok = c.next(c.end())
		}
	}
}

// fits reports whether step can go into a value that starts with the given byte.
func fits(step eventpath.Step, first byte) bool {
	return first == '{' && (step.Kind == eventpath.Key || step.Kind == eventpath.KeyOrIndex) ||
		first == '[' && step.Kind != eventpath.Key
}

// position resolves an index that counts from the end of the array at text[at].
func position(text string, at, index int) int {
	if index < 0 {
		for range children(text, at) {
			index++
		}
	}
	return index
}

// Get returns the value at a path without [*], or "" if there is none. A path with [*] gives the array of its values
// other than null.
func Get(text string, path []eventpath.Step) string {
	for _, step := range path {
		if step.Kind == eventpath.Every {
			var values []string
			find(text, path, func(value string) {
				if value != "null" {
					values = append(values, value)
				}
			})
			return "[" + strings.Join(values, ",") + "]"
		}
	}
	var only string
	find(text, path, func(value string) { only = value })
	return only
}

func find(text string, path []eventpath.Step, found func(value string)) {
	at := 0
	for i, step := range path {
		if text == "" || !fits(step, text[at]) {
			return
		}
		if step.Kind == eventpath.Every {
			for c := range children(text, at) {
				find(text[c.value:], path[i+1:], found)
			}
			return
		}
		if at = seek(text, at, step); at < 0 {
			return
		}
	}
	found(text[at:jsonscan.Skip(text, at)])
}

// seek returns the offset of the value that step names in the container at text[at], or -1.
func seek(text string, at int, step eventpath.Step) int {
	ahead := position(text, at, step.Index)
	for c := range children(text, at) {
		if c.keyed && c.key == step.Key || !c.keyed && ahead == 0 {
			return c.value
		}
		ahead--
	}
	return -1
}
