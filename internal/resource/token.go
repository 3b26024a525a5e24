package resource

import "time"

// A Scope names something that a token may do.
type Scope string

// The scopes. ScopeAdmin includes the others, except that a tenant's does not publish.
const (
	ScopePublish Scope = "publish"
	ScopeRead    Scope = "read"
	ScopeConsume Scope = "consume"
	ScopeAdmin   Scope = "admin"
)

// Rights are what a token may do, and to what. A narrowing that is left out means all.
type Rights struct {
	Scopes        []Scope  `json:"scopes"`
	Buses         []string `json:"buses,omitzero"`
	Subscriptions []string `json:"subscriptions,omitzero"`
	Tenant        string   `json:"tenant,omitempty"`
}

// TokenSettings are the fields of a token that a client sets.
type TokenSettings struct {
	// Name is made by the server if it is left out.
	Name string `json:"name,omitempty"`
	Rights
	// Expires is an RFC 3339 time, or a duration from now such as "1h". Without it the token lasts until it is revoked.
	Expires string `json:"expires,omitempty"`
}

// A Token is a stored token.
type Token struct {
	Name string `json:"name"`
	Rights
	Expires time.Time `json:"expires,omitzero"`
	Created time.Time `json:"created"`
	// Creator is the name of the token that made this one.
	Creator string `json:"creator"`
	// Secret is only in the answer that makes the token.
	Secret string `json:"secret,omitempty"`
}

// A Caller is who has sent a request. Its Scopes list every scope that it has, also those that admin includes.
type Caller struct {
	Name string `json:"name"`
	Rights
	Expires time.Time `json:"expires,omitzero"`
}

// A Tenant counts what has one tenant's name on it.
type Tenant struct {
	Name          string `json:"name"`
	Subscriptions int    `json:"subscriptions"`
	Sources       int    `json:"sources"`
	Tokens        int    `json:"tokens"`
}
