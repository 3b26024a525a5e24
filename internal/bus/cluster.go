package bus

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	keyShard = "shard."

	// farewellTimeout bounds the last writes of a shard, and of a replica, when NATS is away.
	farewellTimeout = 15 * time.Second
)

// A lease says who owns a shard, and what the other replicas need to know of its progress. Both marks are in the
// shard's journal before they are here.
type lease struct {
	Format int               `json:"format"`
	Shard  store.ShardID     `json:"shard"`
	Owner  store.ID          `json:"owner,omitzero"`
	Routed resource.Position `json:"routed"` // no filter is needed any more for events before it
	Floor  uint64            `json:"floor"`  // the log may be trimmed up to it
}

type peer struct {
	memberRecord
	revision uint64
	renewed  time.Time // when we saw that revision first
}

// The cluster is this replica's view of who owns what, and the shards that it runs. A single process on embedded
// storage is a cluster of one.
type cluster struct {
	*mirror
	engine    *Engine
	member    atomic.Pointer[member]
	unsettled flag
	renewNow  flag

	mu     sync.RWMutex
	peers  map[store.ID]peer
	leases map[string]lease // by key
	shards map[store.ShardID]*shard

	stopBalancing, stopHeartbeat context.CancelFunc
	balancing, beating, running  sync.WaitGroup
}

func newCluster(e *Engine) *cluster {
	c := &cluster{
		engine: e, unsettled: newFlag(), renewNow: newFlag(),
		peers: map[store.ID]peer{}, leases: map[string]lease{}, shards: map[store.ShardID]*shard{},
		stopBalancing: func() {}, stopHeartbeat: func() {},
	}
	c.mirror = newMirror(e.store.Leases, e.store.Shared(), c.applyAll)
	return c
}

func (c *cluster) applyAll(records []store.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range records {
		var id store.ID
		if name, ok := strings.CutPrefix(r.Key, keyMember); ok && id.UnmarshalText([]byte(name)) == nil {
			p := peer{revision: r.Revision, renewed: time.Now()}
			if delete(c.peers, id); json.Unmarshal(r.Value, &p.memberRecord) == nil {
				c.peers[id] = p
			}
			continue
		}
		var l lease
		if delete(c.leases, r.Key); json.Unmarshal(r.Value, &l) == nil {
			c.leases[r.Key] = l
		}
	}
}

// changed makes every replica look at the leases again.
func (c *cluster) changed() {
	c.unsettled.raise()
	c.engine.store.Announce(topicLeases, 0)
}

func (c *cluster) start(ctx context.Context) error {
	if c.self() == nil {
		if err := c.join(ctx); err != nil {
			return err
		}
		var beatCtx context.Context
		beatCtx, c.stopHeartbeat = context.WithCancel(c.engine.ctx)
		c.beating.Go(func() { c.heartbeat(beatCtx) })
	}
	if err := c.latest(ctx); err != nil {
		return err
	}
	if err := c.balance(ctx); err != nil {
		return err
	}
	var balanceCtx context.Context
	balanceCtx, c.stopBalancing = context.WithCancel(c.engine.ctx)
	c.balancing.Go(func() { c.keepBalanced(balanceCtx) })
	return nil
}

func (c *cluster) leave(ctx context.Context) error {
	c.stopBalancing()
	c.balancing.Wait()
	c.renewNow.raise()
	shards := c.localShards()
	for _, s := range shards {
		s.handOver()
		defer context.AfterFunc(ctx, s.cutShort)()
	}
	c.running.Wait()
	c.stopHeartbeat()
	c.beating.Wait()

	var errs []error
	for _, s := range shards {
		errs = append(errs, s.failure)
	}
	if m := c.self(); m != nil {
		ctx, cancel := context.WithTimeout(c.engine.ctx, leaseLength)
		defer cancel()
		// The heartbeat's last write may still land between the two. After any other error, the others expel it.
		for err := store.ErrConflict; errors.Is(err, store.ErrConflict); {
			var record store.Record
			if record, err = c.table.Get(ctx, keyMember+m.id.String()); err == nil {
				_, err = c.table.Delete(ctx, record.Key, record.Revision, 0)
			}
		}
		m.stopAnswers()
		c.changed()
	}
	return errors.Join(errs...)
}

func (c *cluster) local(id store.ShardID) *shard {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.shards[id]
}

func (c *cluster) localShards() []*shard {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.shards))
}

func (c *cluster) setLocal(id store.ShardID, s *shard) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shards[id] = s; s == nil {
		delete(c.shards, id)
	}
}

func (c *cluster) urgeTrim(bus store.ID) {
	for _, s := range c.localShards() {
		if s.id.Bus == bus {
			s.trimNow.raise()
		}
	}
}

func (c *cluster) lease(id store.ShardID) lease {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.leases[keyShard+id.String()]
}

func (c *cluster) view() (map[store.ID]peer, map[string]lease) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.peers), maps.Clone(c.leases)
}

var errNotOwner = errors.New("the shard has another owner")

// changeLease rewrites a shard's lease if it has the given owner, and else returns errNotOwner.
func (c *cluster) changeLease(ctx context.Context, id store.ShardID, owner store.ID, change func(*lease)) error {
	key, l := keyShard+id.String(), lease{Format: store.Format, Shard: id}
	record, err := c.table.Get(ctx, key)
	if err == nil {
		err = json.Unmarshal(record.Value, &l)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if l.Owner != owner {
		return errNotOwner
	}
	change(&l)
	revision, err := c.table.Put(ctx, key, encode(l), record.Revision)
	if errors.Is(err, store.ErrConflict) {
		return c.changeLease(ctx, id, owner, change)
	}
	if err != nil {
		return err
	}
	return c.reach(ctx, revision)
}
