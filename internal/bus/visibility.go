package bus

import (
	"cmp"
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/store"
)

// Every exported method of the engine works for the access.Principal of its context. What that does not see is treated
// as if it did not exist, with the very same error. The lookups here are the only way from a name to a resource.

// currentBus returns a bus as the last write on any replica left it.
func (e *Engine) currentBus(ctx context.Context, name string) (*openBus, error) {
	if err := e.catalog.Current(ctx); err != nil {
		return nil, err
	}
	b := e.knownBus(ctx, name)
	if b == nil {
		return nil, catalog.ErrNoBus(name)
	}
	return b, nil
}

// chosenBus is currentBus for a list, which covers all buses if the name is empty. It then returns nil.
func (e *Engine) chosenBus(ctx context.Context, name string) (*openBus, error) {
	if name == "" {
		return nil, e.catalog.Current(ctx)
	}
	return e.currentBus(ctx, name)
}

// knownBus returns a bus as this replica knows it, or nil.
func (e *Engine) knownBus(ctx context.Context, name string) *openBus {
	if !access.FromContext(ctx).SeesBus(name) {
		return nil
	}
	return e.registry.bus(name)
}

// busName returns "" for a bus that is gone.
func (e *Engine) busName(uid store.ID) string {
	if b := e.registry.busByUID(uid); b != nil {
		return b.Name
	}
	return ""
}

func (e *Engine) sees(p *access.Principal, s *catalog.Subscription) bool {
	return p.SeesAll() || p.SeesSubscription(s.ID, e.busName(s.Shard.Bus), s.Tenant)
}

// subscription returns a subscription as the last write on any replica left it.
func (e *Engine) subscription(ctx context.Context, id string) (*catalog.Subscription, error) {
	s, err := e.catalog.Subscription(ctx, id)
	if err == nil && !e.sees(access.FromContext(ctx), s) {
		return nil, catalog.ErrNoSubscription(id)
	}
	return s, err
}

// candidateIDs returns sorted ids, which include those of all the subscriptions that a caller sees, and maybe others.
// With a tenant, they need only include that tenant's.
func (e *Engine) candidateIDs(p *access.Principal, tenant string) []string {
	if ids := p.Subscriptions(); ids != nil {
		return ids
	}
	return e.catalog.IDs(cmp.Or(p.Tenant(), tenant))
}

// visibleSubscriptions returns the subscriptions that a caller sees, sorted by id.
func (e *Engine) visibleSubscriptions(p *access.Principal) (subs []*catalog.Subscription) {
	for _, id := range e.candidateIDs(p, "") {
		if s := e.catalog.KnownSubscription(id); s != nil && e.sees(p, s) {
			subs = append(subs, s)
		}
	}
	return subs
}

// source returns a source as the last write on any replica left it.
func (e *Engine) source(ctx context.Context, name string) (*catalog.Source, error) {
	s, err := e.catalog.Source(ctx, name)
	if err == nil && !access.FromContext(ctx).SeesSource(s.Settings) {
		return nil, catalog.ErrNoSource(name)
	}
	return s, err
}

// A Target names the resources that a request's path leads to. Its fields may be empty.
type Target struct{ Bus, Subscription, Source string }

// Locate returns ErrNotFound unless the caller sees all of them.
func (e *Engine) Locate(ctx context.Context, t Target) (err error) {
	defer explain(&err)
	if t.Subscription != "" {
		_, err = e.subscription(ctx, t.Subscription)
	}
	if t.Source != "" && err == nil {
		_, err = e.source(ctx, t.Source)
	}
	if t.Bus != "" && err == nil {
		_, err = e.currentBus(ctx, t.Bus)
	}
	return err
}

// seesItem hides copies from everyone, and a test event from those who do not see its subscription.
func (e *Engine) seesItem(p *access.Principal, item store.Item) bool {
	if !item.Test() {
		return !item.Private() && p.SeesEvent(item.Event)
	}
	return p.SeesWholeBuses() || slices.ContainsFunc(e.visibleSubscriptions(p), func(s *catalog.Subscription) bool { return s.UID == item.Via.For })
}
