package catalog

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// An EventTypeRecord is what is stored for a declared type.
type EventTypeRecord struct {
	Format   int                        `json:"format"`
	Bus      store.ID                   `json:"bus"`
	Type     string                     `json:"type"`
	Settings resource.EventTypeSettings `json:"settings"`
	Warnings []resource.Fault           `json:"warnings,omitempty"`
}

// An EventType is one revision of a declared type.
type EventType struct {
	EventTypeRecord
	revision uint64
	// Size is that of the stored record, in bytes.
	Size int
}

// typeRecordName encodes the type, which may have any character in it.
func typeRecordName(bus store.ID, eventType string) string {
	return bus.String() + "-" + base64.RawURLEncoding.EncodeToString([]byte(eventType))
}

func (c *Catalog) applyEventType(name string, r store.Record) error {
	var next *EventType
	if r.Value != nil {
		next = &EventType{revision: r.Revision, Size: len(r.Value)}
		if err := json.Unmarshal(r.Value, &next.EventTypeRecord); err != nil {
			return err
		}
	}
	c.mu.Lock()
	old := c.eventTypes[name]
	if old != nil {
		c.bytes -= int64(old.Size)
		delete(c.eventTypes, name)
	}
	if next != nil {
		c.bytes += int64(next.Size)
		c.eventTypes[name] = next
	}
	c.mu.Unlock()
	c.watcher.EventTypeChanged(old, next)
	return nil
}

// KnownEventType returns a declared type as the copy has it, or nil.
func (c *Catalog) KnownEventType(bus store.ID, eventType string) *EventType {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.eventTypes[typeRecordName(bus, eventType)]
}

// EventTypes returns the declared types of all buses as the copy has them, in no order.
func (c *Catalog) EventTypes() []*EventType {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.eventTypes))
}

// PutEventType stores a declaration.
func (c *Catalog) PutEventType(ctx context.Context, record EventTypeRecord, old *EventType) error {
	var revision uint64
	if old != nil {
		// Writing a record of a newer format would drop the fields that we do not know.
		if old.Format > store.Format {
			return refusal.New(refusal.ErrUnavailable, "a newer eventbus declared this type: send the request to a replica that is upgraded")
		}
		revision = old.revision
	}
	_, err := c.put(ctx, eventTypeKeys.key(typeRecordName(record.Bus, record.Type)), codec.JSON(record), revision)
	return err
}

// DeleteEventType removes a declaration.
func (c *Catalog) DeleteEventType(ctx context.Context, old *EventType) error {
	return c.delete(ctx, eventTypeKeys.key(typeRecordName(old.Bus, old.Type)), old.revision, 0)
}
