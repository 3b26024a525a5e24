package sysevents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/jsonscan"
)

// maxValues bounds the values of one version, so that a few large subscriptions do not push the rest of the audit trail
// out of its log.
const maxValues = 2 << 10

// A Change is the fields of a resource that someone has set, changed or removed, with their secrets masked.
type Change struct {
	// Changed names the fields of an update. It has secrets too, whose masks are the same before and after.
	Changed []string        `json:"changed,omitempty"`
	Before  json.RawMessage `json:"before,omitempty"`
	After   json.RawMessage `json:"after,omitempty"`
}

// Created is given a new resource as any reader may see it.
func Created[T any](masked T) Change { return Change{After: pick(codec.JSON(masked), nil)} }

// Deleted is given a resource as it was, and as any reader may see it.
func Deleted[T any](masked T) Change { return Change{Before: pick(codec.JSON(masked), nil)} }

// Updated compares two versions with their secrets, and shows what mask leaves of the fields that differ.
func Updated[T any](before, after T, mask func(T) T) Change {
	old, next := members(codec.JSON(before)), members(codec.JSON(after))
	changed := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next)))
	changed = slices.DeleteFunc(changed, func(name string) bool { return old[name] == next[name] })
	slices.Sort(changed)
	changed = slices.Compact(changed)
	if len(changed) == 0 {
		return Change{}
	}
	return Change{Changed: changed, Before: pick(codec.JSON(mask(before)), changed), After: pick(codec.JSON(mask(after)), changed)}
}

// NoSecrets is the mask of a resource that has none.
func NoSecrets[T any](resource T) T { return resource }

// members leaves out what the server derives.
func members(object []byte) map[string]string {
	all := maps.Collect(jsonscan.Members(string(object)))
	delete(all, "version")
	delete(all, "warnings")
	return all
}

// pick returns an object of the named members, or of all if names is nil. The shortest get the room first.
func pick(object []byte, names []string) json.RawMessage {
	all, picked, room := members(object), map[string]json.RawMessage{}, maxValues
	byLength := func(a, b string) int { return cmp.Or(len(all[a])-len(all[b]), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(all), byLength) {
		switch value := all[name]; {
		case names != nil && !slices.Contains(names, name):
		case len(value) > room:
			picked[name] = codec.JSON(fmt.Sprintf("(%d bytes are left out)", len(value)))
		default:
			picked[name], room = json.RawMessage(value), room-len(value)
		}
	}
	return codec.JSON(picked)
}
