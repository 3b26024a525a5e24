package bus

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

// A replica holds one lease for all its shards. It sends only within leaseLength of the start of its last renewal,
// by its own monotonic clock. Others expel it when they have seen no renewal for expelAfter, by theirs; so no two
// clocks need to agree on the time.
const (
	renewEvery  = time.Second
	leaseLength = 5 * time.Second
	expelAfter  = 6 * time.Second

	keyMember = "member."
)

type memberRecord struct {
	Format  int    `json:"format"`
	Host    string `json:"host"`
	Leaving bool   `json:"leaving,omitempty"`
}

// A member is this replica's life in the cluster. After it is expelled, the replica joins again as a new one.
type member struct {
	id         store.ID
	born       time.Time
	validUntil atomic.Int64 // since born
	// steadySince is when the present run of timely renewals began, since born.
	steadySince atomic.Int64
	revision    uint64 // of its record; the heartbeat's
	stopAnswers func()
}

func (m *member) valid() bool {
	return m != nil && time.Since(m.born) < time.Duration(m.validUntil.Load())
}

// steadyFor is how long this replica has been able to write. Another's silence counts only within that time,
// since both may have been silenced by the same outage.
func (m *member) steadyFor() time.Duration {
	if time.Since(m.born) > time.Duration(m.validUntil.Load())-leaseLength+3*renewEvery {
		return 0
	}
	return time.Since(m.born) - time.Duration(m.steadySince.Load())
}

func (c *cluster) self() *member { return c.member.Load() }

func (c *cluster) join(ctx context.Context) (err error) {
	m := &member{id: store.NewID(), born: time.Now()}
	if m.stopAnswers, err = c.engine.store.Answer(m.id, c.engine.answerPeer); err != nil {
		return err
	}
	if err := c.renew(ctx, m); err != nil {
		m.stopAnswers()
		return err
	}
	if old := c.member.Swap(m); old != nil {
		old.stopAnswers()
	}
	c.changed()
	return nil
}

var errExpelled = errors.New("the other replicas took this one for dead")

func (c *cluster) renew(ctx context.Context, m *member) error {
	key, began := keyMember+m.id.String(), time.Since(m.born)
	revision, err := c.table.Put(ctx, key, encode(memberRecord{store.Format, hostname(), c.engine.stopping.Load()}), m.revision)
	if errors.Is(err, store.ErrConflict) {
		// Others only ever delete the record, so if it is there, a write of ours that seemed to fail went through.
		record, err := c.table.Get(ctx, key)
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
	if m.steadyFor() == 0 {
		m.steadySince.Store(int64(time.Since(m.born)))
	}
	m.revision = revision
	// Read the clock after the store: a lane that was turned away just before it must be woken.
	if was := m.validUntil.Swap(int64(began + leaseLength)); time.Since(m.born) >= time.Duration(was) {
		for _, s := range c.localShards() {
			s.pumpAll()
		}
	}
	return nil
}

func (c *cluster) heartbeat(ctx context.Context) {
	for pause := renewEvery; c.renewNow.wait(ctx, pause); {
		m := c.self()
		renewCtx, cancel := context.WithTimeout(ctx, leaseLength/2)
		err := c.renew(renewCtx, m)
		cancel()
		if errors.Is(err, errExpelled) {
			c.engine.noisy.warn("this replica lost its lease, and gives up its shards")
			m.validUntil.Store(0)
			for _, s := range c.localShards() {
				s.abandon(err)
			}
			err = c.join(ctx)
		} else if err == nil && c.engine.stopping.Load() {
			c.changed()
		}
		if pause = renewEvery; err != nil {
			pause = renewEvery / 5
		}
	}
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // only shown to people
	return name
})
