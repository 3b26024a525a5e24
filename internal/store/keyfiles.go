package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/keyring"
)

// The embedded server leaves replaced and deleted records in its blocks. So a change of key stops it and rewrites the
// blocks themselves, each of which is replaced whole or not at all. That also keeps every revision, and syncs once for each
// block, where writing through the server would sync for each record.

// checkKeysInFiles refuses a missing key before the server starts, because a server rewrites what it opens. Whatever it
// cannot read here is checked again once the server runs.
func checkKeysInFiles(dataDir string, catalog *Table, keys *keyring.Ring) error {
	f, err := filesOfStream(dataDir, catalog.stream)
	if err != nil {
		return fmt.Errorf("reading the data directory: %w", err)
	}
	subject := []byte(catalog.prefix + encryptionKey)
	for _, n := range slices.Backward(f.blocks) {
		block, err := os.ReadFile(f.block(n))
		if err != nil {
			return fmt.Errorf("reading the data directory: %w", err)
		}
		if r, found := lastRecordOn(subject, block, f.blockHash(n)); found {
			return refuseKeys(keys.Check(decodeEncryption(r.data).Key))
		}
	}
	return nil
}

// rewriteFiles is the change of key on an embedded store, which nothing else uses yet.
func (s *Store) rewriteFiles(ctx context.Context, config Config) error {
	current := map[*Table]map[uint64]bool{}
	for _, t := range s.secretTables() {
		revisions, err := t.currentRevisions(ctx)
		if err != nil {
			return err
		}
		current[t] = revisions
	}
	s.conn.Close()
	s.conn = nil
	s.embedded.halt()
	for _, t := range s.secretTables() {
		if err := t.rewriteFiles(ctx, current[t]); err != nil {
			return fmt.Errorf("the stream %s: %w", t.stream, err)
		}
	}
	if err := s.embedded.resume(ctx); err != nil {
		return err
	}
	return s.reach(ctx, config)
}

// currentRevisions returns those that the server has not removed. All others are about to be erased, so none may be missed.
func (t *Table) currentRevisions(ctx context.Context) (map[uint64]bool, error) {
	revisions := map[uint64]bool{}
	err := t.each(ctx, func(r Record) error {
		revisions[r.Revision] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	extent, err := t.store.extent(ctx, t.stream)
	if err == nil && uint64(len(revisions)) < extent.Messages {
		err = fmt.Errorf("only %d of the %d records of the stream %s can be read: run `eventbus check --repair`", len(revisions), extent.Messages, t.stream)
	}
	return revisions, err
}

func (t *Table) rewriteFiles(ctx context.Context, current map[uint64]bool) error {
	f, err := filesOfStream(t.store.embedded.config.DataDir, t.stream)
	if err != nil {
		return err
	}
	// The start may have verified only the smaller streams.
	if err := errors.Join(f.removeDrafts(), f.dropDamagedRecords(t.store.Damage)); err != nil {
		return err
	}
	// Erasing keeps each record's length, so the server's index still holds. Only that index may know that a record was
	// deleted, so it is not outdated before all are erased.
	err = f.rewriteBlocks(ctx, func(r blockRecord) (blockRecord, error) {
		if r.isMessage() && !current[r.seq] {
			return r.erased(), nil
		}
		return r, nil
	})
	if err != nil {
		return err
	}
	return f.rewriteBlocks(ctx, t.resealInBlock)
}

func (t *Table) resealInBlock(stored blockRecord) (_ blockRecord, err error) {
	if !stored.isMessage() {
		return stored, nil
	}
	m := message{seq: stored.seq, subject: string(stored.subject), data: stored.data}
	if len(stored.headers) > 0 {
		if m.header, err = nats.DecodeHeadersMsg(stored.headers); err != nil {
			return stored, fmt.Errorf("the headers of message %d: %w", m.seq, err)
		}
	}
	if r := t.record(m); t.store.isStale(r.Key, t.storedValue(r)) {
		stored.data, err = t.resealed(r, nil)
	}
	return stored, err
}

// rewriteBlocks passes each record through change, and replaces the blocks that then differ.
func (f streamFiles) rewriteBlocks(ctx context.Context, change func(blockRecord) (blockRecord, error)) error {
	for _, n := range f.blocks {
		if err := ctx.Err(); err != nil {
			return err
		}
		block, err := os.ReadFile(f.block(n))
		if err != nil {
			return err
		}
		changed, err := changeRecords(block, f.blockHash(n), change)
		if err != nil {
			return fmt.Errorf("block %d: %w", n, err)
		}
		if bytes.Equal(changed, block) {
			continue
		}
		// The index has the size of each block.
		if len(changed) != len(block) {
			if err := f.outdateIndex(); err != nil {
				return err
			}
		}
		if err := replaceFile(f.block(n), changed); err != nil {
			return err
		}
	}
	return nil
}

// removeDrafts removes the copies of blocks that a kill has left behind, while the server or a start was replacing one,
// and the blocks that the server was still deleting after a purge.
func (f streamFiles) removeDrafts() error {
	dir := filepath.Join(f.dir, "msgs")
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ".new") || strings.HasSuffix(file.Name(), ".tmp") {
			err = errors.Join(err, os.Remove(filepath.Join(dir, file.Name())))
		}
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(f.dir, "__msgs__")), SyncDir(dir))
}
