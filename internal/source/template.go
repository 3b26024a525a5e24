package source

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/transform"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxValue bounds an attribute, in bytes. Each event of a split has its own copy.
const maxValue = 2048

// A root is the part of a request in which a path begins.
type root string

const (
	dataRoot    root = "data" // It is the event's data: with split an element, and else the body.
	bodyRoot    root = "body"
	headersRoot root = "headers"
	subjectRoot root = "subject"
)

// A path names a value of a request.
type path struct {
	written string
	root    root
	// query is a path of gjson, or the canonical name of a header. It is empty for the root itself.
	query string
}

// parsePath reads a path as filters and transformers do, but for its root.
func parsePath(text string) (path, error) {
	rest, rooted := strings.CutPrefix(text, "$.")
	below := strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz")
	p := path{written: text, root: root(strings.TrimSuffix(rest, below))}
	known := p.root == dataRoot || p.root == bodyRoot || p.root == headersRoot || p.root == subjectRoot && below == ""
	if !rooted || !known || below != "" && below[0] != '.' && below[0] != '[' {
		return p, fmt.Errorf("%.80q is no path into a request; begin with $.data, $.body or $.headers", text)
	}
	parsed, err := eventpath.Parse("data" + below)
	if input, ok := errors.AsType[*event.InputError](err); ok {
		return p, fmt.Errorf("in %.80q: %s", text, input.Detail)
	}
	var keys []string
	for _, step := range parsed.Steps() {
		switch {
		case step.Kind == eventpath.Every || step.Index < 0:
			return p, fmt.Errorf("%.80q must name one element by its place from the start, such as [0]; split makes an event of each", text)
		case step.Kind == eventpath.Index:
			keys = append(keys, strconv.Itoa(step.Index))
		default:
			// No name may be read as gjson's syntax.
			keys = append(keys, gjson.Escape(step.Key))
		}
	}
	p.query = strings.Join(keys, ".")
	if p.root == headersRoot {
		if len(keys) != 1 {
			return p, fmt.Errorf("%.80q must name one header, as $.headers.x-request-id does", text)
		}
		p.query = http.CanonicalHeaderKey(parsed.Steps()[0].Key)
	}
	return p, nil
}

// in returns the value at p in JSON text, which need not be valid.
func (p path) in(json string) gjson.Result {
	if p.query == "" {
		return gjson.Parse(json)
	}
	return gjson.Get(json, p.query)
}

// textOf returns "" for all but a string, a Boolean and a number, which keeps its digits.
func textOf(value gjson.Result) string {
	switch value.Type {
	case gjson.String:
		return value.Str
	case gjson.Number, gjson.True, gjson.False:
		return value.Raw
	default:
		return ""
	}
}

// A template is text with placeholders. It has one more literal than it has paths.
type template struct {
	literals []string
	paths    []path
	// rewrite, which may be nil, is applied to the value of each placeholder.
	rewrite func(string) string
}

func compileTemplate(text string) (template, error) {
	literals, paths, err := transform.SplitText(text)
	if err != nil {
		return template{}, err
	}
	t := template{literals: literals}
	for _, written := range paths {
		p, err := parsePath(written)
		if err != nil {
			return template{}, err
		}
		t.paths = append(t.paths, p)
	}
	return t, nil
}

func (t template) readsData() bool {
	for _, p := range t.paths {
		if p.root == dataRoot {
			return true
		}
	}
	return false
}

// render returns the first placeholder that has no value, if there is one, in place of the text.
func (t template) render(value func(path) string) (text string, missing *path) {
	text = t.literals[0]
	for i, p := range t.paths {
		v := value(p)
		if t.rewrite != nil {
			v = t.rewrite(v)
		}
		if v == "" || len(text)+len(v) > maxValue {
			return "", &t.paths[i]
		}
		text += v + t.literals[i+1]
	}
	return text, nil
}
