package natssubject

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/transform"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxSubject bounds a subject and its template. A server drops the connection at a protocol line of 4 KiB, by default.
const maxSubject = 1024

var errEmptyToken = errors.New("a subject cannot be empty, begin or end with a dot, or have two dots in a row")

// A Template gives each event its subject. It is immutable.
type Template struct{ text transform.SinkText }

// Compile reads a subject with placeholders, such as orders.<$.type>.
func Compile(source string) (Template, error) {
	if len(source) > maxSubject {
		return Template{}, fmt.Errorf("a subject has at most %d bytes", maxSubject)
	}
	text, err := transform.CompileSinkText(source)
	if err != nil {
		return Template{}, err
	}
	// What is wrong with harmless values in place is wrong for every event.
	sample := strings.Join(text.Literals, "x")
	if flaw := flawIn(sample); flaw != "" {
		return Template{}, fmt.Errorf("a subject to publish on cannot hold %s; write one such as orders.created, or orders.<$.type> to use a value of the event", flaw)
	}
	if err := checkTokens(sample); err != nil {
		return Template{}, err
	}
	return Template{text}, nil
}

// Subject returns the subject for an event. A value may add tokens, as a type with dots does. It is never escaped or
// shortened, since subscribers would miss an event on a subject that they do not expect.
func (t Template) Subject(ev event.Event) (string, error) {
	values, err := t.text.Values(ev)
	if err != nil {
		return "", err
	}
	subject := t.text.Literals[0]
	for i, value := range values {
		after := t.text.Literals[i+1]
		if len(subject)+len(value)+len(after) > maxSubject {
			return "", fmt.Errorf("%s has %d bytes, and a subject at most %d in all", t.text.Placeholder(i), len(value), maxSubject)
		}
		if flaw := flawIn(value); flaw != "" {
			return "", fmt.Errorf("%s is %.80q, and a subject cannot hold %s", t.text.Placeholder(i), value, flaw)
		}
		subject += value + after
	}
	if err := checkTokens(subject); err != nil {
		return "", fmt.Errorf("it would be %.200q, and %w", subject, err)
	}
	return subject, nil
}

// flawIn names what keeps text out of any subject, or returns "".
func flawIn(text string) string {
	switch {
	case strings.ContainsAny(text, "*>"):
		return "the wildcards * and >"
	case strings.ContainsFunc(text, unicode.IsSpace):
		return "white space"
	case strings.ContainsFunc(text, unicode.IsControl):
		return "a control character"
	case !utf8.ValidString(text):
		return "bytes that are not UTF-8"
	}
	return ""
}

// checkTokens looks at a whole subject, because a value and the text next to it can be wrong only together.
func checkTokens(subject string) error {
	tokens := strings.Split(subject, ".")
	switch {
	case slices.Contains(tokens, ""):
		return errEmptyToken
	case subject[0] == '$' || subject[0] == '_':
		return errors.New("subjects that begin with $ or _ are kept for NATS's own APIs and replies; begin with another word")
	case tokens[0] == "eventbus":
		return errors.New("subjects under eventbus are kept for the bus's store, which may be on the same server; begin with another word")
	}
	return nil
}
