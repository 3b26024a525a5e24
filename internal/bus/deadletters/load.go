package deadletters

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// An audit is a shard's records as they were read, held against the tallies in its journal.
type audit struct {
	index *index
	// unreadable lists the records that cannot be decoded, and broken the letters whose shared copies are missing.
	unreadable []store.DeadKey
	broken     *removal
	// vanished has the subscriptions that have lost letters.
	vanished map[store.ID]resource.Loss
}

// Check reads a shard's dead letters, and returns those that have vanished, by subscription. It changes nothing. The
// shard's next owner finds the same, counts them as lost and deletes what is left of them.
func Check(ctx context.Context, s *store.Store, shard store.ShardID, state backlog.State) (map[store.ID]resource.Loss, error) {
	tallies := map[store.ID]backlog.Tally{}
	for id, lane := range state.Lanes {
		tallies[store.ID(id)] = lane.Progress.Tally
	}
	found, err := NewKeeper(s, nil).NewBox(Config{Shard: shard}).audit(ctx, tallies)
	return found.vanished, err
}

// audit reads every record, because the store notices a bad checksum only then.
func (b *Box) audit(ctx context.Context, tallies map[store.ID]backlog.Tally) (found audit, err error) {
	found = audit{index: newIndex(b.unit()), vanished: map[store.ID]resource.Loss{}}
	x := found.index
	for scan, more := b.stored.Scan(), true; more; {
		more, err = b.scanOn(ctx, scan, &found)
		if err != nil {
			return audit{}, err
		}
	}
	for _, a := range x.accounts {
		x.sortRecords(a)
	}
	found.broken, err = b.findBroken(ctx, x)
	if err != nil {
		return audit{}, err
	}
	x.detach(found.broken)

	for id, tally := range tallies {
		a, missing := x.account(id), tally.Count
		// Letters that were stored after the last commit must not make up for older ones.
		for _, r := range a.records {
			if r.time <= tally.Newest {
				missing -= min(missing, uint64(r.count))
			}
		}
		if missing > 0 {
			found.vanished[id] = resource.Loss{Count: missing, From: tally.From, To: tally.To}
		}
		a.tally.Newest = max(a.tally.Newest, tally.Newest)
	}
	// Without a tally, as after format 1, only what has left a trace can be counted.
	for a, cuts := range found.broken.cuts {
		if tallies[a.id] == (backlog.Tally{}) {
			found.vanished[a.id] = goneBy(cuts)
		}
	}
	for _, key := range found.unreadable {
		if id, p := key.Subscription(), key.Position(); p != 0 && tallies[id] == (backlog.Tally{}) {
			found.vanished[id] = resource.JoinLosses(found.vanished[id], resource.Loss{Count: 1, From: p, To: p})
		}
	}
	return found, nil
}

func (b *Box) unit() int64 { return max(b.stored.Allowed()/b.keeper.maxRecords, 1) }

// scanOn reads the next records, and reports whether there may be more.
func (b *Box) scanOn(ctx context.Context, scan *store.DeadScan, found *audit) (bool, error) {
	if err := take(ctx, b.keeper.transfers); err != nil {
		return false, err
	}
	defer func() { <-b.keeper.transfers }()
	records, more, err := scan.Next(ctx)
	for _, r := range records {
		found.index.add(r.Seq, r.Record)
		if r.Record == nil {
			found.unreadable = append(found.unreadable, r.Key)
		}
	}
	return more, err
}

// sortRecords also keeps only the later of two versions of a record, which a follower that lags can give.
func (x *index) sortRecords(a *account) {
	slices.SortFunc(a.records, func(p, q record) int { return cmp.Or(compareRecords(p, q), cmp.Compare(q.seq, p.seq)) })
	a.records = slices.CompactFunc(a.records, func(p, q record) bool { return compareRecords(p, q) == 0 })
	a.tally, a.held = backlog.Tally{}, 0
	for _, r := range a.records {
		x.count(a, r)
	}
}

func (b *Box) findBroken(ctx context.Context, x *index) (*removal, error) {
	var missing []resource.Position
	for p, c := range x.copies {
		if c.bundle == nil {
			missing = append(missing, p)
		}
	}
	slices.Sort(missing)
	broken := b.newRemoval(x)
	for _, a := range x.accounts {
		if err := broken.cutWhere(ctx, a, missing, func(r record) bool { return r.listed }); err != nil {
			return nil, err
		}
	}
	return broken, nil
}

// load reads the index, reports what has vanished, and deletes what a crash or damage has left behind.
func (b *Box) load(ctx context.Context) error {
	tallies := b.journal.Tallies()
	found, err := b.audit(ctx, tallies)
	if err != nil {
		return err
	}
	b.index = found.index
	b.note(b.changesAfter(found))
	// Should this replica die now, the next one must not take the deletes below for more damage.
	if len(found.unreadable)+len(found.broken.cuts) > 0 {
		if err := b.commit(); err != nil {
			return err
		}
	}
	for _, key := range found.unreadable {
		if err := b.stored.Delete(ctx, key); err != nil {
			return err
		}
	}
	if err := b.erase(ctx, found.broken); err != nil {
		return err
	}
	if err := b.removeLeftovers(ctx, tallies); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.summary.loadingSince = time.Time{}
	return nil
}

// changesAfter covers every subscription that has dead letters, or had some by an earlier index.
func (b *Box) changesAfter(found audit) (changes []Change) {
	b.mu.Lock()
	ids := slices.Collect(maps.Keys(b.summary.shares))
	b.mu.Unlock()
	ids = slices.AppendSeq(slices.AppendSeq(ids, maps.Keys(found.index.accounts)), maps.Keys(found.vanished))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		changes = append(changes, Change{Subscription: id, Gone: found.vanished[id], Why: Vanished})
	}
	return changes
}

// removeLeftovers deletes the letters of subscriptions that are gone, and those that a write had replaced when it was
// cut short. Such a write is newer than the tally.
func (b *Box) removeLeftovers(ctx context.Context, tallies map[store.ID]backlog.Tally) error {
	leftovers := b.newRemoval(b.index)
	for id, a := range b.index.accounts {
		var err error
		switch _, exists := b.journal.Owner(id); {
		case !exists:
			err = leftovers.cutOldest(ctx, a, func(record) bool { return true })
		case tallies[id].Newest != 0:
			err = leftovers.cutReplaced(ctx, a, tallies[id].Newest)
		}
		if err != nil {
			return err
		}
	}
	return b.remove(ctx, leftovers, Taken)
}
