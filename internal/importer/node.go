package importer

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
)

// A node is a part of a file's value that knows its place. What is absent or null has no text.
type node struct {
	value *input.Value
	// pointer is the node's place within the value.
	pointer string
	// raw is valid JSON, or empty.
	raw string
}

func rootOf(v input.Value) node { return node{value: &v, raw: string(v.JSON)} }

func (n node) child(step, raw string) node {
	if raw == "null" {
		raw = ""
	}
	return node{n.value, jsonscan.Pointer(n.pointer, step), raw}
}

func (n node) present() bool  { return n.raw != "" }
func (n node) isObject() bool { return strings.HasPrefix(n.raw, "{") }
func (n node) isList() bool   { return strings.HasPrefix(n.raw, "[") }
func (n node) isText() bool   { return strings.HasPrefix(n.raw, `"`) }

// empty reports whether n says nothing, as the zero values that Go and protobuf programs print do.
func (n node) empty() bool {
	for range jsonscan.Items(n.raw) {
		return false
	}
	return !n.present() || n.isObject() || n.isList() || n.raw == `""`
}

// text returns a string's content, the JSON of a number or a Boolean, and "" for anything else.
func (n node) text() string {
	switch {
	case n.isText():
		return jsonscan.Unquote(n.raw)
	case n.isObject() || n.isList():
		return ""
	}
	return n.raw
}

// digits returns the text of a whole number, which a tool that has only doubles may have written as 50.0.
func (n node) digits() string { return strings.TrimSuffix(n.text(), ".0") }

func (n node) members() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		for key, raw := range jsonscan.Members(n.raw) {
			if !yield(key, n.child(key, raw)) {
				return
			}
		}
	}
}

func (n node) elements() iter.Seq[node] {
	return func(yield func(node) bool) {
		index := 0
		for raw := range jsonscan.Elements(n.raw) {
			if !yield(n.child(strconv.Itoa(index), raw)) {
				return
			}
			index++
		}
	}
}

// sameField ignores case and underscores, since protobuf's JSON has both sink_credential and sinkCredential.
func sameField(key, name string) bool {
	return strings.EqualFold(strings.ReplaceAll(key, "_", ""), strings.ReplaceAll(name, "_", ""))
}

// get returns the field with that name.
func (n node) get(name string) node {
	for key, raw := range jsonscan.Members(n.raw) {
		if sameField(key, name) {
			return n.child(key, raw)
		}
	}
	return n.child(name, "")
}

// hasAny reports whether n has one of the keys, spelt just so.
func (n node) hasAny(keys ...string) bool {
	for key := range jsonscan.Members(n.raw) {
		if slices.Contains(keys, key) {
			return true
		}
	}
	return false
}
