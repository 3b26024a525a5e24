package sysevents

import "time"

// quietTime is how long after a report of trouble the next of its kind and subject waits.
const quietTime = time.Minute

// A throttle lets the first report of some trouble through, and sums up those that follow. It has no lock and no clock.
type throttle struct {
	quiet map[topic]*quietSpell
	// ending has the spells in the order in which they end.
	ending []*quietSpell
}

type topic struct {
	Type
	Subject
}

type quietSpell struct {
	topic
	until time.Time
	// held is set if a report has come since the spell began. It is the last one, with the count of all.
	held *Report
}

// admit reports whether r is to be stored now.
func (t *throttle) admit(r Report, now time.Time) bool {
	if r.Type == SubscriptionRecovered {
		// If nobody was told that the sink went down again, nobody needs to hear that it is back.
		spell := t.quiet[topic{SubscriptionDown, r.Subject}]
		if spell == nil || spell.held == nil {
			return true
		}
		spell.held = nil
		return false
	}
	spell := t.quiet[topic{r.Type, r.Subject}]
	switch {
	case spell == nil:
		t.begin(topic{r.Type, r.Subject}, now)
		return true
	case spell.held == nil:
		spell.held = new(r)
	default:
		spell.held.Count, spell.held.Detail = spell.held.Count+r.Count, r.Detail
	}
	return false
}

func (t *throttle) begin(about topic, now time.Time) {
	if t.quiet == nil {
		t.quiet = map[topic]*quietSpell{}
	}
	spell := &quietSpell{topic: about, until: now.Add(quietTime)}
	t.quiet[about], t.ending = spell, append(t.ending, spell)
}

// release returns the reports that were held in the spells which have ended by now.
func (t *throttle) release(now time.Time) (due []Report) {
	for len(t.ending) > 0 && !now.Before(t.ending[0].until) {
		spell := t.ending[0]
		t.ending[0], t.ending = nil, t.ending[1:]
		delete(t.quiet, spell.topic)
		if spell.held != nil {
			due = append(due, *spell.held)
			t.begin(spell.topic, now)
		}
	}
	return due
}
