package cluster

import (
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/store"
)

// TryLock gives one request at a time, on any replica, the lock of the given name, and returns store.ErrConflict to
// the others. Between replicas it takes a record of that name, which holds for as long as its writer is a member.
func (c *Cluster) TryLock(ctx context.Context, name string) (unlock func(), err error) {
	c.mu.Lock()
	taken := c.locks[name]
	c.locks[name] = true
	c.mu.Unlock()
	if taken {
		return nil, store.ErrConflict
	}

	self := c.Self()
	unlock = func() {
		c.deleteLockRecord(name, self)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.locks, name)
	}
	if err := c.writeLockRecord(ctx, name, self); err != nil {
		// A write that seemed to fail may have gone through, and the request must not wait to find out.
		c.unlocking.Go(unlock)
		return nil, err
	}
	return unlock, nil
}

func (c *Cluster) writeLockRecord(ctx context.Context, name string, self store.ID) error {
	if !c.store.Shared() {
		return nil
	}
	record, err := c.store.Tokens.Get(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	for id := range c.knownPeers() {
		if id != self && id.String() == string(record.Value) {
			return store.ErrConflict
		}
	}
	_, err = c.store.Tokens.Put(context.WithoutCancel(ctx), name, []byte(self.String()), record.Revision)
	return err
}

// deleteLockRecord waits out an outage, since the record would keep the other replicas out for as long as this one runs.
func (c *Cluster) deleteLockRecord(name string, self store.ID) {
	for c.store.Shared() {
		record, err := c.store.Tokens.Get(c.ctx, name)
		if err == nil && string(record.Value) == self.String() {
			_, err = c.store.Tokens.Delete(c.ctx, name, record.Revision, 0)
		}
		if errors.Is(err, store.ErrNotFound) {
			return
		}
		// A change of key writes every record again.
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		c.logger.Failure(c.ctx, "a lock could not be released", err, "lock", name)
		if !errors.Is(err, store.ErrUnavailable) || !background.Sleep(c.ctx, background.RetryPause) {
			return
		}
	}
}
