package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const (
	// Each bus is a stream and a label on metrics, and each shard reads the whole of its bus's log.
	maxBuses  = 100
	maxShards = 64

	defaultRetention = subscription.Duration(7 * 24 * time.Hour)
	minRetention     = subscription.Duration(time.Second)
	maxRetention     = subscription.Duration(3650 * 24 * time.Hour)

	// The NATS server keeps every id of the window in memory.
	minDedupWindow = subscription.Duration(100 * time.Millisecond)
	maxDedupWindow = subscription.Duration(24 * time.Hour)

	minBusBytes     = 1 << 20
	defaultBusBytes = 1 << 30

	// logHeadroom lets the largest events in while a small log is being trimmed.
	logHeadroom = 3 << 20
)

var busName = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}$`)

// trimAbove is the size beyond which a log's oldest events go, so that there is room before it is full.
func trimAbove(maxBytes int64) int64 { return maxBytes / 5 * 4 }

// streamBytes is the size at which the log refuses events.
func streamBytes(maxBytes int64) int64 { return max(maxBytes, trimAbove(maxBytes)+logHeadroom) }

// PutBus makes a bus or changes its settings.
func (e *Engine) PutBus(ctx context.Context, name string, settings resource.BusSettings) (_ resource.Bus, created bool, err error) {
	defer explained(&err)
	if !busName.MatchString(name) {
		return resource.Bus{}, false, badInput("", "%.140q is no name for a bus: use 1 to 128 letters, digits, -, _ and dots, and no dot first", name)
	}
	err = e.rewrite(ctx, func() error {
		old := e.catalog.knownBus(name)
		created = old == nil
		return e.writeBus(ctx, name, settings, old)
	})
	if err != nil {
		return resource.Bus{}, false, err
	}
	b, err := e.Bus(ctx, name)
	return b, created, err
}

// rewrite repeats a read and write of the catalog until no other writer comes between the two.
func (e *Engine) rewrite(ctx context.Context, readAndWrite func() error) error {
	err := e.catalog.current(ctx)
	for err == nil {
		if err = readAndWrite(); !errors.Is(err, store.ErrConflict) {
			break
		}
		err = e.catalog.latest(ctx)
	}
	return err
}

func (e *Engine) writeBus(ctx context.Context, name string, settings resource.BusSettings, old *bus) (err error) {
	record, revision := busRecord{Format: store.Format, UID: store.NewID()}, uint64(0)
	if old != nil {
		record.UID, revision = old.UID, old.revision
	}
	if record.Settings, err = e.settle(name, settings, old); err != nil {
		return err
	}
	// The log comes first, so that no replica ever knows a bus without one.
	err = e.store.Log(record.UID).Configure(ctx, streamBytes(record.Settings.MaxBytes), time.Duration(record.Settings.DedupWindow))
	if err != nil {
		return err
	}
	revision, err = e.store.Catalog.Put(ctx, key(keyBus, name), encode(record), revision)
	if errors.Is(err, store.ErrConflict) && old == nil {
		_ = e.store.DropBus(ctx, record.UID) // or else dropOrphanedLogs will
	}
	if err != nil {
		return err
	}
	return e.catalog.written(ctx, revision)
}

// settle fills in the defaults of a bus's settings and checks them.
func (e *Engine) settle(name string, s resource.BusSettings, old *bus) (resource.BusSettings, error) {
	budget, buses := e.store.LogBudget(), e.catalog.allBuses()
	room := budget
	for _, other := range buses {
		if other.name != name {
			room -= streamBytes(other.Settings.MaxBytes)
		}
	}
	was := resource.BusSettings{Shards: cmp.Or(s.Shards, 1), MaxBytes: max(min(budget/20, defaultBusBytes), minBusBytes)}
	switch {
	case old != nil:
		was = old.Settings
	case name == resource.DefaultBus:
		was.MaxBytes = budget / 2
	case len(buses) >= maxBuses:
		return s, refuse(ErrConflict, "there are %d buses, which is the limit: delete one first", maxBuses)
	}
	s.Retention, s.MaxBytes, s.Shards = cmp.Or(s.Retention, defaultRetention), cmp.Or(s.MaxBytes, was.MaxBytes), cmp.Or(s.Shards, was.Shards)
	switch {
	case s.Retention < minRetention || s.Retention > maxRetention:
		return s, badInput("/retention", "retention must be from %s to %s", minRetention, maxRetention)
	case s.DedupWindow != 0 && (s.DedupWindow < minDedupWindow || s.DedupWindow > maxDedupWindow):
		return s, badInput("/dedupwindow", "dedupwindow must be from %s to %s, or 0s for none", minDedupWindow, maxDedupWindow)
	case s.Shards < 1 || s.Shards > maxShards:
		return s, badInput("/shards", "shards must be from 1 to %d", maxShards)
	case s.Shards != was.Shards:
		return s, badInput("/shards", "shards is fixed when a bus is made, and %q has %d", name, was.Shards)
	case s.MaxBytes < minBusBytes:
		return s, badInput("/maxbytes", "maxbytes must be at least %d", minBusBytes)
	case streamBytes(s.MaxBytes) > room && (old == nil || s.MaxBytes > was.MaxBytes):
		return s, badInput("/maxbytes", "the store has %d bytes left for this bus, and it needs %d: lower a bus's maxbytes, or raise --max-store",
			max(room, 0), streamBytes(s.MaxBytes))
	}
	return s, nil
}

func (e *Engine) ensureDefaultBus(ctx context.Context, shards int) error {
	return e.rewrite(ctx, func() error {
		b := e.catalog.knownBus(resource.DefaultBus)
		if b == nil {
			return e.writeBus(ctx, resource.DefaultBus, resource.BusSettings{Shards: shards}, nil)
		}
		if shards != 0 && shards != b.Settings.Shards {
			return fmt.Errorf("the default bus was made with %d shards, and that cannot change: leave out --shards", b.Settings.Shards)
		}
		return nil
	})
}

// Bus returns one bus.
func (e *Engine) Bus(ctx context.Context, name string) (_ resource.Bus, err error) {
	defer explained(&err)
	b, err := e.catalog.bus(ctx, name)
	if err != nil {
		return resource.Bus{}, err
	}
	return e.describe(ctx, b)
}

// Buses returns all buses, by name.
func (e *Engine) Buses(ctx context.Context) (buses []resource.Bus, err error) {
	defer explained(&err)
	if err := e.catalog.current(ctx); err != nil {
		return nil, err
	}
	for _, b := range e.catalog.allBuses() {
		switch described, err := e.describe(ctx, b); {
		case err == nil:
			buses = append(buses, described)
		case !errors.Is(err, store.ErrNotFound):
			return nil, err
		}
	}
	return buses, nil
}

func (e *Engine) describe(ctx context.Context, b *bus) (resource.Bus, error) {
	extent, err := b.log.extent(ctx)
	return resource.Bus{Name: b.name, BusSettings: b.Settings, Bytes: extent.Bytes, Subscriptions: e.catalog.count(b.UID)}, err
}

// DeleteBus removes a bus that has no subscriptions, with its events.
func (e *Engine) DeleteBus(ctx context.Context, name string) (err error) {
	defer explained(&err)
	if name == resource.DefaultBus {
		return refuse(ErrConflict, "the bus %q always exists: to empty it, lower its retention", name)
	}
	return e.rewrite(ctx, func() error {
		// The delete holds only if the catalog is still as we saw it, so no subscription can slip in.
		head := e.catalog.revision.Load()
		b := e.catalog.knownBus(name)
		if b == nil {
			return errNoBus(name)
		}
		if n := e.catalog.count(b.UID); n > 0 {
			return refuse(ErrConflict, "the bus %q still has subscriptions (%d): delete those first", name, n)
		}
		revision, err := e.store.Catalog.Delete(ctx, key(keyBus, name), b.revision, head)
		if err != nil {
			return err
		}
		if err := e.catalog.written(ctx, revision); err != nil {
			return err
		}
		return e.store.DropBus(context.WithoutCancel(ctx), b.UID)
	})
}

// orphanAge is far longer than the making of a bus takes.
const orphanAge = 10 * time.Minute

// dropOrphanedLogs removes logs that a crash left behind, halfway through making or deleting their bus.
func (e *Engine) dropOrphanedLogs(ctx context.Context) {
	for sleep(ctx, orphanAge) {
		logs, err := e.store.Logs(ctx, time.Now().Add(-orphanAge))
		if err != nil || e.catalog.latest(ctx) != nil {
			continue
		}
		for _, id := range logs {
			if e.catalog.busByID(id) == nil && !e.catalog.damaged.Load() {
				_ = e.store.DropBus(ctx, id) // the next round tries again
			}
		}
	}
}
