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

// readFields reads a body strictly. A null member is absent, and of repeated
// ones the first counts.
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
		if f := fields[i]; !seen[i] && f.into != nil && value != "null" && json.Unmarshal([]byte(plainNumber(value)), f.into) != nil {
			faults = append(faults, invalid("/"+name, "%s is %.60s, and must be %s", name, value, f.want))
		}
		seen[i] = true
	}
	return errors.Join(faults...)
}

// refuseNull is for members whose absence widens a request. A variable that is not set, in YAML or jq, makes one null.
// The body has been read by readFields.
func refuseNull(body []byte, names ...string) error {
	object, _ := readObject(body)
	for name, value := range jsonscan.Members(object) {
		if value == "null" && slices.Contains(names, name) {
			return invalid("/"+name, "%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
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
