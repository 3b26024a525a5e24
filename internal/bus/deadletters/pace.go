package deadletters

import (
	"math"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// A redriven event is to be delivered within this part of the time that it will stay in the log.
	lifetimeParts = 4
	// The events that all redrives to a bus have waiting may take this part of its log.
	shareParts = 4

	// Redrives together turn a log over no faster than minTurnover, so that they do not evict what others are about to
	// deliver. In a log that is turning over, each keeps only tightQueue of its sink's work waiting, which outlasts none
	// of that.
	minTurnover = 4 * time.Second
	tightQueue  = minTurnover / lifetimeParts

	// A sink is taken to manage assumedRate events a second, and to need minQueued waiting, until it shows more.
	assumedRate = 1
	minQueued   = 4
	// A subscription that does not send gets all its letters if the log has room, and keeps them for ampleLifetime.
	ampleLifetime = time.Minute

	// Rates are measured over the last rateSpan. The log's growth is known after growthSpan, and before that is taken
	// to be as it has been. A log that is older than settledAge is also taken never to grow more slowly than that.
	rateSpan   = 5 * time.Second
	growthSpan = time.Second
	settledAge = time.Minute

	// A redrive ends when it has been able to do nothing for so long.
	sendingPatience = 30 * time.Second
	stoppedPatience = growthSpan + growthSpan/4
)

// Progress is what a redrive knows of its subscription.
type Progress struct {
	// Sending is false while the subscription is paused, or its sink is down or has asked for a pause.
	Sending bool
	// Open counts the matches that are due and have not ended, and Queued those of them that wait for their turn.
	Open, Queued int
	Delivered    uint64
	// Routed is the position before which those counts cover the log.
	Routed resource.Position
}

// A sample is how things stood at one time.
type sample struct {
	at time.Time
	Progress
	// The log holds bytes, the oldest of which have that age, and is trimmed above limit.
	bytes, limit int64
	age          time.Duration
	// foreign is how much others have appended since the redrive began, and redrives counts those under way.
	foreign  int64
	redrives int
}

// A pace decides how much a redrive may append. It has no clock, and does no I/O.
type pace struct {
	// samples covers the last rateSpan.
	samples []sample
	// ahead is the shortest that the subscription's queue has been: what the redrive has not put there.
	ahead int
	// credit is the bytes that may be appended to a log that is turning over.
	credit float64
	// movedAt is when the redrive last appended, or the queue ahead of it shrank.
	movedAt time.Time
}

func (p *pace) observe(s sample) {
	if len(p.samples) == 0 {
		p.samples, p.ahead, p.credit, p.movedAt = []sample{s}, s.Queued, s.share(), s.at
	}
	earned := s.at.Sub(p.last().at).Seconds() / minTurnover.Seconds() * float64(s.limit) / float64(s.redrives)
	p.credit = min(p.credit+earned, s.share())
	if s.Queued < p.ahead {
		p.ahead, p.movedAt = s.Queued, s.at
	}
	p.samples = append(p.samples, s)
	for s.at.Sub(p.samples[1].at) > rateSpan {
		p.samples = p.samples[1:]
	}
}

func (s sample) share() float64 { return float64(s.limit) / shareParts / float64(s.redrives) }

func (p *pace) last() sample { return p.samples[len(p.samples)-1] }

// rates returns the events a second that the sink takes, and how many seconds an event that is appended now will stay in
// the log. That is infinite if nobody else appends.
func (p *pace) rates() (rate, lifetime float64) {
	first, s := p.samples[0], p.last()
	span := s.at.Sub(first.at)
	seconds := max(span, time.Millisecond).Seconds()
	growth := float64(s.foreign-first.foreign) / seconds
	if span < growthSpan || s.age > settledAge {
		growth = max(growth, float64(s.bytes)/max(s.age, growthSpan).Seconds())
	}
	// The count goes back when the shard's owner dies.
	delivered := s.Delivered - min(first.Delivered, s.Delivered)
	return max(float64(delivered)/seconds, assumedRate), float64(s.limit) / growth
}

// allowance returns how many letters and bytes may be appended now, when so many of about that size are left.
func (p *pace) allowance(left, size int) (letters, bytes int) {
	s := p.last()
	rate, lifetime := p.rates()
	roomy := s.bytes+int64(left)*int64(size) <= s.limit-s.limit/shareParts
	inTime := max(rate*lifetime/lifetimeParts, minQueued) - float64(s.Queued)
	share := max(s.share()/float64(size), 1)

	var room float64
	switch {
	case roomy && s.Sending:
		room = inTime
	case roomy && lifetime >= ampleLifetime.Seconds():
		room = math.Inf(1)
	case s.Sending:
		room = min(inTime, max(rate*tightQueue.Seconds(), minQueued)-float64(s.Queued-p.ahead), share-float64(s.Open-p.ahead))
	default:
		room = share - float64(s.Open)
	}
	bytes = batchBytes
	if !roomy {
		bytes = min(bytes, int(p.credit))
	}
	return int(max(min(room, batchLetters), 0)), max(bytes, 0)
}

func (p *pace) appended(bytes int) {
	p.credit, p.movedAt = max(p.credit-float64(bytes), -float64(bytes)), p.last().at
}

// stuck reports whether the redrive should leave the rest.
func (p *pace) stuck() bool {
	s, patience := p.last(), stoppedPatience
	if s.Sending {
		patience = sendingPatience
	}
	return s.at.Sub(p.movedAt) > patience && p.credit >= 1
}
