package eventpath

import (
	"strings"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// Flat returns the path of keys into the data as an event pattern reads it. Such a path passes through arrays at any
// depth, and a key of the event that has dots in it stands for that many keys. Its values are the scalars and nulls at
// its end, and the objects there that are elements of an array. The keys themselves have no dots.
func Flat(keys []string) Path {
	steps := make([]Step, len(keys))
	for i, key := range keys {
		steps[i] = Step{Kind: Key, Key: key}
	}
	p := ofSteps(steps).parsed
	p.flat, p.key = true, "flat "+p.text
	if known := recentSlot(p.key).Load(); known != nil && known.key == p.key {
		return Path{known}
	}
	return remember(Path{p})
}

// Flattened returns the flat path that has the same keys as p, which is a path into the data.
func (p Path) Flattened() Path {
	var keys []string
	for _, step := range p.Steps() {
		keys = append(keys, strings.Split(step.Key, ".")...)
	}
	return Flat(keys)
}

// IsFlat reports whether p was made by Flat.
func (p Path) IsFlat() bool { return p.parsed != nil && p.parsed.flat }

// A Scope is the part of the data in which flat paths are read. The zero Scope is all of it.
type Scope struct {
	element string
	// steps counts those of the path that led to the element.
	steps int
}

// Scope returns the scope of an object that p has found. Only paths that continue p can be read in it.
func (p Path) Scope(element Value) Scope { return Scope{element.Raw, len(p.parsed.steps)} }

// IsWhole reports whether s is all of the data.
func (s Scope) IsWhole() bool { return s.element == "" }

// EachIn is EachCounted for a flat path.
func (p Path) EachIn(e event.Event, scope Scope, meter *cpu.Meter, yield func(Value) bool) {
	held := meter.Held
	found := func(v Value) bool { return v.unescape(meter, held) && yield(v) }
	switch data := e.Data(); {
	case !scope.IsWhole():
		findFlat(scope.element, p.parsed.steps[scope.steps:], false, meter, found)
	case data.Kind == event.JSONData:
		findFlat(jsonscan.Trim(data.Bytes), p.parsed.steps, false, meter, found)
	case data.Kind != event.NoData && len(p.parsed.steps) == 0:
		yield(Value{Kind: String, Raw: data.Bytes, Plain: true})
	}
}

func findFlat(text string, steps []Step, isElement bool, meter *cpu.Meter, yield func(Value) bool) bool {
	v := fromJSONOrNull(text)
	switch {
	case !meter.Spend(stepWork + len(text)):
		return false
	case v.Kind == Array:
		for element := range jsonscan.Elements(text) {
			if !findFlat(element, steps, true, meter, yield) {
				return false
			}
		}
		return true
	case len(steps) == 0:
		return v.Kind == Object && !isElement || yield(v)
	}
	for key, member := range jsonscan.Members(text) {
		if rest, ok := cutKey(steps, key); ok && !findFlat(member, rest, false, meter, yield) {
			return false
		}
	}
	return true
}

// cutKey returns what is left of steps after those that a key of the event spells.
func cutKey(steps []Step, key string) (rest []Step, ok bool) {
	for part := range strings.SplitSeq(key, ".") {
		if len(steps) == 0 || steps[0].Key != part {
			return nil, false
		}
		steps = steps[1:]
	}
	return steps, true
}

// flatValue is Reader.value for flat paths. Any later key may spell one of them again, so it cannot stop early. But a
// place in the data belongs to one branch at most, so it makes a single pass however many paths there are.
func (r *Reader) flatValue(b *branch, i int, isElement bool) (end int) {
	s := r.data.Bytes
	opener := byteAt(s, i)
	switch {
	case opener == '[':
		i, more := firstItem(s, i)
		for more {
			i, more = nextItem(s, r.flatValue(b, i, true))
		}
		return i
	case opener == '{' && len(b.members) > 0:
		end = r.flatObject(b, i)
	default:
		end = skipValue(s, i)
	}
	if b.uses > 0 && (opener != '{' || isElement) {
		r.record(b, fromJSONOrNull(s[i:end]))
	}
	return end
}

func (r *Reader) flatObject(b *branch, i int) int {
	s := r.data.Bytes
	i, more := firstItem(s, i)
	for more {
		key, start := readKey(s, i)
		var child *branch
		if b.initials&initialBit(key) != 0 {
			child = b.spelt(key)
		}
		var end int
		if child != nil {
			end = r.flatValue(child, start, false)
		} else {
			end = skipValue(s, start)
		}
		i = end + 1
		if byteAt(s, end) != ',' || byteAt(s, i) != '"' {
			i, more = nextItem(s, end)
		}
	}
	return i
}

// spelt returns the branch below b that a key names, part by part if it has dots.
func (b *branch) spelt(key string) *branch {
	for {
		dot := strings.IndexByte(key, '.')
		if dot < 0 {
			break
		}
		b = b.member(key[:dot])
		if b == nil {
			return nil
		}
		key = key[dot+1:]
	}
	if b.sketch&sketchBit(key) == 0 {
		return nil
	}
	return b.member(key)
}
