package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/damage"
)

// The catalog is the one thing that cannot be worked out again from the logs. So in format 2 each of its records has a
// copy in another stream, which is written just after it and names its revision. A copy that is newer than its record
// therefore proves that the catalog has lost a write.
type copies struct {
	store *Store
	table *Table

	// unsure is set when the two may differ, and compared is when they were last compared, in Unix nanoseconds.
	unsure   atomic.Bool
	compared atomic.Int64
}

const (
	subjectCopy = "eventbus.catalog."

	// compareEvery finds the copies that another replica did not live to write.
	compareEvery = time.Hour
	// namedRestores bounds the restored records that get a finding each.
	namedRestores = 20
)

func encodeCopy(r Record) []byte {
	return codec.Text(codec.Uints(nil, format2, r.Revision), r.Value)
}

// decodeCopy returns the record that a copy stands for. That of a damaged copy has revision 0.
func decodeCopy(stored Record) Record {
	r := codec.NewReader(stored.body)
	readFormat(&r)
	original := Record{Key: stored.Key, Revision: r.Uint(), Value: r.Bytes()}
	if r.Err() != nil {
		return Record{Key: stored.Key}
	}
	if stored.Value == nil {
		original.Value = nil
	}
	return original
}

// get returns a record as its copy has it, with revision 0 if there is none, and the copy's own revision.
func (c *copies) get(ctx context.Context, key string) (original Record, revision uint64, err error) {
	stored, err := c.table.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return original, 0, err
	}
	return decodeCopy(stored), stored.Revision, nil
}

// follow copies a record that was just written. That write has counted, so a failure here is only made up for later.
func (c *copies) follow(ctx context.Context, r Record) {
	if !c.store.HasFormat2() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tryTimeout)
	defer cancel()
	if err := c.put(ctx, r); err != nil && !c.unsure.Swap(true) {
		c.store.logger.Warn("a record of the catalog could not be copied yet", "key", r.Key, "error", err)
	}
}

// put leaves the copy of a later revision alone.
func (c *copies) put(ctx context.Context, r Record) error {
	for {
		copied, revision, err := c.get(ctx, r.Key)
		if err != nil || copied.Revision >= r.Revision {
			return err
		}
		m := c.table.message(r.Key, encodeCopy(r))
		if r.Value == nil {
			c.table.markDeleted(m)
		}
		if _, err = c.store.swap(ctx, c.table.stream, m, revision); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// MendTables makes up for what the catalog and the leases have lost while this replica ran.
func (s *Store) MendTables(ctx context.Context) error {
	return errors.Join(s.Leases.catchUp(ctx), s.Catalog.catchUp(ctx), s.compareCatalog(ctx))
}

// compareCatalog restores the records that the catalog has lost, and writes the copies that are missing. It reads
// nothing unless there is a reason to.
func (s *Store) compareCatalog(ctx context.Context) error {
	c := s.copies
	if !s.HasFormat2() || !c.unsure.Swap(false) && time.Since(time.Unix(0, c.compared.Load())) < compareEvery {
		return nil
	}
	err := c.compare(ctx, func(r Record) error { return c.put(ctx, r) })
	if err != nil {
		c.unsure.Store(true)
	}
	return err
}

// restoreCatalog is compareCatalog for a start, which does not wait for copies to be written.
func (s *Store) restoreCatalog(ctx context.Context) error {
	s.copies.unsure.Store(false)
	return s.copies.compare(ctx, func(Record) error {
		s.copies.unsure.Store(true)
		return nil
	})
}

// A version is what a comparison remembers of a record.
type version struct {
	revision uint64
	deleted  bool
}

// compare restores what the catalog has lost, and passes on the records whose copies are behind.
func (c *copies) compare(ctx context.Context, behind func(Record) error) error {
	// The copies are read first, so that a write in between cannot pass for a loss.
	copied, newest := map[string]version{}, uint64(0)
	err := c.table.each(ctx, func(stored Record) error {
		r := decodeCopy(stored)
		copied[r.Key], newest = version{r.Revision, r.Value == nil}, max(newest, r.Revision)
		return nil
	})
	if err == nil {
		err = c.store.Catalog.advanceTo(ctx, newest)
	}
	if err != nil {
		return err
	}
	outdated := map[string]bool{}
	err = c.store.Catalog.each(ctx, func(r Record) error {
		known := copied[r.Key]
		if outdated[r.Key] = r.Revision < known.revision; outdated[r.Key] {
			return nil
		}
		delete(copied, r.Key)
		delete(outdated, r.Key)
		if r.Revision == known.revision || r.Key == paddingKey {
			return nil
		}
		return behind(r)
	})
	if err != nil {
		return err
	}
	maps.DeleteFunc(copied, func(key string, v version) bool { return v.deleted && !outdated[key] })
	c.compared.Store(time.Now().UnixNano())
	return c.restoreAll(ctx, slices.Sorted(maps.Keys(copied)))
}

func (c *copies) restoreAll(ctx context.Context, keys []string) error {
	const cost = "the copy takes its place, and nothing is lost"
	count := 0
	for _, key := range keys {
		lost, err := c.restore(ctx, key)
		if err != nil {
			return fmt.Errorf("restoring the catalog's record %s: %w", key, err)
		}
		if !lost {
			continue
		}
		if count++; count <= namedRestores {
			f := FindingAbout(key)
			f.Detail, f.Cost = "the record "+key+" is missing, or older than its copy", cost
			c.store.Damage.Note(f)
		}
	}
	if more := count - namedRestores; more > 0 {
		c.store.Damage.Note(damage.Finding{Kind: damage.Catalog, Detail: fmt.Sprintf("%d more records are missing, or older than their copies", more), Cost: cost})
	}
	return nil
}

// restore asks the leaders again, and reports whether the record was really lost.
func (c *copies) restore(ctx context.Context, key string) (lost bool, err error) {
	catalog := c.store.Catalog
	copied, _, err := c.get(ctx, key)
	if err != nil {
		return false, err
	}
	stored, err := catalog.getStored(ctx, key)
	switch {
	case err != nil && !errors.Is(err, ErrNotFound):
		return false, err
	case stored.Revision >= copied.Revision:
		return false, nil
	case c.store.ReadOnly():
		return true, nil
	case copied.Value == nil:
		_, err = catalog.Delete(ctx, key, stored.Revision, 0)
	default:
		// Put would write over the tombstone of a deletion that has come since.
		_, err = catalog.write(ctx, catalog.message(key, copied.Value), stored.Revision)
	}
	// Another replica was quicker.
	if errors.Is(err, ErrConflict) {
		return false, nil
	}
	return true, err
}

// FindingAbout begins a finding about the catalog's record of the given key.
func FindingAbout(key string) damage.Finding {
	f := damage.Finding{Kind: damage.Catalog}
	switch kind, name, _ := strings.Cut(key, "."); kind {
	case "bus":
		f.Bus = strings.ReplaceAll(name, "=", ".")
	case "subscription":
		f.Subscription = strings.ReplaceAll(name, "=", ".")
	}
	return f
}
