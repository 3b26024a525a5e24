package shard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Wait says why an event waits in a lane.
type Wait struct {
	// Waiting is empty if the lane does not hold the event.
	Waiting resource.Outcome `json:"waiting,omitempty"`
	// Undecided is set if the event waits for a filter that compiles, or for a costly one.
	Undecided bool `json:"undecided,omitempty"`
	// Leased is set while a worker holds the event, and InFlight while an attempt does.
	Leased   bool   `json:"leased,omitempty"`
	InFlight bool   `json:"inflight,omitempty"`
	Due      int64  `json:"due,omitempty"`
	Note     string `json:"note,omitempty"`
}

// commonWaitLocked returns what holds up all of the lane's events, if anything does.
func (h *laneHost) commonWaitLocked() Wait {
	if state, reason, until := h.lane().State(now()); state != resource.Active {
		return Wait{Note: fmt.Sprintf("The subscription is %s: %s.", state, reason), Due: until}
	}
	switch pull := h.lane().Status(now()).Pull; {
	case pull == nil || h.waitingLocked() > 0:
		return Wait{}
	case pull.LastReceive.IsZero():
		return Wait{Note: "No worker has ever asked for this subscription's events."}
	default:
		return Wait{Note: fmt.Sprintf("A worker last asked for events at %s.", pull.LastReceive.Format(time.RFC3339))}
	}
}

// forEvent adds to the wait of a whole lane what holds up one of its events.
func (w Wait) forEvent(at lane.Location) Wait {
	e := at.Entry
	switch {
	case at.LeasedUntil != 0:
		return Wait{Waiting: resource.Pending, Leased: true, Note: fmt.Sprintf("Its lease runs until %s.", millis.Time(at.LeasedUntil).Format(time.RFC3339))}
	case at.InFlight:
		return Wait{Waiting: resource.Pending, InFlight: true}
	case e.GivenUp:
		return Wait{Waiting: resource.Pending, Note: "It is given up, and its dead letter is not stored yet."}
	case e.Attempts > 0:
		w.Waiting = resource.Retrying
	case e.Due > now():
		w.Waiting = resource.Delayed
	default:
		w.Waiting = resource.Pending
	}
	w.Due = max(w.Due, e.Due)
	if at.Behind != 0 {
		w.Note = strings.TrimSpace(fmt.Sprintf("The event at %s has the same orderby value, and goes first. %s", at.Behind, w.Note))
	}
	return w
}

// locate looks for an event in the lane's window and backlog.
func (h *laneHost) locate(ctx context.Context, p resource.Position) (Wait, error) {
	h.shard.mu.Lock()
	wait, at := h.commonWaitLocked(), h.lane().Locate(p)
	h.shard.mu.Unlock()
	if at.Entry != nil {
		return wait.forEvent(at), nil
	}
	for _, chunk := range at.Stored {
		entries, err := h.shard.readChunk(ctx, chunk)
		if err != nil {
			return Wait{}, err
		}
		if i := slices.IndexFunc(entries, func(e backlog.Entry) bool { return e.Known() == p }); i >= 0 {
			return wait.forEvent(lane.Location{Entry: &entries[i]}), nil
		}
	}
	return wait, nil
}

// readChunk fails also if the chunk was used up just now. The call to the owner is then repeated.
func (s *Shard) readChunk(ctx context.Context, chunk backlog.StoredChunk) ([]backlog.Entry, error) {
	data, err := s.config.Store.LoadChunk(ctx, chunk.Seq, chunk.Label)
	if err != nil {
		return nil, err
	}
	return chunk.Entries(data)
}

// A BacklogQuery asks for up to Limit of a lane's matches after the first Skip.
type BacklogQuery struct {
	Lane  store.ID `json:"lane"`
	Skip  int      `json:"skip"`
	Limit int      `json:"limit"`
}

// A BacklogPage answers a BacklogQuery. Replicas exchange it as JSON.
type BacklogPage struct {
	Matches []WaitingMatch `json:"matches"`
	// Total counts all the lane's matches.
	Total int `json:"total"`
}

// A WaitingMatch is one entry of a lane.
type WaitingMatch struct {
	Wait
	// At is where the log has the event, and Known the position by which users know it.
	At       resource.Position `json:"at"`
	Known    resource.Position `json:"known"`
	Attempts int               `json:"attempts,omitempty"`
	Status   int               `json:"status,omitempty"`
}

// Backlog lists what a lane holds, about in the order in which it will go.
func (s *Shard) Backlog(ctx context.Context, q BacklogQuery) (*BacklogPage, error) {
	s.mu.Lock()
	h := s.hosts[q.Lane]
	if h == nil {
		s.mu.Unlock()
		return &BacklogPage{}, nil
	}
	page, wait := &BacklogPage{Total: h.lane().Backlog()}, h.commonWaitLocked()
	found, queued := h.lane().Waiting(q.Skip, q.Limit)
	s.mu.Unlock()

	for _, stretch := range queued {
		if stretch.Stored != nil {
			var err error
			stretch.Entries, err = s.readChunk(ctx, *stretch.Stored)
			if err != nil {
				return nil, err
			}
		}
		for i := range stretch.Entries {
			found = append(found, lane.Location{Entry: &stretch.Entries[i]})
		}
	}
	for _, at := range found {
		e := at.Entry
		page.Matches = append(page.Matches, WaitingMatch{wait.forEvent(at), e.Pos, e.Known(), int(e.Attempts), int(e.Status)})
	}
	return page, nil
}

// A RetryQuery asks to try one event of a lane now or, without a Position, all its retries.
type RetryQuery struct {
	Lane     store.ID          `json:"lane"`
	Position resource.Position `json:"position,omitzero"`
}

// Retry returns how the event waited. It changes nothing for one that does not wait for a retry.
func (s *Shard) Retry(ctx context.Context, q RetryQuery) (*Wait, error) {
	s.mu.Lock()
	h := s.hosts[q.Lane]
	s.mu.Unlock()
	switch {
	case h == nil:
		return &Wait{}, nil
	case q.Position == 0:
		h.input(func(int64) { h.lane().RetryAll() })
		return &Wait{}, nil
	}
	wait, err := h.locate(ctx, q.Position)
	if wait.Waiting == resource.Retrying {
		h.input(func(now int64) { h.lane().Retry(q.Position, now) })
	}
	return &wait, err
}

// A Queue is the work that a subscription has before it. Replicas exchange it as JSON.
type Queue struct {
	Open  int `json:"open"`
	Ahead int `json:"ahead"`
}

// Queue returns nil if the shard does not have the subscription.
func (s *Shard) Queue(uid store.ID) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hosts[uid]
	if h == nil {
		return nil
	}
	open, ahead := h.lane().Queue()
	return &Queue{open, ahead}
}
