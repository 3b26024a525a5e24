package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// PutBus makes a bus or changes its settings.
func (e *Engine) PutBus(ctx context.Context, name string, settings resource.BusSettings) (_ resource.Bus, created bool, err error) {
	defer explain(&err)
	if !naming.Valid(name) && e.catalog.KnownBus(name) == nil {
		return resource.Bus{}, false, refusal.BadInput("", "%.140q is no name for a bus: use 1 to 128 letters, digits, -, _ and dots, and no dot first", name)
	}
	var old *catalog.Bus
	var written resource.BusSettings
	err = e.catalog.Edit(ctx, func() error {
		old = e.catalog.KnownBus(name)
		written, err = e.writeBus(ctx, name, settings, old)
		return err
	})
	if err != nil {
		return resource.Bus{}, false, err
	}
	if old == nil {
		e.recordBus(ctx, name, sysevents.BusCreated, sysevents.Created(written))
	} else if old.Settings != written {
		e.recordBus(ctx, name, sysevents.BusUpdated, sysevents.Updated(old.Settings, written, sysevents.NoSecrets))
	}
	b, err := e.Bus(ctx, name)
	return b, old == nil, err
}

func (e *Engine) writeBus(ctx context.Context, name string, given resource.BusSettings, old *catalog.Bus) (resource.BusSettings, error) {
	settings, err := completeSettings(name, given, old, e.catalog.Buses(), logBudget{e.store.LogBudget(), e.store.SystemLogBudget()})
	if err != nil {
		return settings, err
	}
	uid := store.NewID()
	switch {
	case old != nil:
		uid = old.UID
	case name == resource.SystemBus:
		uid = store.SystemBusID
	}
	// The log comes first, so that no replica ever knows a bus without one.
	err = e.store.Log(uid).Configure(ctx, eventlog.Capacity(settings.MaxBytes), time.Duration(settings.DedupWindow))
	if err != nil {
		return settings, err
	}
	err = e.catalog.PutBus(ctx, name, uid, settings, old)
	if errors.Is(err, store.ErrConflict) && old == nil && uid != store.SystemBusID {
		// Another request has made the bus, with a log of its own.
		e.logger.Failure(e.ctx, messageOrphans, e.store.DropBus(ctx, uid))
	}
	return settings, err
}

func (e *Engine) ensureDefaultBus(ctx context.Context, shards int) error {
	return e.catalog.Edit(ctx, func() error {
		b := e.catalog.KnownBus(resource.DefaultBus)
		if b == nil {
			_, err := e.writeBus(ctx, resource.DefaultBus, resource.BusSettings{Shards: shards}, nil)
			return err
		}
		if shards != 0 && shards != b.Settings.Shards {
			return fmt.Errorf("the default bus was made with %d shards, and that cannot change: leave out --shards", b.Settings.Shards)
		}
		return nil
	})
}

// Bus returns one bus.
func (e *Engine) Bus(ctx context.Context, name string) (_ resource.Bus, err error) {
	defer explain(&err)
	b, err := e.currentBus(ctx, name)
	if err != nil {
		return resource.Bus{}, err
	}
	return e.describeBus(ctx, b)
}

// Buses returns all buses by name, and among them the system bus only if withSystem is set.
func (e *Engine) Buses(ctx context.Context, withSystem bool) (buses []resource.Bus, err error) {
	defer explain(&err)
	if err := e.catalog.Current(ctx); err != nil {
		return nil, err
	}
	for _, b := range e.registry.allBuses() {
		if !access.FromContext(ctx).SeesBus(b.Name) || b.Name == resource.SystemBus && !withSystem {
			continue
		}
		described, err := e.describeBus(ctx, b)
		switch {
		case err == nil:
			buses = append(buses, described)
		case !errors.Is(err, store.ErrNotFound):
			return nil, err
		}
	}
	return buses, nil
}

func (e *Engine) describeBus(ctx context.Context, b *openBus) (resource.Bus, error) {
	extent, err := b.log.Extent(ctx)
	described := resource.Bus{
		Name: b.Name, BusSettings: b.Settings, Bytes: extent.Bytes, Subscriptions: e.catalog.Count(b.UID), Warnings: busWarnings(b.Settings),
	}
	caller := access.FromContext(ctx)
	if caller.Tenant() != "" {
		described.Bytes = 0 // They are mostly those of others.
	}
	if !caller.SeesWholeBuses() {
		described.Subscriptions = len(slices.DeleteFunc(e.visibleSubscriptions(caller), func(s *catalog.Subscription) bool { return s.Shard.Bus != b.UID }))
	}
	return described, err
}

// DeleteBus removes a bus that has no subscriptions, with its events and its types.
func (e *Engine) DeleteBus(ctx context.Context, name string) (err error) {
	defer explain(&err)
	if name == resource.DefaultBus || name == resource.SystemBus {
		return refusal.New(ErrConflict, "the bus %q always exists: to empty it, lower its retention", name)
	}
	deleted, err := e.catalog.DeleteBus(ctx, name)
	if err != nil {
		return err
	}
	e.recordBus(ctx, name, sysevents.BusDeleted, sysevents.Deleted(deleted.Settings))
	ctx = context.WithoutCancel(ctx)
	return errors.Join(e.store.DropBus(ctx, deleted.UID), e.dropOrphanedTypes(ctx))
}
