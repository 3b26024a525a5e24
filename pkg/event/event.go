// Package event holds a CloudEvent exactly as it was sent: the order of its
// attributes, the text of its time if that is RFC 3339, and the bytes of its
// data. It reads and writes the JSON format and the HTTP binding, and converts
// to and from the CloudEvents SDK's event.
package event

import (
	"iter"
	"time"
)

// Limits on what is read. Input past one of them is refused with an *InputError.
const (
	// MaxSize bounds an event's attributes and data together, in bytes, so that
	// it fits in one stored message.
	MaxSize = 1 << 20
	// MaxDepth bounds the nesting of JSON data, so that code which recurses over
	// it has a small stack.
	MaxDepth = 256
	// MaxBatchEvents bounds the events in one request, and so the work and the answer.
	MaxBatchEvents = 1000
	// MaxRequestSize bounds a request's body after decompression, in bytes,
	// because it is held in memory whole.
	MaxRequestSize = 8 << 20

	// maxAttributes keeps looking an attribute up, which is a scan, cheap.
	maxAttributes = 256
	// maxNameLength is what the record's one length byte can say.
	maxNameLength = 255
)

// A Type is the type of an attribute's value. Timestamps, URIs and binary
// values are Strings, as they are in JSON.
type Type uint8

// The types of attribute values.
const (
	String Type = iota
	Integer
	Boolean
)

// An Attribute is a context attribute or an extension.
type Attribute struct {
	Name  string
	Value string // the canonical text, such as "42" or "true"
	Type  Type
}

// A DataKind says how the bytes of an event's data are to be read.
type DataKind uint8

// The kinds of data.
const (
	NoData     DataKind = iota
	JSONData            // valid JSON text as it came, with any white space around it
	TextData            // valid UTF-8; a string in the JSON format
	BinaryData          // anything else; data_base64 in the JSON format
)

// Data is an event's payload.
type Data struct {
	Kind  DataKind
	Bytes string
}

// An Event is a valid CloudEvent of version 1.0. It is immutable, cheap to copy
// and safe to share, and reading from it neither parses JSON nor allocates. The
// zero Event has no attributes and no data.
type Event struct {
	record   string
	accepted int64 // Unix nanoseconds; 0 if unset
	// Nearly every filter reads source and type, so FromRecord notes where they
	// are. With a fifth field, or over 32 bytes, an Event would leave the registers.
	sourceAt, typeAt uint32
}

// New returns the event with these attributes and data, under the rules of
// ingest: names are folded to lower case, an attribute that is given twice must
// have one value, specversion defaults to 1.0, and datacontenttype has the last
// word on whether the data is JSON. The error is an *InputError.
func New(attributes []Attribute, data Data) (Event, error) {
	var d draft
	for _, a := range attributes {
		name, err := attributeName(a.Name)
		if err != nil {
			return Event{}, err
		}
		a.Name = name
		agrees, err := d.merge(a)
		if err != nil {
			return Event{}, err
		}
		if !agrees {
			return Event{}, invalid(name, "attribute %q is given twice with different values; keep one", name)
		}
	}
	if data.Kind > BinaryData {
		return Event{}, invalid("data", "the data's kind %d is unknown", data.Kind)
	}
	d.data = data
	return d.event(MaxSize)
}

// Attribute returns the attribute or extension whose name, in lower case, is given.
func (e Event) Attribute(name string) (Attribute, bool) {
	// Building an Attribute for each one that is passed over would triple the time.
	for rest := e.attributes(); len(rest) >= prefixSize; {
		value, end := attributeBounds(rest)
		if rest[prefixSize:value] == name {
			return Attribute{Name: name, Value: rest[value:end], Type: Type(rest[0])}, true
		}
		rest = rest[end:]
	}
	return Attribute{}, false
}

// Attributes yields every attribute and extension in its original order.
func (e Event) Attributes() iter.Seq[Attribute] {
	return func(yield func(Attribute) bool) {
		for rest := e.attributes(); rest != ""; {
			value, end := attributeBounds(rest)
			if !yield(Attribute{Name: rest[prefixSize:value], Value: rest[value:end], Type: Type(rest[0])}) {
				return
			}
			rest = rest[end:]
		}
	}
}

func (e Event) text(name string) string {
	a, _ := e.Attribute(name)
	return a.Value
}

// ID returns the id attribute.
func (e Event) ID() string { return e.text("id") }

// Source returns the source attribute.
func (e Event) Source() string { return e.valueAt(e.sourceAt, len("source")) }

// Type returns the type attribute.
func (e Event) Type() string { return e.valueAt(e.typeAt, len("type")) }

// Data returns the payload.
func (e Event) Data() Data {
	if e.record == "" {
		return Data{}
	}
	return Data{Kind: DataKind(e.record[1]), Bytes: e.record[dataOffset(e.record):]}
}

// WithAccepted returns e with the time at which a bus accepted it, which
// filters read as NOW. The time is no part of the record or of any encoding.
func (e Event) WithAccepted(t time.Time) Event {
	e.accepted = 0
	if !t.IsZero() {
		e.accepted = t.UnixNano()
	}
	return e
}

// Accepted returns the time given to WithAccepted, or the zero time.
func (e Event) Accepted() time.Time {
	if e.accepted == 0 {
		return time.Time{}
	}
	return time.Unix(0, e.accepted)
}
