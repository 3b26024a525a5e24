package resource

import (
	"encoding/json"
	"time"

	"github.com/eventbus/eventbus/pkg/event"
)

// A Validation says what becomes of an event whose data does not fit the schema of its type.
type Validation string

// The kinds of validation.
const (
	ValidationOff    Validation = "off"
	ValidationWarn   Validation = "warn"
	ValidationReject Validation = "reject"
)

// EventTypeSettings are the fields of an event type that a client sets.
type EventTypeSettings struct {
	Description string `json:"description,omitempty"`
	// Schema is a JSON Schema for the data.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Validation is ValidationOff if it is left out.
	Validation Validation `json:"validation,omitempty"`
}

// An EventType is a type that a bus has lately seen, or that was declared for it, or both.
type EventType struct {
	Type     string `json:"type"`
	Declared bool   `json:"declared"`
	EventTypeSettings
	LastSeen time.Time `json:"lastseen,omitzero"`
	// Example is a recent event of the type, or else one made from the schema's first example.
	Example *event.Event `json:"example,omitempty"`
	// Violations counts the events that did not fit the schema, accepted or not, since each replica started.
	Violations    uint64     `json:"violations"`
	LastViolation *Violation `json:"lastviolation,omitempty"`
	Warnings      []Fault    `json:"warnings,omitempty"`
}

// A Violation is an event whose data did not fit the schema of its type.
type Violation struct {
	Time   time.Time `json:"time"`
	Source string    `json:"source"`
	ID     string    `json:"id"`
	// Pointer leads from the event to the bad value, and so begins with /data.
	Pointer  string `json:"pointer"`
	Detail   string `json:"detail"`
	Rejected bool   `json:"rejected"`
}
