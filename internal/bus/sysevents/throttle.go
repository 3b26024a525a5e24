package sysevents

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// quietTime is how long after a report of trouble the next of its kind and subject waits.
	quietTime = time.Minute
	// repeatsPerSecond bounds those later reports together, so that thousands of subscriptions which keep failing do not
	// push the audit trail out of its log. Each then waits longer, and has a higher count.
	repeatsPerSecond = 4
	repeatsAtOnce    = 100
)

// A throttle lets the first report of some trouble through, and sums up those that follow. It has no lock and no clock.
type throttle struct {
	quiet map[topic]*quietSpell
	// ending has the spells in the order in which they end.
	ending  []*quietSpell
	repeats *rate.Limiter
}

func newThrottle() throttle {
	return throttle{quiet: map[topic]*quietSpell{}, repeats: rate.NewLimiter(repeatsPerSecond, repeatsAtOnce)}
}

type topic struct {
	Type
	Subject
}

type quietSpell struct {
	topic
	until time.Time
	// count sums up the reports that have come since the spell began, and detail is that of the last.
	count  uint64
	detail string
}

// admit reports whether r is to be stored now. One without a count is a change of state, which would no longer be true
// if it were held back.
func (t *throttle) admit(r Report, now time.Time) bool {
	switch spell := t.quiet[topic{r.Type, r.Subject}]; {
	case r.Count == 0:
	case spell == nil:
		t.begin(topic{r.Type, r.Subject}, now)
	default:
		spell.count, spell.detail = spell.count+r.Count, r.Detail
		return false
	}
	return true
}

func (t *throttle) begin(about topic, now time.Time) {
	spell := &quietSpell{topic: about, until: now.Add(quietTime)}
	t.quiet[about], t.ending = spell, append(t.ending, spell)
}

// release returns the reports that were held back, and are due.
func (t *throttle) release(now time.Time) (due []Report) {
	for len(t.ending) > 0 && !now.Before(t.ending[0].until) {
		spell := t.ending[0]
		if spell.count > 0 && !t.repeats.AllowN(now, 1) {
			break
		}
		t.ending[0], t.ending = nil, t.ending[1:]
		delete(t.quiet, spell.topic)
		if spell.count > 0 {
			due = append(due, spell.report())
			t.begin(spell.topic, now)
		}
	}
	return due
}

// releaseAll is for a stop.
func (t *throttle) releaseAll() (due []Report) {
	for _, spell := range t.ending {
		if spell.count > 0 {
			due = append(due, spell.report())
		}
	}
	*t = newThrottle()
	return due
}

func (s *quietSpell) report() Report {
	return Report{Type: s.Type, Subject: s.Subject, Count: s.count, Detail: s.detail}
}
