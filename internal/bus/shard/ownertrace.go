package shard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// A TraceQuery asks about the event at a position, in one lane or, if Lane is zero, in up to Limit of them.
type TraceQuery struct {
	Position resource.Position `json:"position"`
	Lane     store.ID          `json:"lane,omitzero"`
	Limit    int               `json:"limit"`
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
	// Undecided is set if the event waits for a filter that compiles, or for a costly one.
	Undecided bool `json:"undecided,omitempty"`
	// Leased is set while a worker holds the event.
	Leased bool `json:"leased,omitempty"`
	// Waiting is empty if the lane does not hold the event.
	Waiting resource.Outcome `json:"waiting,omitempty"`
	Due     int64            `json:"due,omitempty"`
	Note    string           `json:"note,omitempty"`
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
	lanes := s.tracedLanes(q.Lane)
	trace := OwnerTrace{Total: len(lanes)}
	s.decideLanes(ctx, lanes, q.Position, item.Event)
	for _, t := range lanes {
		if t.Matched {
			trace.Matched++
		}
	}
	slices.SortFunc(lanes, func(a, b tracedLane) int { return CompareLaneTraces(a.LaneTrace, b.LaneTrace) })
	for _, t := range lanes[:min(len(lanes), q.Limit)] {
		if err := t.locate(ctx, q.Position); err != nil {
			return OwnerTrace{}, err
		}
		trace.Lanes = append(trace.Lanes, t.LaneTrace)
	}
	return trace, nil
}

func (s *Shard) tracedLanes(only store.ID) (lanes []tracedLane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, h := range s.hosts {
		if h.sub == nil || only != 0 && only != uid {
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
	s.index.Try(ev, &found, nil)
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
			if !h.undecided {
				t.Matched = found
				continue
			}
			filter = t.filter
		}
		matched, err := filter.MatchContext(fair.WithOwner(ctx, t.host.owner()), ev)
		t.Matched, t.Costly = matched, err != nil
	}
}

// locate looks for the event in the lane's window and backlog.
func (t *tracedLane) locate(ctx context.Context, p resource.Position) error {
	for _, chunk := range t.locateInMemory(p) {
		// This fails also if the chunk was used up just now. The caller then asks again.
		data, err := t.host.shard.config.Store.LoadChunk(ctx, chunk.Seq, chunk.Label)
		if err != nil {
			return err
		}
		entries, err := chunk.Entries(data)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(entries, func(e backlog.Entry) bool { return e.Known() == p }); i >= 0 {
			t.describeWait(entries[i])
			return nil
		}
	}
	return nil
}

// locateInMemory returns the stored chunks that may hold the event, if memory does not.
func (t *tracedLane) locateInMemory(p resource.Position) []backlog.StoredChunk {
	l := t.host.lane
	t.host.shard.mu.Lock()
	defer t.host.shard.mu.Unlock()
	if state, reason, until := l.State(now()); state != resource.Active {
		t.Note, t.Due = fmt.Sprintf("The subscription is %s: %s.", state, reason), until
	} else if pull := l.Status(now()).Pull; pull != nil && t.host.waitingLocked() == 0 {
		t.Note = "No worker has ever asked for this subscription's events."
		if !pull.LastReceive.IsZero() {
			t.Note = fmt.Sprintf("A worker last asked for events at %s.", pull.LastReceive.Format(time.RFC3339))
		}
	}
	if (t.Matched || t.Costly || t.filter == nil) && p >= l.Unmatched() {
		t.Waiting, t.Undecided = resource.Pending, !t.Matched
		return nil
	}
	at := l.Locate(p)
	if at.Entry == nil {
		return at.Stored
	}
	t.describeWait(*at.Entry)
	switch {
	case at.LeasedUntil != 0:
		t.Waiting, t.Due, t.Leased = resource.Pending, 0, true
		t.Note = fmt.Sprintf("Its lease runs until %s.", millis.Time(at.LeasedUntil).Format(time.RFC3339))
	case at.InFlight:
		t.Waiting, t.Due, t.Note = resource.Pending, 0, "An attempt is in flight."
	case at.Behind != 0:
		t.Note = strings.TrimSpace(fmt.Sprintf("The event at %s has the same orderby value, and goes first. %s", at.Behind, t.Note))
	}
	return nil
}

func (t *tracedLane) describeWait(e backlog.Entry) {
	t.Due = max(t.Due, e.Due)
	switch {
	case e.GivenUp:
		t.Waiting, t.Due, t.Note = resource.Pending, 0, "It is given up, and its dead letter is not stored yet."
	case e.Attempts > 0:
		t.Waiting = resource.Retrying
	case e.Due > now():
		t.Waiting = resource.Delayed
	default:
		t.Waiting = resource.Pending
	}
}
