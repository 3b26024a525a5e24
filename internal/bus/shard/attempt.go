package shard

import (
	"context"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A socketWait is a lane's place in the queue for a socket.
type socketWait struct {
	class  fair.Class
	ticket *fair.Ticket
	// granted is the socket, while the lane is being pumped to take it.
	granted fair.Grant
}

// An attempt is a lane.Attempt on its way through the dispatcher. Its goroutine holds no lock until it settles.
type attempt struct {
	host    *laneHost
	taken   *lane.Attempt
	plan    *dispatch.Plan
	speed   lane.Speed
	opens   bool // It is a tenant's, and probably opens a connection.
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

func (h *laneHost) acquireSocketLocked(offer lane.Offer) (fair.Grant, bool) {
	sockets, request := h.shard.config.Sockets, h.plan.SocketRequest(offer.Speed(), offer.InFlight())
	switch wait := h.socketWait; {
	case wait == nil:
	case wait.granted.Amount() > 0:
		h.socketWait = nil
		return wait.granted, true
	case wait.class == request.Class:
		return fair.Grant{}, false
	default:
		// If this is too late, socketFreed turns the socket down.
		wait.ticket.Cancel()
		h.socketWait = nil
	}
	socket, ok := sockets.TryTake(request)
	if ok {
		return socket, true
	}
	wait := &socketWait{class: request.Class}
	socket, wait.ticket = sockets.TakeOrQueue(request, func(freed fair.Grant) bool { return h.socketFreed(wait, freed) })
	if wait.ticket != nil {
		h.socketWait = wait
	}
	return socket, wait.ticket == nil
}

// socketFreed reports whether the lane still wanted the socket that it had queued for.
func (h *laneHost) socketFreed(wait *socketWait, socket fair.Grant) (taken bool) {
	s := h.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.socketWait != wait {
		return false
	}
	wait.granted = socket
	s.pumpLocked(h.lane(), now())
	taken = h.socketWait != wait
	if !taken {
		h.socketWait = nil
	}
	return taken
}

// Do carries the attempt out, and settles it.
func (a *attempt) Do() {
	s := a.host.shard
	defer s.helpers.Done()
	response := s.config.Dispatcher.Run(a.context.ctx, dispatch.Task{Plan: a.plan, Parts: a.taken.Parts, Speed: a.speed, Owner: a})
	a.socket.Release()
	a.host.input(func(now int64) { a.settleLocked(response, now) })
}

// Item, StillWanted and MaySend make the attempt a dispatch.Owner.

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
	h.reportLossLocked(loss, "the log no longer has them")
	sent := slices.ContainsFunc(a.taken.Parts, func(part lane.Part) bool { return part.Result == lane.Sent })
	if a.plan.Owner.Tenant != 0 {
		h.dials.noteEnd(a.opens, sent, response.Answer, time.Now())
	}
	if sent {
		h.reportHealthLocked(wasDown, response, now)
	}
}

// reportLocked puts what became of one event into the counters and the attempt log.
func (a *attempt) reportLocked(part lane.Part, response dispatch.Response, now int64) {
	s := a.host.shard
	record := resource.Attempt{Position: part.Entry.Known(), Attempt: int(part.Entry.Attempts) + 1, Outcome: resource.Failed}
	switch {
	case part.Result == lane.Sent:
		record.Status, record.Error, record.Excerpt = int(response.Code), response.Error, response.Excerpt
		record.DurationMS = float64(response.Duration.Microseconds()) / 1000
		if response.Verdict == lane.Done {
			record.Outcome = resource.Delivered
			a.host.noteDeliveredLocked(part.Entry)
		} else {
			s.config.Counters.Failed.Add(1)
		}
	case part.Result == lane.Dropped:
		record.Outcome = resource.Dropped
		s.config.Counters.Dropped.Add(1)
	case part.Result == lane.TransformFailed:
		record.Error = part.Detail
	case part.Result == lane.Untried && a.evicted && response.Error != "":
		record.Error = "cut short, because the log is at its size limit"
	case part.Result == lane.Unreadable:
		a.host.reportStallLocked(part.Detail)
		return
	default:
		return
	}
	record.Time = millis.Time(now - int64(record.DurationMS))
	s.attemptLog.Add(store.Attempt{Subscription: a.host.uid(), Attempt: record})
}

// SaveAttempts writes the attempts that are still in memory to the attempt log. A gap there loses no event, so a
// failure is only logged.
func (s *Shard) SaveAttempts(ctx context.Context) {
	s.savingAttempts.Lock()
	defer s.savingAttempts.Unlock()
	s.mu.Lock()
	pages := s.attemptLog
	s.attemptLog = store.AttemptPages{}
	s.mu.Unlock()
	err := s.config.Store.SaveAttempts(context.WithoutCancel(ctx), s.config.ID, pages)
	s.warn(s.engine, "the attempt log could not be written, and has a gap", err)
}

// maxSpareContexts is about how many attempts are in flight in a busy shard with quick sinks.
const maxSpareContexts = 512

// An attemptContext lets one attempt be cut short. One that is used again is cancelled only under the shard's mu.
type attemptContext struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// attemptContexts keeps those that were not cancelled for the next attempts, since a new context and what waits on
// it are five allocations.
type attemptContexts struct{ spare []attemptContext }

func (cs *attemptContexts) take(parent context.Context) (c attemptContext) {
	if last := len(cs.spare) - 1; last >= 0 {
		c, cs.spare = cs.spare[last], cs.spare[:last]
	} else {
		c.ctx, c.cancel = context.WithCancel(parent)
	}
	return c
}

func (cs *attemptContexts) put(c attemptContext) {
	if c.ctx.Err() == nil && len(cs.spare) < maxSpareContexts {
		cs.spare = append(cs.spare, c)
	} else {
		c.cancel()
	}
}
