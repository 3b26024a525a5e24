package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
)

// An openBus is one revision of a bus, with the log, the index and the counters that carry over to the next.
type openBus struct {
	*catalog.Bus
	log      *eventlog.Log
	index    *shard.Index
	counters *busCounters
}

// busCounters are plain atomics, because GET /stats reads them as well as a scrape.
type busCounters struct {
	accepted, duplicates, refused atomic.Uint64
	resent, tests                 atomic.Uint64
	shard.Counters
}

// The registry holds what this replica has open: every bus's log, and the shards that it runs. As the catalog's
// watcher, it passes each change on to the shard that it concerns. It is safe for concurrent use.
type registry struct {
	// Both are set before the catalog is first read.
	openLog      func(name string, bus store.ID) *eventlog.Log
	busesChanged func()
	// serving is set by then too, unless the store is only examined, which needs no dedupwindow.
	serving bool

	// mu guards the maps, and is not held during a call to a shard.
	mu     sync.RWMutex
	buses  map[string]*openBus
	shards map[store.ShardID]*shard.Shard
}

func newRegistry() *registry {
	return &registry{buses: map[string]*openBus{}, shards: map[store.ShardID]*shard.Shard{}}
}

func (r *registry) BusChanged(old, next *catalog.Bus) {
	r.mu.Lock()
	if old != nil && (next == nil || next.UID != old.UID) {
		r.buses[old.Name].log.SetDedupWindow(0)
	}
	switch {
	case next != nil && old != nil && old.UID == next.UID:
		was := r.buses[old.Name]
		r.buses[next.Name] = &openBus{next, was.log, was.index, was.counters}
	case next != nil:
		r.buses[next.Name] = &openBus{next, r.openLog(next.Name, next.UID), shard.NewIndex(), &busCounters{}}
	case old != nil:
		delete(r.buses, old.Name)
	}
	if next != nil && r.serving {
		r.buses[next.Name].log.SetDedupWindow(time.Duration(next.Settings.DedupWindow))
	}
	r.mu.Unlock()
	r.busesChanged()
}

func (r *registry) SubscriptionChanged(old, next *catalog.Subscription) {
	if old != nil && (next == nil || next.UID != old.UID) {
		if s := r.shard(old.Shard); s != nil {
			s.RemoveSubscription(old.UID)
		}
	}
	if next != nil {
		if s := r.shard(next.Shard); s != nil {
			s.PutSubscription(next)
		}
	}
}

func (r *registry) bus(name string) *openBus {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.buses[name]
}

func (r *registry) busByUID(uid store.ID) *openBus {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, b := range r.buses {
		if b.UID == uid {
			return b
		}
	}
	return nil
}

// allBuses sorts by name.
func (r *registry) allBuses() []*openBus {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.buses), func(a, b *openBus) int { return strings.Compare(a.Name, b.Name) })
}

func (r *registry) shard(id store.ShardID) *shard.Shard {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.shards[id]
}

// currentShard returns nil also for a shard that another replica may have taken over.
func (r *registry) currentShard(id store.ShardID) *shard.Shard {
	if s := r.shard(id); s != nil && s.Current() {
		return s
	}
	return nil
}

func (r *registry) allShards() []*shard.Shard {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.shards))
}

func (r *registry) addShard(s *shard.Shard) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shards[s.ID()] = s
}

func (r *registry) removeShard(id store.ShardID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.shards, id)
}

func (r *registry) trimSoon(bus store.ID) {
	for _, s := range r.allShards() {
		if s.ID().Bus == bus {
			s.TrimSoon()
		}
	}
}

// A shardOpener gives the cluster the shards of the registry's buses.
type shardOpener struct {
	// ctx ends when the engine has stopped.
	ctx      context.Context
	registry *registry
	// common is the part of their configuration that all shards share.
	common shard.Config
}

func (o *shardOpener) List() (ids []store.ShardID) {
	for _, b := range o.registry.allBuses() {
		for n := range b.Settings.Shards {
			ids = append(ids, store.ShardID{Bus: b.UID, Number: n})
		}
	}
	return ids
}

func (o *shardOpener) Deleted(ctx context.Context, bus store.ID) (bool, error) {
	c := o.common.Catalog
	if c.Damaged() {
		return false, nil
	}
	err := c.Latest(ctx)
	return err == nil && !c.Damaged() && c.BusByUID(bus) == nil, err
}

func (o *shardOpener) configOf(id store.ShardID, lease *cluster.Lease) (shard.Config, error) {
	b, config := o.registry.busByUID(id.Bus), o.common
	if b == nil {
		return config, cluster.ErrBusDeleted
	}
	config.ID, config.BusName, config.Lease = id, b.Name, lease
	config.Log, config.Index, config.Counters = b.log, b.index, &b.counters.Counters
	return config, nil
}

func (o *shardOpener) Open(ctx context.Context, id store.ShardID, lease *cluster.Lease) (cluster.Shard, error) {
	config, err := o.configOf(id, lease)
	if err != nil {
		return nil, err
	}
	s, err := shard.Open(ctx, o.ctx, config, o.registry.addShard)
	if errors.Is(err, store.ErrNewerFormat) {
		o.common.Store.Damage.Note(damage.Finding{
			Kind: damage.Journal, Bus: config.BusName, Detail: fmt.Sprintf("shard %d cannot be opened: %v", id.Number, err),
			Cost: "its subscriptions wait, and lose nothing",
		})
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (o *shardOpener) Examine(ctx context.Context, id store.ShardID, lease *cluster.Lease) ([]damage.Finding, error) {
	config, err := o.configOf(id, lease)
	if err == nil && !config.Store.ReadOnly() {
		err = shard.Repair(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	return shard.Inspect(ctx, config)
}

func (o *shardOpener) Closed(id store.ShardID, err error) {
	o.registry.removeShard(id)
	switch {
	case errors.Is(err, cluster.ErrBusDeleted):
		// The shard may have written some more while its bus was being deleted.
		o.common.Logger.Failure(o.ctx, messageOrphans, o.common.Store.DropBus(o.ctx, id.Bus))
	case err != nil:
		o.common.Logger.Warn("shard lost", "error", err)
	}
}
