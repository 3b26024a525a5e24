package client

import (
	"context"
)

// Buses returns every bus but SystemBus.
func (c *Client) Buses(ctx context.Context) ([]Bus, error) {
	return call[[]Bus](ctx, c, get("/buses", nil))
}

// AllBuses is Buses with SystemBus, if the token sees that.
func (c *Client) AllBuses(ctx context.Context) ([]Bus, error) {
	return call[[]Bus](ctx, c, get("/buses", values("all", "true")))
}

// Bus returns one bus.
func (c *Client) Bus(ctx context.Context, name string) (Bus, error) {
	return call[Bus](ctx, c, get(route("buses", name), nil))
}

// PutBus creates a bus or replaces its settings.
func (c *Client) PutBus(ctx context.Context, name string, s BusSettings) (Bus, error) {
	return call[Bus](ctx, c, put(route("buses", name), s))
}

// DeleteBus deletes a bus with its log, and returns what it was.
func (c *Client) DeleteBus(ctx context.Context, name string) (Bus, error) {
	return call[Bus](ctx, c, del(route("buses", name)))
}
