package bus

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// orphanAge is far longer than the making of a bus takes. It is also how often orphans are looked for.
	orphanAge = 10 * time.Minute

	messageOrphans = "what a deleted bus or subscription left could not be removed"
)

// keepDeletingOrphans removes what a crash or an outage left behind, halfway through making or deleting something.
func (e *Engine) keepDeletingOrphans(ctx context.Context) {
	// Tokens are secrets, and so do not wait for the first round.
	e.logger.Failure(ctx, messageOrphans, e.sinkTokens.ForgetOrphans(ctx))
	for background.Sleep(ctx, orphanAge) {
		e.logger.Failure(ctx, messageOrphans, e.sinkTokens.ForgetOrphans(ctx))
		e.logger.Failure(ctx, messageOrphans, e.dropOrphanedLogs(ctx))
		e.logger.Failure(ctx, messageOrphans, e.dropOrphanedTypes(ctx))
	}
}

func (e *Engine) dropOrphanedLogs(ctx context.Context) error {
	orphans, err := e.reconcileLogs(ctx, time.Now().Add(-orphanAge))
	if err != nil {
		return err
	}
	for _, uid := range orphans {
		if err := e.store.DropBus(ctx, uid); err != nil {
			return err
		}
	}
	return nil
}

// reconcileLogs looks at the logs without a bus that were made before the given time. It gives those a record whose
// own was lost, and returns the rest, which a deletion or a failed creation has left behind.
func (e *Engine) reconcileLogs(ctx context.Context, before time.Time) (orphans []store.ID, err error) {
	logs, err := e.store.Logs(ctx, before)
	if err != nil {
		return nil, err
	}
	if err := e.catalog.Latest(ctx); err != nil || e.catalog.Damaged() {
		return nil, err
	}
	for _, uid := range logs {
		if e.catalog.BusByUID(uid) != nil {
			continue
		}
		recovered, err := e.recoverBus(ctx, uid)
		// Another replica may have deleted the log, or recovered the bus.
		if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrConflict) {
			return nil, err
		}
		if err == nil && !recovered {
			orphans = append(orphans, uid)
		}
	}
	return orphans, nil
}

// recoverBus reports false for the log of a bus that was deleted, or was never used.
func (e *Engine) recoverBus(ctx context.Context, uid store.ID) (bool, error) {
	log := e.store.Log(uid)
	extent, err := log.Extent(ctx)
	if err == nil {
		// The bus may have been made, and written to, since the last look at the catalog.
		err = e.catalog.Latest(ctx)
	}
	if err != nil || e.catalog.BusByUID(uid) != nil {
		return true, err
	}
	subs := e.catalog.Subscriptions(func(s *catalog.Subscription) bool { return s.Shard.Bus == uid })
	if deleted, err := e.store.WasDeleted(ctx, uid); err != nil || deleted || extent.Last == 0 && len(subs) == 0 {
		return false, err
	}

	name, settings := catalog.StandInName(uid), resource.BusSettings{Retention: maxRetention}
	if uid == store.SystemBusID {
		name = resource.SystemBus
	}
	settings.MaxBytes, err = log.Limit(ctx)
	if err == nil {
		settings.Shards, err = e.store.CountShards(ctx, uid, maxShards)
	}
	if err != nil {
		return false, err
	}
	for _, s := range subs {
		settings.Shards = max(settings.Shards, s.Shard.Number+1)
		if spec, _ := s.Decode(); naming.Valid(spec.Bus) && e.catalog.KnownBus(spec.Bus) == nil {
			name = spec.Bus
		}
	}
	e.store.Damage.Note(damage.Finding{
		Kind: damage.Catalog, Bus: name, Detail: "the record of a bus is gone",
		Cost: "it is made again from its log, and keeps its events and subscriptions: set its retention and dedupwindow anew",
	})
	if e.store.ReadOnly() {
		return true, nil
	}
	return true, e.catalog.PutBus(ctx, name, uid, settings, nil)
}
