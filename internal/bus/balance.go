package bus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

// balanceEvery adds to the time that a failover takes.
const balanceEvery = 500 * time.Millisecond

func (c *cluster) keepBalanced(ctx context.Context) {
	for c.unsettled.wait(ctx, balanceEvery) {
		if err := c.balance(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
			c.engine.noisy.warn("a shard could not be started", "error", err)
			sleep(ctx, retryPause)
		}
	}
}

// balance takes one step toward an even spread: it expels the dead, hands over what is beyond this replica's
// share, and claims shards without an owner up to that share.
func (c *cluster) balance(ctx context.Context) error {
	self := c.self()
	if err := c.poll(ctx); err != nil {
		return err
	}
	if err := c.expel(ctx, self); err != nil {
		return err
	}
	peers, leases := c.view()
	if err := c.forgetDeletedBuses(ctx, leases); err != nil {
		return err
	}
	held := map[store.ID]int{self.id: 0}
	for id, p := range peers {
		if !p.Leaving {
			held[id] = 0
		}
	}
	var mine, free []lease
	total := 0
	for _, b := range c.engine.catalog.allBuses() {
		for n := range b.Settings.Shards {
			id := store.ShardID{Bus: b.UID, Number: n}
			l := leases[keyShard+id.String()]
			l.Shard, total = id, total+1
			if _, staying := held[l.Owner]; staying {
				held[l.Owner]++
			}
			if _, alive := peers[l.Owner]; l.Owner == self.id {
				mine = append(mine, l)
			} else if !alive {
				free = append(free, l)
			}
		}
	}
	share := shareOf(self.id, held, total)
	var errs []error
	for i, l := range append(mine, free...) {
		switch s := c.local(l.Shard); {
		case s != nil && (i >= share || l.Owner != self.id):
			s.handOver()
		case s == nil && i < share:
			errs = append(errs, c.claim(ctx, self, l))
		case s == nil && l.Owner == self.id:
			errs = append(errs, c.release(ctx, self, l.Shard))
		}
	}
	return errors.Join(errs...)
}

// shareOf gives the odd shards to those who hold most already, so that few have to move.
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
func (c *cluster) expel(ctx context.Context, self *member) error {
	peers, _ := c.view()
	for id, p := range peers {
		// With embedded storage, the directory's lock proves that any other is dead.
		if id == self.id || c.shared && min(time.Since(p.renewed), self.steadyFor()) < expelAfter {
			continue
		}
		revision, err := c.table.Delete(ctx, keyMember+id.String(), p.revision, 0)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err == nil {
			c.engine.logger.Warn("a replica did not stop cleanly; its shards go on from their checkpoints", "replica", id, "host", p.Host)
			c.changed()
			err = c.reach(ctx, revision)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) forgetDeletedBuses(ctx context.Context, leases map[string]lease) error {
	catalog := c.engine.catalog
	for _, s := range c.localShards() {
		if catalog.busByID(s.id.Bus) == nil {
			s.abandon(errBusDeleted)
		}
	}
	for key, l := range leases {
		if catalog.busByID(l.Shard.Bus) != nil || c.local(l.Shard) != nil || catalog.damaged.Load() {
			continue
		}
		if err := catalog.latest(ctx); err != nil { // the bus may be newer than our copy
			return err
		}
		record, err := c.table.Get(ctx, key)
		if err == nil && catalog.busByID(l.Shard.Bus) == nil {
			_, _ = c.table.Delete(ctx, key, record.Revision, 0) // another replica may be quicker
		}
	}
	return nil
}

var errBusDeleted = errors.New("the bus was deleted")

// claim takes a shard whose owner is this replica, nobody, or one that is gone, and starts it.
func (c *cluster) claim(ctx context.Context, self *member, l lease) error {
	if !self.valid() {
		return nil
	}
	if l.Owner != 0 && l.Owner != self.id {
		if _, err := c.table.Get(ctx, keyMember+l.Owner.String()); !errors.Is(err, store.ErrNotFound) {
			return err // nil if our view was stale
		}
	}
	err := c.changeLease(ctx, l.Shard, l.Owner, func(l *lease) { l.Owner = self.id })
	if errors.Is(err, errNotOwner) {
		return nil
	}
	if err != nil {
		return err
	}
	c.changed()
	s, err := openShard(ctx, c.engine, self, l.Shard)
	if err != nil {
		return err
	}
	c.running.Go(func() {
		if s.run() {
			ctx, cancel := context.WithTimeout(c.engine.ctx, leaseLength)
			defer cancel()
			_ = c.release(ctx, self, s.id) // or else the next round, or the end of our lease, does it
		}
		c.setLocal(s.id, nil)
		c.unsettled.raise()
	})
	return nil
}

func (c *cluster) release(ctx context.Context, self *member, id store.ShardID) error {
	err := c.changeLease(ctx, id, self.id, func(l *lease) { l.Owner = 0 })
	if errors.Is(err, errNotOwner) {
		return nil
	}
	c.changed()
	return err
}
