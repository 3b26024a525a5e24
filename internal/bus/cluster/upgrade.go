package cluster

import (
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/store"
)

// upgrade moves the store to the present format once the last replica of an earlier one has gone.
func (c *Cluster) upgrade(ctx context.Context) error {
	if c.store.Upgraded() || c.knowsOldMember() {
		return nil
	}
	err := c.store.Upgrade(ctx, func() (bool, error) {
		err := c.mirror.Latest(ctx)
		return c.knowsOldMember(), err
	})
	if errors.Is(err, store.ErrUnavailable) {
		return err
	}
	// The shards run in the old format meanwhile.
	c.logger.Failure(ctx, "the store could not be upgraded", err)
	return nil
}

func (c *Cluster) knowsOldMember() bool {
	for _, p := range c.knownPeers() {
		if p.Reads < store.Format {
			return true
		}
	}
	return false
}
