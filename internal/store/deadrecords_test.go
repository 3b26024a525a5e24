package store

import (
	"reflect"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// FuzzDeadRecords checks that damaged bytes give an error, and that whatever decodes is stable.
func FuzzDeadRecords(f *testing.F) {
	e, err := event.Parse([]byte(`{"id":"1","source":"/s","type":"t","data":{"a":1}}`))
	if err != nil {
		f.Fatal(err)
	}
	for _, record := range []DeadRecord{
		DeadList{Subscription: 1, Time: time.Unix(1, 0).UTC(), Reason: "why", EventBytes: 90, Entries: []DeadEntry{{4096, 0}, {4097, 3}, {1 << 40, 0}}},
		DeadCopies{ID: 2, Copies: []DeadCopy{{4096, Item{Event: e}}, {4097, Item{Event: e, Via: &Via{Hops: 1}}}}},
	} {
		if again, err := decodeDead(record.Key(), 1, record.encode()); err != nil || !reflect.DeepEqual(again, record) {
			f.Fatalf("%+v came back as %+v, %v", record, again, err)
		}
		f.Add(string(record.Key()), record.encode())
	}
	f.Fuzz(func(t *testing.T, key string, data []byte) {
		record, err := decodeDead(DeadKey(key), 1, data)
		if err != nil {
			return
		}
		again, err := decodeDead(DeadKey(key), 1, record.encode())
		if err != nil || !reflect.DeepEqual(again.encode(), record.encode()) {
			t.Fatalf("%+v came back as %+v, %v", record, again, err)
		}
	})
}

func TestAListTakesAFewBytesALetter(t *testing.T) {
	list := DeadList{Subscription: NewID(), Time: time.Now()}
	for seq := range uint64(500) {
		list.Entries = append(list.Entries, DeadEntry{Position: resource.At(1e9+seq, 0)})
	}
	if size := len(list.encode()); size > 500*3+40 {
		t.Fatalf("500 letters take %d bytes", size)
	}
}

func TestChunksArePurgedUpToTheFirstInUse(t *testing.T) {
	s, shard, other := openEmbedded(t), ShardID{Bus: 1}, ShardID{Bus: 2}
	save := func(shard ShardID, label uint64) uint64 {
		seqs, err := s.SaveChunks(background, shard, []uint64{label}, [][]byte{{1}})
		if err != nil {
			t.Fatal(err)
		}
		return seqs[0]
	}
	first, foreign, second, inUse, later := save(shard, 1), save(other, 2), save(shard, 3), save(shard, 4), save(shard, 5)
	// The chunk in use has the place of an unused one that the store has lost, and another label.
	through, err := s.PurgeChunks(background, shard, map[uint64]uint64{first: 1, second: 3, inUse: 9, later: 5})
	if err != nil || through != second {
		t.Fatalf("purged through %d with %v, want %d", through, err, second)
	}
	for seq, label := range map[uint64]uint64{first: 1, foreign: 2, second: 3, inUse: 4, later: 5} {
		if _, err := s.LoadChunk(background, seq, label); (err != nil) != (seq == first || seq == second) {
			t.Errorf("loading chunk %d gave %v", seq, err)
		}
	}
}
