package shard

import (
	"context"
	"runtime"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/millis"
)

const (
	// roundLength, in milliseconds, is the longest that requests can hold the router.
	roundLength     = 50
	requestsPerCore = 64
)

// A routerThrottle keeps the router from running ahead when the processor is what limits delivery. It would open
// thousands of connections and push their events out of the cache, and deliver nothing sooner. So the router lets the
// requests that it has just started be answered first, and leaves the next events in the log. Only a lane's first
// request counts, only if its sink has been quick, and only within its round: a sink that hangs cannot hold the router
// for longer. The shard's mu guards it.
type routerThrottle struct {
	round      *throttleRound
	belowLimit background.Signal
}

// A throttleRound counts the requests that the router has started lately and that have no answer yet.
type throttleRound struct {
	began           int64
	inFlight, limit int
}

func newRouterThrottle() routerThrottle {
	return routerThrottle{round: &throttleRound{}, belowLimit: background.NewSignal()}
}

// join counts a request of a lane whose last one took so long. It returns what to pass to leave.
func (t *routerThrottle) join(lastTook int64) *throttleRound {
	if lastTook >= roundLength {
		return nil
	}
	t.round.inFlight++
	return t.round
}

func (t *routerThrottle) leave(round *throttleRound) {
	if round == nil {
		return
	}
	round.inFlight--
	if round.inFlight == round.limit-1 {
		t.belowLimit.Raise()
	}
}

// holdFor returns how long the router must wait at most, or 0 if it may go on.
func (t *routerThrottle) holdFor(now int64) int64 {
	left := t.round.began + roundLength - now
	// More than a round is left only if the wall clock has jumped back.
	if left <= 0 || left > roundLength {
		t.round = &throttleRound{began: now, limit: requestsPerCore * runtime.GOMAXPROCS(0)}
	}
	if t.round.inFlight < t.round.limit {
		return 0
	}
	return left
}

func (s *Shard) awaitThrottle(ctx context.Context) {
	for {
		s.mu.Lock()
		hold := s.throttle.holdFor(now())
		s.mu.Unlock()
		if hold == 0 || !s.throttle.belowLimit.Wait(ctx, millis.Duration(hold)) {
			return
		}
	}
}
