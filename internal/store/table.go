package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/damage"
)

const (
	headerOperation = "KV-Operation"

	// A deletion is remembered for so long that no replica can still be running without having seen it.
	tombstoneAge = 7 * 24 * time.Hour
)

// A Table is a JetStream key-value bucket in which every write is a compare-and-set.
type Table struct {
	store  *Store
	stream string
	prefix string

	// copies is nil but for the catalog.
	copies *copies
	// keepsTombstones is for a table in which a deleted record must never come back. The server leaves a replaced record
	// in its block, unmarked. When it reads the blocks anew, as after a kill, only a later record of that key hides it.
	keepsTombstones bool
	// hasSecrets is for a table some of whose values are sealed.
	hasSecrets bool
	// newest is the highest revision that this replica has read.
	newest atomic.Uint64
}

// A Record is one version of a key. Its Value is nil if the key was deleted.
type Record struct {
	Key      string
	Value    []byte
	Revision uint64

	body []byte // also of a deletion
}

func (s *Store) table(name string) *Table {
	return &Table{store: s, stream: streamTable + name, prefix: "$KV.eventbus_" + name + "."}
}

func (t *Table) config() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: t.stream, Subjects: []string{t.prefix + ">"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, AllowMsgTTL: true,
	}
}

func (t *Table) record(m message) Record {
	r := Record{Key: strings.Clone(strings.TrimPrefix(m.subject, t.prefix)), Revision: m.seq, body: m.data} // or it would pin all the headers
	if m.header.Get(headerOperation) == "" {
		r.Value = m.data
	}
	return r
}

// Get returns the current record, or ErrNotFound.
func (t *Table) Get(ctx context.Context, key string) (Record, error) {
	r, err := t.getStored(ctx, key)
	if err != nil {
		return r, err
	}
	if err := t.open(&r); err != nil {
		return Record{}, err
	}
	return r, nil
}

// getStored is Get without opening what is sealed.
func (t *Table) getStored(ctx context.Context, key string) (Record, error) {
	m, err := t.store.askLeader(ctx, t.stream, getRequest{LastFor: t.prefix + key})
	if err != nil {
		return Record{}, err
	}
	r := t.record(m)
	if r.Value == nil {
		return r, ErrNotFound
	}
	return r, nil
}

// Put replaces the given revision of a key; 0 creates the key. It returns the new revision, or ErrConflict.
func (t *Table) Put(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	value, err := t.seal(ctx, key, value)
	if err != nil {
		return 0, err
	}
	write := func(expected uint64) (uint64, error) {
		return t.write(ctx, t.message(key, value), expected)
	}
	seq, err := write(revision)
	if revision != 0 || !errors.Is(err, ErrConflict) {
		return seq, err
	}
	switch tombstone, err := t.getStored(ctx, key); {
	case err == nil:
		return 0, ErrConflict
	case errors.Is(err, ErrNotFound):
		return write(tombstone.Revision)
	default:
		return 0, err
	}
}

// Delete removes the given revision of a key. If head is not 0, it also must be the newest revision of the table.
func (t *Table) Delete(ctx context.Context, key string, revision, head uint64) (uint64, error) {
	m := t.message(key, nil)
	t.markDeleted(m)
	if head != 0 {
		m.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(head, 10))
	}
	return t.write(ctx, m, revision)
}

func (t *Table) message(key string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: t.prefix + key, Header: nats.Header{}, Data: data}
}

func (t *Table) markDeleted(m *nats.Msg) {
	m.Header.Set(headerOperation, "DEL")
	if !t.keepsTombstones {
		m.Header.Set(jetstream.MsgTTLHeader, tombstoneAge.String())
	}
}

func (t *Table) write(ctx context.Context, m *nats.Msg, expected uint64) (uint64, error) {
	seq, err := t.store.swap(ctx, t.stream, m, expected)
	if err == nil && t.copies != nil {
		t.copies.follow(ctx, t.record(message{seq, m.Subject, m.Header, m.Data}))
	}
	return seq, err
}

// Forget removes a key without a trace, so that Changes does not report it.
func (t *Table) Forget(ctx context.Context, key string) error {
	return t.store.purge(ctx, t.stream, t.prefix+key, 0)
}

// Head asks the leader for the table's newest revision.
func (t *Table) Head(ctx context.Context) (uint64, error) {
	extent, err := t.store.extent(ctx, t.stream)
	return extent.Last, err
}

// Changes passes apply the records written after the given revision, up to atLeast or beyond. It returns a
// revision at which the records seen so far are the table's whole state.
func (t *Table) Changes(ctx context.Context, after, atLeast uint64, apply func([]Record)) (uint64, error) {
	return t.storedChanges(ctx, after, atLeast, func(records []Record) error {
		for i := range records {
			if err := t.open(&records[i]); err != nil {
				return err
			}
		}
		apply(records)
		return nil
	})
}

// storedChanges is Changes without opening what is sealed. It ends at the first error of apply.
func (t *Table) storedChanges(ctx context.Context, after, atLeast uint64, apply func([]Record) error) (uint64, error) {
	for {
		p, err := t.store.read(ctx, t.stream, "", after+1, readMessages)
		if err != nil {
			return 0, err
		}
		if len(p.messages) == 0 && after < atLeast {
			// Either a follower that lags has answered, or the newest records were tombstones that have expired.
			if p, err = t.store.readCurrent(ctx, t.stream, t.prefix+">", after+1, readMessages); err != nil {
				return 0, err
			}
			if len(p.messages) == 0 {
				head, err := t.Head(ctx) // which a power failure may have set back
				return max(after, min(atLeast, head)), err
			}
			p.pending = 1
		}
		if len(p.messages) > 0 {
			records := make([]Record, len(p.messages))
			for i, m := range p.messages {
				records[i], after = t.record(m), m.seq
			}
			if err := apply(records); err != nil {
				return 0, err
			}
			for known := t.newest.Load(); known < after && !t.newest.CompareAndSwap(known, after); {
				known = t.newest.Load()
			}
		}
		if p.pending == 0 && after >= atLeast {
			return after, nil
		}
		if p.pending > 0 && t.store.Shared() {
			// This page may have skipped a record that was replaced since, and the next may come from a follower
			// that does not have the replacement yet.
			if atLeast, err = t.Head(ctx); err != nil {
				return 0, err
			}
		}
	}
}

// each visits the records that the leader has, as they are stored, up to an error. It visits a key again if that changes
// meanwhile.
func (t *Table) each(ctx context.Context, visit func(Record) error) error {
	head, err := t.Head(ctx)
	if err != nil {
		return err
	}
	_, err = t.storedChanges(ctx, 0, head, func(records []Record) error {
		for _, r := range records {
			if err := visit(r); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// paddingKey is written only to use revisions up.
const paddingKey = "padding"

// catchUp uses up the revisions that this replica has read and the table has lost. A mirror would never see a write
// that got one of them again.
func (t *Table) catchUp(ctx context.Context) error {
	newest := t.newest.Load()
	extent, err := t.store.extent(ctx, t.stream)
	if err != nil || extent.Last >= newest {
		return err
	}
	if t.copies != nil {
		t.copies.unsure.Store(true)
	}
	// A leader may tell of a state that a follower has left behind, but it cannot put a write there.
	if extent.Messages > 0 {
		if next, err := t.pad(ctx); err != nil || next > newest {
			return err
		}
	}
	kind, _ := kindOfStream(t.stream)
	t.store.Damage.Note(damage.Finding{
		Kind: kind, Detail: fmt.Sprintf("the stream %s has lost its writes after number %d", t.stream, extent.Last), Cost: sharedStreams[t.stream].cost,
	})
	return t.advanceTo(ctx, newest)
}

// advanceTo makes sure that every later write gets a revision above the given one.
func (t *Table) advanceTo(ctx context.Context, revision uint64) error {
	if t.store.ReadOnly() {
		return nil
	}
	if err := t.store.skipTo(ctx, t.stream, revision+1); err != nil {
		return err
	}
	head, err := t.Head(ctx)
	for err == nil && head < revision {
		head, err = t.pad(ctx)
	}
	return err
}

// pad uses a revision up, and returns it.
func (t *Table) pad(ctx context.Context) (uint64, error) { return t.padWith(ctx, nil) }

func (t *Table) padWith(ctx context.Context, filler []byte) (revision uint64, err error) {
	err = t.store.retry(ctx, func(ctx context.Context) error {
		m := t.message(paddingKey, filler)
		t.markDeleted(m)
		a, err := t.store.askStream(ctx, m)
		revision = a.Seq
		return err
	})
	return revision, err
}
