package shard

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// shardsOfOneIndex returns two that have only what matching needs.
func shardsOfOneIndex() (first, second *Shard) {
	x := NewIndex()
	newShard := func() *Shard {
		s := &Shard{index: indexPart{Index: x}, hosts: map[store.ID]*laneHost{}}
		s.joinIndex()
		return s
	}
	return newShard(), newShard()
}

func addFilter(t *testing.T, s *Shard, kind string) *matcher {
	t.Helper()
	filter, err := dialects.Compile(fmt.Appendf(nil, `[{"exact":{"type":%q}}]`, kind))
	if err != nil {
		t.Fatal(err)
	}
	h := &laneHost{shard: s}
	h.matchers = []*matcher{{host: h, filter: filter, until: forever}}
	s.hosts[store.NewID()] = h
	s.reindex(nil, h.matchers)
	return h.matchers[0]
}

func packOf(t *testing.T, seq uint64, kinds ...string) *store.Pack {
	t.Helper()
	pack := &store.Pack{Seq: seq}
	for _, kind := range kinds {
		ev, err := event.Parse(fmt.Appendf(nil, `{"id":"1","source":"/test","type":%q}`, kind))
		if err != nil {
			t.Fatal(err)
		}
		pack.Items = append(pack.Items, store.Item{Event: ev})
	}
	return pack
}

func firstRun(s *Shard, pack *store.Pack) *run {
	defer s.index.release()
	return s.index.runFrom(pack, resource.At(pack.Seq, 0), true)
}

func expectHits(t *testing.T, s *Shard, pack *store.Pack, want ...*matcher) {
	t.Helper()
	var got []*matcher
	for _, h := range firstRun(s, pack).hits {
		if s.owns(h) {
			got = append(got, h.matcher)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the hits %v, want %v", got, want)
	}
}

func TestAPackIsMatchedAgainOnlyForAShardWhoseFiltersHaveChanged(t *testing.T) {
	first, second := shardsOfOneIndex()
	a, b := addFilter(t, first, "a"), addFilter(t, second, "b")
	pack := packOf(t, 1, "a", "b", "c")
	shared := firstRun(first, pack)
	expectHits(t, first, pack, a)

	addFilter(t, first, "other")
	if firstRun(second, pack) != shared {
		t.Error("the second shard matched the pack again")
	}
	expectHits(t, second, pack, b)

	c := addFilter(t, second, "c")
	expectHits(t, second, pack, b, c)
	second.index.Remove(b)
	expectHits(t, second, pack, c)
}

func TestAShardThatJoinsTakesNoRunThatWasMatchedWithoutIt(t *testing.T) {
	first, _ := shardsOfOneIndex()
	late := &Shard{index: indexPart{Index: first.index.Index}, hosts: map[store.ID]*laneHost{}}
	m, pack := addFilter(t, late, "a"), packOf(t, 1, "a")
	if hits := firstRun(first, pack).hits; len(hits) > 0 {
		t.Errorf("a shard that does not run has the hits %v", hits)
	}
	late.joinIndex()
	expectHits(t, late, pack, m)
}

func TestAnotherPackAtTheSamePositionIsMatchedAnew(t *testing.T) {
	first, second := shardsOfOneIndex()
	b := addFilter(t, second, "b")
	firstRun(first, packOf(t, 1, "a"))
	replaced := packOf(t, 1, "a", "b")
	replaced.Accepted = time.Unix(1, 0)
	expectHits(t, second, replaced, b)
}

func TestAnIndexKeepsFewRunsAndNothingOfAShardThatHasStopped(t *testing.T) {
	first, second := shardsOfOneIndex()
	x := first.index.Index
	addFilter(t, first, "a")
	behind := addFilter(t, second, "a")
	pack := packOf(t, 1, "a")
	for seq := range uint64(maxKeptWeight / runWeight * 2) {
		pack.Seq = seq + 1
		firstRun(first, pack)
	}
	if len(x.kept) > maxKeptWeight/runWeight || len(x.kept) != len(x.order) {
		t.Errorf("%d runs are kept, and %d counted", len(x.kept), len(x.order))
	}
	expectHits(t, second, packOf(t, 1, "a"), behind)

	first.leaveIndex()
	addFilter(t, first, "late")
	if len(x.kept) != 0 || x.filters.Len() != 1 {
		t.Errorf("%d runs and %d filters are left, want 0 and 1", len(x.kept), x.filters.Len())
	}
}

func TestTheOtherShardsDoNotKeepOneThatHasStoppedInMemory(t *testing.T) {
	first, second := shardsOfOneIndex()
	for _, s := range []*Shard{first, second, second} {
		addFilter(t, s, "a")
	}
	firstRun(first, packOf(t, 1, "a"))
	// The first shard is still matching this run when the second leaves.
	late := first.index.runAt(runKey{from: resource.At(2, 0)}, 0)
	late.hits = slices.Clone(firstRun(first, packOf(t, 1, "a")).hits)
	second.leaveIndex()
	first.index.makeRoom(late)
	firstRun(first, packOf(t, 3, "a"))

	stopped := weak.Make(second)
	runtime.GC()
	runtime.GC() // A sync.Pool lets go at the second.
	if stopped.Value() != nil {
		t.Error("the shard is still in memory")
	}
	runtime.KeepAlive(first)
}
