package catalog

import (
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Every write here is a compare-and-set on the revision of the old record, which is nil for a new one. It returns
// store.ErrConflict if another writer came first. After it has succeeded, the copy shows it.

// Edit repeats a read and write of the catalog until no other writer comes between the two.
func (c *Catalog) Edit(ctx context.Context, readAndWrite func() error) error {
	err := c.Current(ctx)
	for err == nil {
		err = readAndWrite()
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		err = c.Latest(ctx)
	}
	return err
}

// PutBus stores a bus, whose log must exist.
func (c *Catalog) PutBus(ctx context.Context, name string, uid store.ID, settings resource.BusSettings, old *Bus) error {
	var revision uint64
	if old != nil {
		revision = old.revision
	}
	_, err := c.put(ctx, busKeys.key(name), codec.JSON(busRecord{store.Format1, uid, settings}), revision)
	return err
}

// DeleteBus removes a bus that has no subscriptions or sources, and returns it as it was.
func (c *Catalog) DeleteBus(ctx context.Context, name string) (deleted *Bus, err error) {
	err = c.Edit(ctx, func() error {
		// The delete holds only if the whole catalog is still as we saw it, so no subscription can slip in.
		head := c.Revision()
		deleted = c.KnownBus(name)
		if deleted == nil {
			return ErrNoBus(name)
		}
		if n := c.Count(deleted.UID); n > 0 {
			return refusal.New(refusal.ErrConflict, "the bus %q still has subscriptions (%d): delete those first", name, n)
		}
		if sources := c.Sources(name); len(sources) > 0 {
			return refusal.New(refusal.ErrConflict, "the bus %q still has sources, such as %q: delete those first", name, sources[0].Name)
		}
		if err := c.store.MarkDeleted(ctx, deleted.UID); err != nil {
			return err
		}
		return c.delete(ctx, busKeys.key(name), deleted.revision, head)
	})
	return deleted, err
}

// PutSubscription stores a subscription, and returns the record's new revision.
func (c *Catalog) PutSubscription(ctx context.Context, id string, record SubscriptionRecord, old *Subscription) (uint64, error) {
	// Writing a record of a newer format would drop the fields that we do not know.
	if record.Format > store.Format {
		return 0, refusal.New(refusal.ErrUnavailable, "a newer eventbus wrote this subscription: send the request to a replica that is upgraded")
	}
	if record.Tenant != "" {
		record.Format = max(record.Format, store.Format2)
	}
	value := codec.JSON(record)
	if len(value) > c.store.MaxRecordSize() {
		return 0, refusal.New(refusal.ErrUnavailable, "the router has not caught up with this subscription's earlier filters yet; try again shortly")
	}
	var revision uint64
	if old != nil {
		revision = old.revision
	}
	return c.put(ctx, subscriptionKeys.key(id), value, revision)
}

// ChangeSubscription applies change to a copy of a subscription's record, and stores that. It may call change again.
func (c *Catalog) ChangeSubscription(ctx context.Context, id string, change func(*SubscriptionRecord) error) error {
	return c.Edit(ctx, func() error {
		old, err := c.Subscription(ctx, id)
		if err != nil {
			return err
		}
		record := old.Record()
		if err := change(&record); err != nil {
			return err
		}
		_, err = c.PutSubscription(ctx, id, record, old)
		return err
	})
}

// DeleteSubscription removes a subscription.
func (c *Catalog) DeleteSubscription(ctx context.Context, old *Subscription) error {
	if err := c.store.MarkDeleted(ctx, old.UID); err != nil {
		return err
	}
	return c.delete(ctx, subscriptionKeys.key(old.ID), old.revision, 0)
}

func (c *Catalog) put(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	revision, err := c.store.Catalog.Put(ctx, key, value, revision)
	if err != nil {
		return 0, err
	}
	return revision, c.publish(ctx, revision)
}

func (c *Catalog) delete(ctx context.Context, key string, revision, head uint64) error {
	revision, err := c.store.Catalog.Delete(ctx, key, revision, head)
	if err != nil {
		return err
	}
	return c.publish(ctx, revision)
}

// publish tells the other replicas of a write, and makes it visible here even if its request has been given up.
func (c *Catalog) publish(ctx context.Context, revision uint64) error {
	c.store.Announce(Topic, revision)
	return c.Reach(context.WithoutCancel(ctx), revision)
}
