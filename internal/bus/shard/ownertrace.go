package shard

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// A TraceQuery asks about the event at a position, in one lane or, if Lane is zero, in up to Limit of them.
type TraceQuery struct {
	Position resource.Position `json:"position"`
	Lane     store.ID          `json:"lane,omitzero"`
	// Among, unless it is nil, lists the only lanes that the caller may know of.
	Among []store.ID `json:"among,omitempty"`
	Limit int        `json:"limit"`
}

// An OwnerTrace is the part of a trace that only a shard's owner knows: which lanes take an event, and where it waits
// in them. Replicas exchange it as JSON.
type OwnerTrace struct {
	Total   int         `json:"total"`
	Matched int         `json:"matched"`
	Lanes   []LaneTrace `json:"findings"`
}

// A LaneTrace is what one lane knows about an event.
type LaneTrace struct {
	ID      string   `json:"id"`
	Lane    store.ID `json:"lane"`
	Matched bool     `json:"matched,omitempty"`
	// Costly is set if the filter would have taken too long to tell whether the event matches.
	Costly bool `json:"costly,omitempty"`
	Wait
}

// CompareLaneTraces puts those first that matched, and then orders by id.
func CompareLaneTraces(a, b LaneTrace) int {
	switch {
	case a.Matched == b.Matched:
		return strings.Compare(a.ID, b.ID)
	case a.Matched:
		return -1
	}
	return 1
}

// A tracedLane is a LaneTrace with what is needed to fill it in without the lock.
type tracedLane struct {
	LaneTrace
	host *laneHost
	sub  *catalog.Subscription
	// filter is nil if the subscription does not compile.
	filter *dialects.Filter
}

// Trace says which of the shard's lanes take an event, and where it waits in them.
func (s *Shard) Trace(ctx context.Context, q TraceQuery) (OwnerTrace, error) {
	item, err := s.config.Log.Item(ctx, q.Position)
	if err != nil {
		return OwnerTrace{}, err
	}
	lanes := s.tracedLanes(q)
	if item.Test() {
		// A test event is for one lane, whatever its filter says.
		lanes = slices.DeleteFunc(lanes, func(t tracedLane) bool { return t.Lane != item.Via.For })
		for i := range lanes {
			lanes[i].Matched = true
		}
	} else {
		s.decideLanes(ctx, lanes, q.Position, item.Event)
	}
	trace := OwnerTrace{Total: len(lanes)}
	for _, t := range lanes {
		if t.Matched {
			trace.Matched++
		}
	}
	slices.SortFunc(lanes, func(a, b tracedLane) int { return CompareLaneTraces(a.LaneTrace, b.LaneTrace) })
	for _, t := range lanes[:min(len(lanes), q.Limit)] {
		if err := t.locate(ctx, q.Position, item.Test()); err != nil {
			return OwnerTrace{}, err
		}
		trace.Lanes = append(trace.Lanes, t.LaneTrace)
	}
	return trace, nil
}

func (s *Shard) tracedLanes(q TraceQuery) (lanes []tracedLane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	uids := maps.Keys(s.hosts)
	if q.Lane != 0 {
		uids = slices.Values([]store.ID{q.Lane})
	} else if q.Among != nil {
		uids = slices.Values(q.Among)
	}
	for uid := range uids {
		h := s.hosts[uid]
		if h == nil || h.sub == nil {
			continue
		}
		t := tracedLane{LaneTrace: LaneTrace{ID: h.sub.ID, Lane: uid}, host: h, sub: h.sub}
		if len(h.matchers) > 0 {
			t.filter = h.plan.Filter
		}
		lanes = append(lanes, t)
	}
	return lanes
}

// tracePatience bounds the time that a trace spends on costly filters. Another replica's call must be answered in time.
const tracePatience = time.Second

// decideLanes tries each lane's filter of the time on an event.
func (s *Shard) decideLanes(ctx context.Context, lanes []tracedLane, p resource.Position, ev event.Event) {
	var found verdicts
	// A shard that is opening or has stopped has no filters in the index.
	indexed := s.index.joined.Load()
	s.index.filters.Try(ev, &found, nil)
	indexed = indexed && s.index.joined.Load()
	present := map[*dialects.Filter]hit{}
	for _, h := range appendHits(nil, &found) {
		present[h.filter] = h
	}
	ctx, cancel := context.WithTimeout(ctx, tracePatience)
	defer cancel()
	for i := range lanes {
		t := &lanes[i]
		if p < t.sub.Start {
			continue
		}
		filter, earlier := t.sub.EarlierFilter(p)
		if !earlier {
			h, found := present[t.filter]
			if t.filter == nil || indexed && !h.undecided {
				t.Matched = found
				continue
			}
			filter = t.filter
		}
		matched, err := filter.MatchContext(fair.WithOwner(ctx, t.host.owner()), ev)
		t.Matched, t.Costly = matched, err != nil
	}
}

// locate finds out whether the event waits in the lane, or for the lane's filter.
func (t *tracedLane) locate(ctx context.Context, p resource.Position, test bool) (err error) {
	h := t.host
	h.shard.mu.Lock()
	wait, unmatched := h.commonWaitLocked(), h.lane().Unmatched()
	if test {
		// The router hands a test event over even to a lane that is behind.
		unmatched = h.shard.set.Marks().Next
	}
	h.shard.mu.Unlock()
	if (t.Matched || t.Costly || t.filter == nil) && p >= unmatched {
		t.Wait = wait
		t.Waiting, t.Undecided = resource.Pending, !t.Matched
		return nil
	}
	t.Wait, err = h.locate(ctx, p)
	return err
}
