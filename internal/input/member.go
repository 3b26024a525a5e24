package input

import (
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/internal/textfile"
)

// AsMember reads a file that holds the one value of a member, such as a schema, and returns an object with that member.
// A fault in the file is an *Error.
func AsMember(name, file, content string) (Value, error) {
	text, err := textfile.DecodeDocument(content)
	if err != nil {
		return Value{}, &Error{File: file, Detail: err.Error()}
	}
	documents, err := document.ReadPlain([]byte(text))
	switch syntax, malformed := errors.AsType[*document.Error](err); {
	case malformed:
		return Value{}, syntaxError(file, syntax, []byte(text), place{1, 1})
	case len(documents) == 0:
		return Value{}, &Error{File: file, Detail: fmt.Sprintf("the file is empty; put the %s in it", name)}
	case len(documents) > 1:
		return Value{}, &Error{File: file, Line: documents[1].Line, Detail: fmt.Sprintf("a second value starts here; the file must hold one %s", name)}
	}
	return Value{File: file, JSON: fmt.Appendf(nil, "{%q:%s}", name, documents[0].JSON), document: documents[0], member: "/" + name}, nil
}
