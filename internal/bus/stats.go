package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
)

// SubscriptionCount returns how many subscriptions this replica knows of. It does no I/O.
func (e *Engine) SubscriptionCount() int {
	count, _ := e.catalog.Size()
	return count
}

// Stats sums up all replicas. One that does not answer within a second is left out.
func (e *Engine) Stats(ctx context.Context) (stats resource.Stats, err error) {
	defer explain(&err)
	if err := e.catalog.Current(ctx); err != nil {
		return stats, err
	}
	_, dead, err := e.store.Usage(ctx)
	if err != nil {
		return stats, err
	}
	stats.Time = time.Now().UTC()
	deadLetters := int64(dead.Messages)
	stats.Subscriptions = e.SubscriptionCount()
	responses, err := e.peers.CallEveryone(ctx, peerRequest{})
	for _, response := range responses {
		t := response.Totals
		stats.Accepted += t.Accepted
		stats.Delivered += t.Delivered
		stats.Failed += t.Failed
		stats.DeadLettered += t.DeadLettered
		stats.Backlog += t.Backlog
		deadLetters += response.DeadLetterSurplus
		stats.Replicas = append(stats.Replicas, t.Replicas...)
		stats.Damage = append(stats.Damage, t.Damage...)
	}
	stats.DeadLetters = uint64(max(deadLetters, 0))
	slices.SortStableFunc(stats.Damage, func(a, b damage.Finding) int { return b.Time.Compare(a.Time) })
	stats.Damage = stats.Damage[:min(len(stats.Damage), damage.MaxFindings)]
	slices.SortFunc(stats.Replicas, func(a, b resource.Replica) int { return strings.Compare(a.ID, b.ID) })
	return stats, err
}

// totals is this replica's part of the Stats.
func (h peerHandler) totals() (t resource.Stats) {
	for _, b := range h.registry.allBuses() {
		t.Accepted += b.counters.accepted.Load()
		t.Delivered += b.counters.Delivered.Load()
		t.Failed += b.counters.Failed.Load()
		t.DeadLettered += b.counters.DeadLettered.Load()
	}
	self := resource.Replica{ID: h.self().String(), Host: cluster.Hostname(), Shards: []string{}}
	for _, s := range h.registry.allShards() {
		t.Backlog += s.Census().Backlog
		self.Shards = append(self.Shards, fmt.Sprintf("%s/%d", s.BusName(), s.ID().Number))
	}
	slices.Sort(self.Shards)
	t.Replicas, t.Damage = []resource.Replica{self}, h.catalog.Findings()
	return t
}
