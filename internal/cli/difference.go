package cli

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// A change is a field that differs, with its JSON before and after. One that is added or removed lacks one of them.
type change struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// difference lists the fields in which the JSON forms of two values differ.
func difference(old, next any) ([]change, error) {
	from, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(next)
	return compare(nil, "", string(from), string(to)), err
}

// compare appends the changes from one JSON value to another. An absent one is empty.
func compare(changes []change, path, from, to string) []change {
	before, beforeSteps := parts(from)
	after, afterSteps := parts(to)
	otherKind := from != "" && to != "" && from[0] != to[0]
	if otherKind || readsWhole(from) && readsWhole(to) {
		if plain(from) == plain(to) {
			return changes
		}
		return append(changes, change{strings.TrimPrefix(path, "."), json.RawMessage(plain(from)), json.RawMessage(plain(to))})
	}
	found := len(changes)
	for _, step := range beforeSteps {
		changes = compare(changes, path+step, before[step], after[step])
	}
	for _, step := range afterSteps {
		if before[step] == "" {
			changes = compare(changes, path+step, "", after[step])
		}
	}
	// The order of keys in a template is the order that the sink gets.
	if len(changes) == found && strings.HasPrefix(path, ".transformer.") && !slices.Equal(beforeSteps, afterSteps) {
		changes = append(changes, change{path[1:], json.RawMessage(plain(from)), json.RawMessage(plain(to))})
	}
	return changes
}

var bareKey = regexp.MustCompile(`^[\w.*-]+$`)

// parts returns the members or elements of a value by their step in a path, and those steps in order.
func parts(value string) (map[string]string, []string) {
	children := map[string]string{}
	var steps []string
	for key, member := range jsonscan.Members(value) {
		step := "[" + strconv.Quote(key) + "]"
		if bareKey.MatchString(key) {
			step = "." + key
		}
		if children[step] == "" {
			children[step], steps = member, append(steps, step)
		}
	}
	for element := range jsonscan.Elements(value) {
		step := "[" + strconv.Itoa(len(steps)) + "]"
		children[step], steps = element, append(steps, step)
	}
	return children, steps
}

// readsWhole reports whether a value is best shown in one piece: it has no members, and no object as an element.
func readsWhole(value string) bool {
	for element := range jsonscan.Elements(value) {
		if element[0] == '{' {
			return false
		}
	}
	return !strings.HasPrefix(value, `{"`)
}

// plain returns compact JSON with no more escapes than it needs, so that equal values have equal text.
func plain(compact string) string {
	var text []byte
	for {
		quote := strings.IndexByte(compact, '"')
		if quote < 0 {
			return string(text) + compact
		}
		s := gjson.Parse(compact[quote:])
		text = jsonscan.AppendString(append(text, compact[:quote]...), s.Str)
		compact = compact[quote+len(s.Raw):]
	}
}
