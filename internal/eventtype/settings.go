package eventtype

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/pkg/event"
)

// The limits on a type's name and description, in bytes.
const (
	MaxName        = 256
	maxDescription = 4096
)

// homes tells where the fields of a schema belong, which is often sent by itself.
var homes = map[string]string{"$schema": "schema", "$defs": "schema", "properties": "schema", "required": "schema", "examples": "schema"}

// Parse reads the valid JSON that declares the named type. It checks everything but the schema, which is for Compile.
// The error is an *event.InputError, or several of them joined.
func Parse(name, object string) (s resource.EventTypeSettings, err error) {
	err = strictjson.Read(object, homes, func(v strictjson.Value) {
		v.Object(
			strictjson.Field("description", strictjson.Text(&s.Description)),
			strictjson.Field("schema", func(v strictjson.Value) { s.Schema = strictjson.Compact(v.Raw()) }),
			strictjson.Field("validation", strictjson.Text(&s.Validation)),
			// A type that was read can be written back.
			strictjson.Field("type", strictjson.SameAs(name, "the type differs from the one in the path; leave it out, and put a JSON Schema into schema")),
			strictjson.Field("declared", strictjson.Ignore),
			strictjson.Field("lastseen", strictjson.Ignore),
			strictjson.Field("example", strictjson.Ignore),
			strictjson.Field("violations", strictjson.Ignore),
			strictjson.Field("lastviolation", strictjson.Ignore),
			strictjson.Field("warnings", strictjson.Ignore),
		)
	})
	s.Validation = cmp.Or(s.Validation, resource.ValidationOff)
	return s, cmp.Or(checkName(name), err, checkSettings(s))
}

func checkName(name string) error {
	if len(name) > MaxName {
		return &event.InputError{Detail: fmt.Sprintf("the type has %d bytes, and one that is declared may have %d", len(name), MaxName)}
	}
	_, err := exampleEvent(name, event.Data{})
	if problem, ok := errors.AsType[*event.InputError](err); ok {
		return &event.InputError{Detail: "no event can have this type: " + problem.Detail}
	}
	return err
}

func checkSettings(s resource.EventTypeSettings) error {
	var p strictjson.Problems
	if len(s.Description) > maxDescription {
		p.Addf("/description", "the description has %d bytes, and the limit is %d", len(s.Description), maxDescription)
	}
	switch s.Validation {
	case resource.ValidationOff:
	case resource.ValidationWarn, resource.ValidationReject:
		if s.Schema == nil {
			p.Addf("/schema", "validation is %s, and there is no schema to check events against; add one, or set validation to off", s.Validation)
		}
	default:
		p.Addf("/validation", "validation is %.40q, and must be off, warn or reject", s.Validation)
	}
	return p.Err()
}

// Example returns an event whose data is the first of a schema's examples, or nil if it has none.
func Example(name string, schema []byte) (*event.Event, error) {
	first := gjson.GetBytes(schema, "examples.0")
	if !first.Exists() {
		return nil, nil
	}
	e, err := exampleEvent(name, event.Data{Kind: event.JSONData, Bytes: first.Raw})
	return &e, err
}

func exampleEvent(name string, data event.Data) (event.Event, error) {
	return event.New([]event.Attribute{{Name: "id", Value: "example"}, {Name: "source", Value: "/example"}, {Name: "type", Value: name}}, data)
}
