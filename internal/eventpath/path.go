// Package eventpath names a part of an event: an attribute, or a value within its data.
package eventpath

import (
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// A StepKind says how a Step goes one level down.
type StepKind uint8

// The kinds of steps.
const (
	Key        StepKind = iota // .name or ["name"]: a member of an object
	Index                      // [2] or [-1]: an element of an array
	KeyOrIndex                 // .2: whichever the value has
	Every                      // [*]: each element of an array
)

// A Step goes one level down in JSON data.
type Step struct {
	Kind  StepKind
	Key   string
	Index int // negative counts from the end
}

// A Path is an attribute, or the data followed by any number of steps. The zero
// Path names nothing. Two paths are the same if their Key is.
type Path struct{ parsed *parsed }

type parsed struct {
	text, key string
	steps     []Step
	attribute bool
	wildcard  bool
	flat      bool
}

// OfAttribute returns the path of an attribute, given its name in lower case.
func OfAttribute(name string) Path { return Path{&parsed{text: name, key: name, attribute: true}} }

func ofSteps(steps []Step) Path {
	p := &parsed{steps: slices.Clone(steps)}
	text := append(make([]byte, 0, 64), "data"...)
	for i, s := range steps {
		switch s.Kind {
		case Every:
			text, p.wildcard = append(text, "[*]"...), true
		case Index:
			text = append(text, "["+strconv.Itoa(s.Index)+"]"...)
		case KeyOrIndex:
			text = append(text, "."+s.Key...)
		default:
			text = append(text, KeyStep(s.Key)...)
		}
		p.steps[i].Key = strings.Clone(s.Key) // A shared path must not keep one filter's source alive.
	}
	p.text = string(text)
	p.key = p.text
	return Path{p}
}

var keyEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// KeyStep returns the text of a step to the member with any key. It has a dot if the key could then not be taken for an
// index or for several steps, and brackets otherwise.
func KeyStep(key string) string {
	if strings.Trim(key, "0123456789") != "" && !strings.ContainsAny(key, ".[ ") {
		return "." + key
	}
	return `["` + keyEscapes.Replace(key) + `"]`
}

// Key tells p from every other path. That of an attribute is its name.
func (p Path) Key() string { return p.parsed.key }

// String returns the canonical text, which Parse reads as the same path unless p is flat.
func (p Path) String() string {
	if p.parsed == nil {
		return ""
	}
	return p.parsed.text
}

// Attribute returns the name of the attribute, in lower case, if p is one.
func (p Path) Attribute() (name string, ok bool) {
	if p.parsed == nil || !p.parsed.attribute {
		return "", false
	}
	return p.parsed.text, true
}

// Steps returns the steps below the data. The caller must not change them.
func (p Path) Steps() []Step {
	if p.parsed == nil {
		return nil
	}
	return p.parsed.steps
}

// IsRequired reports whether p is an attribute that every event has, as a string.
func (p Path) IsRequired() bool {
	name, _ := p.Attribute()
	return name == "id" || name == "source" || name == "type" || name == "specversion"
}

// HasMany reports whether p can have more than one value.
func (p Path) HasMany() bool { return p.HasWildcard() || p.IsFlat() }

// HasWildcard reports whether p has a [*].
func (p Path) HasWildcard() bool { return p.parsed != nil && p.parsed.wildcard }

// recent holds the paths that were parsed last. Thousands of subscriptions tend
// to name the same few, and this way they share one copy that stays in cache.
var (
	recent     [1024]atomic.Pointer[parsed]
	recentSeed = maphash.MakeSeed()
)

// maxRecent, in bytes, bounds the memory that recent keeps alive.
const maxRecent = 256

func recentSlot(text string) *atomic.Pointer[parsed] {
	return &recent[maphash.String(recentSeed, text)%uint64(len(recent))]
}

func recall(text string) (Path, bool) {
	p := recentSlot(text).Load()
	return Path{p}, p != nil && p.text == text && !p.flat
}

func remember(p Path) Path {
	if len(p.parsed.text) <= maxRecent {
		recentSlot(p.parsed.key).Store(p.parsed)
	}
	return p
}
