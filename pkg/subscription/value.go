package subscription

import (
	"bytes"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
)

// value is a piece of valid JSON being read strictly. encoding/json would ignore case and repeated keys, stop at the
// first fault and give no pointer. A refusal names a value's kind, never its content, which may be a secret.
type value struct {
	raw      string
	pointer  string
	problems *problems
}

type reader func(value)

type field struct {
	name string
	read reader
}

type kind string

const (
	anObject kind = "an object"
	aList    kind = "a list"
	aText    kind = "text"
	aNumber  kind = "a number"
	aBoolean kind = "a Boolean"
	null     kind = "null"
)

// homes tells where the fields live that are often written at another level.
var homes = map[string]string{
	"method": "protocolsettings", "headers": "protocolsettings", "mode": "protocolsettings", "headerencoding": "protocolsettings",
	"computed": "protocolsettings", "handshake": "protocolsettings", "jetstream": "protocolsettings",
	"timeout": "delivery", "concurrency": "delivery", "ratelimit": "delivery", "orderby": "delivery",
	"retry": "delivery", "batch": "delivery",
	"attempts": "delivery.retry", "backoff": "delivery.retry", "maxbackoff": "delivery.retry", "maxage": "delivery.retry",
	"final": "delivery.retry", "template": "transformer", "pipeline": "transformer", "jq": "transformer",
	"exact": "filters", "prefix": "filters", "suffix": "filters", "sql": "filters", "sql92": "filters",
	"cesql": "filters", "cel": "filters", "pattern": "filters",
}

func (v value) kind() kind {
	switch v.raw[0] {
	case '{':
		return anObject
	case '[':
		return aList
	case '"':
		return aText
	case 't', 'f':
		return aBoolean
	case 'n':
		return null
	}
	return aNumber
}

func (v value) refuse(format string, args ...any) { v.problems.addf(v.pointer, format, args...) }

// is reports whether the value is of the wanted kind, and refuses it if not.
func (v value) is(wanted kind) bool {
	if v.kind() != wanted {
		v.refuse("expected %s, not %s", wanted, v.kind())
	}
	return v.kind() == wanted
}

func (v value) child(key, raw string) value {
	return value{raw: raw, pointer: pointerTo(v.pointer, key), problems: v.problems}
}

// pointerTo cuts a key that is too long to be any field's or header's name.
func pointerTo(parent, key string) string {
	const longest = 160
	return jsonscan.Pointer(parent, strings.ToValidUTF8(key[:min(len(key), longest)], ""))
}

func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !v.is(anObject) {
			return
		}
		seen := map[string]bool{}
		for name, raw := range jsonscan.Members(v.raw) {
			member := v.child(name, raw)
			if seen[name] {
				member.refuse("%.80q is given twice; remove one", name)
			} else if !yield(name, member) {
				return
			}
			seen[name] = true
		}
	}
}

// object reads each member with its field's reader. A null member is absent.
func (v value) object(fields ...field) {
	for name, member := range v.members() {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i < 0 {
			member.refuseUnknown(name, fields)
		} else if member.kind() != null {
			fields[i].read(member)
		}
	}
}

func (v value) refuseUnknown(name string, fields []field) {
	if len(*v.problems) == maxProblems {
		return
	}
	known := make([]string, len(fields))
	for i, f := range fields {
		known[i] = f.name
	}
	if home, ok := homes[name]; ok {
		v.refuse("unknown field %q here; it belongs under %s", name, home)
	} else {
		v.refuse("unknown field %.80q; %s", name, suggest.Remedy(name, known, "the fields here are "+strings.Join(known, ", ")))
	}
}

func text[T ~string](dst *T) reader {
	return func(v value) {
		if v.is(aText) {
			*dst = T(strings.Clone(jsonscan.Unquote(v.raw))) // a copy lets go of the body
		}
	}
}

// texts reads an object whose members are all text. An empty one leaves dst nil.
func texts(dst *map[string]string) reader {
	return func(v value) {
		for name, member := range v.members() {
			var content string
			text(&content)(member)
			if *dst == nil {
				*dst = map[string]string{}
			}
			(*dst)[strings.Clone(name)] = content
		}
	}
}

func optionalBoolean(dst **bool) reader {
	return func(v value) {
		if v.is(aBoolean) {
			*dst = new(v.raw == "true")
		}
	}
}

func number(dst *float64) reader {
	return func(v value) {
		if !v.is(aNumber) {
			return
		}
		if n, err := strconv.ParseFloat(v.raw, 64); err == nil {
			*dst = n
		} else {
			v.refuse("this number is far too large")
		}
	}
}

func integer(dst *int) reader {
	return func(v value) {
		var n float64
		number(&n)(v)
		if n != math.Trunc(n) {
			v.refuse("expected a whole number")
		}
		*dst = int(min(max(n, math.MinInt32), math.MaxInt32)) // beyond every field's range, which Compile then states
	}
}

func duration(dst *Duration) reader {
	return func(v value) {
		if v.kind() != aText && v.raw != "0" {
			v.refuse("expected a duration with its unit, such as 500ms, 15s, 1h30m or 7d, not %s", v.kind())
			return
		}
		written := v.raw
		if v.kind() == aText {
			written = jsonscan.Unquote(v.raw)
		}
		v.problems.add(v.pointer, dst.UnmarshalText([]byte(written)))
	}
}

func timestamp(dst *time.Time) reader {
	return func(v value) {
		if v.is(aText) && dst.UnmarshalText([]byte(jsonscan.Unquote(v.raw))) != nil {
			v.refuse("expected an RFC 3339 time, such as 2030-01-31T12:00:00Z")
		}
	}
}

// nonZero refuses a written zero, which would otherwise pass for the default.
func nonZero[T ~int | ~int64](dst *T, read func(*T) reader) reader {
	return func(v value) {
		before := len(*v.problems)
		if read(dst)(v); *dst == 0 && len(*v.problems) == before {
			v.refuse("this cannot be zero; leave it out for the default")
		}
	}
}

func list[T any](dst *[]T, element func(*T) reader) reader {
	return func(v value) {
		if !v.is(aList) {
			return
		}
		*dst = []T{}
		for raw := range jsonscan.Elements(v.raw) {
			var item T
			element(&item)(v.child(strconv.Itoa(len(*dst)), raw))
			*dst = append(*dst, item)
		}
	}
}

func rawObject(dst *json.RawMessage) reader {
	return func(v value) {
		if v.is(anObject) {
			*dst = compact(v.raw)
		}
	}
}

func compact(valid string) json.RawMessage {
	var out bytes.Buffer
	_ = json.Compact(&out, []byte(valid)) // valid JSON cannot fail
	return bytes.Clone(out.Bytes())
}
