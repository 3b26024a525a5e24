package client

import (
	"context"
	"iter"
)

// Whoami describes the client's own token. It needs no scope.
func (c *Client) Whoami(ctx context.Context) (Caller, error) {
	return call[Caller](ctx, c, get("/whoami", nil))
}

// CreateToken stores a token, and returns it with its Secret, which nothing shows again.
//
// An empty Tenant and a nil list mean all, so check a customer's name before you make its token. A list that is empty and
// not nil is refused.
func (c *Client) CreateToken(ctx context.Context, s TokenSettings) (Token, error) {
	return call[Token](ctx, c, post("/tokens", s))
}

// A TokenQuery selects stored tokens. Its zero value selects all that have not expired.
type TokenQuery struct {
	Tenant string
}

// Tokens yields the stored tokens that q selects, in the order of their names and without their secrets.
func (c *Client) Tokens(ctx context.Context, q TokenQuery) iter.Seq2[Token, error] {
	return list[Token](ctx, c, "/tokens", values("tenant", q.Tenant))
}

// Token returns one stored token, without its secret.
func (c *Client) Token(ctx context.Context, name string) (Token, error) {
	return call[Token](ctx, c, get(route("tokens", name), nil))
}

// DeleteToken revokes a stored token, and returns what it was. The streams and consumers that use it end with a 401.
func (c *Client) DeleteToken(ctx context.Context, name string) (Token, error) {
	return call[Token](ctx, c, del(route("tokens", name)))
}
