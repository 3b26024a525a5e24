package client

import (
	"context"
	"iter"
)

// EventTypes yields the types that are declared for a bus or that it has lately seen, in the order of their names.
func (c *Client) EventTypes(ctx context.Context, bus string) iter.Seq2[EventType, error] {
	return list[EventType](ctx, c, route("buses", bus, "types"), values())
}

// EventType returns one type of a bus.
func (c *Client) EventType(ctx context.Context, bus, name string) (EventType, error) {
	return call[EventType](ctx, c, get(route("buses", bus, "types", name), nil))
}

// PutEventType declares a type or replaces its declaration.
func (c *Client) PutEventType(ctx context.Context, bus, name string, s EventTypeSettings) (EventType, error) {
	return call[EventType](ctx, c, put(route("buses", bus, "types", name), s))
}

// DeleteEventType deletes the declaration of a type, and returns what it was. Events of that type are still accepted,
// without a check.
func (c *Client) DeleteEventType(ctx context.Context, bus, name string) (EventType, error) {
	return call[EventType](ctx, c, del(route("buses", bus, "types", name)))
}
