package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/internal/textfile"
)

// documentMarks finds what YAML allows only around a whole document: its start, its end and its directives.
var documentMarks = regexp.MustCompile(`(?m)^(---|\.\.\.)([ \t]|$)|^%(YAML|TAG) .*`)

// lineBreak finds each character at which the YAML parser begins a line.
var lineBreak = regexp.MustCompile(`[\n\x{85}\x{2028}\x{2029}]`)

// AsMember reads a file that holds the one value of a member, such as a schema, and returns an object with that member.
// The value means what it would mean there in a larger file. By itself, YAML with a key named type would be read as an
// event, whose attributes hold no fractions. A fault in the file is an *Error.
func AsMember(name, file, content string) (Value, error) {
	text, err := textfile.DecodeDocument(content)
	if err != nil {
		return Value{}, &Error{File: file, Detail: err.Error()}
	}
	// The file is read as it is first, so that a syntax error has the file's own column.
	switch documents, err := readWhole(file, text); {
	case err != nil:
		return Value{}, err
	case len(documents) == 0:
		return Value{}, &Error{File: file, Detail: fmt.Sprintf("the file is empty; put the %s in it", name)}
	case len(documents) > 1:
		return Value{}, &Error{File: file, Line: documents[1].Line, Detail: fmt.Sprintf("a second value starts here; the file must hold one %s", name)}
	}
	nested := fmt.Sprintf("{%q:\n%s}", name, text)
	if !json.Valid([]byte(text)) {
		lines := strings.ReplaceAll(textfile.WithLF(text), "\n"+textfile.ByteOrderMark, "\n")
		nested = name + lineBreak.ReplaceAllString(":\n"+documentMarks.ReplaceAllString(lines, ""), "$0 ")
	}
	documents, err := readWhole(file, nested)
	if err != nil {
		return Value{}, err
	}
	return Value{File: file, JSON: documents[0].JSON, document: documents[0], linesBefore: -1}, nil
}

func readWhole(file, text string) ([]document.Document, error) {
	documents, err := document.Read([]byte(text))
	if syntax, ok := errors.AsType[*document.Error](err); ok {
		return nil, syntaxError(file, syntax, []byte(text), place{1, 1})
	}
	return documents, err
}
