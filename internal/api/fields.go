package api

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/textfile"
)

// readObject returns the JSON text of a body that holds one object, in JSON or
// YAML. An empty body is an empty object.
func readObject(body []byte) (string, error) {
	if len(body) > maxYAMLSize {
		text, err := textfile.Decode(string(body))
		if err != nil {
			return "", invalid("", "%v", err)
		}
		if !json.Valid([]byte(text)) {
			return "", refusal(http.StatusRequestEntityTooLarge, "a body over %d KiB must be valid JSON in UTF-8, and this one is not; send it as JSON", maxYAMLSize>>10)
		}
	}
	documents, err := document.Read(body)
	switch {
	case err != nil:
		return "", invalid("", "%v", err)
	case len(documents) == 0:
		return "{}", nil
	case len(documents) > 1:
		return "", invalid("", "a second document starts on line %d; send one", documents[1].Line)
	case documents[0].JSON[0] != '{':
		return "", invalid("", `the body must be an object, such as {"name": "value"}`)
	}
	return string(documents[0].JSON), nil
}

// A field is a member that a small body may have.
type field struct {
	name string
	into any    // a pointer for encoding/json; nil if the member is ignored
	want string // what a good value looks like
}

// notNull wraps the destination of a field whose absence widens a request, as strictjson.NotNull does for a resource.
type notNull struct{ into any }

// read is given the member's JSON text.
func (f field) read(value string) error {
	if guarded, ok := f.into.(notNull); ok {
		if value == "null" {
			return invalid("/"+f.name, "%s is empty; give it a value, or leave it out", f.name)
		}
		f.into = guarded.into
	}
	if f.into != nil && value != "null" && json.Unmarshal([]byte(plainNumber(value)), f.into) != nil {
		return invalid("/"+f.name, "%s is %.60s, and must be %s", f.name, value, f.want)
	}
	return nil
}

// readFields reads the body of an action, such as a replay, and refuses unknown members. A null member is absent. Of
// repeated ones the first counts, which clients may rely on, and which package strictjson would refuse.
func readFields(body []byte, fields ...field) error {
	object, err := readObject(body)
	if err != nil {
		return err
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	var faults []error
	seen := make([]bool, len(fields))
	for name, value := range jsonscan.Members(object) {
		if len(faults) == maxFaults {
			break
		}
		i := slices.Index(names, name)
		if i < 0 {
			faults = append(faults, unknownField(name, names))
			continue
		}
		if !seen[i] {
			if err := fields[i].read(value); err != nil {
				faults = append(faults, err)
			}
		}
		seen[i] = true
	}
	return errors.Join(faults...)
}

// plainNumber writes 5.0 and 1e3 as 5 and 1000, which encoding/json would refuse for an integer. Other JSON stays as it is.
func plainNumber(value string) string {
	const exactUpTo = 1 << 53
	if n := gjson.Parse(value); n.Type == gjson.Number && math.Abs(n.Num) < exactUpTo {
		return strconv.FormatFloat(n.Num, 'f', -1, 64)
	}
	return value
}

func unknownField(name string, known []string) error {
	return invalid(jsonscan.Pointer("", name), "the field %.40q is unknown; %s", name, alternatives(name, known))
}
