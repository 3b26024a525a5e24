package cluster

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/store"
)

// A replica holds one lease for all its shards. It sends only within leaseLength of the start of its last renewal,
// by its own monotonic clock. Others expel it when they have seen no renewal for expelAfter, by theirs; so no two
// clocks need to agree on the time.
const (
	renewEvery  = time.Second
	leaseLength = 5 * time.Second
	expelAfter  = 6 * time.Second

	memberKeys = "member."
)

type memberRecord struct {
	Format int `json:"format"`
	// Reads is the newest format that the replica reads. One of format 1 leaves it out.
	Reads   int    `json:"reads,omitempty"`
	Host    string `json:"host"`
	Leaving bool   `json:"leaving,omitempty"`
}

// A member is one membership of this replica in the cluster. After it is expelled, the replica joins again as a new one.
type member struct {
	id      store.ID
	created time.Time

	// These two are durations since created. steadySince is when the present run of timely renewals began.
	validUntil, steadySince atomic.Int64

	// Only Join, then the heartbeat, and then Leave touch these. revision is that of the member's record, and
	// unsubscribe is nil while the member answers no calls.
	revision    uint64
	unsubscribe func()
}

func newMember() *member { return &member{id: store.NewID(), created: time.Now()} }

func (m *member) key() string { return memberKeys + m.id.String() }

func (m *member) valid() bool { return time.Since(m.created) < time.Duration(m.validUntil.Load()) }

// steadyFor is how long this replica has been able to write. Another's silence counts only within that time,
// since both may have been silenced by the same outage.
func (m *member) steadyFor() time.Duration {
	lastRenewal := time.Duration(m.validUntil.Load()) - leaseLength
	if time.Since(m.created) > lastRenewal+3*renewEvery {
		return 0
	}
	return time.Since(m.created) - time.Duration(m.steadySince.Load())
}

// extend notes a renewal that began at the given age, and reports whether the lease had lapsed.
func (m *member) extend(began time.Duration) (lapsed bool) {
	if m.steadyFor() == 0 {
		m.steadySince.Store(int64(time.Since(m.created)))
	}
	was := m.validUntil.Swap(int64(began + leaseLength))
	// The clock is read after the swap, because a lane that was turned away just before that must be woken.
	return time.Since(m.created) >= time.Duration(was)
}

func (m *member) stopServing() {
	if m.unsubscribe != nil {
		m.unsubscribe()
		m.unsubscribe = nil
	}
}

// Ready returns an error while this replica's lease is not valid.
func (c *Cluster) Ready() error {
	if c.self.Load().valid() {
		return nil
	}
	advice := "check that most of its servers are up"
	if full := c.refusedAsFull.Load(); full != nil {
		advice = (*full).Error()
	}
	return refusal.New(refusal.ErrUnavailable, "NATS has taken no write from this replica for %s: %s", leaseLength, advice)
}

// register makes a member known to the others. It answers calls before they can learn of it.
func (c *Cluster) register(ctx context.Context, m *member) error {
	if m.unsubscribe == nil {
		unsubscribe, err := c.store.ServePeers(m.id, c.serve)
		if err != nil {
			return err
		}
		m.unsubscribe = unsubscribe
	}
	if err := c.renew(ctx, m); err != nil {
		return err
	}
	c.announce()
	return nil
}

func (c *Cluster) renew(ctx context.Context, m *member) error {
	began := time.Since(m.created)
	renewal := memberRecord{Format: store.Format1, Reads: store.Format, Host: Hostname(), Leaving: c.leaving.Load()}
	revision, err := c.table.Put(ctx, m.key(), codec.JSON(renewal), m.revision)
	if errors.Is(err, store.ErrConflict) {
		// Others only ever delete the record, so if it is there, a write of ours that seemed to fail went through.
		record, err := c.table.Get(ctx, m.key())
		if errors.Is(err, store.ErrNotFound) {
			return errExpelled
		}
		if err != nil {
			return err
		}
		m.revision = record.Revision
		return c.renew(ctx, m)
	}
	if err != nil {
		return err
	}
	m.revision = revision
	lapsed := m.extend(began)
	if lapsed {
		for _, s := range c.localShards() {
			s.LeaseRenewed()
		}
	}
	return nil
}

func (c *Cluster) heartbeat(ctx context.Context) {
	for pause := renewEvery; c.renewNow.Wait(ctx, pause); {
		err := c.renewOrRegister(ctx)
		if errors.Is(err, errExpelled) {
			c.becomeNewMember()
			err = c.renewOrRegister(ctx)
		}
		c.logger.Failure(ctx, "this replica's lease could not be renewed", err)
		if errors.Is(err, store.ErrFull) {
			c.refusedAsFull.Store(&err)
		} else {
			c.refusedAsFull.Store(nil)
		}
		pause = renewEvery
		if err != nil {
			pause = renewEvery / 5
		}
	}
}

func (c *Cluster) renewOrRegister(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseLength/2)
	defer cancel()
	m := c.self.Load()
	if m.revision == 0 {
		return c.register(ctx, m)
	}
	err := c.renew(ctx, m)
	if err == nil && c.leaving.Load() {
		c.announce()
	}
	return err
}

// becomeNewMember gives this replica a new ID after it was expelled, and gives up all that the old one held.
func (c *Cluster) becomeNewMember() {
	c.logger.WarnLimited("this replica lost its lease, and gives up its shards")
	old := c.self.Swap(newMember())
	old.validUntil.Store(0)
	old.stopServing()
	for _, s := range c.localShards() {
		s.Abandon(errExpelled)
	}
}

// deregister deletes this replica's record. If that fails, the others expel it in time.
func (c *Cluster) deregister() {
	ctx, cancel := context.WithTimeout(c.ctx, leaseLength)
	defer cancel()
	// The heartbeat's last write may still land between the read and the delete.
	err := store.ErrConflict
	for errors.Is(err, store.ErrConflict) {
		err = c.deleteRecord(ctx, c.self.Load().key())
	}
	c.logger.Failure(c.ctx, "this replica could not tell the others that it has left", err)
	c.announce()
}

// deleteRecord succeeds also if there is no such record.
func (c *Cluster) deleteRecord(ctx context.Context, key string) error {
	record, err := c.table.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = c.table.Delete(ctx, key, record.Revision, 0)
	return err
}

// Hostname returns the name by which people know this replica. It is empty if the system does not tell.
var Hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})
