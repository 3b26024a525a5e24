package client

import (
	"context"
	"iter"
)

// Tenants yields those that have a subscription, a source or a token, in the order of their names.
func (c *Client) Tenants(ctx context.Context) iter.Seq2[Tenant, error] {
	return list[Tenant](ctx, c, "/tenants", values())
}

// DeleteTenant revokes a tenant's tokens, deletes its sources and subscriptions, and counts them. Its events stay in the
// logs. A name that has nothing is no error, so after a failure it can be called again.
func (c *Client) DeleteTenant(ctx context.Context, name string) (Tenant, error) {
	return call[Tenant](ctx, c, del(route("tenants", name)))
}
