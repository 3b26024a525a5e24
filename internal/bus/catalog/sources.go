package catalog

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

type sourceRecord struct {
	Format   int                     `json:"format"`
	UID      store.ID                `json:"uid"`
	Settings resource.SourceSettings `json:"settings"`
	// Pointed is when a NATS source got its URL, stream and start. "latest" means that time, however late the stream
	// is first reached.
	Pointed time.Time `json:"pointed,omitzero"`
}

// A Source is one revision of a source, with its secrets in clear.
type Source struct {
	Name string
	sourceRecord
	Revision uint64
	size     int64
}

func (c *Catalog) applySource(name string, r store.Record) error {
	var next *Source
	if r.Value != nil {
		next = &Source{Name: name, Revision: r.Revision, size: int64(len(r.Value))}
		if err := json.Unmarshal(r.Value, &next.sourceRecord); err != nil {
			return err
		}
	}
	c.mu.Lock()
	old := c.sources[name]
	if old != nil {
		c.bytes -= old.size
		delete(c.sources, name)
	}
	if next != nil {
		c.bytes += next.size
		c.sources[name] = next
	}
	c.mu.Unlock()
	c.watcher.SourceChanged(old, next)
	return nil
}

// KnownSource returns a source as the copy has it, or nil.
func (c *Catalog) KnownSource(name string) *Source {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.sources[name]
}

// Source returns a source as the last write on any replica left it.
func (c *Catalog) Source(ctx context.Context, name string) (*Source, error) {
	if err := c.Current(ctx); err != nil {
		return nil, err
	}
	s := c.KnownSource(name)
	if s == nil {
		return nil, ErrNoSource(name)
	}
	return s, nil
}

// ErrNoSource returns the refusal for a name that no source has.
func ErrNoSource(name string) error {
	return refusal.New(refusal.ErrNotFound, "there is no source %.128q: check the name, or have an admin make it with PUT /sources/{name}", name)
}

// Sources returns the sources that the copy has, by name. Unless bus is empty, they are only those of that bus.
func (c *Catalog) Sources(bus string) []*Source {
	c.mu.RLock()
	defer c.mu.RUnlock()
	all := slices.SortedFunc(maps.Values(c.sources), func(a, b *Source) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(all, func(s *Source) bool { return bus != "" && s.Settings.Bus != bus })
}

// PutSource stores a source, and returns it as it is stored.
func (c *Catalog) PutSource(ctx context.Context, name string, settings resource.SourceSettings, old *Source) (*Source, error) {
	next := &Source{Name: name, sourceRecord: sourceRecord{Format: store.Format2, UID: store.NewID(), Settings: settings}}
	if settings.Kind == resource.SourceNATS {
		next.Pointed = time.Now().UTC()
	}
	if old != nil {
		// Writing a record of a newer format would drop the fields that we do not know.
		if old.Format > store.Format {
			return nil, refusal.New(refusal.ErrUnavailable, "a newer eventbus wrote this source: send the request to a replica that is upgraded")
		}
		next.UID, next.Revision = old.UID, old.Revision
		if was := old.Settings; was.URL == settings.URL && was.Stream == settings.Stream && was.Start == settings.Start {
			next.Pointed = old.Pointed
		}
	}
	revision, err := c.put(ctx, sourceKeys.key(name), codec.JSON(next.sourceRecord), next.Revision)
	next.Revision = revision
	return next, err
}

// DeleteSource removes a source.
func (c *Catalog) DeleteSource(ctx context.Context, old *Source) error {
	return c.delete(ctx, sourceKeys.key(old.Name), old.Revision, 0)
}
