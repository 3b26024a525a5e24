package shard

import (
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Statuses is what a shard knows of some of its subscriptions. Replicas exchange it as JSON.
type Statuses struct {
	// Next is the shard's checkpoint.
	Next resource.Position `json:"next"`
	// List lacks the lag and the number of dead letters, which any replica can read from the store.
	List []resource.Status `json:"statuses,omitempty"`
	// Backfills gives, by id, where those subscriptions are that have not caught up with Next.
	Backfills map[string]resource.Position `json:"backfills,omitempty"`
}

// Statuses leaves out the subscriptions that the shard does not have.
func (s *Shard) Statuses(uids []store.ID) Statuses {
	s.mu.Lock()
	defer s.mu.Unlock()
	statuses, now := Statuses{Next: s.set.Marks().Next, Backfills: map[string]resource.Position{}}, now()
	for _, uid := range uids {
		h := s.hosts[uid]
		if h == nil || h.sub == nil {
			continue
		}
		status := h.lane().Status(now)
		status.ID, status.Bus, status.Indexed = h.sub.ID, s.config.BusName, len(h.matchers) > 0 && h.plan.Filter.Indexed()
		if status.Pull != nil {
			status.Pull.Waiting = h.waitingLocked()
		}
		statuses.List = append(statuses.List, status)
		if h.lane().Backfilling() {
			statuses.Backfills[h.sub.ID] = h.lane().Unmatched()
		}
	}
	// A search by state goes through all lanes, and must not leave them awake.
	s.set.Rest(now)
	return statuses
}

// Census counts what the shard's lanes hold.
func (s *Shard) Census() lane.Census {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set.Census()
}

// ID names the shard.
func (s *Shard) ID() store.ShardID { return s.config.ID }

// BusName names the shard's bus.
func (s *Shard) BusName() string { return s.config.BusName }
