package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/bus/typecatalog"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/eventtype"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// These limit the declarations of all buses together. Each is a label on metrics, and every replica keeps their schemas
// compiled.
const (
	maxDeclaredTypes = 5000
	maxDeclaredBytes = 16 << 20
)

func (e *Engine) wireTypes() *typecatalog.Types {
	return typecatalog.New(typecatalog.Config{Store: e.store, Logger: e.logger, BusName: e.busName, Violated: e.noteViolation})
}

// PutEventType declares a type, or replaces its declaration. The settings have passed eventtype.Parse.
func (e *Engine) PutEventType(ctx context.Context, bus, name string, settings resource.EventTypeSettings) (_ resource.EventType, created bool, err error) {
	defer explain(&err)
	if !e.store.Upgraded() {
		return resource.EventType{}, false, refusal.BadInput("", "a replica of an earlier release would check no schema; declare types once all replicas are upgraded")
	}
	b, err := e.currentBus(ctx, bus)
	if err != nil {
		return resource.EventType{}, false, err
	}
	if bus == resource.SystemBus {
		return resource.EventType{}, false, errSystemBus("")
	}
	record, err := e.types.Of(b.UID).Record(ctx, name, settings)
	if err != nil {
		return resource.EventType{}, false, err
	}
	value := codec.JSON(record)
	err = e.catalog.Edit(ctx, func() error {
		old := e.catalog.KnownEventType(b.UID, name)
		created = old == nil
		if old != nil && bytes.Equal(value, codec.JSON(old.EventTypeRecord)) {
			return nil
		}
		if err := e.roomForType(len(value), old); err != nil {
			return err
		}
		if err := e.catalog.PutEventType(ctx, record, old); err != nil {
			return err
		}
		report := sysevents.Report{Type: sysevents.TypeCreated, Subject: sysevents.Subject{ID: name, Bus: bus}, Change: sysevents.Created(settings)}
		if old != nil {
			report.Type, report.Change = sysevents.TypeUpdated, sysevents.Updated(old.Settings, settings, sysevents.NoSecrets)
		}
		e.system.Record(ctx, report)
		return nil
	})
	if err != nil {
		return resource.EventType{}, false, err
	}
	t, err := e.EventType(ctx, bus, name)
	return t, created, err
}

// roomForType never refuses to make a declaration smaller.
func (e *Engine) roomForType(size int, old *catalog.EventType) error {
	all, total := e.catalog.EventTypes(), size
	for _, t := range all {
		if t != old {
			total += t.Size
		}
	}
	switch _, used := e.catalog.Size(); {
	case old != nil && size <= old.Size:
	case size > e.store.MaxRecordSize():
		return &event.InputError{Pointer: "/schema", TooLarge: true, Detail: fmt.Sprintf(
			"the NATS server's max_payload limits a declaration to %d bytes; shorten the schema", e.store.MaxRecordSize())}
	case old == nil && len(all) >= maxDeclaredTypes:
		return refusal.New(ErrConflict, "%d types are declared, which is the limit: delete one first", maxDeclaredTypes)
	case total > maxDeclaredBytes:
		return refusal.New(ErrConflict, "the declared types would take more than the limit of %d MiB together: delete some, or shorten their schemas", maxDeclaredBytes>>20)
	case used > e.store.CatalogBudget():
		return e.catalogFull()
	}
	return nil
}

// DeleteEventType removes a declaration, and returns the type as it was.
func (e *Engine) DeleteEventType(ctx context.Context, bus, name string) (deleted resource.EventType, err error) {
	defer explain(&err)
	b, err := e.currentBus(ctx, bus)
	if err == nil {
		deleted, err = e.EventType(ctx, bus, name)
	}
	if err != nil {
		return deleted, err
	}
	return deleted, e.catalog.Edit(ctx, func() error {
		old := e.catalog.KnownEventType(b.UID, name)
		if old == nil {
			return refusal.New(ErrNotFound, "the type %q is not declared, and is listed only because the bus %q has lately seen it", name, bus)
		}
		if err := e.catalog.DeleteEventType(ctx, old); err != nil {
			return err
		}
		e.system.Record(ctx, sysevents.Report{Type: sysevents.TypeDeleted, Subject: sysevents.Subject{ID: name, Bus: bus}, Change: sysevents.Deleted(old.Settings)})
		return nil
	})
}

// dropOrphanedTypes removes the declarations of buses that were deleted. Those of a bus whose record is lost wait for it.
func (e *Engine) dropOrphanedTypes(ctx context.Context) error {
	return e.catalog.Edit(ctx, func() error {
		for _, t := range e.catalog.EventTypes() {
			if e.catalog.BusByUID(t.Bus) != nil {
				continue
			}
			deleted, err := e.store.WasDeleted(ctx, t.Bus)
			if deleted && err == nil {
				err = e.catalog.DeleteEventType(ctx, t)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// EventType returns a type that is declared or was lately seen.
func (e *Engine) EventType(ctx context.Context, bus, name string) (_ resource.EventType, err error) {
	defer explain(&err)
	b, entries, err := e.typeEntries(ctx, bus, name, 1)
	if err != nil {
		return resource.EventType{}, err
	}
	if len(entries) == 0 || entries[0].Type != name {
		return resource.EventType{}, refusal.New(ErrNotFound,
			"there is no type %.256q that is declared for the bus %q or was lately seen there: GET /buses/%[2]s/types lists them", name, bus)
	}
	return withExample(ctx, b, entries[0])
}

// EventTypes returns a page of a bus's types by name, and the cursor of the next one if there is one. A page may be short.
func (e *Engine) EventTypes(ctx context.Context, bus, after string, limit int) (page []resource.EventType, next string, err error) {
	defer explain(&err)
	limit = min(pageSize(limit), typecatalog.MaxPage)
	// No name sorts between a text and that text with a zero byte.
	b, entries, err := e.typeEntries(ctx, bus, after+"\x00", limit+1)
	size := 0
	for _, entry := range entries {
		if len(page) == limit || size > pageBytes {
			return page, page[len(page)-1].Type, nil
		}
		t, err := withExample(ctx, b, entry)
		if err != nil {
			return nil, "", err
		}
		page, size = append(page, t), size+len(t.Schema)
		if t.Example != nil {
			size += len(t.Example.Record())
		}
	}
	return page, "", err
}

// typeEntries sums up all replicas. One that does not answer within a second is left out.
func (e *Engine) typeEntries(ctx context.Context, bus, from string, limit int) (*openBus, []typecatalog.Entry, error) {
	b, err := e.currentBus(ctx, bus)
	if err != nil {
		return nil, nil, err
	}
	query := typecatalog.Query{Bus: b.UID, From: from, Limit: limit}
	if caller := access.FromContext(ctx); caller.Tenant() != "" {
		seen, err := typesSeenBy(ctx, caller, b.log)
		return b, e.types.ListForTenant(query, seen), err
	}
	responses, err := e.peers.CallEveryone(ctx, peerRequest{Types: &query})
	if err != nil {
		return nil, nil, err
	}
	reports := make([]typecatalog.Report, len(responses))
	for i, response := range responses {
		reports[i] = response.Types
	}
	entries, err := e.types.List(ctx, query, reports)
	return b, entries, err
}

// tenantTypeBytes is how much of a log's end is searched for a tenant's types. It is about what the cache holds.
const tenantTypeBytes = 16 << 20

// typesSeenBy finds the last event of each type among the newest that a tenant sees. Noting those at ingest would take memory
// for every type of every tenant.
func typesSeenBy(ctx context.Context, caller *access.Principal, log *eventlog.Log) (map[string]typecatalog.Sighting, error) {
	extent, err := log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	seen, read := map[string]typecatalog.Sighting{}, 0
	err = log.Walk(ctx, resource.At(extent.First, 0), eventlog.End(extent)-1, eventlog.NewestFirst, func(p resource.Position, ev event.Event) bool {
		if _, known := seen[ev.Type()]; !known && caller.SeesEvent(ev) && len(ev.Type()) <= eventtype.MaxName {
			seen[strings.Clone(ev.Type())] = typecatalog.Sighting{Time: ev.Accepted(), Position: p}
		}
		read += len(ev.Record()) + readCost
		return read < tenantTypeBytes
	})
	return seen, err
}

// withExample takes the last event of the type, if the log still has that, and else the schema's example.
func withExample(ctx context.Context, b *openBus, entry typecatalog.Entry) (t resource.EventType, err error) {
	t = entry.EventType
	if entry.Position != 0 {
		switch item, err := b.log.Item(ctx, entry.Position); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return t, err
		// A log that has lost its end gives a position out again.
		case item.Event.Type() == t.Type && !item.Private():
			t.Example = new(eventlog.Detach(item.Event))
			return t, nil
		}
	}
	t.Example, err = eventtype.Example(t.Type, t.Schema)
	return t, err
}
