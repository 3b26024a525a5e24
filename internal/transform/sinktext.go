package transform

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxSinkPlaceholders bounds the passes over an event that one SinkText takes.
const maxSinkPlaceholders = 16

// A SinkText is a text template in a sink's settings, such as a subject or a path. It is written as a transformer's
// is, but each of its values must be there. The caller escapes them for the place where they go.
type SinkText struct {
	// Literals is the text around the placeholders, and so has one more element than there are placeholders.
	Literals []string

	paths []eventpath.Path
}

// CompileSinkText reads text with placeholders such as <$.data.id>.
func CompileSinkText(source string) (SinkText, error) {
	p := templateParser{compiler: &compiler{}, template: &template{}}
	if err := p.text(source, asPlainText); err != nil {
		return SinkText{}, err
	}
	if len(p.template.holes) > maxSinkPlaceholders {
		return SinkText{}, fmt.Errorf("there can be at most %d placeholders here", maxSinkPlaceholders)
	}
	var t SinkText
	for i, h := range p.template.holes {
		o := p.template.values.operands[i]
		if o.path.HasWildcard() {
			return SinkText{}, fmt.Errorf("<%.80s> gives several values, and one is needed here; name one element, such as [0]", o.written)
		}
		t.Literals, t.paths = append(t.Literals, h.before), append(t.paths, o.path)
	}
	t.Literals = append(t.Literals, string(p.template.tail))
	return t, nil
}

// SplitText reads text with placeholders as CompileSinkText does, for a caller whose paths lead into something other
// than an event. There is one more literal than there are paths, each of which begins with "$.".
func SplitText(source string) (literals, paths []string, err error) {
	var literal strings.Builder
	for rest := source; rest != ""; {
		if !strings.HasPrefix(rest, "<$.") {
			plain, taken := plainText(rest)
			literal.WriteString(plain)
			rest = rest[taken:]
			continue
		}
		path, taken := pathText(rest[1:], false)
		if taken == 0 {
			return nil, nil, &event.InputError{Detail: unclosedPlaceholder, Column: utf8.RuneCountInString(source[:len(source)-len(rest)]) + 1}
		}
		literals, paths, rest = append(literals, literal.String()), append(paths, path), rest[1+taken:]
		literal.Reset()
	}
	return append(literals, literal.String()), paths, nil
}

// Placeholder returns the one with the given index, for messages.
func (t SinkText) Placeholder(i int) string { return "<$." + t.paths[i].String() + ">" }

// Values returns the text of each placeholder. The error names the first that has no string, number or Boolean.
func (t SinkText) Values(ev event.Event) ([]string, error) {
	values := make([]string, len(t.paths))
	for i, path := range t.paths {
		value := path.Get(ev)
		text, ok := value.Text()
		switch {
		case ok:
			values[i] = text
		case value.Kind == eventpath.Object || value.Kind == eventpath.Array:
			return nil, fmt.Errorf("%s is an object or an array in this event, and has to be a string, a number or a Boolean", t.Placeholder(i))
		default:
			return nil, fmt.Errorf("the event has no value for %s", t.Placeholder(i))
		}
	}
	return values, nil
}
