package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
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
}

// A Record is one version of a key. Its Value is nil if the key was deleted.
type Record struct {
	Key      string
	Value    []byte
	Revision uint64
}

func (s *Store) table(name string) *Table {
	return &Table{store: s, stream: "KV_eventbus_" + name, prefix: "$KV.eventbus_" + name + "."}
}

func (t *Table) config() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: t.stream, Subjects: []string{t.prefix + ">"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, AllowMsgTTL: true,
	}
}

func (t *Table) record(m message) Record {
	r := Record{Key: strings.Clone(strings.TrimPrefix(m.subject, t.prefix)), Revision: m.seq} // or it would pin all the headers
	if m.header.Get(headerOperation) == "" {
		r.Value = m.data
	}
	return r
}

// Get returns the current record, or ErrNotFound.
func (t *Table) Get(ctx context.Context, key string) (Record, error) {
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
	write := func(expected uint64) (uint64, error) {
		return t.store.swap(ctx, t.stream, &nats.Msg{Subject: t.prefix + key, Header: nats.Header{}, Data: value}, expected)
	}
	seq, err := write(revision)
	if revision != 0 || !errors.Is(err, ErrConflict) {
		return seq, err
	}
	switch tombstone, err := t.Get(ctx, key); {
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
	m := &nats.Msg{Subject: t.prefix + key, Header: nats.Header{
		headerOperation: {"DEL"}, jetstream.MsgTTLHeader: {tombstoneAge.String()},
	}}
	if head != 0 {
		m.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(head, 10))
	}
	return t.store.swap(ctx, t.stream, m, revision)
}

// Forget removes a key without a trace, so that Changes does not report it.
func (t *Table) Forget(ctx context.Context, key string) error {
	return t.store.purge(ctx, t.stream, t.prefix+key, 0)
}

// Head asks the leader for the table's newest revision.
func (t *Table) Head(ctx context.Context) (uint64, error) {
	extent, err := t.store.state(ctx, t.stream)
	return extent.Last, err
}

// Changes passes apply the records written after the given revision, up to atLeast or beyond. It returns a
// revision at which the records seen so far are the table's whole state.
func (t *Table) Changes(ctx context.Context, after, atLeast uint64, apply func([]Record)) (uint64, error) {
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
			apply(records)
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
