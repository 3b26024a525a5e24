package shard

import (
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// SettleLeases reports for each receipt whether its lease was still running, and so took the settlement.
func (s *Shard) SettleLeases(uid store.ID, receipts []lane.Receipt, settlement lane.Settlement) (running []bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hosts[uid]
	err = s.refuseWorkersLocked(h)
	// Leases outlast a change of protocol, so that their workers can finish.
	if err != nil && (s.workersDismissed || h == nil || h.lane().Leased() == 0) {
		return nil, err
	}
	now := now()
	running = h.lane().SettleLeases(receipts, settlement, now)
	s.pumpLocked(h.lane(), now)
	return running, nil
}

func (h *laneHost) LeaseEnded(end lane.LeaseEnd) {
	s := h.shard
	record := resource.Attempt{
		Time: millis.Time(end.Since), Position: end.Entry.Known(), Attempt: int(end.Entry.Attempts) + 1,
		Outcome: resource.Failed, DurationMS: float64(end.Took), Error: end.Detail,
	}
	if end.Action == lane.Ack {
		record.Outcome = resource.Delivered
		h.noteDeliveredLocked(end.Entry)
	} else {
		s.config.Counters.Failed.Add(1)
	}
	if end.Action == lane.Expire {
		s.config.Counters.LeasesExpired.Add(1)
	}
	s.attemptLog.Add(store.Attempt{Subscription: h.uid(), Attempt: record})
}
