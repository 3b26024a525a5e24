package client

import (
	"context"
)

// A SourceQuery selects sources. Its zero value selects all.
type SourceQuery struct {
	Bus, Tenant string
}

// Sources returns the sources that q selects, in the order of their names.
func (c *Client) Sources(ctx context.Context, q SourceQuery) ([]Source, error) {
	return call[[]Source](ctx, c, get("/sources", values("bus", q.Bus, "tenant", q.Tenant)))
}

// Source returns one source, with its secrets masked. Its sender posts to Client.URL followed by Source.Path.
func (c *Client) Source(ctx context.Context, name string) (Source, error) {
	return call[Source](ctx, c, get(route("sources", name), nil))
}

// PutSource creates a source or replaces its settings. Each masked secret keeps a stored one, newest first, so the
// settings that Source returned can be changed and written back.
func (c *Client) PutSource(ctx context.Context, name string, s SourceSettings) (Source, error) {
	return call[Source](ctx, c, put(route("sources", name), s))
}

// DeleteSource deletes a source, and returns what it was. The events that it took stay on their bus.
func (c *Client) DeleteSource(ctx context.Context, name string) (Source, error) {
	return call[Source](ctx, c, del(route("sources", name)))
}

// SourceStatus returns a source's counts and its recent refusals.
func (c *Client) SourceStatus(ctx context.Context, name string) (SourceStatus, error) {
	return call[SourceStatus](ctx, c, get(route("sources", name, "status"), nil))
}
