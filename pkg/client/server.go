package client

import "context"

// Ready returns nil if the bus takes events and requests. It asks once.
func (c *Client) Ready(ctx context.Context) error {
	_, _, err := c.withoutRetries().exchange(ctx, get("/readyz", nil))
	return err
}

// Alive returns nil if the bus's process answers, whatever the state of its storage. It asks once.
func (c *Client) Alive(ctx context.Context) error {
	_, _, err := c.withoutRetries().exchange(ctx, get("/healthz", nil))
	return err
}

// Stats returns the totals of all replicas, and the damage that they have found.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return call[Stats](ctx, c, get("/stats", nil))
}

// Metrics returns the metrics of the replica that answers, in Prometheus's text format.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) {
	text, _, err := c.exchange(ctx, get("/metrics", nil))
	return text, err
}

// OpenAPI returns the description of the server's API, in YAML.
func (c *Client) OpenAPI(ctx context.Context) ([]byte, error) {
	text, _, err := c.exchange(ctx, get("/openapi.yaml", nil))
	return text, err
}
