package bus

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// mendEvery is well within the time for which a request to a missing stream is tried again.
const mendEvery = 2 * time.Second

// keepMending notices what is deleted or lost on the server while the bus runs.
func (e *Engine) keepMending(ctx context.Context) {
	for alive := true; alive; alive = background.Sleep(ctx, mendEvery) {
		err := e.mend(ctx)
		// An outage is logged where it is met first.
		if e.store.Writable() == nil {
			e.logger.Failure(ctx, "the store could not be checked for damage", err)
			e.logger.Failure(ctx, messageNoSystemBus, e.ensureSystemBus(ctx))
		}
	}
}

func (e *Engine) mend(ctx context.Context) error {
	// A bus is known only after its log is made, so a new one cannot pass for one that lacks it.
	buses := e.registry.allBuses()
	streams, err := e.store.Streams(ctx)
	if err != nil {
		return err
	}
	return errors.Join(e.store.RestoreStreams(ctx, streams), e.store.MendTables(ctx), e.restoreLogs(ctx, buses, streams))
}

// restoreLogs makes the buses' logs again that are not among the streams.
func (e *Engine) restoreLogs(ctx context.Context, buses []*openBus, streams store.Streams) error {
	var errs []error
	for _, b := range buses {
		if !streams.HasLog(b.UID) {
			errs = append(errs, e.restoreLog(ctx, b))
		}
	}
	return errors.Join(errs...)
}

func (e *Engine) restoreLog(ctx context.Context, b *openBus) error {
	if err := e.catalog.Latest(ctx); err != nil || e.catalog.BusByUID(b.UID) == nil {
		return err
	}
	if err := e.cluster.Refresh(ctx); err != nil {
		return err
	}
	// New events must not get the positions of the lost ones. The next write makes up for what this replica knows
	// beyond the published marks, and a shard that is opened for what its journal does.
	var routed resource.Position
	for n := range b.Settings.Shards {
		routed = max(routed, e.cluster.Routed(store.ShardID{Bus: b.UID, Number: n}))
	}
	err := e.store.Log(b.UID).Restore(ctx, b.Name, eventlog.Capacity(b.Settings.MaxBytes), time.Duration(b.Settings.DedupWindow), routed.Seq())
	// If the leases are lost too, a write would keep the shards from skipping to what their journals say.
	if err != nil || e.store.ReadOnly() || routed == 0 {
		return err
	}
	return b.log.MarkRevision(ctx)
}

// mendBuses gives each log a bus, and each bus a log. It comes before the default bus is made, which may be among them.
func (e *Engine) mendBuses(ctx context.Context) error {
	if _, err := e.sortOutLogs(ctx, time.Now().Add(24*time.Hour)); err != nil { // This is all, whatever the server's clock says.
		return err
	}
	buses := e.registry.allBuses()
	streams, err := e.store.Streams(ctx)
	if err != nil {
		return err
	}
	// A log that cannot be made must not keep the other buses from starting. It is tried again in a moment.
	e.logger.Failure(ctx, "a log could not be made again", e.restoreLogs(ctx, buses, streams))
	return nil
}

// sortOutLogs looks at the logs without a bus that were made before the given time. It gives those a record whose
// own was lost, and returns the rest, which a deletion or a failed creation has left behind.
func (e *Engine) sortOutLogs(ctx context.Context, before time.Time) (orphans []store.ID, err error) {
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
