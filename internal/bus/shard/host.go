package shard

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A laneHost is the lane.Host of one subscription. It has no goroutine while its lane is idle. The shard's mu guards
// its fields but for the atomic ones.
type laneHost struct {
	shard *Shard
	seat  lane.Seat
	// costlyUntil is when the lane's filter, which has taken too long, is given the usual time again.
	costlyUntil atomic.Int64
	// greedy is set once the filter has passed its allowance with nothing else to share that with, until the lane has
	// caught up. One that is merely costly may only have found the allowance used up by others.
	greedy atomic.Bool
	// graceUsed is set if an eviction has cut the lane's last attempt short. The next one does not wait for it again.
	graceUsed bool
	// awaitsPump is set while the router has given the lane matches, and has yet to pump it.
	awaitsPump bool

	// tenant is that of owner. It is read without the lock, and changes when a stand-in is replaced.
	tenant atomic.Uint64

	// sub is nil if the subscription's record cannot be read.
	sub *catalog.Subscription
	// plan is the last version that compiled, or nil. matchers is empty unless the present one does.
	plan     *dispatch.Plan
	matchers []*matcher

	timer *time.Timer
	// stopDeciding is set while the lane's filter is tried on an event apart from the others.
	stopDeciding context.CancelFunc
	// socketWait is nil unless the lane is queued for a socket.
	socketWait *socketWait
	// dials is nil but for a tenant's lane.
	dials *dials
	// workers is the queue of those who wait for events. It is nil until one has come.
	workers *list.List
}

// lane wakes it if it rests. The result is good for as long as the caller holds the shard's mu.
func (h *laneHost) lane() *lane.Lane {
	if l := h.seat.Lane(); l != nil {
		return l
	}
	return h.shard.set.Wake(&h.seat, h, h.plan.Policy(), controlOf(h.sub))
}

func (h *laneHost) uid() store.ID { return store.ID(h.seat.ID()) }

// owner is who the lane's shares of sockets, memory, time and storage are counted for.
func (h *laneHost) owner() fair.Owner {
	return fair.Owner{Tenant: h.tenant.Load(), Subscription: uint64(h.seat.ID())}
}

func (h *laneHost) nameLocked() string {
	if h.sub == nil {
		return h.uid().String()
	}
	return h.sub.ID
}

// input takes the lock, gives the lane an input, and pumps it.
func (h *laneHost) input(give func(now int64)) {
	h.shard.mu.Lock()
	defer h.shard.mu.Unlock()
	now := now()
	give(now)
	h.shard.pumpLocked(h.lane(), now)
}

// reportLossLocked is never limited in the log: each line names events that neither the sink nor a dead letter gets.
func (h *laneHost) reportLossLocked(loss resource.Loss, why string) {
	if loss.Count == 0 {
		return
	}
	config := &h.shard.config
	config.Counters.Lost.Add(loss.Count)
	config.Logger.Error("events were lost", "subscription", h.nameLocked(), "bus", config.BusName,
		"count", loss.Count, "from", loss.From, "to", loss.To, "reason", why)
	h.noteLocked(sysevents.SubscriptionLost, loss.Count, why)
}

func (h *laneHost) reportStallLocked(cause string) {
	h.shard.config.Logger.WarnLimited("a subscription is stalled, because the store fails it", "subscription", h.nameLocked(), "error", cause)
}

func (h *laneHost) SetTimer(at int64) {
	h.stopTimerLocked()
	var timer *time.Timer
	timer = time.AfterFunc(millis.Duration(at-now()), func() {
		h.input(func(int64) {
			// It may have been replaced while it waited for the lock.
			if h.timer == timer {
				h.timer = nil
				h.lane().TimerFired()
			}
		})
	})
	h.timer = timer
}

func (h *laneHost) stopTimerLocked() {
	if h.timer != nil {
		h.timer.Stop()
	}
}

func (h *laneHost) LoadChunk(load *lane.ChunkLoad) {
	// The lane is told of an error, and reports it.
	h.shard.helpers.Go(func() { _ = h.loadChunk(h.shard.ctx, load) })
}

func (h *laneHost) loadChunk(ctx context.Context, load *lane.ChunkLoad) error {
	data, err := h.shard.config.Store.LoadChunk(ctx, load.Ref.Seq, load.Ref.Label)
	switch {
	case err == nil:
		h.input(func(now int64) { h.reportGapLocked(load.Loaded(data), now) })
	case eventlog.IsMissing(err):
		h.input(func(now int64) {
			h.shard.followFormatLocked()
			h.reportGapLocked(load.Missing(), now)
		})
		return nil
	case ctx.Err() == nil:
		h.input(func(now int64) {
			load.Failed(err.Error(), now)
			h.reportStallLocked(err.Error())
		})
	}
	return err
}

func (h *laneHost) reportGapLocked(gap lane.Gap, now int64) {
	const what = "a part of its backlog is missing from the store"
	if gap == (lane.Gap{}) {
		return
	}
	detail := fmt.Sprintf("%s, so the log is read again from %s: no event is lost, and some may be repeated", what, gap.RedoFrom)
	if gap.EarlierReplays {
		detail += "; if a replay before the last had not been delivered yet, ask for it again"
	}
	if gap.RedoFrom == 0 {
		detail = fmt.Sprintf("%s, and %d events are lost with it", what, gap.Lost.Count)
	}
	config := &h.shard.config
	h.reportLossLocked(gap.Lost, what)
	h.lane().NoteDamage(detail, now)
	config.Store.Damage.Note(damage.Finding{Kind: damage.Backlog, Bus: config.BusName, Subscription: h.nameLocked(), Detail: detail})
}

func (h *laneHost) ReadKeys(read *lane.KeyRead) {
	s, plan := h.shard, h.plan
	s.helpers.Go(func() {
		keys, err := s.readKeys(plan, read.Positions)
		if s.ctx.Err() != nil {
			return
		}
		h.input(func(now int64) {
			var cause string
			if err != nil {
				cause = err.Error()
				h.reportStallLocked(cause)
			}
			read.Done(keys, cause, now)
		})
	})
}

// readKeys returns the keys of the first positions, up to an error.
func (s *Shard) readKeys(plan *dispatch.Plan, positions []resource.Position) (keys []lane.Key, err error) {
	for _, p := range positions {
		item, err := s.config.Log.ItemFor(s.ctx, plan.Owner, p)
		switch {
		case err == nil:
			keys = append(keys, plan.Key(item.Event))
		case eventlog.IsMissing(err):
			keys = append(keys, 0)
		default:
			return keys, err
		}
	}
	return keys, nil
}

func (h *laneHost) StorePause() {
	s, sub := h.shard, h.sub
	s.config.Logger.WarnLimited("a sink answered 410 Gone, so its subscription is paused", "subscription", sub.ID)
	h.noteLocked(sysevents.SubscriptionPaused, 0, lane.ReasonGone)
	s.helpers.Go(func() {
		for alive := true; alive; alive = background.Sleep(s.ctx, background.RetryPause) {
			err := s.storePause(sub)
			if err == nil {
				return
			}
			s.config.Logger.Failure(s.engine, "a subscription's pause could not be stored", err, "subscription", sub.ID)
			h.input(func(now int64) { h.lane().NoteError("its pause could not be stored: "+err.Error(), now) })
		}
	})
}

// storePause does nothing if the subscription was resumed, deleted or made anew since the given revision. It goes on
// while the shard stops, so that the next owner finds the pause.
func (s *Shard) storePause(sub *catalog.Subscription) error {
	ctx, cancel := context.WithTimeout(s.engine, lastWriteTimeout)
	defer cancel()
	err := s.config.Catalog.ChangeSubscription(ctx, sub.ID, func(r *catalog.SubscriptionRecord) error {
		if r.UID != sub.UID || r.Resumes != sub.Resumes {
			return refusal.ErrPrecondition
		}
		r.Pause(lane.ReasonGone, time.Now())
		return nil
	})
	if errors.Is(err, refusal.ErrPrecondition) || errors.Is(err, refusal.ErrNotFound) {
		return nil
	}
	return err
}

// hostOfLocked returns nil for a lane that was removed.
func (s *Shard) hostOfLocked(l *lane.Lane) *laneHost { return s.hosts[store.ID(l.ID())] }
