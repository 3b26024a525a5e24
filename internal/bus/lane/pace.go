package lane

import "math"

// paceSlack, in seconds, is the burst that makes up for a timer that fires late.
const paceSlack = 0.01

// pace is a token bucket that holds a lane to its rate limit. Its zero value sets no limit.
type pace struct {
	rate   float64 // It counts requests a second.
	tokens float64
	filled int64 // It is the time up to which tokens has been refilled.
}

func (p *pace) burst() float64 { return 1 + math.Floor(p.rate*paceSlack) }

// setRate leaves the bucket alone if the rate stays, so that editing a subscription buys it no extra request.
func (p *pace) setRate(rate float64, now int64) {
	if rate != p.rate {
		p.rate, p.filled = rate, now
		p.tokens = p.burst()
	}
}

// refill adds nothing when the wall clock has jumped back.
func (p *pace) refill(now int64) {
	p.tokens = min(p.tokens+float64(max(now-p.filled, 0))*p.rate/1000, p.burst())
	p.filled = now
}

// nextAt returns when there will be a token.
func (p *pace) nextAt(now int64) int64 {
	if p.rate == 0 {
		return now
	}
	p.refill(now)
	// The tolerance keeps a rounding error from costing a whole millisecond.
	const tolerance = 1e-6
	return now + int64(max(math.Ceil((1-p.tokens)/p.rate*1000-tolerance), 0))
}

func (p *pace) take(now int64) {
	if p.rate != 0 {
		p.refill(now)
		p.tokens--
	}
}
