package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
)

// SubscriptionCount returns how many subscriptions this replica knows of. It does no I/O.
func (e *Engine) SubscriptionCount() int {
	count, _ := e.catalog.Size()
	return count
}

// TenantCount returns how many tenants have a subscription, as far as this replica knows.
func (e *Engine) TenantCount() int { return e.catalog.TenantCount() }

// Stats sums up all replicas, or what the caller sees of them. One that does not answer within a second is left out.
func (e *Engine) Stats(ctx context.Context) (stats resource.Stats, err error) {
	defer explain(&err)
	if err := e.catalog.Current(ctx); err != nil {
		return stats, err
	}
	if caller := access.FromContext(ctx); !caller.SeesAll() {
		return e.narrowedStats(ctx, caller)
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
		addTotals(&stats, t)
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

func addTotals(sum *resource.Stats, part resource.Stats) {
	sum.Accepted += part.Accepted
	sum.Delivered += part.Delivered
	sum.Failed += part.Failed
	sum.DeadLettered += part.DeadLettered
	sum.Backlog += part.Backlog
	sum.DeadLetters += part.DeadLetters
}

// narrowedStats says nothing of replicas and damage. For a caller that sees only some of a bus's subscriptions it sums up
// their statuses, which count neither accepted events nor failed attempts.
func (e *Engine) narrowedStats(ctx context.Context, caller *access.Principal) (resource.Stats, error) {
	stats := resource.Stats{Time: time.Now().UTC(), Replicas: []resource.Replica{}}
	if !caller.SeesWholeBuses() {
		for batch := range slices.Chunk(e.visibleSubscriptions(caller), statusBatch) {
			statuses, err := e.statuses(ctx, batch, "", len(batch))
			if err != nil {
				return stats, err
			}
			for _, s := range statuses {
				addTotals(&stats, resource.Stats{Delivered: s.Delivered, DeadLettered: s.DeadLettered, Backlog: s.Backlog, DeadLetters: s.DeadLetters})
			}
			stats.Subscriptions += len(batch)
		}
		return stats, nil
	}
	var names []string
	for _, b := range e.registry.allBuses() {
		if caller.SeesBus(b.Name) {
			names, stats.Subscriptions = append(names, b.Name), stats.Subscriptions+e.catalog.Count(b.UID)
		}
	}
	if names == nil {
		return stats, nil
	}
	responses, err := e.peers.CallEveryone(ctx, peerRequest{Buses: names})
	for _, response := range responses {
		addTotals(&stats, response.Totals)
	}
	return stats, err
}

// totals is this replica's part of the Stats of the named buses, or of all if there are no names.
func (h peerHandler) totals(names []string) (t resource.Stats) {
	for _, b := range h.registry.allBuses() {
		if names != nil && !slices.Contains(names, b.Name) {
			continue
		}
		if b.Name != resource.SystemBus {
			t.Accepted += b.counters.accepted.Load()
		}
		t.Delivered += b.counters.Delivered.Load()
		t.Failed += b.counters.Failed.Load()
		t.DeadLettered += b.counters.DeadLettered.Load()
	}
	self := resource.Replica{ID: h.self().String(), Host: cluster.Hostname(), Shards: []string{}}
	for _, s := range h.registry.allShards() {
		if names != nil && !slices.Contains(names, s.BusName()) {
			continue
		}
		t.Backlog += s.Census().Backlog
		if names != nil {
			t.DeadLetters += s.DeadLetterTotal()
		}
		if s.BusName() != resource.SystemBus {
			self.Shards = append(self.Shards, fmt.Sprintf("%s/%d", s.BusName(), s.ID().Number))
		}
	}
	slices.Sort(self.Shards)
	t.Replicas, t.Damage = []resource.Replica{self}, h.catalog.Findings()
	return t
}
