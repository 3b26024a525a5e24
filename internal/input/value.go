package input

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Value is one event or resource as JSON. One that comes from no file has only its JSON.
type Value struct {
	File string
	JSON []byte

	document    document.Document
	pointer     string // of the value within the document
	member      string // the pointer of the document within the value, if that was put around it
	linesBefore int    // in the file, before the text that the document was read from
}

// Line returns the line in the file of the part that an RFC 6901 pointer names.
func (v Value) Line(pointer string) int {
	if v.File == "" {
		return 0
	}
	return v.linesBefore + v.document.LineOf(v.pointer+strings.TrimPrefix(pointer, v.member))
}

// Where returns "file:line" for the start of the value, or "" if it comes from no file.
func (v Value) Where() string { return where(v.File, v.Line(""), 0) }

// Locate turns an *event.InputError about v, or several of them joined, into as many of *Error.
func (v Value) Locate(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var located []error
		for _, each := range joined.Unwrap() {
			located = append(located, v.Locate(each))
		}
		return errors.Join(located...)
	}
	if fault, ok := errors.AsType[*event.InputError](err); ok {
		return v.At(fault.Pointer, fault.Column, fault.Detail)
	}
	return err
}

// At returns an error about the part of v that pointer names and, unless column is 0, about that character of its text.
func (v Value) At(pointer string, column int, detail string) *Error {
	written, text := v.follow(pointer)
	e := &Error{File: v.File, Line: v.Line(written), Pointer: pointer, Detail: detail}
	if column > 0 {
		e.Text, e.Caret = text, column
	}
	return e
}

// follow returns the pointer as the file has it, which may say filter for
// filters and give one object for a list, and the text that a column there counts in.
func (v Value) follow(pointer string) (written, text string) {
	value, key := string(v.JSON), ""
	for _, name := range jsonscan.PointerSteps(pointer) {
		step := name
		next, found := jsonscan.Child(value, name)
		if !found && written == "" && name == "filters" {
			step = "filter"
			next, found = jsonscan.Child(value, step)
		}
		switch {
		case found:
			key, value, written = name, next.Value, jsonscan.Pointer(written, step)
		case step != "0" || !strings.HasPrefix(value, "{"):
			return written, ""
		}
	}
	if keyIsPath(pointer) || !strings.HasPrefix(value, `"`) {
		return written, key
	}
	return written, jsonscan.Unquote(value)
}

// keyIsPath reports whether pointer names a test of a dialect whose keys are paths, and whose values have no syntax.
func keyIsPath(pointer string) bool {
	steps := jsonscan.PointerSteps(pointer)
	return len(steps) > 2 && steps[0] == "filters" && slices.Contains([]string{"exact", "prefix", "suffix"}, steps[len(steps)-2])
}

// An Error is a fault in what a user wrote.
type Error struct {
	File         string
	Line, Column int    // in the file, from 1; 0 if unknown
	Pointer      string // within the value
	Detail       string
	Text         string // the line or the expression at fault, if it is known
	Caret        int    // the character of Text at fault, from 1
}

func (e *Error) Error() string {
	parts := []string{where(e.File, e.Line, e.Column), e.Pointer, e.Detail}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func where(file string, line, column int) string {
	for _, n := range []int{line, column} {
		if n > 0 {
			file += ":" + strconv.Itoa(n)
		}
	}
	return file
}
