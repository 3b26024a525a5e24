package store

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

var background = context.Background()

func openEmbedded(t *testing.T) *Store {
	t.Helper()
	s, err := Open(background, Config{DataDir: t.TempDir(), SyncInterval: true, MaxBytes: 256 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func claim(t *testing.T, s *Store, want ...string) *Journal {
	t.Helper()
	j, commits, err := s.ClaimJournal(background, ShardID{Bus: 1})
	if err != nil || len(commits) != len(want) {
		t.Fatalf("got %d commits and %v, want %d", len(commits), err, len(want))
	}
	for i := range want {
		if string(commits[i]) != want[i] {
			t.Fatalf("commit %d is %.20q, want %.20q", i, commits[i], want[i])
		}
	}
	return j
}

func commit(j *Journal, data string, snapshot bool) error {
	j.Stage([]byte(data), snapshot)
	return j.Flush(background)
}

func TestAJournalGivesItsLastSnapshotAndWholeCommits(t *testing.T) {
	s, large := openEmbedded(t), strings.Repeat("x", 3*partSize)
	j := claim(t, s)
	if err := errors.Join(commit(j, "old", true), commit(j, "older", false), commit(j, large, true), commit(j, "next", false)); err != nil {
		t.Fatal(err)
	}
	j.Stage([]byte(large), true)
	j.unsent = j.unsent[:2] // the owner dies halfway
	for _, m := range j.unsent {
		var err error
		if j.last, err = s.swap(background, streamJournal, m, j.last); err != nil {
			t.Fatal(err)
		}
	}
	if err := commit(claim(t, s, large, "next"), "after", false); err != nil {
		t.Fatal(err)
	}
	claim(t, s, large, "next", "after")
}

func TestAClaimFencesTheFormerOwner(t *testing.T) {
	s := openEmbedded(t)
	former := claim(t, s)
	claim(t, s)
	for range 2 {
		if err := commit(former, "stale", true); !errors.Is(err, ErrConflict) {
			t.Fatalf("got %v, want a conflict", err)
		}
	}
	claim(t, s)
}

func TestAWriteWhoseAnswerWasLostIsRecognised(t *testing.T) {
	s := openEmbedded(t)
	j := claim(t, s)
	j.Stage([]byte("once"), true)
	if _, err := s.swap(background, streamJournal, j.unsent[0], j.last); err != nil {
		t.Fatal(err)
	}
	if err := j.Flush(background); err != nil {
		t.Fatal(err)
	}
	claim(t, s, "once")
}

func TestSweepKeepsChunksInUseAndNewerOnes(t *testing.T) {
	s, shard := openEmbedded(t), ShardID{Bus: 1}
	chunks := make([][]byte, 1005)
	for i := range chunks {
		chunks[i] = fmt.Append(nil, i)
	}
	seqs, err := s.SaveChunks(background, shard, make([]uint64, len(chunks)), chunks)
	if err == nil {
		err = s.SweepChunks(background, shard, seqs[2], map[uint64]bool{seqs[1]: true})
	}
	if err != nil {
		t.Fatal(err)
	}
	for i, seq := range seqs {
		data, err := s.LoadChunk(background, seq, 0)
		if swept := i == 0 || i == 2; swept != errors.Is(err, ErrNotFound) || !swept && string(data) != fmt.Sprint(i) {
			t.Fatalf("chunk %d: %q, %v", i, data, err)
		}
	}
}

func TestAChunkWithAnotherLabelIsNeitherLoadedNorDeleted(t *testing.T) {
	s := openEmbedded(t)
	seqs, err := s.SaveChunks(background, ShardID{Bus: 1}, []uint64{7}, [][]byte{[]byte("theirs")})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.LoadChunk(background, seqs[0], 8); !errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v, want none found", err)
	}
	if err := s.DeleteChunk(background, seqs[0], 8); err != nil {
		t.Fatal(err)
	}
	if data, err := s.LoadChunk(background, seqs[0], 7); string(data) != "theirs" {
		t.Fatalf("got %q, %v", data, err)
	}
}

func TestANewerRecordIsNotTakenForADamagedOne(t *testing.T) {
	if _, err := decodePack(1, []byte{Format + 1}); err == nil || errors.Is(err, codec.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func TestRecentAttemptsReachFarBack(t *testing.T) {
	s, shard := openEmbedded(t), ShardID{Bus: 1}
	for i := range 300 {
		var pages AttemptPages
		pages.Add(Attempt{ID(1 + min(i%100, 1)), resource.Attempt{Attempt: i, Outcome: resource.Failed, Excerpt: strings.Repeat("é", 999)}})
		if err := s.SaveAttempts(background, shard, pages); err != nil {
			t.Fatal(err)
		}
	}
	got, err := s.RecentAttempts(background, shard, 1, "", 10)
	if err != nil || len(got) != 3 || got[0].Attempt.Attempt != 200 || got[2].Attempt.Attempt != 0 || len(got[0].Excerpt) != maxAttemptText {
		t.Fatalf("got %.200v, %v", got, err)
	}
}

// FuzzRecords checks that damaged bytes give an error, and that whatever decodes is stable.
func FuzzRecords(f *testing.F) {
	e, err := event.Parse([]byte(`{"id":"1","source":"/s","type":"t","data":{"a":1}}`))
	if err != nil {
		f.Fatal(err)
	}
	item := Item{Event: e, Via: &Via{Hops: 1, TraceParent: "p", TraceState: "s", For: 2, Origin: 3}}
	var pages AttemptPages
	pages.Add(Attempt{1, resource.Attempt{Outcome: resource.Delivered}})
	f.Add(encodePack(format1, time.Unix(1, 0), 2, []Item{item, {Event: e}}))
	f.Add(encodePack(format2, time.Unix(1, 0), 2, []Item{{Event: e, Via: item.Via, Also: []ID{4, 5}}, item}))
	f.Add(DeadLetter{Subscription: 1, Time: time.Unix(1, 0), Reason: "why", Item: item}.encode())
	f.Add(pages.pages[0])
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeAttempts(data, func(Attempt) bool { return true })
		if letter, err := decodeDeadLetter(1, data); err == nil {
			if again, err := decodeDeadLetter(1, letter.encode()); err != nil || !reflect.DeepEqual(again.Item, letter.Item) {
				t.Fatalf("%+v came back as %+v, %v", letter, again, err)
			}
		}
		if p, err := decodePack(1, data); err == nil {
			format := codec.NewReader(data)
			if again, err := decodePack(1, encodePack(format.Uint(), p.Accepted, p.Revision, p.Items)); err != nil || !reflect.DeepEqual(again.Items, p.Items) {
				t.Fatalf("%+v came back as %+v, %v", p, again, err)
			}
		}
	})
}

// An upgrade would otherwise repeat an event that waits for its retry under another webhook-id.
func TestOnlyTheEventsOfFormat2AreDated(t *testing.T) {
	e, err := event.Parse([]byte(`{"id":"1","source":"/s","type":"t","data":{"a":1}}`))
	if err != nil {
		t.Fatal(err)
	}
	for format, want := range map[uint64]bool{format1: false, format2: true} {
		if p, err := decodePack(1, encodePack(format, time.Now(), 0, []Item{{Event: e}})); err != nil || p.Items[0].Dated != want {
			t.Errorf("a pack of format %d came back as %+v, %v", format, p, err)
		}
	}
}
