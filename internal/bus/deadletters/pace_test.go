package deadletters

import (
	"testing"
	"time"
)

func TestPace(t *testing.T) {
	const limit, size, left = 16 << 20, 1 << 10, 5000
	for _, c := range []struct {
		name string
		// The log holds so much. In two seconds others append foreign bytes, and the sink takes delivered events.
		bytes, foreign   int64
		delivered        uint64
		stopped          bool
		queued, redrives int
		letters          int
		stuck            bool
	}{
		{name: "an empty log that stands still takes all", letters: batchLetters, queued: 3000},
		{name: "also for a paused subscription", stopped: true, queued: 3000, letters: batchLetters, stuck: true},
		{name: "a log with room but little time takes a quarter of its lifetime's work", foreign: 2 << 20, delivered: 20, queued: 10, letters: 30},
		{name: "a full log takes a second's work", bytes: limit, delivered: 200, queued: 40, letters: 60},
		{name: "or less if it turns over quickly", bytes: limit, foreign: limit, delivered: 200, queued: 40, letters: 10},
		{name: "a sink that has shown nothing gets a few", bytes: limit, letters: minQueued},
		{name: "a paused subscription gets its share of a full log", bytes: limit, stopped: true, queued: 4000, letters: 96, stuck: true},
		{name: "which redrives split", bytes: limit, stopped: true, queued: 2000, redrives: 1, letters: 48, stuck: true},
		{name: "and no more", bytes: limit, stopped: true, queued: 5000, stuck: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var p pace
			s := sample{at: time.Unix(0, 0), Progress: Progress{Sending: !c.stopped}, bytes: c.bytes, limit: limit, age: time.Second, redrives: 1 + c.redrives}
			p.observe(s)
			s.at, s.foreign, s.Delivered, s.Open, s.Queued = time.Unix(2, 0), c.foreign, c.delivered, c.queued, c.queued
			p.observe(s)
			letters, _ := p.allowance(left, size)
			equal(t, "letters", letters, c.letters)
			equal(t, "stuck", p.stuck(), c.stuck)
		})
	}
}

func TestAFastRedriveTurnsALogOverOnlySoFast(t *testing.T) {
	const limit = 1 << 20
	var p pace
	sent := 0
	for ms := int64(0); ms <= 2*minTurnover.Milliseconds(); ms += 25 {
		p.observe(sample{at: time.UnixMilli(ms), Progress: Progress{Sending: true, Delivered: uint64(ms) * 1000}, bytes: limit, limit: limit, redrives: 1})
		// Even a letter that is larger than the share goes, and is paid for afterwards.
		if _, bytes := p.allowance(100, limit/2); bytes > 0 {
			p.appended(limit / 2)
			sent += limit / 2
		}
	}
	between(t, "bytes in two turnovers", sent, 2*limit, 3*limit)
}
