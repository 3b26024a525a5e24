// Package splice reads and edits valid JSON text in place, so that what an edit does not change keeps its bytes.
// gjson finds the values, and sjson replaces them.
//
// Every text here is one JSON value with no white space around it, or "" for none. Of duplicate keys the first counts.
package splice

import (
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
)

// Get returns the value at a path without [*], or "" if it is missing or null. A path with [*] gives the array of its
// values other than null.
func Get(text string, path []eventpath.Step) string {
	var values []string
	eventpath.Find(text, path, func(v eventpath.Value) bool {
		values = append(values, v.Raw)
		return true
	})
	joined := strings.Join(values, ",")
	if slices.ContainsFunc(path, func(step eventpath.Step) bool { return step.Kind == eventpath.Every }) {
		return "[" + joined + "]"
	}
	return joined
}
