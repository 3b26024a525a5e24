// Package cluster decides which replica runs which shard. It keeps this replica's membership alive, spreads the
// shards evenly, and carries calls between replicas. A single process on embedded storage is a cluster of one.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
)

// Topic is the topic on which replicas announce that members or leases have changed.
const Topic = "leases"

// Shards is what the cluster shares out.
type Shards interface {
	// List returns the shards of all buses, in the same order on every replica.
	List() []store.ShardID
	// Deleted reports whether a bus that List leaves out is gone for certain, and is not just too new to be known here.
	Deleted(ctx context.Context, bus store.ID) (bool, error)
	// Open prepares a shard that this replica has claimed.
	Open(ctx context.Context, id store.ShardID, lease *Lease) (Shard, error)
	// Examine is Open for a store that is stopped. It returns the damage that only the running shard can make up for.
	Examine(ctx context.Context, id store.ShardID, lease *Lease) ([]damage.Finding, error)
	// Closed is told what Run returned, before the shard can be opened again.
	Closed(id store.ShardID, err error)
}

// A Shard is one that this replica has opened. Only Run may block.
type Shard interface {
	// Run returns when the shard has stopped: with nil after a handover that saved everything.
	Run() error
	// HandOver makes Run wait for the attempts in flight, save and return. CutShort ends that wait.
	HandOver()
	CutShort()
	// Abandon makes Run return the cause at once, without saving.
	Abandon(cause error)
	// LeaseRenewed says that the lease is valid again after a lapse.
	LeaseRenewed()
}

// These are the causes for which the cluster abandons a shard.
var (
	ErrBusDeleted = errors.New("the bus was deleted")
	ErrNotOwner   = errors.New("the shard has another owner")
	errExpelled   = errors.New("the other replicas took this one for dead")
)

// A Cluster is this replica's view of who owns what, and the shards that it runs. It is safe for concurrent use.
type Cluster struct {
	store  *store.Store
	table  *store.Table
	mirror *store.Mirror
	logger *limitlog.Logger
	shards Shards
	// serve answers other replicas. NewPeerCalls sets it before Join.
	serve func(ctx context.Context, request []byte) ([]byte, error)

	// self is never nil, so another replica may call this one as soon as it can know of it.
	self    atomic.Pointer[member]
	leaving atomic.Bool
	// refusedAsFull is the error of the last renewal, if that found no room in the store.
	refusedAsFull atomic.Pointer[error]

	// ctx ends with the engine. Each loop also has a context of its own, because Leave ends them in turn.
	ctx                              context.Context
	stopBalancing, stopHeartbeat     context.CancelFunc
	balancing, heartbeating, running sync.WaitGroup
	unlocking                        background.Group
	rebalance, renewNow              background.Signal

	// mu guards the maps. It is never held during a call to a Shard, to Shards or to the store.
	mu     sync.RWMutex
	peers  map[store.ID]peer
	leases map[store.ShardID]leaseRecord
	local  map[store.ShardID]*localShard
	locks  map[string]bool
	// opening holds the buses whose shards are being opened, or wait for another try.
	opening map[store.ID]bool
}

// A localShard is a shard that runs here.
type localShard struct {
	Shard
	// result is what Run returned. It may be read once the shard's goroutine has been waited for.
	result error
}

// New returns a Cluster that this replica has not joined yet.
func New(ctx context.Context, st *store.Store, logger *limitlog.Logger, shards Shards) *Cluster {
	c := &Cluster{
		store: st, table: st.Leases, logger: logger, shards: shards,
		ctx: ctx, stopBalancing: func() {}, rebalance: background.NewSignal(), renewNow: background.NewSignal(),
		peers: map[store.ID]peer{}, leases: map[store.ShardID]leaseRecord{}, local: map[store.ShardID]*localShard{}, locks: map[string]bool{},
		opening: map[store.ID]bool{},
	}
	c.mirror = st.Leases.Mirror(c.apply)
	c.self.Store(newMember())
	return c
}

// Join makes this replica a member, and returns once it has tried to start the shards of its share that were free.
// After an error it may be called again.
func (c *Cluster) Join(ctx context.Context) error {
	if c.stopHeartbeat == nil {
		err := c.register(ctx, c.self.Load())
		// An earlier try may have written the record although it seemed to fail, and then been silent for too long.
		if errors.Is(err, errExpelled) {
			c.becomeNewMember()
			err = c.register(ctx, c.self.Load())
		}
		if err != nil {
			return err
		}
		heartbeatCtx, stop := context.WithCancel(c.ctx)
		c.stopHeartbeat = stop
		c.heartbeating.Go(func() { c.heartbeat(heartbeatCtx) })
	}
	if err := c.mirror.Latest(ctx); err != nil {
		return err
	}
	balancingCtx, stop := context.WithCancel(c.ctx)
	c.stopBalancing = stop
	// A start that is given up ends the first round, and nothing later.
	defer context.AfterFunc(ctx, stop)()
	var tried sync.WaitGroup
	err := c.balance(balancingCtx, &tried)
	tried.Wait()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		stop()
		return err
	}
	c.balancing.Go(func() { c.keepBalanced(balancingCtx) })
	return nil
}

// Leave hands every shard over, and then ends the membership. When ctx ends it cuts the handovers short. It returns
// the errors of the shards that could not save.
func (c *Cluster) Leave(ctx context.Context) error {
	c.leaving.Store(true)
	c.stopBalancing()
	c.balancing.Wait()
	c.renewNow.Raise()
	shards := c.localShards()
	for _, s := range shards {
		s.HandOver()
		defer context.AfterFunc(ctx, s.CutShort)()
	}
	c.running.Wait()
	if c.stopHeartbeat != nil {
		c.stopHeartbeat()
		c.heartbeating.Wait()
		c.deregister()
	}
	c.self.Load().stopServing()

	var errs []error
	for _, s := range shards {
		if !errors.Is(s.result, ErrBusDeleted) {
			errs = append(errs, s.result)
		}
	}
	return errors.Join(errs...)
}

// Close waits for the last goroutines, once the context that New was given has ended.
func (c *Cluster) Close() { c.unlocking.Close() }

// Rebalance makes this replica look at the shards and their owners again, without waiting for its next round.
func (c *Cluster) Rebalance() { c.rebalance.Raise() }

// Self returns this replica's ID, which changes if it is expelled and joins again.
func (c *Cluster) Self() store.ID { return c.self.Load().id }

// announce makes every replica look at the leases again.
func (c *Cluster) announce() {
	c.rebalance.Raise()
	c.store.Announce(Topic, 0)
}

func (c *Cluster) localShards() map[store.ShardID]*localShard {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.local)
}

func (c *Cluster) localShard(id store.ShardID) *localShard {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.local[id]
}
