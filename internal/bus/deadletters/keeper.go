// Package deadletters keeps the events that subscriptions gave up on, or that were evicted while they waited.
//
// An event that is given up is stored with its dead letter. One that is evicted is stored once for its shard, and each
// subscription gets a list of positions. Only the shard's owner changes any of that, through the shard's [Box], which
// reads it all when it opens and keeps an index. So sharing needs no agreement between replicas, and counting no
// request. Any replica lists, redrives and deletes through a [Client], which asks the owner where the letters are and
// reads them from the store.
//
// Until the store is upgraded, replicas of format 1 delete dead letters by themselves. A box then keeps no index,
// shares nothing and lets nothing expire.
package deadletters

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// maxTransfers bounds the writes and the reads of an index that a replica's boxes have under way, and with
	// writeBytes the memory that those take.
	maxTransfers = 4

	// maxRedriving bounds the batches that a replica's redrives read and append at once. So they take little memory, and
	// leave most of a log's queue to those who publish.
	maxRedriving = 4

	// maxHoldings keeps a replica's answer within one message.
	maxHoldings = 64
)

// Peers reaches the keepers of all replicas, this one's included.
type Peers interface {
	// Holdings calls [Keeper.Holdings] on every replica that answers, and says how many shards there are in all.
	Holdings(ctx context.Context) (replicas []Holdings, shards int, err error)
	// GiveWay calls [Box.GiveWay] on a shard's owner.
	GiveWay(ctx context.Context, shard store.ShardID, claim Claim) (bool, error)
}

// A Keeper is what the boxes of one replica share. It is safe for concurrent use.
type Keeper struct {
	id    store.ID
	store *store.Store
	peers Peers

	// maxRecords also bounds the indexes' memory, because each shared copy is counted as a record of its own.
	maxRecords int64
	// copies counts the shared copies of all boxes.
	copies               atomic.Int64
	transfers, redriving chan struct{}

	// mu guards the rest. boxes has those that run.
	mu    sync.Mutex
	boxes map[*Box]struct{}
	// Claims have found some shard's holdings unknown from unknownSince on, and last did so at unknownAt.
	unknownSince, unknownAt time.Time
}

// NewKeeper returns a Keeper that has no boxes yet.
func NewKeeper(s *store.Store, peers Peers) *Keeper {
	return &Keeper{
		id: store.NewID(), store: s, peers: peers, maxRecords: store.MaxDeadRecords,
		transfers: make(chan struct{}, maxTransfers), redriving: make(chan struct{}, maxRedriving), boxes: map[*Box]struct{}{},
	}
}

// Holdings names those on one replica that hold most of the store: the largest of each shard.
type Holdings struct {
	Largest []Holding `json:"largest,omitempty"`
	// Shards counts those that it covers, which leaves out any that is still reading its dead letters.
	Shards int `json:"shards,omitempty"`
}

// A Holding is what one subscription holds, and where.
type Holding struct {
	fair.Holding
	Shard store.ShardID `json:"shard"`
}

// Holdings waits for no box.
func (k *Keeper) Holdings() (h Holdings) {
	for _, b := range k.running() {
		holdings, known := b.holdings()
		if known {
			h.Shards++
		}
		if i := fair.Largest(holdings); i >= 0 {
			h.Largest = append(h.Largest, Holding{holdings[i], b.config.Shard})
		}
	}
	slices.SortFunc(h.Largest, func(a, b Holding) int { return cmp.Compare(b.Amount, a.Amount) })
	h.Largest = h.Largest[:min(len(h.Largest), maxHoldings)]
	return h
}

// Surplus returns by how much this replica's dead letters outnumber the records that they take. The store counts those.
func (k *Keeper) Surplus() (surplus int64) {
	for _, b := range k.running() {
		surplus += b.surplus()
	}
	return surplus
}

func (k *Keeper) running() []*Box {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Keys(k.boxes))
}

func (k *Keeper) add(b *Box) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.boxes[b] = struct{}{}
}

func (k *Keeper) remove(b *Box) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.boxes, b)
}

// take waits for a place in a channel that serves as a semaphore. Waiters are served in their order.
func take(ctx context.Context, places chan struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
