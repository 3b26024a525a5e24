package cluster

import (
	"context"
	"fmt"
	"math"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
)

// These methods are for a replica that never joins, and works on a store that is stopped.

// CheckIdle returns an error if any replica is alive.
func (c *Cluster) CheckIdle(ctx context.Context) error {
	if err := c.mirror.Latest(ctx); err != nil {
		return err
	}
	before := c.knownPeers()
	if len(before) == 0 || !c.store.Shared() {
		return nil
	}
	// The record of one that was killed stays until another expels it.
	background.Sleep(ctx, leaseLength/2)
	if err := c.mirror.Latest(ctx); err != nil {
		return err
	}
	for id, p := range c.knownPeers() {
		if p.revision != before[id].revision {
			return fmt.Errorf("a replica is running on the host %q: stop all replicas first; a running bus lists what it has found at /stats", p.Host)
		}
	}
	return nil
}

// ResumeFormat lets a repair write records of format 2 to a store that has it. It upgrades no other.
func (c *Cluster) ResumeFormat(ctx context.Context) error {
	if !c.store.HasFormat2() {
		return nil
	}
	return c.upgrade(ctx)
}

// Examine lends a shard's lease, whoever owns it, to [Shards.Examine].
func (c *Cluster) Examine(ctx context.Context, id store.ShardID) ([]damage.Finding, error) {
	owner := newMember()
	owner.id = c.knownLease(id).Owner
	owner.validUntil.Store(math.MaxInt64)
	if !c.store.ReadOnly() {
		// This replaces a record that cannot be read.
		if err := c.changeLease(ctx, id, owner.id, func(*leaseRecord) {}); err != nil {
			return nil, err
		}
	}
	return c.shards.Examine(ctx, id, &Lease{cluster: c, holder: owner, shard: id})
}
