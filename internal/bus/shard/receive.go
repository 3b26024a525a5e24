package shard

import (
	"container/list"
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A worker whose wait is over stays for up to overtime while events are on their way to its lane, and looks again after
// overtimeStep, and then ever less often. Otherwise one that does not wait at all would miss a backlog that is in the
// store, or an event that has just been accepted.
const (
	overtime     = 500 * time.Millisecond
	overtimeStep = 2 * time.Millisecond
)

// ErrMoving turns a worker away from a shard that is stopping. The next owner will serve it.
var ErrMoving = errors.New("the shard is moving to another owner")

// A Want is what a worker asks for. Replicas exchange it as JSON.
type Want struct {
	Max  int           `json:"max"`
	Wait time.Duration `json:"wait"`
	// Lease is 0 for the subscription's own.
	Lease time.Duration `json:"lease"`
	// Forwarded is for a worker on another replica. A handover then waits for the handout's Release, because its events
	// may have to come back, and a replica that is stopping cannot tell the next owner that.
	Forwarded bool `json:"-"`
}

// A Message is an event that a worker has leased.
type Message struct {
	Receipt  lane.Receipt
	Position resource.Position
	Attempt  int
	// Event is in JSON.
	Event []byte
}

// A Handout is the messages for one worker, which may be none.
type Handout struct {
	Messages []Message
	Lease    time.Duration
	// Free is nil, or gives the memory of the events back.
	Free func()
}

// Release is called once, when the events are no longer needed.
func (h Handout) Release() {
	if h.Free != nil {
		h.Free()
	}
}

// A worker is one request for events. The shard's mu guards it but for the first three fields.
type worker struct {
	want     Want
	deadline time.Time
	// woken has a signal once the worker has left the queue for an attempt or a refusal.
	woken chan struct{}

	// place is nil unless the worker is in its lane's queue.
	place   *list.Element
	attempt *attempt
	refusal error
}

// Receive waits for events of a pull subscription, and leases them. If ctx ends first, it takes none.
func (s *Shard) Receive(ctx context.Context, uid store.ID, want Want) (Handout, error) {
	w := &worker{want: want, deadline: time.Now().Add(want.Wait), woken: make(chan struct{}, 1)}
	head := s.config.Log.KnownHead()
	for {
		h, err := s.queueWorker(uid, w)
		if err != nil {
			return Handout{}, err
		}
		a, err := h.awaitAttempt(ctx, w, head)
		if a == nil {
			return Handout{}, err
		}
		handout, err := a.fetch(ctx, want)
		if err != nil || len(handout.Messages) > 0 || ctx.Err() != nil || time.Since(w.deadline) > overtime {
			return handout, err
		}
	}
}

// TakesWorkers reports whether the shard still serves Receive and SettleLeases.
func (s *Shard) TakesWorkers() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.workersDismissed
}

func (s *Shard) queueWorker(uid store.ID, w *worker) (*laneHost, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.hosts[uid]
	if err := s.refuseWorkersLocked(h); err != nil {
		return nil, err
	}
	if h.workers == nil {
		h.workers = list.New()
	}
	w.place = h.workers.PushBack(w)
	if w.attempt != nil {
		// The worker keeps its turn, since that attempt gave it nothing: the transformer may have dropped every event.
		h.workers.MoveToFront(w.place)
		w.attempt = nil
	}
	now := now()
	h.lane().WorkerAsked(w.want.Max, now)
	s.pumpLocked(h.lane(), now)
	return h, nil
}

// refuseWorkersLocked says why a lane, which may be nil, has nothing for workers.
func (s *Shard) refuseWorkersLocked(h *laneHost) error {
	switch {
	case s.workersDismissed:
		return ErrMoving
	case h == nil || h.sub == nil || h.lane().Removed():
		return refusal.Explain(store.ErrNotFound)
	case h.plan == nil:
		return refusal.New(refusal.ErrConflict, "the stored subscription %q does not compile: replace it, or upgrade eventbus", h.sub.ID)
	case !h.plan.Pull:
		return refusal.New(refusal.ErrConflict, "the subscription %q sends its events to a sink; for workers to receive them, its protocol must be PULL", h.sub.ID)
	}
	return nil
}

// awaitAttempt returns nil if the worker has left the queue without one. head is the log's end when it came.
func (h *laneHost) awaitAttempt(ctx context.Context, w *worker, head uint64) (*attempt, error) {
	timer := time.NewTimer(time.Until(w.deadline))
	defer timer.Stop()
	for {
		select {
		case <-w.woken:
		case <-timer.C:
		case <-ctx.Done():
		}
		a, stays, err := h.checkWorker(w, head, ctx.Err() != nil)
		if !stays {
			return a, err
		}
		late := time.Since(w.deadline)
		timer.Reset(max(-late, min(late, overtime-late), overtimeStep))
	}
}

// checkWorker takes a worker out of the queue unless it is to stay.
func (h *laneHost) checkWorker(w *worker, head uint64, gone bool) (_ *attempt, stays bool, _ error) {
	s := h.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.place == nil {
		return w.attempt, false, w.refusal
	}
	late, coming := time.Since(w.deadline), h.lane().Expects(s.set.Marks().Next.Seq() <= head, now())
	if !gone && (late < 0 || coming && late < overtime) {
		return nil, true, nil
	}
	h.workers.Remove(w.place)
	w.place = nil
	// The next worker may want fewer events, which the lane has ready.
	s.pumpLocked(h.lane(), now())
	return nil, false, nil
}

func (h *laneHost) waitingLocked() int {
	if h.workers == nil {
		return 0
	}
	return h.workers.Len()
}

func (h *laneHost) Demand() int {
	if h.waitingLocked() == 0 {
		return 0
	}
	return h.workers.Front().Value.(*worker).want.Max
}

// wakeWorkerLocked takes the first worker out of the queue, and gives it an attempt or a refusal.
func (h *laneHost) wakeWorkerLocked(a *attempt, err error) {
	w := h.workers.Remove(h.workers.Front()).(*worker)
	w.place, w.attempt, w.refusal = nil, a, err
	select {
	case w.woken <- struct{}{}:
	default:
		// The signal of the last call was not needed, and serves for this one.
	}
}

// dismissWorkersLocked ends the waits that a change of the shard or the subscription has made pointless.
func (h *laneHost) dismissWorkersLocked() {
	if h.waitingLocked() == 0 {
		return
	}
	err := h.shard.refuseWorkersLocked(h)
	for err != nil && h.waitingLocked() > 0 {
		h.wakeWorkerLocked(nil, err)
	}
}

// stopTakingWorkersLocked comes before the last commit, which would not hold a later settlement.
func (s *Shard) stopTakingWorkersLocked() {
	s.workersDismissed = true
	for _, h := range s.hosts {
		h.dismissWorkersLocked()
	}
}
