package event

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
)

// FromSDK converts an event of the CloudEvents SDK. Its extensions are put in
// the order of their names. The error is an *InputError.
func FromSDK(e cloudevents.Event) (Event, error) {
	if e.Context == nil {
		return New(nil, Data{})
	}
	var attributes []Attribute
	add := func(name, value string) {
		if value != "" {
			attributes = append(attributes, Attribute{Name: name, Value: value})
		}
	}
	add("specversion", e.SpecVersion())
	add("id", e.ID())
	add("source", e.Source())
	add("type", e.Type())
	add("subject", e.Subject())
	if t := e.Time(); !t.IsZero() {
		add("time", t.Format(time.RFC3339Nano))
	}
	add("datacontenttype", e.DataContentType())
	add("dataschema", e.DataSchema())
	extensions := e.Extensions()
	for _, name := range slices.Sorted(maps.Keys(extensions)) {
		if extensions[name] == nil {
			continue // A null is absent, as in the JSON format.
		}
		a, err := fromExtension(name, extensions[name])
		if err != nil {
			return Event{}, err
		}
		attributes = append(attributes, a)
	}
	data := Data{Kind: BinaryData, Bytes: view(e.Data())}
	switch {
	case len(e.Data()) == 0:
		data.Kind = NoData
	case e.DataContentType() == "" && !e.DataBase64:
		data.Kind = JSONData
	}
	return New(attributes, data)
}

func fromExtension(name string, value any) (Attribute, error) {
	value, err := types.Validate(value)
	if err != nil {
		return Attribute{}, invalid(name, "extension %q has no CloudEvents type: %v", name, err)
	}
	a := Attribute{Name: name}
	switch value.(type) {
	case bool:
		a.Type = Boolean
	case int32:
		a.Type = Integer
	}
	a.Value, err = types.Format(value)
	return a, err
}

// ToSDK converts to an event of the CloudEvents SDK, which keeps neither the
// order of attributes nor the text of time. It fails if the SDK's own
// validation refuses the result.
func (e Event) ToSDK() (cloudevents.Event, error) {
	out := cloudevents.New()
	for a := range e.Attributes() {
		switch a.Name {
		case "specversion":
		case "id":
			out.SetID(a.Value)
		case "source":
			out.SetSource(a.Value)
		case "type":
			out.SetType(a.Value)
		case "subject":
			out.SetSubject(a.Value)
		case "time":
			t, _ := parseTime(a.Value) // It was checked when the event was made.
			out.SetTime(t)
		case "datacontenttype":
			out.SetDataContentType(a.Value)
		case "dataschema":
			out.SetDataSchema(a.Value)
		default:
			out.SetExtension(a.Name, toExtension(a))
		}
	}
	if body := e.BinaryBody(); body != "" {
		out.DataEncoded, out.DataBase64 = []byte(body), e.Data().Kind == BinaryData
	}
	if err := out.Validate(); err != nil {
		return cloudevents.Event{}, fmt.Errorf("the CloudEvents SDK refuses the event: %w", err)
	}
	return out, nil
}

func toExtension(a Attribute) any {
	switch a.Type {
	case Integer:
		n, _ := strconv.ParseInt(a.Value, 10, 32) // It was checked when the event was made.
		return int32(n)
	case Boolean:
		return a.Value == "true"
	}
	return a.Value
}
