package bus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// Stats sums up all replicas. One that does not answer within a second is left out.
func (e *Engine) Stats(ctx context.Context) (stats resource.Stats, err error) {
	defer explained(&err)
	if err := cmp.Or(e.catalog.current(ctx), e.cluster.current(ctx)); err != nil {
		return stats, err
	}
	_, dead, err := e.store.Usage(ctx)
	if err != nil {
		return stats, err
	}
	stats = e.totals()
	stats.Time, stats.DeadLetters = time.Now().UTC(), dead.Messages
	stats.Subscriptions, _ = e.catalog.size()

	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	peers, _ := e.cluster.view()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for id := range peers {
		if id == e.cluster.self().id {
			continue
		}
		asking.Go(func() {
			a, _ := e.askPeer(ctx, id, question{})
			mu.Lock()
			defer mu.Unlock()
			t := a.Totals
			stats.Accepted, stats.Delivered, stats.Failed = stats.Accepted+t.Accepted, stats.Delivered+t.Delivered, stats.Failed+t.Failed
			stats.DeadLettered, stats.Backlog = stats.DeadLettered+t.DeadLettered, stats.Backlog+t.Backlog
			stats.Replicas = append(stats.Replicas, t.Replicas...)
		})
	}
	asking.Wait()
	slices.SortFunc(stats.Replicas, func(a, b resource.Replica) int { return strings.Compare(a.ID, b.ID) })
	return stats, nil
}

// totals is this replica's part of the Stats.
func (e *Engine) totals() (t resource.Stats) {
	for _, c := range e.metrics.counters() {
		t.Accepted, t.Delivered = t.Accepted+c.accepted.Load(), t.Delivered+c.delivered.Load()
		t.Failed, t.DeadLettered = t.Failed+c.failed.Load(), t.DeadLettered+c.deadLettered.Load()
	}
	self := resource.Replica{ID: e.cluster.self().id.String(), Host: hostname(), Shards: []string{}}
	for _, s := range e.cluster.localShards() {
		t.Backlog += s.census().backlog
		self.Shards = append(self.Shards, fmt.Sprintf("%s/%d", s.busName, s.id.Number))
	}
	slices.Sort(self.Shards)
	t.Replicas = []resource.Replica{self}
	return t
}

// A census counts what a shard's lanes hold.
type census struct {
	backlog uint64
	states  map[resource.State]int
}

func (s *shard) census() census {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, now, active := census{states: map[resource.State]int{}}, nowMillis(), 0
	for _, l := range s.lanes {
		c.backlog += uint64(l.backlog())
		if state, _, _ := l.state(now); state == resource.Active {
			active++
		} else {
			c.states[state]++
		}
	}
	c.states[resource.Active] = active
	return c
}
