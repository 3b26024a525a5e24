package client

import (
	"context"
	"net/http"

	"github.com/eventbus/eventbus/internal/resource"
)

// Buses returns every bus.
func (c *Client) Buses(ctx context.Context) ([]resource.Bus, error) {
	return call[[]resource.Bus](ctx, c, get("/buses", nil))
}

// Bus returns one bus.
func (c *Client) Bus(ctx context.Context, name string) (resource.Bus, error) {
	return call[resource.Bus](ctx, c, get(route("buses", name), nil))
}

// PutBus creates a bus or replaces its settings.
func (c *Client) PutBus(ctx context.Context, name string, s resource.BusSettings) (resource.Bus, error) {
	return call[resource.Bus](ctx, c, request{method: http.MethodPut, path: route("buses", name), body: s})
}

// DeleteBus deletes a bus with its log.
func (c *Client) DeleteBus(ctx context.Context, name string) error {
	_, err := c.exchange(ctx, request{method: http.MethodDelete, path: route("buses", name)}, nil)
	return err
}
