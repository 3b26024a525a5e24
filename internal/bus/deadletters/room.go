package deadletters

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// This part of the store, up to a write's size, is kept free for the rest of a list or a bundle from which letters
	// are deleted. Whoever gives way also frees so much more than is asked for, so that not every write has to ask.
	spareParts = 64

	// A subscription gives way only while it holds an eighth more than the claimant will. Equals would otherwise take
	// turns at deleting each other's letters.
	marginParts = 8

	// maxAsked bounds the shards that are asked to give way for one claim, and claimPatience the time for that.
	maxAsked      = 4
	claimPatience = 3 * time.Second
	// denialPeriod is how long a subscription for which nobody gave way is refused without asking again.
	denialPeriod = time.Second
	// unknownPatience is how long claims wait for a shard that is moving or reading its dead letters. It outlasts a
	// failover, and keeps a shard that cannot be opened from holding up the evictions of all others.
	unknownPatience = 30 * time.Second
)

var errHoldingsUnknown = refusal.New(store.ErrUnavailable, "the dead-letter store is full, and a shard has yet to say who holds it")

// A Claim asks for room, for a subscription that holds so much and wants to add more.
type Claim struct {
	Held int64 `json:"held"`
	More int64 `json:"more"`
	// Keeper is the claimant's, and has so many shared copies.
	Keeper store.ID `json:"keeper"`
	Copies int64    `json:"copies"`
}

// floor is what any other subscription may keep.
func (c Claim) floor() int64 { return (c.Held + c.More) / marginParts * (marginParts + 1) }

func (b *Box) spare() int64 { return min(b.stored.Allowed()/spareParts, writeBytes) }

// space needs the turn. It notices a stream that was made anew.
func (b *Box) space(ctx context.Context) (store.DeadSpace, error) {
	space, err := b.stored.Space(ctx)
	if err == nil && b.index != nil && space.Last < b.index.lastSeq {
		err = b.invalidateIndex(errOutOfDate)
	}
	return space, err
}

// free returns the weight that the store can still take from a replica that has so many shared copies.
func (b *Box) free(space store.DeadSpace, copies int64) int64 {
	records := b.keeper.maxRecords - int64(space.Messages) - copies
	return min(space.Allowed-space.Bytes, records*b.unit()) - b.spare()
}

func (b *Box) recentlyDenied() map[store.ID]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.denied, func(_ store.ID, since time.Time) bool { return time.Since(since) > denialPeriod })
	recent := make(map[store.ID]bool, len(b.denied))
	for id := range b.denied {
		recent[id] = true
	}
	return recent
}

// claimRoom asks for the smallest of the parts that lack room. If that one gets none, neither would the others. They
// all try again in the next write. The caller must not have the turn, which whoever gives way needs.
func (b *Box) claimRoom(ctx context.Context, parts []part) {
	var short []*part
	for i := range parts {
		if parts[i].claim != nil {
			short = append(short, &parts[i])
		}
	}
	if len(short) == 0 {
		return
	}
	smallest := slices.MinFunc(short, func(p, q *part) int { return cmp.Compare(p.claim.floor(), q.claim.floor()) })
	made, err := b.keeper.makeRoom(ctx, *smallest.claim, b.stored.Allowed())
	if made {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range short {
		d.result.Err = err
		if err == nil {
			b.denied[d.Subscription] = time.Now()
		}
	}
}

// makeRoom asks the shards of the largest users, on any replica, until one gives way.
func (k *Keeper) makeRoom(ctx context.Context, claim Claim, allowed int64) (made bool, failure error) {
	ctx, cancel := context.WithTimeout(ctx, claimPatience)
	defer cancel()
	claim.Keeper, claim.Copies = k.id, k.copies.Load()
	replicas, unknown, err := k.peers.Holdings(ctx)
	if err != nil {
		return false, err
	}
	var holdings []fair.Holding
	shards := map[fair.Owner]store.ShardID{}
	for _, r := range replicas {
		unknown -= r.Shards
		for _, h := range r.Largest {
			holdings, shards[h.Owner] = append(holdings, h.Holding), h.Shard
		}
	}
	// A claimant that holds about half of the store has no larger user to wait for.
	if unknown > 0 && allowed-claim.Held > claim.floor() && k.awaitsUnknown(time.Now()) {
		failure = errHoldingsUnknown
	}
	for range maxAsked {
		i := fair.Largest(holdings)
		if i < 0 || holdings[i].Amount <= claim.floor() {
			break
		}
		made, err := k.peers.GiveWay(ctx, shards[holdings[i].Owner], claim)
		// A bus that was deleted just now makes room by itself.
		if !errors.Is(err, store.ErrNotFound) {
			failure = cmp.Or(err, failure)
		}
		if made {
			return true, nil
		}
		holdings = slices.Delete(holdings, i, i+1)
	}
	return false, failure
}

// awaitsUnknown notes that a shard's holdings are unknown, and reports whether claims should still wait for them.
func (k *Keeper) awaitsUnknown(now time.Time) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if now.Sub(k.unknownAt) > unknownPatience {
		k.unknownSince = now
	}
	k.unknownAt = now
	return now.Sub(k.unknownSince) < unknownPatience
}

// GiveWay deletes the oldest letters of the shard's largest subscriptions until the store has room for a claim, and
// reports whether it has. It deletes none unless that makes the room, which it may not if smaller
// subscriptions need the same events. So a second call for the same claim does nothing.
func (b *Box) GiveWay(ctx context.Context, claim Claim) (made bool, err error) {
	err = b.serve(ctx, func(ctx context.Context) error {
		space, err := b.space(ctx)
		if err != nil || b.index == nil {
			return err
		}
		free := b.free(space, b.keeper.copies.Load())
		if fair.MayStore(claim.Held, claim.More, free) {
			// Another claim has made the room, unless the claimant's replica has too many copies of its own.
			made = claim.Keeper == b.keeper.id || fair.MayStore(claim.Held, claim.More, b.free(space, claim.Copies))
			return nil
		}
		m := b.newRemoval(b.index)
		err = b.cutLargest(ctx, m, claim.floor(), func() bool { return fair.MayStore(claim.Held, claim.More, free+m.freed-b.spare()) })
		if err != nil || !fair.MayStore(claim.Held, claim.More, free+m.freed) {
			return err
		}
		made = true
		return b.remove(ctx, m, Displaced)
	})
	return made, err
}

// cutLargest levels the accounts from the top, a step at a time, until it is enough or none is above the floor. A step
// takes in all that are about as large as the largest, since an event's copy goes only with the last of its letters.
func (b *Box) cutLargest(ctx context.Context, m *removal, floor int64, enough func() bool) error {
	var accounts []*account
	for _, a := range b.index.accounts {
		if a.held > floor {
			accounts = append(accounts, a)
		}
	}
	slices.SortFunc(accounts, func(p, q *account) int { return cmp.Compare(q.held, p.held) })
	holdings := make([]fair.Holding, len(accounts))
	for i, a := range accounts {
		owner, _ := b.journal.Owner(a.id)
		holdings[i] = fair.Holding{Owner: owner, Amount: a.held}
	}
	for len(holdings) > 0 && !enough() {
		largest := holdings[fair.Largest(holdings)].Amount
		if largest <= floor {
			break
		}
		level := max(largest-max(b.spare(), 1), floor)
		for i, a := range accounts {
			h := &holdings[i]
			err := m.cutOldest(ctx, a, func(r record) bool {
				if h.Amount <= level || enough() {
					return false
				}
				h.Amount -= b.index.weight(r)
				return true
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
