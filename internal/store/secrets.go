package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/eventbus/eventbus/internal/keyring"
)

// The records that hold secrets are sealed whole as a Table writes them, and opened as it reads them. The catalog's copy
// and a backup take them as they are stored.

// These begin the keys of the catalog's records that hold secrets.
const (
	SubscriptionKeys = "subscription."
	SourceKeys       = "source."
)

const encryptionKey = "encryption"

// holdsSecrets is true of subscriptions and sources, and of OAuth tokens, whose keys are bare IDs.
func holdsSecrets(key string) bool {
	if strings.Contains(key, ".") {
		return strings.HasPrefix(key, SubscriptionKeys) || strings.HasPrefix(key, SourceKeys)
	}
	_, err := ParseID(key)
	return err == nil
}

// The encryption record, in the catalog, names the key that every replica writes under. So a store asks for its key even
// while it has no secret, and replicas whose files list the keys in different orders agree.
type encryption struct {
	Format int        `json:"format"`
	Key    keyring.ID `json:"key"`
	// Unfinished says that there may still be something under another key, or none.
	Unfinished bool `json:"unfinished,omitempty"`
}

// decodeEncryption takes a record that is missing or unreadable for that of a store without a key. What is sealed still
// names its own.
func decodeEncryption(value []byte) encryption {
	if e, readable := parseEncryption(value); readable {
		return e
	}
	return encryption{Format: format2, Key: keyring.None}
}

func parseEncryption(value []byte) (e encryption, readable bool) {
	err := json.Unmarshal(value, &e)
	return e, err == nil && e.Key != ""
}

// writingKey is the key of the newest encryption record that this replica has read.
type writingKey struct {
	mu       sync.Mutex
	id       keyring.ID
	revision uint64
}

func (w *writingKey) get() keyring.ID {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.id
}

// learn returns the key that holds now, which a record from a follower that lags does not change. Nor does one that
// is deleted or unreadable, since damage must not turn encryption off.
func (w *writingKey) learn(r Record) keyring.ID {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e, readable := parseEncryption(r.Value); readable && r.Revision > w.revision {
		w.id, w.revision = e.Key, r.Revision
	}
	return w.id
}

// storedEncryption reads the encryption record, or its copy if that is newer. The revision is the record's.
func (s *Store) storedEncryption(ctx context.Context) (_ encryption, revision uint64, _ error) {
	record, err := s.Catalog.getStored(ctx, encryptionKey)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return encryption{}, 0, err
	}
	revision = record.Revision
	copied, _, err := s.copies.get(ctx, encryptionKey)
	if err != nil {
		return encryption{}, 0, err
	}
	if copied.Revision > record.Revision {
		record = copied
	}
	s.writingKey.learn(record)
	return decodeEncryption(record.Value), revision, nil
}

// seal returns what is stored for a value.
func (t *Table) seal(ctx context.Context, key string, value []byte) ([]byte, error) {
	s := t.store
	if !t.hasSecrets || !holdsSecrets(key) {
		return value, nil
	}
	// A replica reads the catalog before it edits that, and so knows of a new key. It saves a token without.
	if t != s.Catalog && s.Shared() {
		if _, _, err := s.storedEncryption(ctx); err != nil {
			return nil, err
		}
	}
	sealed, err := s.keys.Seal(s.writingKey.get(), key, value)
	return sealed, s.endWithoutKey(err)
}

// open puts a stored record's value in clear. It leaves one that was altered as it is, which nobody can decode, so that
// it counts as damage. The lack of a key never does: that is an error, and the record is not given out.
func (t *Table) open(r *Record) error {
	s := t.store
	switch {
	case !t.hasSecrets:
		return nil
	case r.Key == encryptionKey:
		return s.endWithoutKey(s.keys.Check(s.writingKey.learn(*r)))
	case !holdsSecrets(r.Key):
		return nil
	}
	value, err := s.keys.Open(r.Key, r.Value)
	switch {
	case errors.Is(err, keyring.ErrAltered):
		s.logger.Error("a stored record cannot be read", "key", r.Key, "error", err)
	case err != nil:
		return s.endWithoutKey(err)
	default:
		r.Value = value
	}
	return nil
}

// endWithoutKey stops a replica that lacks a key, since it can neither follow the catalog nor store a secret.
func (s *Store) endWithoutKey(err error) error {
	if errors.Is(err, keyring.ErrMissingKey) {
		s.end(fmt.Errorf("another replica has changed the store's key: %w", err))
	}
	return err
}

// Keys returns those that the store was opened with.
func (s *Store) Keys() *keyring.Ring { return s.keys }

// OpenMessage returns the data of a message of the catalog or the tokens in clear. Its error has keyring.ErrMissingKey
// or keyring.ErrAltered.
func OpenMessage(keys *keyring.Ring, m Message) ([]byte, error) {
	if err := keys.Check(KeyOfMessage(m)); err != nil {
		return nil, err
	}
	if !holdsSecrets(m.Key) {
		return m.Data, nil
	}
	return keys.Open(m.Key, m.Data)
}

// KeyOfMessage returns the key that a message of the catalog or the tokens asks for.
func KeyOfMessage(m Message) keyring.ID {
	switch {
	case m.Key == encryptionKey:
		return decodeEncryption(m.Data).Key
	case holdsSecrets(m.Key):
		return keyring.KeyOf(m.Data)
	}
	return keyring.None
}

// isStale reports whether a stored value holds secrets, and is not under the ring's first key.
func (s *Store) isStale(key string, stored []byte) bool {
	return len(stored) > 0 && holdsSecrets(key) && keyring.KeyOf(stored) != s.keys.First()
}

// reseal returns a stored value under the ring's first key, after a change to its clear form unless that is nil.
func (s *Store) reseal(key string, stored []byte, change func([]byte) []byte) ([]byte, error) {
	if len(stored) == 0 || !holdsSecrets(key) {
		return stored, nil
	}
	value, err := s.keys.Open(key, stored)
	switch {
	case errors.Is(err, keyring.ErrAltered):
		// Sealed once more, it stays damage, and does not ask for its old key for ever.
		value = stored
	case err != nil:
		return nil, err
	case change != nil:
		value = change(value)
	}
	return s.keys.Seal(s.keys.First(), key, value)
}
