package client

import (
	"context"
	"net/http"
)

// Sources returns the sources of a bus, or of every bus if bus is empty, in the order of their names.
func (c *Client) Sources(ctx context.Context, bus string) ([]Source, error) {
	return c.SourcesWhere(ctx, SourceQuery{Bus: bus})
}

// A SourceQuery selects sources. Its zero value selects all.
type SourceQuery struct {
	Bus, Tenant string
}

// SourcesWhere returns the sources that q selects, in the order of their names.
func (c *Client) SourcesWhere(ctx context.Context, q SourceQuery) ([]Source, error) {
	return call[[]Source](ctx, c, get("/sources", values("bus", q.Bus, "tenant", q.Tenant)))
}

// Source returns one source, with its secrets masked. Its sender posts to Client.URL followed by Source.Path.
func (c *Client) Source(ctx context.Context, name string) (Source, error) {
	return call[Source](ctx, c, get(route("sources", name), nil))
}

// PutSource creates a source or replaces its settings. Each masked secret keeps a stored one, newest first, so the
// settings that Source returned can be changed and written back.
func (c *Client) PutSource(ctx context.Context, name string, s SourceSettings) (Source, error) {
	return call[Source](ctx, c, request{method: http.MethodPut, path: route("sources", name), body: s, repeatable: true})
}

// DeleteSource deletes a source. The events that it took stay on their bus.
func (c *Client) DeleteSource(ctx context.Context, name string) error {
	_, _, err := c.exchange(ctx, request{method: http.MethodDelete, path: route("sources", name)})
	return err
}

// SourceStatus returns a source's counts and its recent refusals.
func (c *Client) SourceStatus(ctx context.Context, name string) (SourceStatus, error) {
	return call[SourceStatus](ctx, c, get(route("sources", name, "status"), nil))
}
