package bus

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"runtime/debug"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// Loading a large catalog leaves as much garbage as it keeps, which an idle process would hold for minutes.
const largeCatalog = 20_000

func (e *Engine) start(ctx context.Context, shards int) error {
	stopListening, err := e.store.Listen(e.announced)
	if err != nil {
		return err
	}
	e.stopListening, e.registry.serving = stopListening, true
	for {
		err = e.mendBuses(ctx)
		if err == nil {
			err = e.ensureDefaultBus(ctx, shards)
		}
		if err == nil {
			// The other buses work without it, and it is tried again in a moment.
			e.logger.Failure(ctx, messageNoSystemBus, e.ensureSystemBus(ctx))
			e.loadDedupWindows(ctx)
			err = e.cluster.Join(ctx)
		}
		if !e.store.Shared() || !errors.Is(err, store.ErrUnavailable) || !background.Sleep(ctx, background.PollInterval) {
			break
		}
		e.logger.WarnLimited("waiting for NATS", "error", err)
	}
	if err != nil {
		return err
	}
	if subscriptions, _ := e.catalog.Size(); subscriptions > largeCatalog {
		e.loops.Go(func() {
			runtime.GC() // The embedded server's buffers are in a sync.Pool, and so outlast one collection.
			debug.FreeOSMemory()
		})
	}
	if e.MaxEventSize() < event.MaxSize {
		e.logger.Warn("the NATS server's max_payload lowers the limit on an event's size", "bytes", e.MaxEventSize())
	}
	// An external store may have got its format by this replica's joining.
	e.logger.Failure(ctx, messageNoSystemBus, e.ensureSystemBus(ctx))
	e.store.Damage.Listen(e.noteDamage)
	e.stopRecording = e.system.Start(e.ctx)
	e.intake.Start(e.ctx)
	e.loops.Go(func() { e.catalog.Follow(e.ctx) })
	e.loops.Go(func() { e.types.KeepSaving(e.ctx) })
	e.loops.Go(func() { e.keepMending(e.ctx) })
	e.loops.Go(func() { e.keepDeletingOrphans(e.ctx) })
	return nil
}

// announced passes on what another replica has announced. Any topic but those of the two tables is a bus's UID.
func (e *Engine) announced(topic string, seq uint64) {
	switch uid, err := store.ParseID(topic); {
	case topic == catalog.Topic:
		e.catalog.Announced()
	case topic == cluster.Topic:
		e.cluster.Rebalance()
	case err == nil:
		if b := e.registry.busByUID(uid); b != nil {
			b.log.Grew(seq)
		}
	}
}

// Stop waits for the attempts in flight, saves each shard and hands it over. When ctx ends it cuts those attempts
// short, and their events will be sent again.
func (e *Engine) Stop(ctx context.Context) error {
	stoppedBefore := e.stopping.Swap(true)
	if stoppedBefore {
		return nil
	}
	e.intake.Close(ctx)
	err := e.cluster.Leave(ctx)
	e.stopRecording()
	e.types.Close(ctx)
	e.pull.Close()
	e.stopListening()
	e.cancel()
	e.loops.Wait()
	e.cluster.Close()
	e.logs.Close()
	e.dispatcher.Close()
	e.egress.Operator.NATS.Close()
	e.egress.Tenants.NATS.Close()
	return err
}

// Ready returns why this replica cannot take events now, or nil.
func (e *Engine) Ready() error {
	if e.stopping.Load() {
		return refusal.ErrStopping
	}
	return cmp.Or(refusal.Explain(e.store.Writable()), e.cluster.Ready(), e.logs.Ready())
}

// MaxEventSize returns the size of the largest event that the store can hold.
func (e *Engine) MaxEventSize() int { return min(event.MaxSize, e.store.MaxRecordSize()) }
