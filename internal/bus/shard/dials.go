package shard

import (
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
)

// Opening a connection costs the processor many times what a request on an open one does. A tenant whose hundred sinks
// hang would open thousands in a moment, and again after each timeout, so its lanes take turns at that.

// forgetConnectionsAfter is the time by which the sender has closed a lane's idle connections.
const forgetConnectionsAfter = time.Minute

// dials is what a tenant's lane knows of its connections. The shard's mu guards it.
type dials struct {
	// open is how many it probably has: one for each request that had to open one and was answered. opening counts such
	// requests that are in flight.
	open, opening int
	answered      time.Time
	// turn is when it may open another, or zero if it has not asked. So each lane has at most one place in the queue.
	turn time.Time
}

// mayStart reports whether a request may begin beside so many others, and whether that will open a connection. reserve
// returns the wait for a turn.
func (d *dials) mayStart(inFlight int, now time.Time, reserve func() time.Duration) (may, opens bool) {
	if inFlight == 0 && now.Sub(d.answered) > forgetConnectionsAfter {
		d.open = 0
	}
	if inFlight-d.opening < d.open {
		return true, false
	}
	if d.turn.IsZero() {
		d.turn = now.Add(reserve())
	}
	return !now.Before(d.turn), true
}

func (d *dials) noteStart(opens bool) {
	if opens {
		d.turn = time.Time{}
		d.opening++
	}
}

// noteEnd follows every noteStart. sent is false if no request was made, as when the transformer drops the event.
func (d *dials) noteEnd(opens, sent bool, answer lane.Answer, now time.Time) {
	if opens {
		d.opening--
	}
	switch unanswered := answer.Verdict == lane.Retry && answer.Code == 0; {
	case !sent && opens:
		d.turn = now // The turn was not used.
	case !sent:
	case unanswered:
		d.open = max(d.open-1, 0)
	case opens:
		d.open, d.answered = d.open+1, now
	default:
		d.answered = now
	}
}

// mayStartLocked is mayStart for any lane. If the lane has to wait, it is pumped when its turn has come.
func (h *laneHost) mayStartLocked(inFlight int) (may, opens bool) {
	if h.plan.Owner.Tenant == 0 {
		return true, false
	}
	now := time.Now()
	return h.dials.mayStart(inFlight, now, func() time.Duration {
		wait := h.shard.config.Sockets.ReserveDial(h.plan.Owner, now)
		if wait > 0 {
			time.AfterFunc(wait, func() { h.input(func(int64) {}) })
		}
		return wait
	})
}
