package shard

import (
	"context"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// whyNotInLog says why matches are lost whose events cannot be loaded.
const whyNotInLog = "the log no longer has them"

// An attempt is a lane.Attempt on its way through the dispatcher. Its goroutine holds no lock until it settles.
type attempt struct {
	host    *laneHost
	taken   *lane.Attempt
	plan    *dispatch.Plan
	speed   lane.Speed
	opens   bool // opens is set for a tenant's attempt that will probably open a connection.
	socket  fair.Grant
	context attemptContext

	// The shard's mu guards these. round is nil unless the router waits for the attempt. evicted is set when it was
	// cut short because the log must give up its event.
	round   *throttleRound
	evicted bool
}

func (h *laneHost) StartAttempt(offer lane.Offer) bool {
	s := h.shard
	if s.sending.Err() != nil || offer.Replayed() && s.dead.HoldsReplay(h.uid()) {
		return false
	}
	if h.plan.Pull {
		h.startFetchLocked(offer)
		return true
	}
	may, opens := h.mayStartLocked(offer.InFlight())
	if !may {
		return false
	}
	socket, ok := h.acquireSocketLocked(offer)
	if !ok {
		return false
	}
	h.dials.noteStart(opens)
	a := &attempt{host: h, plan: h.plan, speed: offer.Speed(), opens: opens, socket: socket, context: s.contexts.take(s.sending)}
	if h.awaitsPump && offer.InFlight() == 0 {
		a.round = s.throttle.join(offer.LastTook())
	}
	a.taken = offer.Take()
	s.inFlight[a] = struct{}{}
	s.helpers.Add(1)
	s.config.Dispatcher.Go(a)
	return true
}

// Do carries the attempt out, and settles it.
func (a *attempt) Do() {
	s := a.host.shard
	defer s.helpers.Done()
	response := s.config.Dispatcher.Run(a.context.ctx, dispatch.Task{Plan: a.plan, Parts: a.taken.Parts, Speed: a.speed, Caller: a})
	a.socket.Release()
	a.host.input(func(now int64) { a.settleLocked(response, now) })
}

// Item, StillWanted and MaySend make the attempt a dispatch.Caller.

func (a *attempt) Item(ctx context.Context, p resource.Position) (store.Item, error) {
	return a.host.shard.config.Log.ItemFor(ctx, a.plan.Owner, p)
}

func (a *attempt) StillWanted() bool {
	s := a.host.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	return a.host.lane().Wants(a.taken, now())
}

func (a *attempt) MaySend() bool { return a.host.shard.config.Lease.Valid() }

func (a *attempt) settleLocked(response dispatch.Response, now int64) {
	h, s := a.host, a.host.shard
	delete(s.inFlight, a)
	s.contexts.put(a.context)
	s.throttle.leave(a.round)
	h.graceUsed = a.evicted

	wasDown := h.lane().SinkDown()
	loss := h.lane().Settle(a.taken, response.Answer, now)
	s.wakeHandoverLocked()
	if h.lane().Removed() {
		return
	}
	for _, part := range a.taken.Parts {
		a.reportLocked(part, response, now)
	}
	h.reportLossLocked(loss, whyNotInLog)
	sent := slices.ContainsFunc(a.taken.Parts, func(part lane.Part) bool { return part.Result == lane.Sent })
	if a.plan.Owner.Tenant != 0 {
		h.dials.noteEnd(a.opens, sent, response.Answer, time.Now())
	}
	if sent {
		h.reportHealthLocked(wasDown, response, now)
	}
}
