package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// Damaged reports whether a record cannot be read. What seems to belong to nothing must then be left alone.
func (c *Catalog) Damaged() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.unreadable) > 0
}

// noteReadable keeps track of the records that cannot be read. failure is why this one cannot, or nil.
func (c *Catalog) noteReadable(r store.Record, failure error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if failure == nil {
		delete(c.unreadable, r.Key)
		return
	}
	c.unreadable[r.Key] = r.Revision
	c.logger.Error("a stored record cannot be read", "key", r.Key, "error", failure)
	f := store.FindingAbout(r.Key)
	f.Detail = fmt.Sprintf("the record %s cannot be read: %v", r.Key, failure)
	f.Cost = "what is stored for it is kept, and `eventbus check --repair` puts a stand-in in its place"
	c.store.Damage.Note(f)
}

// DropUnreadable deletes the records that cannot be read, so that what they described gets a stand-in.
func (c *Catalog) DropUnreadable(ctx context.Context) error {
	c.mu.RLock()
	unreadable := maps.Clone(c.unreadable)
	c.mu.RUnlock()
	for key, revision := range unreadable {
		if err := c.delete(ctx, key, revision, 0); err != nil {
			return err
		}
	}
	return nil
}

const standInPrefix = "recovered-"

// StandInName returns the name for a bus or a subscription whose own is lost.
func StandInName(uid store.ID) string { return standInPrefix + uid.String() }

// standInFilters do not compile. So a stand-in sends nothing, and the events that arrive meanwhile meet the filter
// that replaces them.
const standInFilters = `[{"lost":{}}]`

// StandInAdvice is what the status of a stand-in says.
const StandInAdvice = "the subscription's record was lost, and this one stands in for it: replace and resume it to have its events delivered, or delete it"

// IsStandIn reports whether nobody has decided yet what becomes of a subscription whose record was lost.
func (s *Subscription) IsStandIn() bool {
	return strings.HasPrefix(s.ID, standInPrefix) && s.ID == StandInName(s.UID) && strings.Contains(string(s.spec.json()), standInFilters)
}

// StandIn makes a record for a lane that has none, unless its subscription was deleted. Users can then decide about
// its backlog and its dead letters as about any other's.
func (c *Catalog) StandIn(ctx context.Context, shard store.ShardID, uid store.ID, resumes uint64, waiting int) error {
	b := c.BusByUID(shard.Bus)
	if deleted, err := c.store.WasDeleted(ctx, uid); deleted || err != nil || b == nil {
		return err
	}
	id := StandInName(uid)
	c.store.Damage.Note(damage.Finding{
		Kind: damage.Catalog, Bus: b.Name, Subscription: id,
		Detail: fmt.Sprintf("the record of a subscription is gone, with its name, filter and sink, and leaves a backlog of %d", waiting),
		Cost:   "a stand-in keeps the backlog: replace " + id + " to have that delivered, or delete it",
	})
	if c.store.ReadOnly() {
		return nil
	}
	spec := subscription.Subscription{ID: id, Name: id, Bus: b.Name, Filters: []byte(standInFilters)}
	record := SubscriptionRecord{Format: store.Format1, UID: uid, Shard: shard, Spec: codec.JSON(spec), History: History{Resumes: resumes}}
	_, err := c.PutSubscription(ctx, id, record, nil)
	if errors.Is(err, store.ErrConflict) {
		return c.Latest(ctx)
	}
	return err
}

// Findings returns all the damage that this replica has noted of late, to the catalog or elsewhere.
func (c *Catalog) Findings() []damage.Finding { return c.store.Damage.Findings() }
