// Package access decides what a caller may see and do. The API holds each request to its route's Rule, and the engine
// asks the request's Principal about everything that it looks up or lists.
package access

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Principal is a caller with its rights. It is safe for concurrent use.
type Principal struct {
	name    string
	rights  resource.Rights // Its lists are sorted.
	scopes  scopeSet
	expires time.Time

	// valid ends when the token is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

// NewPrincipal returns one that is valid until it is revoked, or until expires unless that is zero.
func NewPrincipal(name string, rights resource.Rights, expires time.Time) *Principal {
	rights.Buses, rights.Subscriptions = slices.Clone(rights.Buses), slices.Clone(rights.Subscriptions)
	slices.Sort(rights.Buses)
	slices.Sort(rights.Subscriptions)
	p := &Principal{name: name, rights: rights, scopes: scopeSetOf(rights), expires: expires}
	p.valid, p.revoke = context.WithCancel(context.Background())
	return p
}

// Anonymous may do everything. It is whoever calls a bus without tokens, and the bus itself.
var Anonymous = NewPrincipal("anonymous", resource.Rights{Scopes: []resource.Scope{resource.ScopeAdmin}}, time.Time{})

// Name returns the name of the caller's token.
func (p *Principal) Name() string { return p.name }

// Tenant returns the tenant that the caller is narrowed to, or nothing.
func (p *Principal) Tenant() string { return p.rights.Tenant }

// Subscriptions returns the ids that the caller is narrowed to, in order, or nil. They must not be changed.
func (p *Principal) Subscriptions() []string { return p.rights.Subscriptions }

// Describe returns what the caller is told about itself.
func (p *Principal) Describe() resource.Caller {
	caller := resource.Caller{Name: p.name, Rights: p.rights, Expires: p.expires}
	caller.Scopes = p.scopes.names()
	return caller
}

// SeesAll reports whether the caller has no narrowing.
func (p *Principal) SeesAll() bool { return p.SeesWholeBuses() && p.rights.Buses == nil }

// SeesWholeBuses reports whether the caller sees everything that is on the buses that it sees.
func (p *Principal) SeesWholeBuses() bool {
	return p.rights.Tenant == "" && p.rights.Subscriptions == nil
}

// SeesBus reports whether a bus of that name would exist for the caller.
func (p *Principal) SeesBus(name string) bool {
	if p.rights.Buses != nil {
		return includes(p.rights.Buses, name)
	}
	// System events tell of all subscriptions.
	return name != resource.SystemBus || p.rights.Subscriptions == nil
}

// SeesSubscription is given the subscription's id, bus and tenant.
func (p *Principal) SeesSubscription(id, bus, tenant string) bool {
	return p.seesTenant(tenant) && (p.rights.Buses == nil || includes(p.rights.Buses, bus)) &&
		(p.rights.Subscriptions == nil || includes(p.rights.Subscriptions, id))
}

// SeesSource reports whether a source exists for the caller.
func (p *Principal) SeesSource(s resource.SourceSettings) bool {
	return p.SeesBus(s.Bus) && p.seesTenant(s.Tenant)
}

// SeesEvent is about an event on a bus that the caller sees.
func (p *Principal) SeesEvent(e event.Event) bool {
	return p.rights.Tenant == "" || tenant.Of(e) == p.rights.Tenant
}

// SeesURLs reports whether the caller is shown the paths of sinks and the fingerprints of secrets.
func (p *Principal) SeesURLs() bool { return p.scopes&manage != 0 }

func (p *Principal) seesTenant(name string) bool {
	return p.rights.Tenant == "" || p.rights.Tenant == name
}

func includes(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// These are why a token that was valid no longer is.
var (
	ErrRevoked = errors.New("this token has been revoked; get a new one")
	ErrExpired = errors.New("this token has expired; get a new one")
)

// Revoke ends the contexts that WhileValid has returned.
func (p *Principal) Revoke() { p.revoke() }

// Check returns ErrRevoked, ErrExpired or nil.
func (p *Principal) Check(now time.Time) error {
	switch {
	case !p.expires.IsZero() && !now.Before(p.expires):
		return ErrExpired
	case p.valid.Err() != nil:
		return ErrRevoked
	}
	return nil
}

// WhileValid returns a context for a request that may last long. It also ends with the token, and then has ErrRevoked or
// ErrExpired as its cause.
func (p *Principal) WhileValid(ctx context.Context) (context.Context, context.CancelFunc) {
	stopTimer := func() {}
	if !p.expires.IsZero() {
		ctx, stopTimer = context.WithDeadlineCause(ctx, p.expires, ErrExpired)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stopWatching := context.AfterFunc(p.valid, func() { cancel(ErrRevoked) })
	return ctx, func() {
		stopWatching()
		cancel(nil)
		stopTimer()
	}
}

// requestsMember stands for a tenant's requests among its subscriptions, whose numbers are random.
const requestsMember = 1

type principalKey struct{}

// NewContext returns the context of a caller's request. A tenant's filters, searches and dry runs then count toward its
// own share of the processor.
func NewContext(ctx context.Context, p *Principal) context.Context {
	if p.Tenant() != "" {
		ctx = fair.WithOwner(ctx, tenant.Owner(p.Tenant(), requestsMember))
	}
	return context.WithValue(ctx, principalKey{}, p)
}

// FromContext returns Anonymous for the bus's own work.
func FromContext(ctx context.Context) *Principal {
	if p, ok := ctx.Value(principalKey{}).(*Principal); ok {
		return p
	}
	return Anonymous
}
