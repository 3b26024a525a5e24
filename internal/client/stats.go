package client

import (
	"context"

	"github.com/eventbus/eventbus/internal/resource"
)

// Stats returns the totals of all replicas, and the damage that they have found.
func (c *Client) Stats(ctx context.Context) (resource.Stats, error) {
	return call[resource.Stats](ctx, c, get("/stats", nil))
}
