// Package eventpath names a part of an event: an attribute, or a value within its data.
package eventpath

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/pkg/event"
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

// A Path is an attribute, or the data followed by any number of steps.
type Path struct {
	attribute string // "" for the data
	steps     []Step
}

// Parse reads a path. A dotted segment is any run without "." or "[". The error
// is an *event.InputError with a column.
func Parse(text string) (Path, error) {
	p := parser{text: text}
	root := p.segment()
	if !strings.EqualFold(root, "data") {
		return p.attribute(root)
	}
	var path Path
	for p.pos < len(text) {
		if len(path.steps) == event.MaxDepth {
			return Path{}, p.errorf("the path has more than %d steps, which is deeper than any event", event.MaxDepth)
		}
		step, err := p.step()
		if err != nil {
			return Path{}, err
		}
		path.steps = append(path.steps, step)
	}
	return path, nil
}

type parser struct {
	text string
	pos  int
}

func (p *parser) errorf(format string, args ...any) error {
	return &event.InputError{Column: utf8.RuneCountInString(p.text[:p.pos]) + 1, Detail: fmt.Sprintf(format, args...)}
}

func (p *parser) take(s string) bool {
	ok := strings.HasPrefix(p.text[p.pos:], s)
	if ok {
		p.pos += len(s)
	}
	return ok
}

// until takes the text before the first of the given characters.
func (p *parser) until(chars string) string {
	rest := p.text[p.pos:]
	if i := strings.IndexAny(rest, chars); i >= 0 {
		rest = rest[:i]
	}
	p.pos += len(rest)
	return rest
}

func (p *parser) segment() string { return p.until(".[") }

func (p *parser) attribute(name string) (Path, error) {
	if name == "" {
		return Path{}, p.errorf(`expected an attribute such as "type", or a path such as "data.order.total"`)
	}
	bad := strings.IndexFunc(p.text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
	if bad >= 0 {
		p.pos = bad
		meant := strings.TrimPrefix(strings.TrimPrefix(p.text, "$."), "data.")
		return Path{}, p.errorf("%.80q is no attribute, whose names hold only letters and digits; for a member of the data, write %.80q", p.text, "data."+meant)
	}
	return Path{attribute: strings.ToLower(name)}, nil
}

func (p *parser) step() (Step, error) {
	if p.take(".") {
		key := p.segment()
		if key == "" {
			return Step{}, p.errorf(`expected a key after "."`)
		}
		if n, err := strconv.Atoi(key); err == nil && n >= 0 && strconv.Itoa(n) == key {
			return Step{Kind: KeyOrIndex, Key: key, Index: n}, nil
		}
		return Step{Kind: Key, Key: key}, nil
	}
	if !p.take("[") {
		return Step{}, p.errorf(`expected "." or "[" after "]"`)
	}
	step, err := p.subscript()
	if err == nil && !p.take("]") {
		err = p.errorf(`expected "]"`)
	}
	return step, err
}

func (p *parser) subscript() (Step, error) {
	switch {
	case p.take("*"):
		return Step{Kind: Every}, nil
	case p.take(`"`):
		return p.quoted(`"`)
	case p.take(`'`):
		return p.quoted(`'`)
	}
	start := p.pos
	n, err := strconv.Atoi(p.until("]"))
	if err != nil {
		p.pos = start
		return Step{}, p.errorf(`expected an index, "*" or a quoted key after "["`)
	}
	return Step{Kind: Index, Index: n}, nil
}

// quoted reads a key up to its closing quote. A backslash escapes that quote or
// a backslash, and is otherwise a plain character.
func (p *parser) quoted(quote string) (Step, error) {
	var key strings.Builder
	for {
		key.WriteString(p.until(quote + `\`))
		switch {
		case p.take(quote):
			return Step{Kind: Key, Key: key.String()}, nil
		case p.take(`\` + quote):
			key.WriteString(quote)
		case p.take(`\\`) || p.take(`\`):
			key.WriteByte('\\')
		default:
			return Step{}, p.errorf("expected a closing %s", quote)
		}
	}
}

var keyEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// String returns the canonical text, which Parse reads as the same path.
func (p Path) String() string {
	if p.attribute != "" {
		return p.attribute
	}
	var b strings.Builder
	b.WriteString("data")
	for _, s := range p.steps {
		switch {
		case s.Kind == Every:
			b.WriteString("[*]")
		case s.Kind == Index:
			b.WriteString("[" + strconv.Itoa(s.Index) + "]")
		case s.Kind == KeyOrIndex || isPlainKey(s.Key):
			b.WriteString("." + s.Key)
		default:
			b.WriteString(`["` + keyEscapes.Replace(s.Key) + `"]`)
		}
	}
	return b.String()
}

// isPlainKey reports whether a key can follow a dot and still be only a key.
func isPlainKey(key string) bool {
	return strings.Trim(key, "0123456789") != "" && !strings.ContainsAny(key, ".[ ")
}

// Attribute returns the name of the attribute, in lower case, if p is one.
func (p Path) Attribute() (name string, ok bool) { return p.attribute, p.attribute != "" }

// Steps returns the steps below the data. The caller must not change them.
func (p Path) Steps() []Step { return p.steps }

// HasWildcard reports whether p can have more than one value.
func (p Path) HasWildcard() bool {
	for _, s := range p.steps {
		if s.Kind == Every {
			return true
		}
	}
	return false
}
