package lane_test

import (
	"math"

	"github.com/eventbus/eventbus/internal/bus/lane"
)

// limits is what the promises know of when a lane may send next. Edits, pauses, replays and handovers leave it alone.
type limits struct {
	// silentUntil is the end of the hold that the sink has asked for.
	silentUntil int64

	// allowedRate is what the sink's handshake has allowed, or 0.
	allowedRate float64

	// lastAt is when the last request began, or 0.
	lastAt int64
	// These hold the rate since it was last set: how many requests there were, and the lowest surplus that any had.
	paced         int
	lowestSurplus float64
}

// checkRate holds every stretch of requests to the rate and its burst. A request's surplus is its number less what
// the rate has earned by its time, so a stretch is too long if the surplus grows by more than the burst.
func (p *promises) checkRate(rate float64, now int64) {
	last := p.lastAt
	p.lastAt = now
	if rate == 0 {
		return
	}
	surplus := float64(p.paced) - rate*float64(now-epoch)/1000
	if p.paced == 0 && rate*float64(now-last)/1000 < 1-1e-3 {
		p.violated("sends %d ms after its last request, at a new rate of %g a second", now-last, rate)
	}
	if p.paced == 0 || surplus < p.lowestSurplus {
		p.lowestSurplus = surplus
	}
	p.paced++
	if burst := 1 + math.Floor(rate/100); surplus-p.lowestSurplus+1 > burst+1e-3 {
		p.violated("sends faster than %g a second", rate)
	}
}

// rate is the lower of the subscription's limit and its sink's.
func (l limits) rate(own float64) float64 {
	if own == 0 || l.allowedRate != 0 && l.allowedRate < own {
		return l.allowedRate
	}
	return own
}

func (p *promises) rate() float64 { return p.limits.rate(p.of.policy.RateLimit) }

func (p *promises) setAllowedRate(rate float64) {
	was := p.rate()
	p.allowedRate = rate
	if p.rate() != was {
		p.paced = 0
	}
}

// followPolicy comes before a new version. The record has a new rate at once, whatever the journal holds. A commit from
// before it may have been cut without a rate, and then does not have the last request.
func (p *promises) followPolicy(next lane.Policy) {
	old := p.of.policy
	for _, l := range []*limits{&p.limits, &p.cutLimits, &p.committedLimits} {
		was := l.rate(old.RateLimit)
		if next.Sink != old.Sink || !next.Handshake {
			l.allowedRate = 0
		}
		if l.rate(next.RateLimit) == was {
			continue
		}
		l.paced = 0
		if was == 0 && l != &p.limits {
			l.lastAt = 0
		}
	}
}

func (p *promises) endHold() {
	p.silentUntil, p.cutLimits.silentUntil, p.committedLimits.silentUntil = 0, 0, 0
}

// reopened forgets the requests that the journal is not meant to hold: those without a rate, and all in format 1.
func (p *promises) reopened() {
	p.restoreLeases()
	if p.of.world.format1 || p.rate() == 0 {
		p.lastAt, p.paced = 0, 0
	}
}

// clockJumped goes on holding the lane to its rate in real time after a jump back. One forward may let a request go early.
func (p *promises) clockJumped(by int64) { p.lastAt, p.paced = p.lastAt+min(by, 0), 0 }
