package bus

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

var busName = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}$`)

// PutBus makes a bus or changes its settings.
func (e *Engine) PutBus(ctx context.Context, name string, settings resource.BusSettings) (_ resource.Bus, created bool, err error) {
	defer explain(&err)
	if !busName.MatchString(name) {
		return resource.Bus{}, false, refusal.BadInput("", "%.140q is no name for a bus: use 1 to 128 letters, digits, -, _ and dots, and no dot first", name)
	}
	err = e.catalog.Edit(ctx, func() error {
		old := e.catalog.KnownBus(name)
		created = old == nil
		return e.writeBus(ctx, name, settings, old)
	})
	if err != nil {
		return resource.Bus{}, false, err
	}
	b, err := e.Bus(ctx, name)
	return b, created, err
}

func (e *Engine) writeBus(ctx context.Context, name string, given resource.BusSettings, old *catalog.Bus) error {
	settings, err := completeSettings(name, given, old, e.catalog.Buses(), e.store.LogBudget())
	if err != nil {
		return err
	}
	uid := store.NewID()
	if old != nil {
		uid = old.UID
	}
	// The log comes first, so that no replica ever knows a bus without one.
	err = e.store.Log(uid).Configure(ctx, eventlog.Capacity(settings.MaxBytes), time.Duration(settings.DedupWindow))
	if err != nil {
		return err
	}
	err = e.catalog.PutBus(ctx, name, uid, settings, old)
	if errors.Is(err, store.ErrConflict) && old == nil {
		// Another request has made the bus, with a log of its own.
		e.logger.Failure(e.ctx, messageOrphans, e.store.DropBus(ctx, uid))
	}
	return err
}

func (e *Engine) ensureDefaultBus(ctx context.Context, shards int) error {
	return e.catalog.Edit(ctx, func() error {
		b := e.catalog.KnownBus(resource.DefaultBus)
		if b == nil {
			return e.writeBus(ctx, resource.DefaultBus, resource.BusSettings{Shards: shards}, nil)
		}
		if shards != 0 && shards != b.Settings.Shards {
			return fmt.Errorf("the default bus was made with %d shards, and that cannot change: leave out --shards", b.Settings.Shards)
		}
		return nil
	})
}

// currentBus returns a bus as the last write on any replica left it.
func (e *Engine) currentBus(ctx context.Context, name string) (*openBus, error) {
	if err := e.catalog.Current(ctx); err != nil {
		return nil, err
	}
	b := e.registry.bus(name)
	if b == nil {
		return nil, catalog.ErrNoBus(name)
	}
	return b, nil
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

// Buses returns all buses, by name.
func (e *Engine) Buses(ctx context.Context) (buses []resource.Bus, err error) {
	defer explain(&err)
	if err := e.catalog.Current(ctx); err != nil {
		return nil, err
	}
	for _, b := range e.registry.allBuses() {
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
	return resource.Bus{
		Name: b.Name, BusSettings: b.Settings, Bytes: extent.Bytes, Subscriptions: e.catalog.Count(b.UID), Warnings: busWarnings(b.Settings),
	}, err
}

// DeleteBus removes a bus that has no subscriptions, with its events and its types.
func (e *Engine) DeleteBus(ctx context.Context, name string) (err error) {
	defer explain(&err)
	if name == resource.DefaultBus {
		return refusal.New(ErrConflict, "the bus %q always exists: to empty it, lower its retention", name)
	}
	deleted, err := e.catalog.DeleteBus(ctx, name)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	return errors.Join(e.store.DropBus(ctx, deleted.UID), e.dropOrphanedTypes(ctx))
}
