//go:build unix && !race

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/pkg/client"
)

// This file judges what workers have seen. A worker knows only that the bus acted at some time between a request and
// its answer, and without an answer not even that. So each rule fails only if no such times can explain the history.

// clockSlack allows for the bus's clock, which counts whole milliseconds and is read anew by each process.
const clockSlack = 10 * time.Millisecond

type verb string

const (
	ack     verb = "ack"
	reject  verb = "reject"
	release verb = "release"
	extend  verb = "extend"
)

// final reports whether the verb ends the event, and not only the lease.
func (v verb) final() bool { return v == ack || v == reject }

type verdict string

const (
	succeeded verdict = "succeeded"
	failed    verdict = "failed"
	// unknown is for a request that got no answer, or a 503. It may have taken effect, or may yet.
	unknown verdict = "unknown"
)

// A settlement is one request that named a receipt.
type settlement struct {
	verb           verb
	after          time.Duration // the lease of an extend, or the delay of a release
	sent, answered time.Time
	verdict        verdict
}

// A lease is what its worker knows of it.
type lease struct {
	client.Message
	length time.Duration
	// It began between these two.
	earliest, received time.Time
	// Each settlement was sent after the one before had returned.
	settlements []settlement
}

func (l *lease) String() string {
	const clock = "15:04:05.000"
	var text strings.Builder
	fmt.Fprintf(&text, "\n\t%s, attempt %d, receipt %s: leased for %s between %s and %s",
		l.Event.ID(), l.Attempt, l.Receipt, l.length, l.earliest.Format(clock), l.received.Format(clock))
	for _, s := range l.settlements {
		fmt.Fprintf(&text, "\n\t\t%s (%s) between %s and %s: %s", s.verb, s.after, s.sent.Format(clock), s.answered.Format(clock), s.verdict)
	}
	return text.String()
}

// heldUntil returns the earliest time at which the lease can have ended, going by its first n settlements.
func (l *lease) heldUntil(n int) time.Time {
	until := l.earliest.Add(l.length - clockSlack)
	for _, s := range l.settlements[:n] {
		end := s.sent
		if s.verb == extend {
			end = end.Add(s.after - clockSlack)
		}
		switch {
		case s.verdict == succeeded && s.verb != extend:
			return end
		case s.verdict == succeeded, s.verdict == unknown && end.Before(until):
			until = end
		}
	}
	return until
}

func (l *lease) lastHeardOf() time.Time {
	if n := len(l.settlements); n > 0 {
		return l.settlements[n-1].answered
	}
	return l.received
}

// A crash is the time during which a replica lost what it had not yet saved.
type crash struct{ from, to time.Time }

type crashes []crash

func (c crashes) between(from, to time.Time) bool {
	return slices.ContainsFunc(c, func(c crash) bool { return !c.to.Before(from) && !c.from.After(to) })
}

// around reports whether a crash can have made the bus forget something of one lease, in dealing with the other.
func (c crashes) around(a, b *lease) bool {
	times := []time.Time{a.earliest, b.earliest, a.lastHeardOf(), b.lastHeardOf()}
	return c.between(slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare))
}

// A history is all that the workers of one subscription have seen.
type history struct {
	leases  map[string][]*lease // by the event's id
	crashes crashes
}

// mayHaveWorked allows for an owner that took a settlement and crashed before it answered. Its successor is then asked
// the same, and says that the receipt has failed.
func (h history) mayHaveWorked(s settlement) bool {
	return s.verdict != failed || h.crashes.between(s.sent, s.answered)
}

// endedAt returns the earliest time at which a worker can have ended an event, if any can have.
func (h history) endedAt(id string) (at time.Time, ended bool) {
	for _, l := range h.leases[id] {
		for _, s := range l.settlements {
			if s.verb.final() && h.mayHaveWorked(s) && (!ended || s.sent.Before(at)) {
				at, ended = s.sent, true
			}
		}
	}
	return at, ended
}

// checkLeases holds each event's leases to the rules.
func (h history) checkLeases() error {
	receipts := map[string]*lease{}
	for _, id := range slices.Sorted(maps.Keys(h.leases)) {
		for _, l := range h.leases[id] {
			if other := receipts[l.Receipt]; other != nil {
				return fmt.Errorf("two leases have one receipt:%s%s", other, l)
			}
			receipts[l.Receipt] = l
			if err := h.checkVerdicts(l); err != nil {
				return fmt.Errorf("%w:%s", err, l)
			}
			for _, other := range h.leases[id] {
				if err := h.checkPair(l, other); err != nil {
					return fmt.Errorf("%w:%s%s", err, l, other)
				}
			}
		}
	}
	return nil
}

// checkVerdicts demands that a receipt works for as long as its lease runs, and settles it only once.
func (h history) checkVerdicts(l *lease) error {
	for n, s := range l.settlements {
		if s.verdict == failed && s.answered.Before(l.heldUntil(n)) && !h.crashes.between(l.earliest, s.answered) {
			return fmt.Errorf("a running lease refused its worker's %s", s.verb)
		}
		for _, before := range l.settlements[:n] {
			settled := before.verdict == succeeded && before.verb != extend
			if settled && s.verdict == succeeded && !h.crashes.between(before.sent, s.answered) {
				return fmt.Errorf("a receipt that was settled took a further %s", s.verb)
			}
		}
	}
	return nil
}

// checkPair judges two leases of one event, if the first is known to be the earlier.
func (h history) checkPair(first, second *lease) error {
	remembered := !h.crashes.around(first, second)
	if first == second || !first.received.Before(second.earliest) && (!remembered || first.Attempt > second.Attempt) {
		return nil
	}
	for _, s := range first.settlements {
		switch {
		case s.verdict != succeeded:
		// A crash brings an old lease back only if it also undoes the later one.
		case s.sent.After(second.received) && !h.crashes.between(second.earliest, s.answered):
			return fmt.Errorf("a stale receipt's %s succeeded", s.verb)
		case !remembered:
		case s.verb.final():
			return fmt.Errorf("an event was repeated after its %s", s.verb)
		case s.verb == release && second.received.Before(s.sent.Add(s.after-clockSlack)):
			return fmt.Errorf("an event came back before its delay of %s", s.after)
		}
	}
	switch {
	case !remembered:
		return nil
	case second.received.Before(first.heldUntil(len(first.settlements))):
		return fmt.Errorf("two workers held the event %s at once", first.Event.ID())
	}
	return expect(first.Attempt < second.Attempt, "an attempt was not counted")
}

// checkOrder demands that an event goes out only when the one before it of its key is settled. It leaves out events that
// were not accepted, which may have been stored at any later time.
func (h history) checkOrder(sent map[string]*record) error {
	latest := map[string]string{}
	for _, r := range slices.SortedFunc(maps.Values(sent), func(a, b *record) int { return cmp.Compare(a.number, b.number) }) {
		if !r.accepted {
			continue
		}
		before := latest[r.Subject]
		latest[r.Subject] = r.ID
		if before == "" {
			continue
		}
		endedAt, ended := h.endedAt(before)
		for _, l := range h.leases[r.ID] {
			// Not even a crash may let an event overtake. It may only bring back the earlier one, after this.
			overtook := !ended || l.received.Before(endedAt)
			overlaps := slices.ContainsFunc(h.leases[before], func(earlier *lease) bool {
				return l.received.Before(earlier.heldUntil(len(earlier.settlements))) && !h.crashes.around(earlier, l)
			})
			if overtook || overlaps {
				return fmt.Errorf("%s went out before %s of the same key was settled:%s%s", r.ID, before, h.leases[before], l)
			}
		}
	}
	return nil
}

// repeats counts the events that workers have ended more than once.
func (h history) repeats() (count int) {
	for _, leases := range h.leases {
		ends := 0
		for _, l := range leases {
			if slices.ContainsFunc(l.settlements, func(s settlement) bool { return s.verb.final() && s.verdict == succeeded }) {
				ends++
			}
		}
		count += max(ends-1, 0)
	}
	return count
}

// unseen counts the attempts whose answers reached no worker.
func (h history) unseen() (count int) {
	for _, leases := range h.leases {
		last := slices.MaxFunc(leases, func(a, b *lease) int { return cmp.Compare(a.Attempt, b.Attempt) })
		count += max(last.Attempt-len(leases), 0)
	}
	return count
}
