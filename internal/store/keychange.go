package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/keyring"
)

// A start brings the store under the first of its keys. It marks the encryption record as unfinished, rewrites the
// secrets, and takes the mark off. Each record names its own key, so the next start finishes what a kill has left.

func refuseKeys(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; nothing was changed", err)
}

// checkKeys comes before the first write of a start. It refuses keys that do not fit the store, or the other replicas.
func (s *Store) checkKeys(ctx context.Context, purpose Purpose) error {
	stored, _, err := s.storedEncryption(ctx)
	if err != nil {
		return err
	}
	if err := s.keys.Check(stored.Key); err != nil {
		return refuseKeys(err)
	}
	if first := s.keys.First(); purpose == Serving && s.Shared() && first != stored.Key && first != keyring.None {
		return s.checkReplicasRead(ctx, first)
	}
	return nil
}

// applyKeys comes once the streams are in place. Only a start that serves changes the store's key.
func (s *Store) applyKeys(ctx context.Context, config Config) error {
	// The record may have come to light only with its stream.
	stored, revision, err := s.storedEncryption(ctx)
	if err != nil {
		return err
	}
	if err := s.keys.Check(stored.Key); err != nil || s.ReadOnly() {
		return refuseKeys(err)
	}
	first := s.keys.First()
	settled := stored.Key == first && !stored.Unfinished
	// On a shared store, a replica may have written under the last key just before it learnt of this one.
	if settled && (!s.Shared() || s.keys == nil) {
		return nil
	}
	stale, err := s.countStale(ctx)
	if err != nil || config.Purpose != Serving || settled && stale == 0 {
		return err
	}
	err = s.changeKey(ctx, config, revision, stale)
	if errors.Is(err, ErrConflict) {
		return s.applyKeys(ctx, config) // Another replica has started at the same time.
	}
	return err
}

// secretTables returns those whose streams may hold secrets. The catalog comes before its copy, which follows it.
func (s *Store) secretTables() []*Table { return []*Table{s.Catalog, s.copies.table, s.Tokens} }

// storedValue returns the value that a record of one of those holds, without what a copy adds.
func (t *Table) storedValue(r Record) []byte {
	if t.stream == streamCopy {
		return decodeCopy(r).Value
	}
	return r.Value
}

// resealed returns a record's body with its secrets under the first key.
func (t *Table) resealed(r Record, change func([]byte) []byte) (body []byte, err error) {
	if r.Value == nil {
		return r.body, nil
	}
	if t.stream != streamCopy {
		return t.store.reseal(r.Key, r.Value, change)
	}
	original := decodeCopy(r)
	original.Value, err = t.store.reseal(r.Key, original.Value, nil)
	return encodeCopy(original), err
}

// countStale returns how many records are not under the first key, and refuses one that the ring cannot open.
func (s *Store) countStale(ctx context.Context) (stale int, err error) {
	for _, t := range s.secretTables() {
		err := t.each(ctx, func(r Record) error {
			value := t.storedValue(r)
			if !s.isStale(r.Key, value) {
				return nil
			}
			stale++
			return refuseKeys(s.keys.Check(keyring.KeyOf(value)))
		})
		if err != nil {
			return 0, err
		}
	}
	return stale, nil
}

// changeKey returns ErrConflict if the encryption record does not have the given revision.
func (s *Store) changeKey(ctx context.Context, config Config, revision uint64, stale int) error {
	first, began := s.keys.First(), time.Now()
	if first != keyring.None {
		if err := s.requireFormat2(ctx); err != nil {
			return err
		}
	}
	revision, err := s.putEncryption(ctx, encryption{Format: format2, Key: first, Unfinished: true}, revision)
	if err != nil {
		return err
	}
	s.logger.Info("the secrets are being stored anew", "key", first, "records", stale)
	if s.Shared() {
		err = s.rewriteRecords(ctx, stale)
	} else {
		err = s.rewriteFiles(ctx, config)
	}
	if err != nil {
		return fmt.Errorf("storing the secrets anew, which the next start finishes: %w", err)
	}
	if err := s.finishKeyChange(ctx, revision); err != nil {
		return err
	}
	took := time.Since(began).Round(time.Millisecond)
	if first == keyring.None {
		s.logger.Warn("the secrets are now stored in clear", "took", took)
	} else {
		s.logger.Info("the secrets are now encrypted, and no other key is needed", "key", first, "took", took)
	}
	return nil
}

// finishKeyChange takes the mark off, also if another replica has begun the same change since: ours has done its work.
func (s *Store) finishKeyChange(ctx context.Context, revision uint64) error {
	finished := encryption{Format: format2, Key: s.keys.First()}
	for {
		_, err := s.putEncryption(ctx, finished, revision)
		if !errors.Is(err, ErrConflict) {
			return err
		}
		var stored encryption
		stored, revision, err = s.storedEncryption(ctx)
		switch {
		case err != nil || stored == finished:
			return err
		case stored.Key != finished.Key:
			return fmt.Errorf("another replica has meanwhile started with the key %s first, and this one has %s first: give all the same --encryption-key-file",
				stored.Key, finished.Key)
		}
	}
}

func (s *Store) putEncryption(ctx context.Context, e encryption, revision uint64) (uint64, error) {
	value := codec.JSON(e)
	revision, err := s.Catalog.Put(ctx, encryptionKey, value, revision)
	if err == nil {
		s.writingKey.learn(Record{Value: value, Revision: revision})
	}
	return revision, err
}
