package shard

import (
	"slices"
	"testing"

	"github.com/eventbus/eventbus/internal/store"
)

func TestShardsThatEvictAtOnceTakeSmallerBatches(t *testing.T) {
	for name, test := range map[string]struct {
		shards []store.ShardID
		wanted int
		limits []int
	}{
		"large ones of three buses": {[]store.ShardID{{Bus: 1}, {Bus: 2}, {Bus: 3}}, 1 << 20, []int{evictBatch, evictBatch, leastEvictBatch}},
		"one bus leaves half":       {[]store.ShardID{{Bus: 1}, {Bus: 1, Number: 1}, {Bus: 2}}, 1 << 20, []int{evictBatch, leastEvictBatch, evictBatch}},
		"small ones are not cut":    {[]store.ShardID{{Bus: 1}, {Bus: 1, Number: 1}, {Bus: 1, Number: 2}}, 30_000, []int{evictBatch, evictBatch, evictBatch}},
	} {
		pool := NewEvictions()
		var limits []int
		for _, id := range test.shards {
			limit, _ := (&Shard{config: Config{ID: id, Evictions: pool}}).evictionLimit(test.wanted)
			limits = append(limits, limit)
		}
		if !slices.Equal(limits, test.limits) {
			t.Errorf("%s: got %v, want %v", name, limits, test.limits)
		}
	}
}
