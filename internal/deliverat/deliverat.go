// Package deliverat reads the extension that delays an event.
package deliverat

import (
	"strings"
	"time"

	"github.com/eventbus/eventbus/pkg/event"
)

// Of returns the time before which an event may not be delivered, or the zero time if it is not delayed.
func Of(e event.Event) (time.Time, *event.InputError) {
	attribute, ok := e.Attribute("deliverat")
	if !ok {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339Nano, strings.ToUpper(attribute.Value))
	if err != nil {
		return time.Time{}, &event.InputError{Pointer: "/deliverat", Detail: "deliverat must be an RFC 3339 time, such as 2026-03-01T09:30:00Z"}
	}
	return at, nil
}
