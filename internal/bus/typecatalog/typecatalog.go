// Package typecatalog knows the event types of each bus on this replica: those that are declared, against whose schemas
// it checks events and filters, and those that it has lately seen.
package typecatalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventtype"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Config is what Types needs.
type Config struct {
	Store *store.Store
	// BusName returns nothing for a bus that is gone.
	BusName func(bus store.ID) string
	// Violated is told of each event that does not fit its schema. It must not block.
	Violated func(bus store.ID, eventType string, v *resource.Violation)
	Logger   *limitlog.Logger
}

// Types is safe for concurrent use.
type Types struct {
	config Config
	// checking counts the bytes of the events that are being checked, or wait for a turn to be.
	checking *fair.Pool

	// mu guards the map.
	mu    sync.RWMutex
	buses map[store.ID]*Bus
}

// New returns Types that know of none yet.
func New(config Config) *Types {
	return &Types{config: config, checking: fair.NewPool(checkingMemory), buses: map[store.ID]*Bus{}}
}

// A Bus has the types of one bus.
type Bus struct {
	types *Types
	uid   store.ID
	// declared is replaced whole, so that ingest reads it without a lock.
	declared atomic.Pointer[map[string]*declaration]
	seen     seen
}

// Of returns the types of a bus.
func (t *Types) Of(bus store.ID) *Bus {
	t.mu.RLock()
	b := t.buses[bus]
	t.mu.RUnlock()
	if b != nil {
		return b
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open(bus)
}

// open needs the lock.
func (t *Types) open(bus store.ID) *Bus {
	if t.buses[bus] == nil {
		t.buses[bus] = &Bus{types: t, uid: bus}
		t.buses[bus].declared.Store(&map[string]*declaration{})
	}
	return t.buses[bus]
}

func (t *Types) all() []*Bus {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.buses))
}

// release lets go of a bus that is gone, once its declarations are too.
func (t *Types) release(b *Bus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(b.declarations()) == 0 {
		delete(t.buses, b.uid)
	}
}

func (b *Bus) declarations() map[string]*declaration { return *b.declared.Load() }

// owner has a bus's schemas compete for the processor as one subscription does. What a tenant asks of them counts for
// that tenant.
func (b *Bus) owner(ctx context.Context) fair.Owner {
	return fair.Owner{Tenant: fair.OwnerOf(ctx).Tenant, Subscription: uint64(b.uid)}
}

// A declaration is one revision of a declared type, with the violations that carry over to the next.
type declaration struct {
	*catalog.EventType
	// schema compiles at its first use. It gives nil if there is none, or if a later release wrote one that this cannot use.
	schema     func() *eventtype.Schema
	job        cpu.Job
	violations *violations
}

// EventTypeChanged follows the catalog.
func (t *Types) EventTypeChanged(old, next *catalog.EventType) {
	record := cmp.Or(next, old)
	if record == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.open(record.Bus)
	declared := maps.Clone(b.declarations())
	was := declared[record.Type]
	delete(declared, record.Type)
	if next != nil {
		d := &declaration{EventType: next, violations: &violations{}}
		d.schema = sync.OnceValue(func() *eventtype.Schema { return b.compileStored(next) })
		if was != nil {
			d.violations = was.violations
		}
		declared[next.Type] = d
	}
	b.declared.Store(&declared)
}

func (b *Bus) compileStored(stored *catalog.EventType) *eventtype.Schema {
	// Many requests may wait for this, so none of them can end it. The limits on a schema bound it.
	schema, err := b.compile(context.Background(), stored.Settings)
	if err != nil {
		b.types.config.Logger.Error("a stored schema does not compile, so its events are not checked",
			"bus", b.types.config.BusName(b.uid), "type", stored.Type, "error", err)
	}
	return schema
}

// compile returns nil for settings without a schema.
func (b *Bus) compile(ctx context.Context, settings resource.EventTypeSettings) (schema *eventtype.Schema, err error) {
	if settings.Schema == nil {
		return nil, nil
	}
	ended := cpu.Run(fair.WithOwner(ctx, b.owner(ctx)), func(meter *cpu.Meter) { schema, err = eventtype.Compile(settings.Schema, meter) })
	return schema, cmp.Or(ended, err)
}

// Record compiles a declaration, and returns what to store for it.
func (b *Bus) Record(ctx context.Context, eventType string, settings resource.EventTypeSettings) (catalog.EventTypeRecord, error) {
	record := catalog.EventTypeRecord{Format: store.Format2, Bus: b.uid, Type: eventType, Settings: settings}
	schema, err := b.compile(ctx, settings)
	if err == nil && schema != nil {
		record.Warnings = schema.Warnings()
	}
	return record, err
}
