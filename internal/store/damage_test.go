package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func ok(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func reopen(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(background, Config{DataDir: dir, SyncInterval: true, MaxBytes: 256 << 20})
	ok(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// realBlock returns a block that the server wrote, with records that have headers, that have none, and that mark a
// deletion, and where each ends.
func realBlock(t testing.TB) (block []byte, ends []int) {
	dir := t.TempDir()
	s := reopen(t, dir)
	_, batch := s.SaveChunks(background, ShardID{Bus: 1}, []uint64{1, 2}, [][]byte{[]byte("one"), []byte("two")})
	_, single := s.SaveChunks(background, ShardID{Bus: 1}, []uint64{3}, [][]byte{[]byte("three")})
	ok(t, batch, single, s.DeleteChunk(background, 2, 2), s.Close())
	block, err := os.ReadFile(filepath.Join(streamsDir(dir), streamBacklog, "msgs", "1.blk"))
	ok(t, err)
	for at := 0; at < len(block); ends = append(ends, at) {
		length := recordLength(block[at:], serverHash(streamBacklog+"-1"))
		if at += length; length == 0 {
			t.Fatalf("the server's record at byte %d is not recognised: has its format changed?", at)
		}
	}
	return block, ends
}

func TestAnyFlippedBitCostsItsRecordAndNoOther(t *testing.T) {
	block, ends := realBlock(t)
	if len(ends) != 4 {
		t.Fatalf("got %d records, want three and a deletion", len(ends))
	}
	start := 0
	for _, end := range ends {
		want := slices.Concat(block[:start], block[end:])
		for bit := 8 * start; bit < 8*end; bit++ {
			damaged := bytes.Clone(block)
			damaged[bit/8] ^= 1 << (bit % 8)
			if got := soundRecords(damaged, serverHash(streamBacklog+"-1")); !bytes.Equal(got, want) {
				t.Fatalf("with bit %d of byte %d flipped, %d bytes are kept, want %d", bit%8, bit/8-start, len(got), len(want))
			}
		}
		start = end
	}
}

func FuzzBlocksAndCopies(f *testing.F) {
	block, _ := realBlock(f)
	f.Add(block)
	f.Add(block[7:])
	h := serverHash(streamBacklog + "-1")
	h.Write(block)
	f.Add(h.Sum(bytes.Clone(block)))
	f.Add(encodeCopy(Record{Value: []byte("{}"), Revision: 9}))
	f.Fuzz(func(t *testing.T, data []byte) {
		h := serverHash(streamBacklog + "-1")
		sound := soundRecords(bytes.Clone(data), h)
		if again := soundRecords(bytes.Clone(sound), h); !bytes.Equal(again, sound) {
			t.Fatalf("%d of the %d bytes that were kept are sound", len(again), len(sound))
		}
		if index := markOutdated(bytes.Clone(data), h); len(index) != len(data) {
			t.Fatalf("an index of %d bytes has %d when it is outdated", len(data), len(index))
		}
		r := decodeCopy(Record{Value: data, body: data})
		encoded := encodeCopy(r)
		if again := decodeCopy(Record{Value: encoded, body: encoded}); again.Revision != r.Revision || !bytes.Equal(again.Value, r.Value) {
			t.Fatalf("a copy of %v reads as %v", r, again)
		}
	})
}

func TestAJournalEndsAtItsFirstGapUnlessASnapshotFollows(t *testing.T) {
	// The first message is a claim, which the snapshot deletes.
	for removed, want := range map[uint64]string{2: "[] true", 3: "[snapshot] true", 4: "[snapshot a] true", 5: "[snapshot a b] false"} {
		s := openEmbedded(t)
		j := claim(t, s)
		ok(t, commit(j, "snapshot", true), commit(j, "a", false), commit(j, "b", false), commit(j, "c", false))
		ok(t, s.deleteMessage(background, streamJournal, removed))
		j, commits, err := s.ClaimJournal(background, ShardID{Bus: 1})
		ok(t, err)
		if got := fmt.Sprintf("%s %t", commits, j.Broken()); got != want {
			t.Errorf("without message %d: got %s, want %s", removed, got, want)
		}
		ok(t, commit(j, "mended", true))
		if claim(t, s, "mended").Broken() {
			t.Errorf("without message %d: a snapshot does not mend the journal", removed)
		}
	}
}

func TestACatalogThatWasSetBackCatchesUpWithItsCopy(t *testing.T) {
	dir, earlier := t.TempDir(), t.TempDir()
	s := reopen(t, dir)
	changed, first := s.Catalog.Put(background, "changed", []byte("old"), 0)
	deleted, second := s.Catalog.Put(background, "deleted", []byte("old"), 0)
	catalog := filepath.Join(streamsDir(dir), s.Catalog.stream)
	ok(t, first, second, s.Close(), os.CopyFS(earlier, os.DirFS(catalog)))

	s = reopen(t, dir)
	_, first = s.Catalog.Put(background, "changed", []byte("new"), changed)
	_, second = s.Catalog.Delete(background, "deleted", deleted, 0)
	last, third := s.Catalog.Put(background, "made", []byte("new"), 0)
	ok(t, first, second, third, s.Close(), os.RemoveAll(catalog), os.CopyFS(catalog, os.DirFS(earlier)))

	s = reopen(t, dir)
	for key, want := range map[string]string{"changed": "new", "deleted": "", "made": "new"} {
		if r, _ := s.Catalog.Get(background, key); string(r.Value) != want || r.Revision <= last {
			t.Errorf("%s is %q at revision %d, want %q after %d", key, r.Value, r.Revision, want, last)
		}
	}
	if findings := s.Damage.Findings(); len(findings) != 3 {
		t.Errorf("got %v, want a finding for each record", findings)
	}
}

func TestTheLastChunkIsMissingOnceItIsGone(t *testing.T) {
	s := openEmbedded(t)
	seqs, err := s.SaveChunks(background, ShardID{Bus: 1}, []uint64{1, 2}, [][]byte{[]byte("kept"), []byte("gone")})
	ok(t, err, s.deleteMessage(background, streamBacklog, seqs[1]))
	if _, err := s.LoadChunk(background, seqs[1], 2); !errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v, want none found", err)
	}
}

// The server writes its index only now and then, so a kill leaves the one that lists the records that were cut out.
func TestTheServerCountsAnewAfterAMendHoweverOftenItIsKilled(t *testing.T) {
	t.Run("in the middle", func(t *testing.T) { mendAndKill(t, 1) })
	t.Run("and at the end", func(t *testing.T) { mendAndKill(t, 2) })
}

func mendAndKill(t *testing.T, damaged int) {
	dir := t.TempDir()
	s := reopen(t, dir)
	for _, key := range []string{"before", "damaged", "after", "damaged-last"} {
		_, err := s.Tokens.Put(background, key, []byte("value of "+key), 0)
		ok(t, err)
	}
	ok(t, s.Close())
	files := streamFiles{dir: filepath.Join(streamsDir(dir), s.Tokens.stream)}
	block, err := os.ReadFile(files.block(1))
	ok(t, err, os.WriteFile(files.block(1), bytes.Replace(block, []byte("value of damaged"), []byte("value of damages"), damaged), 0o600))

	for range 3 {
		s = reopen(t, dir)
		if extent, err := s.extent(background, s.Tokens.stream); extent.Messages != uint64(4-damaged) || extent.Last != 4 {
			t.Fatalf("the server has %+v: %v", extent, err)
		}
		killed := t.TempDir()
		ok(t, copyTree(background, filepath.Join(dir, "jetstream"), filepath.Join(killed, "jetstream")), s.Close())
		dir = killed
	}
}
