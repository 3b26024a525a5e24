package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/keyring"
)

// ringOf returns a ring with a key for each hex digit.
func ringOf(t testing.TB, digits string) *keyring.Ring {
	var lines []byte
	for _, digit := range digits {
		lines = append(lines, strings.Repeat(string(digit), 64)+"\n"...)
	}
	path := filepath.Join(t.TempDir(), "keys")
	ok(t, os.WriteFile(path, lines, 0o600))
	ring, err := keyring.Read(path)
	ok(t, err)
	return ring
}

func openWith(t testing.TB, dir, digits string) (*Store, error) {
	config := Config{DataDir: dir, SyncInterval: true, MaxBytes: 256 << 20}
	if digits != "" {
		config.Keys = ringOf(t, digits)
	}
	s, err := Open(background, config)
	if err == nil {
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

func mustOpenWith(t testing.TB, dir, digits string) *Store {
	t.Helper()
	s, err := openWith(t, dir, digits)
	ok(t, err)
	return s
}

func put(t testing.TB, table *Table, key, value string) uint64 {
	t.Helper()
	old, _ := table.Get(background, key)
	revision, err := table.Put(background, key, []byte(value), old.Revision)
	ok(t, err)
	return revision
}

func wantValue(t testing.TB, table *Table, key, want string) Record {
	t.Helper()
	r, err := table.Get(background, key)
	if string(r.Value) != want || err != nil && !errors.Is(err, ErrNotFound) {
		t.Fatalf("%s is %q, %v; want %q", key, r.Value, err, want)
	}
	return r
}

func TestAChangeOfKeyThatBrokeOffIsFinished(t *testing.T) {
	t.Parallel()
	dir, token := t.TempDir(), NewID().String()
	s := mustOpenWith(t, dir, "a")
	revision := put(t, s.Catalog, "source.s", "the source")
	put(t, s.Tokens, token, "the token")
	ok(t, s.Close())

	// The copy's block cannot be replaced, after the catalog's was.
	obstacle := filepath.Join(streamsDir(dir), streamCopy, "msgs", "1.blk.new", "in the way")
	ok(t, os.MkdirAll(obstacle, 0o700))
	if _, err := openWith(t, dir, "ba"); err == nil || !strings.Contains(err.Error(), "which the next start finishes") {
		t.Fatalf("got %v", err)
	}
	ok(t, os.Remove(obstacle))
	for _, lacking := range []string{"", "a", "b", "cb"} {
		if _, err := openWith(t, dir, lacking); !errors.Is(err, keyring.ErrMissingKey) {
			t.Fatalf("with the keys %q: got %v", lacking, err)
		}
	}
	ok(t, mustOpenWith(t, dir, "ba").Close())
	if exists(filepath.Dir(obstacle)) {
		t.Error("the draft of a block is still there")
	}

	ok(t, os.RemoveAll(filepath.Join(streamsDir(dir), s.Tokens.stream, "msgs", "index.db")))
	s = mustOpenWith(t, dir, "b")
	wantValue(t, s.Tokens, token, "the token")
	if r := wantValue(t, s.Catalog, "source.s", "the source"); r.Revision != revision || len(s.Damage.Findings()) > 0 {
		t.Errorf("the revision is %d, and was %d; found %v", r.Revision, revision, s.Damage.Findings())
	}
}

func TestWhatOnlyTheIndexKnewToBeDeletedStaysDeleted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := reopen(t, dir)
	put(t, s.Tokens, "seen.kept", "kept")
	for _, key := range []string{"seen.gone", "8000000000000001"} {
		put(t, s.Tokens, key, "replaced, and left unmarked in its block")
		// That is how a tombstone expires.
		ok(t, s.deleteMessage(background, s.Tokens.stream, put(t, s.Tokens, key, "last")))
	}
	put(t, s.Tokens, "8000000000000002", "makes the block longer, and so outdates the index")
	ok(t, s.Close())
	s = mustOpenWith(t, dir, "a")
	wantValue(t, s.Tokens, "seen.kept", "kept")
	wantValue(t, s.Tokens, "seen.gone", "")
	wantValue(t, s.Tokens, "8000000000000001", "")
}

func TestALostCatalogComesBackFromItsCopyOnlyWithTheKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := mustOpenWith(t, dir, "a")
	put(t, s.Catalog, "source.s", "the source")
	ok(t, s.MendTables(background), s.Close(), os.RemoveAll(filepath.Join(streamsDir(dir), s.Catalog.stream)))
	if _, err := openWith(t, dir, ""); !errors.Is(err, keyring.ErrMissingKey) {
		t.Fatalf("got %v", err)
	}
	wantValue(t, mustOpenWith(t, dir, "a").Catalog, "source.s", "the source")
}

func TestARecordUnderAnotherNameIsDamageAndNeedsNoOldKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := mustOpenWith(t, dir, "a")
	put(t, s.Catalog, "source.s", "the source")
	sealed, err := s.Catalog.getStored(background, "source.s")
	ok(t, err)
	_, err = s.Catalog.write(background, s.Catalog.message("source.other", sealed.Value), 0)
	ok(t, err)
	wantValue(t, s.Catalog, "source.other", string(sealed.Value))
	ok(t, s.Close(), mustOpenWith(t, dir, "ba").Close())
	wantValue(t, mustOpenWith(t, dir, "b").Catalog, "source.other", string(sealed.Value))
}

func TestAReplicaThatMissedANewKeyStopsAndWritesNothing(t *testing.T) {
	t.Parallel()
	x, token := startExternal(t, t.TempDir()), NewID().String()
	// Only a store that serves objects, so this one is like a replica that was cut off when it was asked.
	ok(t, x.open(Config{}).Close())
	missed := x.open(Config{Purpose: Repairing})
	s := x.open(Config{Keys: ringOf(t, "a")})
	put(t, s.Catalog, "source.s", "the source")

	_, saving := missed.Tokens.Put(background, token, []byte("a token"), 0)
	_, reading := missed.Catalog.Changes(background, 0, 0, func(records []Record) { t.Errorf("it was given %d records", len(records)) })
	_, writing := missed.Catalog.Put(background, "source.new", []byte("in clear"), 0)
	for _, err := range []error{saving, reading, writing, context.Cause(missed.Ended())} {
		if !errors.Is(err, keyring.ErrMissingKey) {
			t.Errorf("got %v", err)
		}
	}
	ok(t, missed.MendTables(background))
	wantValue(t, s.Catalog, "source.s", "the source")
	wantValue(t, s.Tokens, token, "")
	if found := missed.Damage.Findings(); len(found) > 0 {
		t.Errorf("it has found damage: %v", found)
	}

	// A write that was under way when the key came is encrypted by the next start.
	_, err := s.Catalog.write(background, s.Catalog.message("source.late", []byte("late")), 0)
	ok(t, err)
	next := x.open(Config{Keys: ringOf(t, "a")})
	wantValue(t, next.Catalog, "source.late", "late")
	if stale, err := next.countStale(background); stale != 0 || err != nil {
		t.Errorf("%d records are in clear, %v", stale, err)
	}
}

func TestADamagedEncryptionRecordDoesNotTurnEncryptionOff(t *testing.T) {
	t.Parallel()
	s := startExternal(t, t.TempDir()).open(Config{Keys: ringOf(t, "a")})
	wantSealed := func(table *Table, key string) {
		t.Helper()
		put(t, table, key, "a secret")
		if r, err := table.getStored(background, key); keyring.KeyOf(r.Value) != s.keys.First() {
			t.Errorf("%s is stored as %q, %v", key, r.Value, err)
		}
	}
	revision := put(t, s.Catalog, encryptionKey, "no JSON")
	wantSealed(s.Tokens, NewID().String())
	wantSealed(s.Catalog, "source.s")
	_, err := s.Catalog.Delete(background, encryptionKey, revision, 0)
	ok(t, err)
	wantSealed(s.Tokens, NewID().String())
}

func TestAKeyIsRefusedBesideAReplicaOfFormat1(t *testing.T) {
	t.Parallel()
	x := startExternal(t, t.TempDir())
	s := x.open(Config{})
	put(t, s.Leases, "member.8000000000000001", `{"format":1,"host":"old"}`)
	before, err := s.Catalog.Head(background)
	ok(t, err)
	_, refusal := Open(background, Config{URL: x.ClientURL(), Keys: ringOf(t, "a"), MaxBytes: 1 << 30})
	if after, err := s.Catalog.Head(background); !errors.Is(refusal, errOldReplica) || after != before {
		t.Errorf("got %v, and the catalog went from revision %d to %d, %v", refusal, before, after, err)
	}
}

func FuzzBlockRecords(f *testing.F) {
	block, _ := realBlock(f)
	f.Add(block)
	f.Add([]byte(`{"format":2,"key":"0123456789abcdef","unfinished":true}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		h := serverHash(streamBacklog + "-1")
		if decodeEncryption(data).Key == "" {
			t.Fatal("an encryption record names no key")
		}
		if r, found := lastRecordOn([]byte(subjectBacklog+"1.0"), data, h); found && !bytes.Contains(data, r.appendTo(nil, h)) {
			t.Fatalf("the block lacks the record %v", r)
		}
		sound := soundRecords(bytes.Clone(data), h)
		same, err := changeRecords(sound, h, func(r blockRecord) (blockRecord, error) { return r, nil })
		if err != nil || !bytes.Equal(same, sound) {
			t.Fatalf("a block is written back as %x, %v", same, err)
		}
		erased, err := changeRecords(sound, h, func(r blockRecord) (blockRecord, error) { return r.erased(), nil })
		if err != nil || len(soundRecords(erased, h)) != len(sound) {
			t.Fatalf("%d bytes are erased as %x, %v", len(sound), erased, err)
		}
	})
}
