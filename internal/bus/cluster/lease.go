package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const leaseKeys = "shard."

// A leaseRecord says who owns a shard, and what the other replicas need to know of its progress. Both marks are in
// the shard's journal before they are here.
type leaseRecord struct {
	Format int           `json:"format"`
	Shard  store.ShardID `json:"shard"`
	Owner  store.ID      `json:"owner,omitzero"`
	// No filter is needed any more for the events before Routed.
	Routed resource.Position `json:"routed"`
	// The log may be trimmed up to Floor.
	Floor uint64 `json:"floor"`
}

// A Lease is this replica's right to run one shard. It is safe for concurrent use.
type Lease struct {
	cluster *Cluster
	holder  *member
	shard   store.ShardID
}

// Valid reports whether the shard may send and write now. A lease that has lapsed may be renewed.
func (l *Lease) Valid() bool { return l.holder.valid() }

// Publish tells the other replicas of marks that the shard has committed. A routed of 0 is not known yet. If the
// shard turns out to have another owner, Publish abandons it.
func (l *Lease) Publish(ctx context.Context, floor uint64, routed resource.Position) error {
	c := l.cluster
	if known := c.knownLease(l.shard); known.Floor == floor && (known.Routed == routed || routed == 0) {
		return nil
	}
	err := c.changeLease(ctx, l.shard, l.holder.id, func(r *leaseRecord) { r.Floor, r.Routed = floor, routed })
	if s := c.localShard(l.shard); s != nil && errors.Is(err, ErrNotOwner) {
		s.Abandon(err)
	}
	return err
}

// Published returns the marks that the shard's owners have last published.
func (l *Lease) Published() (floor uint64, routed resource.Position) {
	known := l.cluster.knownLease(l.shard)
	return known.Floor, known.Routed
}

// LowestFloor returns the lowest floor that the shards of the lease's bus, which has so many, have published.
func (l *Lease) LowestFloor(shards int) uint64 {
	floor := uint64(math.MaxUint64)
	for n := range shards {
		floor = min(floor, l.cluster.knownLease(store.ShardID{Bus: l.shard.Bus, Number: n}).Floor)
	}
	return floor
}

// Refresh reads the latest leases, also before Join.
func (c *Cluster) Refresh(ctx context.Context) error { return c.mirror.Latest(ctx) }

// Routed returns a position before which a shard needs no filter any more.
func (c *Cluster) Routed(id store.ShardID) resource.Position { return c.knownLease(id).Routed }

// changeLease rewrites a shard's lease if it has the given owner, and else returns ErrNotOwner.
func (c *Cluster) changeLease(ctx context.Context, id store.ShardID, owner store.ID, change func(*leaseRecord)) error {
	key := leaseKeys + id.String()
	record, err := c.table.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	var lease leaseRecord
	if json.Unmarshal(record.Value, &lease) != nil {
		// The record is new, lost or unreadable. What this replica last saw of it is all that is known.
		lease = c.knownLease(id)
		lease.Format, lease.Shard = store.Format1, id
	}
	if lease.Owner != owner {
		return ErrNotOwner
	}
	change(&lease)
	revision, err := c.table.Put(ctx, key, codec.JSON(lease), record.Revision)
	if errors.Is(err, store.ErrConflict) {
		return c.changeLease(ctx, id, owner, change)
	}
	if err != nil {
		return err
	}
	return c.mirror.Reach(ctx, revision)
}
