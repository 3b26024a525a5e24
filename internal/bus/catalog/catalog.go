// Package catalog holds this replica's copy of the buses, subscriptions, sources, declared types and tokens, and
// edits the stored ones by compare-and-set.
package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Topic is the topic on which replicas announce that they have changed the catalog.
const Topic = "catalog"

// A Watcher hears of every change, one at a time, after the copy shows it and before the revision advances. So
// whoever has reached a revision knows that the watcher has acted on it, which is what lets a write decide which
// events meet the new filter. old is nil for a new record, and next is nil for a deleted one.
type Watcher interface {
	BusChanged(old, next *Bus)
	SubscriptionChanged(old, next *Subscription)
	SourceChanged(old, next *Source)
	EventTypeChanged(old, next *EventType)
	TokenChanged(old, next *Token)
}

// A Catalog is safe for concurrent use. The records that it returns never change.
type Catalog struct {
	*store.Mirror
	store   *store.Store
	logger  *limitlog.Logger
	watcher Watcher

	announced background.Signal

	// mu guards the copy. It is not held while the watcher runs.
	mu            sync.RWMutex
	buses         map[string]*Bus
	subscriptions map[string]*Subscription
	labels        map[string]resource.LabelSet // It has only the subscriptions that have labels, by id.
	sources       map[string]*Source
	eventTypes    map[string]*EventType
	tokens        []*Token // It has them by slot, with nil for an empty one.
	tenants       map[string]*tenantIDs
	countByBus    map[store.ID]int
	unreadable    map[string]uint64 // It has their revisions, by key.
	bytes         int64
	// byShard is nil after a subscription has changed. A reader may set it.
	byShard atomic.Pointer[map[store.ShardID][]*Subscription]
	// changedIDs says of each id that has come or gone since sortedIDs was made whether it exists. It is nil if that is
	// to be made anew.
	changedIDs map[string]bool

	// sorting guards sortedIDs, and is taken before mu.
	sorting   sync.Mutex
	sortedIDs []string
}

// New returns a Catalog that has read nothing yet.
func New(st *store.Store, logger *limitlog.Logger, watcher Watcher) *Catalog {
	c := &Catalog{
		store: st, logger: logger, watcher: watcher, announced: background.NewSignal(),
		buses: map[string]*Bus{}, subscriptions: map[string]*Subscription{}, countByBus: map[store.ID]int{},
		sources: map[string]*Source{}, eventTypes: map[string]*EventType{}, unreadable: map[string]uint64{},
		labels: map[string]resource.LabelSet{}, tenants: map[string]*tenantIDs{},
	}
	c.Mirror = st.Catalog.Mirror(c.apply)
	return c
}

// Follow keeps the copy fresh until ctx ends. Whoever depends on a revision still asks for it.
func (c *Catalog) Follow(ctx context.Context) {
	for c.announced.Wait(ctx, background.PollInterval) {
		c.logger.Failure(ctx, "the catalog could not be read", c.Poll(ctx))
		c.byShard.Store(nil) // It only serves while shards are being opened.
	}
}

// Announced tells Follow that another replica has changed the catalog.
func (c *Catalog) Announced() { c.announced.Raise() }

// KnownBus returns a bus as the copy has it, or nil.
func (c *Catalog) KnownBus(name string) *Bus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.buses[name]
}

// BusByUID returns a bus as the copy has it, or nil.
func (c *Catalog) BusByUID(uid store.ID) *Bus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, b := range c.buses {
		if b.UID == uid {
			return b
		}
	}
	return nil
}

// Buses returns the buses that the copy has, by name.
func (c *Catalog) Buses() []*Bus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.SortedFunc(maps.Values(c.buses), func(a, b *Bus) int { return strings.Compare(a.Name, b.Name) })
}

// ErrNoBus returns the refusal for a name that no bus has.
func ErrNoBus(name string) error {
	return refusal.New(refusal.ErrNotFound, "there is no bus %.128q: check the name, or have an admin make it with PUT /buses/{bus}", name)
}

// KnownSubscription returns a subscription as the copy has it, or nil.
func (c *Catalog) KnownSubscription(id string) *Subscription {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.subscriptions[id]
}

// Subscription returns a subscription as the last write on any replica left it.
func (c *Catalog) Subscription(ctx context.Context, id string) (*Subscription, error) {
	if err := c.Current(ctx); err != nil {
		return nil, err
	}
	s := c.KnownSubscription(id)
	if s == nil || c.BusByUID(s.Shard.Bus) == nil {
		return nil, ErrNoSubscription(id)
	}
	return s, nil
}

// ErrNoSubscription returns the refusal for an id that no subscription has.
func ErrNoSubscription(id string) error {
	return refusal.New(refusal.ErrNotFound, "there is no subscription %.128q: check the id, which a token with the scope read finds with GET /subscriptions", id)
}

// Subscriptions returns those of the copy that keep accepts, in no order. keep must not call the catalog.
func (c *Catalog) Subscriptions(keep func(*Subscription) bool) (kept []*Subscription) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, s := range c.subscriptions {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// SubscriptionsOf returns a shard's, in no order. The caller must not change the list. Shards that open together cause one
// pass over the catalog, and not one each.
func (c *Catalog) SubscriptionsOf(shard store.ShardID) []*Subscription {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if known := c.byShard.Load(); known != nil {
		return (*known)[shard]
	}
	byShard := map[store.ShardID][]*Subscription{}
	for _, s := range c.subscriptions {
		byShard[s.Shard] = append(byShard[s.Shard], s)
	}
	c.byShard.Store(&byShard)
	return byShard[shard]
}

// Count returns how many subscriptions a bus has.
func (c *Catalog) Count(bus store.ID) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.countByBus[bus]
}

// Size returns how many subscriptions there are, and about how many bytes they and the other records take in the store.
func (c *Catalog) Size() (subscriptions int, bytes int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.subscriptions), c.bytes
}
