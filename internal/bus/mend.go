package bus

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Together these are well within the time for which a request to a missing stream is tried again.
const (
	mendEvery = 1500 * time.Millisecond
	// deletionTime is left to a server that no longer lists a stream. It may still be removing the files, and a stream that
	// is made meanwhile loses its own, and never answers a write.
	deletionTime = 500 * time.Millisecond
)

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
	if !background.Sleep(ctx, deletionTime) {
		return ctx.Err()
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
	if _, err := e.reconcileLogs(ctx, time.Now().Add(24*time.Hour)); err != nil { // This is all, whatever the server's clock says.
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
