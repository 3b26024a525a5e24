package lane

import "math"

// paceSlack, in seconds, is the burst that makes up for a timer that fires late.
const paceSlack = 0.01

// pace is a token bucket that holds a lane to its rate limit. It counts from the last request, so that the time of that
// is all that a new rate or a new owner has to know. Its zero value sets no limit.
type pace struct {
	rate float64 // It counts requests a second.
	// lastAt is when the last request began, and spare is the tokens that it left.
	lastAt int64
	spare  float64
}

// setRate puts the next request one interval of the new rate after the last, so that no edit buys an extra one.
func (p *pace) setRate(rate float64) {
	if rate != p.rate {
		p.rate, p.spare = rate, 0
	}
}

func (p *pace) tokens(now int64) float64 {
	burst := 1 + math.Floor(p.rate*paceSlack)
	return min(p.spare+float64(now-p.lastAt)*p.rate/1000, burst)
}

// nextAt returns when there will be a token.
func (p *pace) nextAt(now int64) int64 {
	if p.rate == 0 {
		return now
	}
	// The tolerance keeps a rounding error from costing a whole millisecond.
	const tolerance = 1e-6
	return max(p.lastAt+int64(math.Ceil((1-p.spare)/p.rate*1000-tolerance)), now)
}

// limit returns how many of the wanted tokens there are, once nextAt has come.
func (p *pace) limit(wanted int, now int64) int {
	if p.rate == 0 {
		return wanted
	}
	return min(wanted, max(int(p.tokens(now)), 1))
}

func (p *pace) take(tokens int, now int64) {
	if p.rate != 0 {
		p.spare = p.tokens(now) - float64(tokens)
	}
	p.lastAt = now
}

// rate is the lower of the lane's own limit and the one that its sink has allowed.
func (l *Lane) rate() float64 {
	if own, allowed := l.policy.RateLimit, l.progress.AllowedRate; allowed > 0 && (own == 0 || allowed < own) {
		return allowed
	}
	return l.policy.RateLimit
}

func (l *Lane) followRate() {
	l.pace.setRate(l.rate())
	l.notePace()
}

func (l *Lane) setAllowedRate(rate float64) {
	if rate != l.progress.AllowedRate {
		l.progress.AllowedRate = rate
		l.touch()
	}
}

// sinkAllowed is told of a handshake that has succeeded.
func (l *Lane) sinkAllowed(rate float64, now int64) {
	if !l.allowed {
		// The first request went out after the handshake, and so later than its attempt began.
		l.allowed, l.pace.lastAt = true, now
	}
	l.setAllowedRate(rate)
	l.followRate()
}

// notePace follows each request and each new version. The lane's record is written for every answer anyway, and a commit
// takes all that has changed, so this adds no write to a lane that is busy.
func (l *Lane) notePace() {
	var lastAt int64
	if l.pace.rate != 0 && l.set.format2 {
		lastAt = l.pace.lastAt
	}
	if lastAt != l.progress.LastRequestAt {
		l.progress.LastRequestAt = lastAt
		l.touch()
	}
}

// followClock moves a last request that lies ahead to the present. The clock has then jumped back, or the last owner's
// was fast, and that must cost no more than one interval.
func (l *Lane) followClock(now int64) {
	if l.pace.lastAt > now {
		l.pace.lastAt = now
		l.notePace()
	}
}
