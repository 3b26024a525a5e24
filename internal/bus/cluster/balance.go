package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/store"
)

// balanceEvery adds to the time that a failover takes.
const balanceEvery = 500 * time.Millisecond

func (c *Cluster) keepBalanced(ctx context.Context) {
	for c.rebalance.Wait(ctx, balanceEvery) {
		err := c.balance(ctx, new(sync.WaitGroup))
		switch {
		case errors.Is(err, store.ErrUnavailable):
			// A failover is waiting for the next round, so it comes without a pause.
			c.logger.Failure(ctx, "waiting for NATS", err)
		case err != nil:
			c.logger.Failure(ctx, "the shards could not be balanced", err)
			background.Sleep(ctx, background.RetryPause)
		}
	}
}

// balance takes one step toward an even spread: it expels the dead, hands over what is beyond this replica's
// share, and claims shards without an owner up to that share. tried counts the claims that go on after it returns.
func (c *Cluster) balance(ctx context.Context, tried *sync.WaitGroup) error {
	// What is being opened is looked at first, so that no shard is missed between that and running.
	self, opening := c.self.Load(), c.openingBuses()
	if err := c.mirror.Poll(ctx); err != nil {
		return err
	}
	if err := c.expel(ctx, self); err != nil {
		return err
	}
	if err := c.upgrade(ctx); err != nil {
		return err
	}
	all, peers, leases := c.shards.List(), c.knownPeers(), c.knownLeases()
	// No shard has to wait for this to succeed.
	c.logger.Failure(ctx, "the leases of a deleted bus could not be removed", c.forgetDeletedBuses(ctx, all, leases))

	// The system bus has so little work that it must not count when the others are spread.
	var system, others []store.ShardID
	for _, id := range all {
		if id.Bus == store.SystemBusID {
			system = append(system, id)
		} else {
			others = append(others, id)
		}
	}
	r := round{self, peers, leases, opening, tried}
	return errors.Join(c.spread(ctx, r, others), c.spread(ctx, r, system))
}

// A round is the view of the cluster on which one step of balancing decides.
type round struct {
	self    *member
	peers   map[store.ID]peer
	leases  map[store.ShardID]leaseRecord
	opening map[store.ID]bool
	tried   *sync.WaitGroup
}

// spread evens out some shards, without regard to the rest.
func (c *Cluster) spread(ctx context.Context, r round, all []store.ShardID) error {
	self, peers, leases := r.self, r.peers, r.leases
	held := map[store.ID]int{self.id: 0}
	for id, p := range peers {
		if !p.Leaving {
			held[id] = 0
		}
	}
	var mine, free []store.ShardID
	for _, id := range all {
		owner := leases[id].Owner
		if _, staying := held[owner]; staying {
			held[owner]++
		}
		if _, alive := peers[owner]; owner == self.id {
			mine = append(mine, id)
		} else if !alive {
			free = append(free, id)
		}
	}

	share := shareOf(self.id, held, len(all))
	var errs []error
	claims := map[store.ID][]store.ShardID{}
	for i, id := range append(mine, free...) {
		switch s, owner := c.localShard(id), leases[id].Owner; {
		case s != nil && (i >= share || owner != self.id):
			s.HandOver()
		case s != nil || r.opening[id.Bus]:
		case i < share:
			claims[id.Bus] = append(claims[id.Bus], id)
		case owner == self.id:
			errs = append(errs, c.release(ctx, self, id))
		}
	}
	for bus, ids := range claims {
		c.setOpening(bus, true)
		r.tried.Add(1)
		c.balancing.Go(func() {
			pause := c.claimAll(ctx, self, ids, leases)
			r.tried.Done()
			background.Sleep(ctx, pause)
			c.setOpening(bus, false)
		})
	}
	return errors.Join(errs...)
}

// claimAll claims shards of one bus, and returns the pause before the next try. Each bus has a goroutine for that, so
// one whose log does not answer holds up no other.
func (c *Cluster) claimAll(ctx context.Context, self *member, ids []store.ShardID, leases map[store.ShardID]leaseRecord) (pause time.Duration) {
	for _, id := range ids {
		err := c.claim(ctx, self, id, leases[id].Owner)
		switch {
		case errors.Is(err, store.ErrUnavailable):
			c.logger.Failure(ctx, "waiting for NATS", err, "shard", id)
			return 0
		case err != nil:
			c.logger.Failure(ctx, "a shard could not be started", err, "shard", id)
			pause = background.RetryPause
		}
	}
	return pause
}

func (c *Cluster) openingBuses() map[store.ID]bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.opening)
}

func (c *Cluster) setOpening(bus store.ID, opening bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.opening, bus)
	if opening {
		c.opening[bus] = true
	}
}

// shareOf returns how many shards a replica should run. Those that hold most get the remainder, so that few have to move.
func shareOf(self store.ID, held map[store.ID]int, shards int) int {
	ranked := slices.SortedFunc(maps.Keys(held), func(a, b store.ID) int { return cmp.Or(held[b]-held[a], cmp.Compare(a, b)) })
	share := shards / len(ranked)
	if slices.Index(ranked, self) < shards%len(ranked) {
		share++
	}
	return share
}

// expel deletes the records of silent replicas. That fails if one has renewed after all, and if it succeeds, the
// replica's next renewal fails.
func (c *Cluster) expel(ctx context.Context, self *member) error {
	for id, p := range c.knownPeers() {
		// With embedded storage, the directory's lock proves that any other is dead.
		if id == self.id || c.store.Shared() && min(time.Since(p.renewed), self.steadyFor()) < expelAfter {
			continue
		}
		revision, err := c.table.Delete(ctx, memberKeys+id.String(), p.revision, 0)
		if errors.Is(err, store.ErrConflict) {
			// If the store has lost the record, only a new deletion can take it out of every replica's view.
			revision, err = c.table.Delete(ctx, memberKeys+id.String(), 0, 0)
		}
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return err
		}
		c.logger.Warn("a replica did not stop cleanly; its shards go on from their checkpoints", "replica", id, "host", p.Host)
		c.announce()
		if err := c.mirror.Reach(ctx, revision); err != nil {
			return err
		}
	}
	return nil
}

// forgetDeletedBuses stops the shards that are not listed any more, and in a later round deletes their leases.
func (c *Cluster) forgetDeletedBuses(ctx context.Context, all []store.ShardID, leases map[store.ShardID]leaseRecord) error {
	buses, local := map[store.ID]bool{}, c.localShards()
	for _, id := range all {
		buses[id.Bus] = true
	}
	for id, s := range local {
		if !buses[id.Bus] {
			s.Abandon(ErrBusDeleted)
		}
	}
	for id := range leases {
		if buses[id.Bus] || local[id] != nil {
			continue
		}
		deleted, err := c.shards.Deleted(ctx, id.Bus)
		if deleted {
			err = c.deleteRecord(ctx, leaseKeys+id.String())
		}
		// A conflict means that another replica was quicker.
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// claim takes a shard whose owner is this replica, nobody, or one that is gone, and starts it.
func (c *Cluster) claim(ctx context.Context, self *member, id store.ShardID, owner store.ID) error {
	if !self.valid() {
		return nil
	}
	if owner != 0 && owner != self.id {
		// If the owner's record is there after all, our view was stale, and there is nothing to do.
		_, err := c.table.Get(ctx, memberKeys+owner.String())
		if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	err := c.changeLease(ctx, id, owner, func(l *leaseRecord) { l.Owner = self.id })
	if errors.Is(err, ErrNotOwner) {
		return nil
	}
	if err != nil {
		return err
	}
	c.announce()
	opened, err := c.shards.Open(ctx, id, &Lease{cluster: c, holder: self, shard: id})
	if err != nil {
		return err
	}

	s := &localShard{Shard: opened}
	c.mu.Lock()
	c.local[id] = s
	c.mu.Unlock()
	// If this replica was expelled during Open, the heartbeat did not see this shard.
	if c.self.Load() != self {
		s.Abandon(errExpelled)
	}
	c.running.Go(func() { c.run(self, id, s) })
	return nil
}

func (c *Cluster) run(self *member, id store.ShardID, s *localShard) {
	s.result = s.Run()
	// A shard that is handed over while its bus is deleted fails to save, or saves what nobody needs.
	if !slices.Contains(c.shards.List(), id) {
		s.result = ErrBusDeleted
	}
	c.shards.Closed(id, s.result)
	if s.result == nil {
		ctx, cancel := context.WithTimeout(c.ctx, leaseLength)
		defer cancel()
		// If this fails, the next round of balancing or the end of our lease frees the shard.
		c.logger.Failure(c.ctx, "a shard's lease could not be released", c.release(ctx, self, id))
	}
	c.mu.Lock()
	delete(c.local, id)
	c.mu.Unlock()
	c.rebalance.Raise()
}

func (c *Cluster) release(ctx context.Context, self *member, id store.ShardID) error {
	err := c.changeLease(ctx, id, self.id, func(l *leaseRecord) { l.Owner = 0 })
	if errors.Is(err, ErrNotOwner) {
		return nil
	}
	c.announce()
	return err
}
