package event

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// An InputError says what is wrong with something that a user wrote, and where.
type InputError struct {
	Pointer  string // RFC 6901, within the document that was handed in; "" is all of it
	Detail   string // the cause and the remedy
	Column   int    // 1-based, in characters, within the text at Pointer; 0 if none
	TooLarge bool   // a limit on size was passed
	// UnsupportedFormat says that a request is in an event format other than JSON.
	UnsupportedFormat bool
}

func (e *InputError) Error() string {
	where := e.Pointer
	if e.Column > 0 {
		where = strings.TrimPrefix(where+", column "+strconv.Itoa(e.Column), ", ")
	}
	if where == "" {
		return e.Detail
	}
	return where + ": " + e.Detail
}

// maxQuoted bounds the input that an error repeats, in bytes.
const maxQuoted = 80

func clip(s string) string {
	if len(s) <= maxQuoted {
		return s
	}
	return strings.ToValidUTF8(s[:maxQuoted], "") + "…"
}

// invalid returns the error for a fault in the given member of an event.
func invalid(member, format string, args ...any) error {
	return &InputError{Pointer: jsonscan.Pointer("", clip(member)), Detail: fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) error {
	return &InputError{Detail: fmt.Sprintf(format, args...), TooLarge: true}
}

// notJSON turns the scanner's error about text into one that gives the line and
// column. Any other error is returned as it is.
func notJSON(err error, pointer, subject, text string) error {
	syntax, ok := errors.AsType[*jsonscan.Error](err)
	if !ok {
		return err
	}
	line, column := jsonscan.Position(text, syntax.Offset)
	verdict := "is not valid JSON"
	if syntax.TooDeep {
		verdict = "needs flatter JSON"
	}
	return &InputError{Pointer: pointer, Detail: fmt.Sprintf("%s %s at line %d, column %d: %s", subject, verdict, line, column, syntax.Detail)}
}

// inBatch makes an error about one event point at its index among several.
func inBatch(err error, index int) error {
	if input, ok := errors.AsType[*InputError](err); ok {
		input.Pointer = "/" + strconv.Itoa(index) + input.Pointer
	}
	return err
}
