package shard

import (
	"cmp"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Only whoever has the catalog's turn calls the methods of this file, so they never run at the same time for one subscription.

func (s *Shard) addLaneLocked(uid store.ID, saved *backlog.Lane) *laneHost {
	h := &laneHost{shard: s}
	s.set.Add(&h.seat, lane.ID(uid), saved, h)
	s.hosts[uid] = h
	return h
}

// PutSubscription makes a subscription's lane, or brings it up to date.
func (s *Shard) PutSubscription(sub *catalog.Subscription) {
	s.mu.Lock()
	h := s.hosts[sub.UID]
	// A new plan would repeat the handshake and replace the filter in the index, which a change of labels must not cause.
	if h != nil && h.sub != nil && h.sub.DeliversLike(sub) {
		h.setRecordLocked(sub)
		s.pumpLocked(h.lane(), now())
		s.mu.Unlock()
		return
	}
	needed := s.set.Marks().Next
	switch {
	case h != nil && h.sub == nil:
		// Only the record tells a restored lane whether it has a backfill.
		h.lane().SetControl(controlOf(sub))
		needed = h.lane().Unmatched()
	case h != nil:
		needed = h.lane().Unmatched()
	case sub.Backfill:
		needed = sub.Start
	}
	s.mu.Unlock()

	// Compiling may take long, and so holds no lock.
	plan, err := s.config.Dispatcher.Compile(sub)
	var matchers []*matcher
	if err == nil {
		matchers = s.matchersOf(sub, plan, needed)
	} else {
		s.config.Logger.Error("a stored subscription does not compile, and its events wait until it does", "subscription", sub.ID, "error", err)
	}
	s.putVersion(sub, plan, matchers, err)
}

// putVersion gives a lane a new plan, or suspends it for the given failure to compile.
func (s *Shard) putVersion(sub *catalog.Subscription, plan *dispatch.Plan, matchers []*matcher, failure error) {
	s.routing.Lock()
	defer s.routing.Unlock()
	s.mu.Lock()
	h := s.hosts[sub.UID]
	if h == nil {
		h = s.addLaneLocked(sub.UID, nil)
	}
	old, now := h.matchers, now()
	for _, m := range matchers {
		m.host = h
	}
	h.matchers = matchers
	h.setRecordLocked(sub)
	if failure == nil {
		policy := plan.Policy()
		if plan.Owner.Tenant != 0 && h.dials == nil {
			h.dials = new(dials)
		}
		if h.dials != nil && h.plan != nil && h.plan.Policy().Sink != policy.Sink {
			h.dials.open = 0
		}
		h.plan = plan
		h.lane().Configure(policy, now)
	} else {
		h.lane().Suspend("the stored subscription does not compile: "+failure.Error(), now)
	}
	h.dismissWorkersLocked()
	s.pumpLocked(h.lane(), now)
	s.mu.Unlock()
	s.reindex(old, matchers)
}

func (h *laneHost) setRecordLocked(sub *catalog.Subscription) {
	// A lane that rests has to wake with the record that it knew.
	l := h.lane()
	h.sub = sub
	h.tenant.Store(sub.Owner().Tenant)
	l.SetControl(controlOf(sub))
}

func controlOf(sub *catalog.Subscription) lane.Control {
	control := lane.Control{
		Start: sub.Start, Backfill: sub.Backfill, PausedFor: sub.PausedFor, Resumes: sub.Resumes, Replay: lane.Replay(sub.Replay),
		FilterFrom: sub.From,
	}
	if sub.PausedAt != 0 {
		control.PauseReason = cmp.Or(sub.PauseReason, lane.ReasonGone)
	}
	return control
}

// matchersOf returns the versions of a subscription's filter that apply to events from needed on, oldest first.
func (s *Shard) matchersOf(sub *catalog.Subscription, plan *dispatch.Plan, needed resource.Position) []*matcher {
	matchers := []*matcher{{filter: plan.Filter, from: sub.Start, until: forever}}
	for i, earlier := range slices.Backward(sub.Earlier) {
		later := matchers[0]
		later.from = sub.Until(i)
		if later.from <= needed {
			break
		}
		filter, err := earlier.Compile()
		if err != nil {
			// Replacing a subscription that does not compile has to set its events free.
			s.config.Logger.Warn("an earlier filter does not compile, so its events meet the one that replaced it", "subscription", sub.ID, "error", err)
			filter = later.filter
		}
		matchers = slices.Insert(matchers, 0, &matcher{filter: filter, from: sub.Start, until: later.from})
	}
	return matchers
}

// reindex needs the routing lock.
func (s *Shard) reindex(old, next []*matcher) {
	for _, m := range old {
		s.index.Remove(m)
	}
	for _, m := range next {
		s.index.Set(m, m.filter)
		if m.until != forever {
			s.retiring = append(s.retiring, m)
		}
	}
}

// RemoveSubscription ends a subscription's lane. What is stored for it goes after the next commit.
func (s *Shard) RemoveSubscription(uid store.ID) {
	s.routing.Lock()
	defer s.routing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hosts[uid]
	if h == nil {
		return
	}
	s.reindex(h.matchers, nil)
	delete(s.hosts, uid)
	s.set.Remove(h.lane())
	h.dismissWorkersLocked()
	h.stopTimerLocked()
	h.stopDecidingLocked()
	s.noteChangesLocked()
}
