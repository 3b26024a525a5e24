package deadletters

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

// expire deletes the letters from before a time.
func (b *Box) expire(ctx context.Context, before time.Time) error {
	return b.removeOldest(ctx, Expired, func(x *index) []*account { return slices.Collect(maps.Values(x.accounts)) }, before.UnixNano())
}

// Drop deletes all dead letters of a subscription that no longer exists. It also works after Run.
func (b *Box) Drop(ctx context.Context, subscription store.ID) error {
	indexed := false
	err := b.removeOldest(ctx, Taken, func(x *index) []*account {
		indexed = true
		a := x.accounts[subscription]
		if a == nil || len(a.records) == 0 {
			delete(x.accounts, subscription)
			return nil
		}
		return []*account{a}
	}, math.MaxInt64)
	if errors.Is(err, errClosed) || err == nil && !indexed {
		// The next owner finds the copies that this leaves.
		return b.stored.DeleteAll(ctx, subscription)
	}
	return err
}

// removeOldest deletes the letters of some accounts from before a time, and lets others have their turns in between.
func (b *Box) removeOldest(ctx context.Context, why RemovalReason, accounts func(*index) []*account, before int64) (err error) {
	for more := true; more && err == nil; {
		more = false
		err = b.serve(ctx, func(ctx context.Context) error {
			if b.index == nil {
				return nil
			}
			m, requests, records := b.newRemoval(b.index), 0, 0
			for _, a := range accounts(b.index) {
				err := m.cutOldest(ctx, a, func(r record) bool {
					if r.time >= before || requests >= requestsPerTurn || records >= recordsPerTurn {
						return false
					}
					// Each list is read, and each account takes a delete.
					if r.listed || len(m.cuts[a]) == 0 {
						requests++
					}
					records++
					return true
				})
				if err != nil {
					return err
				}
			}
			more = len(m.cuts) > 0
			return b.remove(ctx, m, why)
		})
	}
	return err
}
