package eventpath

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eventbus/eventbus/pkg/event"
)

// Parse reads a path. A dotted segment is any run without "." or "[". The error
// is an *event.InputError with a column.
func Parse(text string) (Path, error) {
	if path, ok := recall(text); ok {
		return path, nil
	}
	p := parser{text: text}
	path, err := p.path()
	if err != nil {
		return Path{}, &event.InputError{Column: utf8.RuneCountInString(text[:err.Offset]) + 1, Detail: err.Detail}
	}
	return path, nil
}

// Scan reads the path at the start of an SQL expression, where a dotted segment
// is letters, digits and "_", and returns how many bytes it takes.
func Scan(text string) (Path, int, *SyntaxError) {
	end := 0
	for end < len(text) && (IsNameByte(text[end]) || text[end] == '.') {
		end++
	}
	if end == len(text) || text[end] != '[' && text[end] < utf8.RuneSelf {
		if path, ok := recall(text[:end]); ok {
			return path, end, nil
		}
	}
	p := parser{text: text, inSQL: true}
	path, err := p.path()
	return path, p.pos, err
}

// IsNameByte reports whether c can start a name in an SQL expression.
func IsNameByte(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' }

// A SyntaxError says where a text stops being a path.
type SyntaxError struct {
	Offset int // in bytes
	Detail string
}

type parser struct {
	text  string
	pos   int
	inSQL bool
}

func (p *parser) path() (Path, *SyntaxError) {
	root := p.segment()
	if !strings.EqualFold(root, "data") {
		return p.attribute(root)
	}
	var steps []Step
	for p.continues() {
		if len(steps) == event.MaxDepth {
			return Path{}, p.errorf("the path has more than %d steps, which is deeper than any event", event.MaxDepth)
		}
		step, err := p.step()
		if err != nil {
			return Path{}, err
		}
		steps = append(steps, step)
	}
	return remember(ofSteps(steps)), nil
}

func (p *parser) continues() bool {
	return p.pos < len(p.text) && (!p.inSQL || p.text[p.pos] == '.' || p.text[p.pos] == '[')
}

func (p *parser) errorf(format string, args ...any) *SyntaxError {
	return &SyntaxError{Offset: p.pos, Detail: fmt.Sprintf(format, args...)}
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

func (p *parser) segment() string {
	if !p.inSQL {
		return p.until(".[")
	}
	start := p.pos
	for p.pos < len(p.text) {
		r, size := utf8.DecodeRuneInString(p.text[p.pos:])
		if r != '_' && !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) {
			break
		}
		p.pos += size
	}
	return p.text[start:p.pos]
}

func (p *parser) attribute(name string) (Path, *SyntaxError) {
	if name == "" {
		return Path{}, p.errorf(`expected an attribute such as "type", or a path such as "data.order.total"`)
	}
	if p.inSQL {
		for p.take(".") {
			p.segment()
		}
		if p.continues() {
			p.until("]")
			p.take("]")
		}
		p.text = p.text[:p.pos]
	}
	bad := strings.IndexFunc(p.text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
	if bad >= 0 {
		p.pos = bad
		meant := strings.TrimPrefix(strings.TrimPrefix(p.text, "$."), "data.")
		return Path{}, p.errorf("%.80q is no attribute, whose names hold only letters and digits; for a member of the data, write %.80q", p.text, "data."+meant)
	}
	return remember(OfAttribute(strings.Clone(strings.ToLower(name)))), nil
}

func (p *parser) step() (Step, *SyntaxError) {
	if p.take(".") {
		key := p.segment()
		if key == "" {
			return Step{}, p.errorf(`expected a key after "."`)
		}
		if n, ok := dottedIndex(key); ok {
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

// dottedIndex reads a key that is also an index: digits, with no leading zero.
func dottedIndex(key string) (int, bool) {
	const maxDigits = 9 // No event holds a longer array.
	if key == "" || len(key) > maxDigits || len(key) > 1 && key[0] == '0' {
		return 0, false
	}
	index := 0
	for _, c := range []byte(key) {
		if c-'0' > 9 {
			return 0, false
		}
		index = index*10 + int(c-'0')
	}
	return index, true
}

func (p *parser) subscript() (Step, *SyntaxError) {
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
func (p *parser) quoted(quote string) (Step, *SyntaxError) {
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
