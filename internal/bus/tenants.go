package bus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// DefaultTenantSubscriptions is how many one tenant may have unless the Config says otherwise.
const DefaultTenantSubscriptions = 100

const (
	// maxTenantSpec keeps one tenant's subscriptions from filling the catalog, which all share.
	maxTenantSpec = 32 << 10
	// maxTenantTest does the same for the log, which a tenant's token can write test events to without publish.
	maxTenantTest = 64 << 10
)

// A tenantCap keeps each tenant within its number of subscriptions, also while many requests make one at once.
type tenantCap struct {
	limit int
	// mu guards pending, which has by tenant the ids of the subscriptions that are being stored.
	mu      sync.Mutex
	pending map[string][]string
}

// reserve holds a place for a new subscription until release is called.
func (c *tenantCap) reserve(known *catalog.Catalog, tenant, id string) (release func(), err error) {
	if tenant == "" {
		return func() {}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known.CountOfTenant(tenant, c.pending[tenant]...) >= c.limit {
		return nil, refusal.New(ErrConflict, "the tenant %s has %d subscriptions, which is its limit: delete one first", tenant, c.limit)
	}
	c.pending[tenant] = append(c.pending[tenant], id)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.Index(c.pending[tenant], id)
		c.pending[tenant] = slices.Delete(c.pending[tenant], i, i+1)
		if len(c.pending[tenant]) == 0 {
			delete(c.pending, tenant)
		}
	}, nil
}

// checkHeir keeps a wrong guess at a stand-in's tenant from giving one customer the backlog or the dead letters of another.
func (e *Engine) checkHeir(ctx context.Context, standIn *catalog.Subscription, name string) error {
	var samples []event.Event
	letters, _, lettersErr := e.DeadLetters(ctx, standIn.ID, DeadLetterChoice{}, "", defaultPage)
	waiting, _, err := e.Backlog(ctx, standIn.ID, "", defaultPage)
	if err := cmp.Or(lettersErr, err); err != nil {
		return err
	}
	for _, letter := range letters {
		samples = append(samples, letter.Event)
	}
	for _, w := range waiting {
		switch stored, err := e.Event(ctx, e.busName(standIn.Shard.Bus), w.Position); {
		case err == nil:
			samples = append(samples, stored.Event)
		case !errors.Is(err, ErrNotFound):
			return err
		}
	}
	if i := slices.IndexFunc(samples, func(ev event.Event) bool { return tenant.Of(ev) != name }); i >= 0 {
		return refusal.BadInput("/tenant", "the stand-in holds an event whose tenant is %.128q, so it cannot be given to %s", tenant.Of(samples[i]), name)
	}
	return nil
}

// Tenants returns a page, by name, of those that have a subscription, a source or a token, and the cursor of the next
// page if there is one.
func (e *Engine) Tenants(ctx context.Context, after string, limit int) (page []resource.Tenant, next string, err error) {
	defer explain(&err)
	if err := e.catalog.Current(ctx); err != nil {
		return nil, "", err
	}
	names, sources, tokens := e.catalog.Tenants(), map[string]int{}, map[string]int{}
	for _, s := range e.catalog.Sources("") {
		sources[s.Settings.Tenant]++
	}
	for _, t := range e.catalog.Tokens(time.Now(), func(*catalog.Token) bool { return true }) {
		tokens[t.Tenant]++
	}
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(sources)), maps.Keys(tokens))
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after })
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if len(page) == pageSize(limit) {
			return page, page[len(page)-1].Name, nil
		}
		page = append(page, resource.Tenant{Name: name, Subscriptions: e.catalog.CountOfTenant(name), Sources: sources[name], Tokens: tokens[name]})
	}
	return page, "", nil
}

// DeleteTenant removes a tenant's tokens, sources and subscriptions, and counts them. Its events stay in the logs. After an
// error it can be called again.
func (e *Engine) DeleteTenant(ctx context.Context, name string) (deleted resource.Tenant, err error) {
	defer explain(&err)
	if err := tenant.CheckName(name); err != nil {
		return deleted, refusal.BadInput("", "%v", err)
	}
	// The tokens go first, so that nothing new is made meanwhile.
	revoked, err := e.revokeTokens(ctx, func(t *catalog.Token) bool { return t.Tenant == name })
	if err != nil {
		return deleted, err
	}
	deleted = resource.Tenant{Name: name, Tokens: len(revoked)}
	// As the tenant, it cannot delete what another has made under the same name in the meantime.
	caller := access.FromContext(ctx)
	ctx = access.NewContext(ctx, access.NewPrincipal(caller.Name(), resource.Rights{Tenant: name}, time.Time{}))
	sources, err := e.Sources(ctx, "", name)
	for i := 0; i < len(sources) && err == nil; i++ {
		_, err = e.DeleteSource(ctx, sources[i].Name)
		err = countDeletion(&deleted.Sources, err)
	}
	// A request that began before its token was revoked may still add a subscription.
	for before := -1; deleted.Subscriptions > before && err == nil; {
		before = deleted.Subscriptions
		ids := e.catalog.IDs(name)
		for i := 0; i < len(ids) && err == nil; i++ {
			_, err = e.DeleteSubscription(ctx, ids[i], 0)
			err = countDeletion(&deleted.Subscriptions, err)
		}
	}
	return deleted, err
}

// countDeletion passes over what someone else has just deleted.
func countDeletion(count *int, err error) error {
	if err == nil {
		*count++
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
