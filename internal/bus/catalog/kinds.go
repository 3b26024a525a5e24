package catalog

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A keyPrefix begins the keys of one kind of record.
type keyPrefix string

const (
	busKeys          keyPrefix = "bus."
	subscriptionKeys keyPrefix = store.SubscriptionKeys
	sourceKeys       keyPrefix = store.SourceKeys
	eventTypeKeys    keyPrefix = "type."
	tokenKeys        keyPrefix = "token."
)

// key keeps a name's dots from splitting the subject.
func (p keyPrefix) key(name string) string { return string(p) + strings.ReplaceAll(name, ".", "=") }

// name undoes key, and reports false for a key of another kind.
func (p keyPrefix) name(key string) (string, bool) {
	name, ok := strings.CutPrefix(key, string(p))
	if !ok {
		return "", false
	}
	return strings.ReplaceAll(name, "=", "."), true
}

// kinds lists the kinds of record. Each has a function that brings the copy up to date with a record, whose Value is
// nil if it was deleted, and then tells the watcher. Keys of any other kind are left to newer versions.
var kinds = []struct {
	prefix keyPrefix
	apply  func(c *Catalog, name string, r store.Record) error
}{
	{busKeys, (*Catalog).applyBus},
	{subscriptionKeys, (*Catalog).applySubscription},
	{sourceKeys, (*Catalog).applySource},
	{eventTypeKeys, (*Catalog).applyEventType},
	{tokenKeys, (*Catalog).applyToken},
}

func (c *Catalog) apply(records []store.Record) {
	for _, r := range records {
		for _, kind := range kinds {
			if name, ok := kind.prefix.name(r.Key); ok {
				c.noteReadable(r, kind.apply(c, name, r))
			}
		}
	}
}

func (c *Catalog) applyBus(name string, r store.Record) error {
	var next *Bus
	if r.Value != nil {
		next = &Bus{Name: name, revision: r.Revision}
		if err := json.Unmarshal(r.Value, &next.busRecord); err != nil {
			return err
		}
	}
	c.mu.Lock()
	old := c.buses[name]
	delete(c.buses, name)
	if next != nil {
		c.buses[name] = next
	}
	c.mu.Unlock()
	c.watcher.BusChanged(old, next)
	return nil
}

func (c *Catalog) applySubscription(id string, r store.Record) (err error) {
	var next *Subscription
	if r.Value != nil {
		next, err = decodeSubscription(id, r.Value)
		if err != nil {
			return err
		}
		next.Version, next.revision = cmp.Or(next.Version, r.Revision), r.Revision
	}
	old := c.replaceSubscription(id, next)
	c.watcher.SubscriptionChanged(old, next)
	return nil
}

// recordOverhead is about what a subscription's record takes besides its spec.
const recordOverhead = 300

func (c *Catalog) replaceSubscription(id string, next *Subscription) (old *Subscription) {
	var labels map[string]string
	if next != nil {
		labels = next.Metadata().Labels
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	old = c.subscriptions[id]
	if old != nil {
		c.countByBus[old.Shard.Bus]--
		c.bytes -= int64(old.SpecSize() + recordOverhead)
		delete(c.subscriptions, id)
		delete(c.labels, id)
	}
	if next != nil {
		c.countByBus[next.Shard.Bus]++
		c.bytes += int64(next.SpecSize() + recordOverhead)
		c.subscriptions[id] = next
	}
	if len(labels) > 0 {
		c.labels[id] = resource.NewLabelSet(labels)
	}
	if old == nil || next == nil {
		c.noteID(id, next != nil)
	}
	c.byShard.Store(nil)
	c.indexTenant(old, next)
	return old
}
