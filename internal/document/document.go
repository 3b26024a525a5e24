// Package document reads files and request bodies as people save them, and gives their content as JSON.
package document

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/textfile"
)

// maxDepth protects the stack. It leaves room around an event's own limit, which then gives the better message.
const maxDepth = 300

// Document is one value of a file.
type Document struct {
	JSON []byte // key order and digits are kept, and so is the layout of JSON
	Line int    // where it starts, from 1

	yaml *yaml.Node // nil if the file is JSON
}

// Error says where a file stops making sense.
type Error struct {
	Line, Column int // from 1; 0 if unknown
	Detail       string
}

func (e *Error) Error() string {
	switch {
	case e.Line == 0:
		return e.Detail
	case e.Column == 0:
		return fmt.Sprintf("line %d: %s", e.Line, e.Detail)
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Detail)
}

func errorAt(text string, offset int, detail string) *Error {
	line, column := jsonscan.Position(text, offset)
	return &Error{Line: line, Column: column, Detail: detail}
}

// Read decodes JSON values in a row, or YAML documents, in an encoding that package textfile reads and with any line
// ending. Empty documents are left out. The error is an *Error.
func Read(content []byte) ([]Document, error) { return readAt(content, resource) }

// ReadPlain is Read for what is neither an event nor a resource, such as a JSON Schema. An unquoted scalar of YAML is
// then a number or a Boolean wherever JSON would call it one.
func ReadPlain(content []byte) ([]Document, error) { return readAt(content, anything) }

func readAt(content []byte, top place) ([]Document, error) {
	text, err := decodeText(content)
	if err != nil {
		return nil, err
	}
	start := strings.TrimLeft(text, " \t\n")
	if !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") && !strings.HasPrefix(start, "//") {
		return readYAML(text, top)
	}
	documents, rest, err := readJSON(text)
	if err == nil {
		return documents, nil
	}
	// YAML would take much broken JSON, and read it as something that its author did not mean.
	if continuesAsYAML(rest) || len(documents) == 0 && !meantAsJSON(start) {
		return readYAML(text, top)
	}
	return nil, err
}

// meantAsJSON tells {"a": 1,} from YAML's {a: 1} by how the first key is written.
func meantAsJSON(text string) bool {
	first := strings.TrimLeft(text, "{[ \t\n")
	return first == "" || strings.ContainsRune(`"}]/,`, rune(first[0])) || strings.HasPrefix(first, "“")
}

func continuesAsYAML(rest string) bool {
	return strings.HasPrefix(rest, "---") || strings.HasPrefix(rest, "...") || strings.HasPrefix(rest, "#")
}

// readJSON returns, with an error, the documents before the broken one and the text from that one on.
func readJSON(text string) (documents []Document, rest string, err error) {
	line, counted := 1, 0
	for i := 0; ; {
		// Files that were joined keep their byte-order marks.
		i = len(text) - len(strings.TrimLeft(text[i:], " \t\n"+textfile.ByteOrderMark))
		if i == len(text) {
			return documents, "", nil
		}
		end, err := jsonscan.Value(text, i, maxDepth)
		if syntax, ok := err.(*jsonscan.Error); ok { //nolint:errorlint // It is the scanner's only error.
			return documents, text[i:], errorAt(text, syntax.Offset, "not valid JSON: "+syntax.Detail)
		}
		line, counted = line+strings.Count(text[counted:i], "\n"), i
		documents = append(documents, Document{JSON: []byte(text[i:end]), Line: line})
		i = end
	}
}

// decodeText gives UTF-8 with LF line endings and no byte-order mark.
func decodeText(content []byte) (string, error) {
	text, err := textfile.DecodeDocument(string(content))
	if err != nil {
		return "", &Error{Detail: err.Error()}
	}
	// The decoder stands this in for half a character, and YAML would take it for part of the last value.
	const replacement = string(utf8.RuneError)
	if strings.HasSuffix(text, replacement) && !bytes.HasSuffix(content, []byte(replacement)) {
		return "", &Error{Detail: "the text looks like UTF-16 but is cut short; save it as UTF-8"}
	}
	text = textfile.WithLF(text)
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text, nil
	}
	offset := strings.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError })
	return "", errorAt(text, offset, "this is neither UTF-8 nor UTF-16 text; save it as UTF-8")
}

// LineOf returns the line in the file of what an RFC 6901 pointer names, or of the nearest thing around it that exists.
func (d Document) LineOf(pointer string) int {
	steps := jsonscan.PointerSteps(pointer)
	if d.yaml != nil {
		return yamlLine(d.yaml, steps)
	}
	text := string(d.JSON)
	value, valueStart, named := text, 0, 0
	for _, step := range steps {
		child, found := jsonscan.Child(value, step)
		if !found {
			break
		}
		named = valueStart + child.Start
		value, valueStart = child.Value, valueStart+child.ValueStart()
	}
	return d.Line + strings.Count(text[:named], "\n")
}
