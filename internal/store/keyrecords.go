package store

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"golang.org/x/sync/errgroup"
)

// An external server's files cannot be reached, and its API erases no message that was already replaced. But the server
// deletes a block's file with its last message. So a change of key fills the present block of each table, and then writes
// every record again, be it secret or not.

const (
	// tableBlockSize is what the server gives a stream that keeps one message for each subject.
	tableBlockSize = 4 << 20
	fillerSize     = minPayload / 2

	// rewriters is how many writes are under way at once, which hides the round trips.
	rewriters = 32
)

// rewriteRecords is the change of key on a shared store, whose other replicas go on working.
func (s *Store) rewriteRecords(ctx context.Context, stale int) error {
	filled := map[*Table]uint64{}
	for _, t := range s.secretTables() {
		extent, err := s.extent(ctx, t.stream)
		if err != nil {
			return err
		}
		// The files of a stream that has never lost a message hold nothing but its records.
		if stale == 0 && extent.Messages == extent.Last {
			continue
		}
		if filled[t], err = t.fillBlock(ctx); err != nil {
			return err
		}
	}
	for _, t := range s.secretTables() {
		if err := t.rewrite(ctx, filled[t]); err != nil {
			return err
		}
	}
	return nil
}

// fillBlock returns a revision after which every write goes to a newer block than the records so far.
func (t *Table) fillBlock(ctx context.Context) (uint64, error) {
	filler := make([]byte, fillerSize)
	for range tableBlockSize/fillerSize + 1 {
		if _, err := t.padWith(ctx, filler); err != nil {
			return 0, err
		}
	}
	return t.pad(ctx)
}

// rewrite writes the records again that are stale, or older than the given revision.
func (t *Table) rewrite(ctx context.Context, before uint64) error {
	head, err := t.Head(ctx)
	if err != nil {
		return err
	}
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(rewriters)
	err = t.each(ctx, func(r Record) error {
		// What is newer than the head was written under the encryption record, or else is left to the next start. Following
		// it could go on for ever, beside a replica that brings another key.
		due := r.Revision < before || r.Revision <= head && t.store.isStale(r.Key, t.storedValue(r))
		if due && r.Key != encryptionKey && r.Key != paddingKey {
			writers.Go(func() error { return t.rewriteRecord(ctx, r) })
		}
		return ctx.Err()
	})
	return cmp.Or(writers.Wait(), err)
}

func (t *Table) rewriteRecord(ctx context.Context, r Record) error {
	for {
		body, err := t.resealed(r, func(value []byte) []byte { return keepVersion(r, value) })
		if err != nil {
			return err
		}
		m := t.message(r.Key, body)
		if r.Value == nil {
			t.markDeleted(m)
		}
		if _, err := t.write(ctx, m, r.Revision); !errors.Is(err, ErrConflict) {
			return err
		}
		// Another replica has changed or deleted the record, perhaps before it knew of the new key.
		r, err = t.getStored(ctx, r.Key)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err != nil || !t.store.isStale(r.Key, t.storedValue(r)) {
			return err
		}
	}
}

// keepVersion keeps a subscription's ETag through a rewrite. Its record leaves the version out while that is the
// record's own revision.
func keepVersion(r Record, value []byte) []byte {
	if !strings.HasPrefix(r.Key, SubscriptionKeys) || !gjson.ValidBytes(value) || gjson.GetBytes(value, "version").Uint() != 0 {
		return value
	}
	versioned, err := sjson.SetBytes(value, "version", r.Revision)
	if err != nil {
		return value // It is no object, and is reported as damage when it is read.
	}
	return versioned
}
