package shard

import (
	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/store"
)

// noteDeliveredLocked counts a delivery. Only an event that a replay or a copy has brought again can have a dead letter,
// which then has to go, or a redrive would deliver the event once more.
func (h *laneHost) noteDeliveredLocked(e backlog.Entry) {
	s := h.shard
	s.config.Counters.Delivered.Add(1)
	if e.Replay == 0 && e.Origin == 0 {
		return
	}
	if t, p := h.lane().Tally(), e.Known(); t.Count > 0 && t.From <= p && p <= t.To {
		noted := s.dead.NoteDelivered(h.uid(), p, t.Newest)
		if !noted {
			s.config.Logger.WarnLimited(messageLettersStay, "subscription", h.nameLocked(), "position", p)
		}
	}
}

const messageLettersStay = "events were delivered, and their dead letters stay"

// DeadLetterCounts returns how many dead letters the subscriptions have. It leaves out those that only the store can count.
func (s *Shard) DeadLetterCounts(uids []store.ID) map[store.ID]uint64 {
	counts := make(map[store.ID]uint64, len(uids))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, uid := range uids {
		count, known := s.dead.Count(uid)
		if h := s.hosts[uid]; h != nil && !known {
			tally := h.lane().Tally()
			count, known = tally.Count, tally != backlog.Tally{}
		}
		if known {
			counts[uid] = count
		}
	}
	return counts
}

// DeadLetterTotal sums up the lanes' tallies.
func (s *Shard) DeadLetterTotal() (total uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.set.Tallies() {
		total += t.Count
	}
	return total
}
