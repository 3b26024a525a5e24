package bus

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/store"
)

// The catalog is this replica's copy of all buses and subscriptions. It passes each change on to the shard that
// it concerns, if that runs here, before its revision moves.
type catalog struct {
	*mirror
	engine *Engine
	stale  flag
	// damaged is set when a record could not be read. What seems to belong to nothing is then left alone.
	damaged atomic.Bool

	mu     sync.RWMutex
	buses  map[string]*bus
	subs   map[string]*sub
	counts map[store.ID]int // of subscriptions, by bus
	bytes  int64
	sorted []string // the ids, or nil after they changed
}

// A bus is one revision of a bus. Its log and writer carry over to the next.
type bus struct {
	name     string
	revision uint64
	busRecord
	log    *eventLog
	writer *writer
}

func newCatalog(e *Engine) *catalog {
	c := &catalog{engine: e, stale: newFlag(), buses: map[string]*bus{}, subs: map[string]*sub{}, counts: map[store.ID]int{}}
	c.mirror = newMirror(e.store.Catalog, e.store.Shared(), c.applyAll)
	return c
}

func (c *catalog) follow(ctx context.Context) {
	for c.stale.wait(ctx, pollInterval) {
		_ = c.poll(ctx) // the store logs an outage, and whoever depends on a revision asks for it
	}
}

// written makes a write of ours visible here, and tells the other replicas.
func (c *catalog) written(ctx context.Context, revision uint64) error {
	c.engine.store.Announce(topicCatalog, revision)
	return c.reach(context.WithoutCancel(ctx), revision)
}

func (c *catalog) applyAll(records []store.Record) {
	for _, r := range records {
		var err error
		if name, ok := keyName(r.Key, keyBus); ok {
			err = c.applyBus(name, r)
		} else if id, ok := keyName(r.Key, keySubscription); ok {
			err = c.applySub(id, r)
		}
		if err != nil {
			c.damaged.Store(true)
			c.engine.logger.Error("a stored record cannot be read", "key", r.Key, "error", err)
		}
	}
}

func (c *catalog) applyBus(name string, r store.Record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.engine.cluster.unsettled.raise()
	if r.Value == nil {
		delete(c.buses, name)
		c.engine.metrics.forget(name)
		return nil
	}
	b := &bus{name: name, revision: r.Revision}
	if err := json.Unmarshal(r.Value, &b.busRecord); err != nil {
		return err
	}
	if old := c.buses[name]; old != nil && old.UID == b.UID {
		b.log, b.writer = old.log, old.writer
	} else {
		b.log = newEventLog(c.engine, b.UID)
		b.writer = &writer{engine: c.engine, log: b.log, name: name, counters: c.engine.metrics.forBus(name)}
	}
	c.buses[name] = b
	return nil
}

func (c *catalog) applySub(id string, r store.Record) (err error) {
	var next *sub
	if r.Value != nil {
		if next, err = decodeSub(id, r); err != nil {
			return err
		}
	}
	old := c.swap(id, next)
	if old != nil && (next == nil || next.UID != old.UID) {
		if s := c.engine.cluster.local(old.Shard); s != nil {
			s.removeLane(old.UID)
		}
	}
	if next != nil {
		if s := c.engine.cluster.local(next.Shard); s != nil {
			s.putLane(next)
		}
	}
	return nil
}

// recordOverhead is about what a subscription's record takes besides its spec.
const recordOverhead = 300

func (c *catalog) swap(id string, next *sub) (old *sub) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old = c.subs[id]; old != nil {
		c.counts[old.Shard.Bus]--
		c.bytes -= int64(len(old.Spec) + recordOverhead)
		delete(c.subs, id)
	}
	if next != nil {
		c.counts[next.Shard.Bus]++
		c.bytes += int64(len(next.Spec) + recordOverhead)
		c.subs[id] = next
	}
	if old == nil || next == nil {
		c.sorted = nil
	}
	return old
}

func (c *catalog) knownBus(name string) *bus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.buses[name]
}

func (c *catalog) knownSub(id string) *sub {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.subs[id]
}

func (c *catalog) bus(ctx context.Context, name string) (*bus, error) {
	if err := c.current(ctx); err != nil {
		return nil, err
	}
	if b := c.knownBus(name); b != nil {
		return b, nil
	}
	return nil, errNoBus(name)
}

func errNoBus(name string) error {
	return refuse(ErrNotFound, "there is no bus %.128q: GET /buses lists them, and PUT /buses/{bus} makes one", name)
}

// sub returns a subscription with its bus.
func (c *catalog) sub(ctx context.Context, id string) (*sub, *bus, error) {
	if err := c.current(ctx); err != nil {
		return nil, nil, err
	}
	if s := c.knownSub(id); s != nil {
		if b := c.busByID(s.Shard.Bus); b != nil {
			return s, b, nil
		}
	}
	return nil, nil, refuse(ErrNotFound, "there is no subscription %.128q: GET /subscriptions lists them", id)
}

func (c *catalog) busByID(id store.ID) *bus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, b := range c.buses {
		if b.UID == id {
			return b
		}
	}
	return nil
}

// allBuses sorts by name.
func (c *catalog) allBuses() []*bus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.SortedFunc(maps.Values(c.buses), func(a, b *bus) int { return strings.Compare(a.name, b.name) })
}

func (c *catalog) count(bus store.ID) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.counts[bus]
}

func (c *catalog) size() (subscriptions int, bytes int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.subs), c.bytes
}

func (c *catalog) subsOf(shard store.ShardID) (subs []*sub) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, s := range c.subs {
		if s.Shard == shard {
			subs = append(subs, s)
		}
	}
	return subs
}

// idsAfter returns the ids that sort after the given one. The caller must not change them.
func (c *catalog) idsAfter(after string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sorted == nil {
		c.sorted = slices.Sorted(maps.Keys(c.subs))
	}
	i, found := slices.BinarySearch(c.sorted, after)
	if found {
		i++
	}
	return c.sorted[i:]
}
