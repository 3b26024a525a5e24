// Package strictjson reads the JSON of a resource that a user wrote, and reports all its faults with their pointers.
package strictjson

import (
	"iter"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
)

// A Value is a piece of valid JSON being read strictly. encoding/json would ignore case and repeated keys, stop at the
// first fault and give no pointer. A refusal names a value's kind, never its content, which may be a secret.
type Value struct {
	raw      string
	pointer  string
	problems *Problems
	homes    map[string]string
}

// A Reader reads a value into its destination, or refuses it.
type Reader func(Value)

// A Member is one that an object may have.
type Member struct {
	name    string
	read    Reader
	notNull bool
}

// Field returns the member of the given name.
func Field(name string, read Reader) Member { return Member{name: name, read: read} }

// NotNull is Field for a member whose absence widens something. A variable that is not set, in YAML or jq, makes a member
// null, which is then refused.
func NotNull(name string, read Reader) Member { return Member{name: name, read: read, notNull: true} }

// Ignore is the Reader of a member that the server sets, so that what was read can be written back.
func Ignore(Value) {}

// Read passes valid JSON to a reader, and returns the faults that it found. homes, which may be nil, tells under which
// member those live that are often written at another level.
func Read(valid string, homes map[string]string, read Reader) error {
	var p Problems
	read(Value{raw: valid, problems: &p, homes: homes})
	return p.Err()
}

// Raw returns the JSON text of the value.
func (v Value) Raw() string { return v.raw }

// A Kind is the type of a JSON value, as a message names it.
type Kind string

// These are the kinds of value.
const (
	AnObject Kind = "an object"
	AList    Kind = "a list"
	AText    Kind = "text"
	aNumber  Kind = "a number"
	aBoolean Kind = "a Boolean"
	null     Kind = "null"
)

// Kind returns the type of the value.
func (v Value) Kind() Kind {
	switch v.raw[0] {
	case '{':
		return AnObject
	case '[':
		return AList
	case '"':
		return AText
	case 't', 'f':
		return aBoolean
	case 'n':
		return null
	}
	return aNumber
}

// Refuse records a fault of the value.
func (v Value) Refuse(format string, args ...any) { v.problems.Addf(v.pointer, format, args...) }

// is reports whether the value is of the wanted kind, and refuses it if not.
func (v Value) is(wanted Kind) bool {
	if v.Kind() != wanted {
		v.Refuse("expected %s, not %s", wanted, v.Kind())
	}
	return v.Kind() == wanted
}

func (v Value) child(key, raw string) Value {
	return Value{raw: raw, pointer: PointerTo(v.pointer, key), problems: v.problems, homes: v.homes}
}

// PointerTo cuts a key that is too long to be any field's or header's name.
func PointerTo(parent, key string) string {
	const longest = 160
	return jsonscan.Pointer(parent, strings.ToValidUTF8(key[:min(len(key), longest)], ""))
}

func (v Value) members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.is(AnObject) {
			return
		}
		seen := map[string]bool{}
		for name, raw := range jsonscan.Members(v.raw) {
			member := v.child(name, raw)
			if seen[name] {
				member.Refuse("%.80q is given twice; remove one", name)
			} else if !yield(name, member) {
				return
			}
			seen[name] = true
		}
	}
}

// Object reads each member with its field's reader. A null member is absent, unless its field is NotNull.
func (v Value) Object(fields ...Member) {
	for name, member := range v.members() {
		switch i := slices.IndexFunc(fields, func(f Member) bool { return f.name == name }); {
		case i < 0:
			member.refuseUnknown(name, fields)
		case member.Kind() != null:
			fields[i].read(member)
		case fields[i].notNull:
			member.Refuse("%s is empty; give it a value, or leave it out", name)
		}
	}
}

func (v Value) refuseUnknown(name string, fields []Member) {
	if len(*v.problems) == MaxProblems {
		return
	}
	known := make([]string, len(fields))
	for i, f := range fields {
		known[i] = f.name
	}
	if home, ok := v.homes[name]; ok {
		v.Refuse("unknown field %q here; it belongs under %s", name, home)
	} else {
		v.Refuse("unknown field %.80q; %s", name, suggest.Remedy(name, known, "the fields here are "+strings.Join(known, ", ")))
	}
}
