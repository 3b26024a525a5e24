package lane_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
)

// A match is one event that a subscription is owed. Each replay owes it once more.
type match struct {
	pos    resource.Position
	replay uint32
}

// An ending is what became of a match.
type ending uint8

const (
	delivered ending = iota + 1
	dropped
	deadLettered
	carried
	lost
)

// ended is one ending of a match. was is the one before it, for a match that is repeated.
type ended struct {
	match
	how, was ending
}

// promises watches one subscriber from outside, and reports a violation as soon as its lane breaks a promise. It
// shares no code with the lane.
type promises struct {
	of      *subscriber
	replays []lane.Replay

	// endings holds the matches that have ended, and endOrder lists them. The first committed of those are in the
	// journal, and the first cut are in the commit that is being written. A crash forgets the rest, as the lane does.
	endings        map[match]ending
	endOrder       []ended
	cut, committed int

	inFlight           map[match]bool
	requests, fetching int
	// A crash takes the leases back to those of the last commit that was written.
	leases, cutLeases, committedLeases leaseBook
	// version counts the versions that the lane was given, and allowed is set once the last one's handshake has succeeded.
	version int
	allowed bool
	// failed holds the matches that the sink or the transformer has failed at.
	failed map[match]bool
	// mayLoseChunks is set once a stored chunk was taken from the store.
	mayLoseChunks bool
	// The matches from redoneFrom up to redoneUntil may be repeated, because the lane has read that stretch again.
	redoneFrom, redoneUntil resource.Position
	// Only the latest replay is read again, since the record holds no other.
	replaysAtRedo int

	// era counts the resumes and the changes of sink.
	era  int
	gone bool

	// The order holds among the events from orderedFrom on, which were accepted under the present OrderBy.
	orderedFrom resource.Position

	// A crash takes the limits back to those of the last commit that was written.
	limits
	cutLimits, committedLimits limits
}

func newPromises(s *subscriber) promises {
	return promises{of: s, endings: map[match]ending{}, inFlight: map[match]bool{}, failed: map[match]bool{}, leases: leaseBook{}}
}

func (p *promises) violated(format string, args ...any) { violated(p.of.name+" "+format, args...) }

func (p *promises) owed(m match) bool {
	s := p.of
	if m.replay == 0 {
		return s.matches(m.pos) || s.world.log[m.pos.Seq()-1].redrivenFor == s
	}
	r := p.replays[m.replay-1]
	return m.pos >= r.From && m.pos <= r.To && s.selects(m.pos)
}

// offered checks everything that can be said of a request when it begins.
func (p *promises) offered(parts []lane.Part) {
	s, now := p.of, p.of.world.now
	p.requests++
	switch {
	case !s.compiles || s.control.PauseReason != "" || p.gone:
		p.violated("sends while it is paused")
	case now < p.silentUntil:
		p.violated("sends while its sink has asked it to wait")
	case s.policy.Pull:
		p.checkFetch(parts)
	case s.policy.Handshake && !p.allowed && p.requests > 1:
		p.violated("has %d requests in flight before its sink has allowed any", p.requests)
	case p.requests > s.policy.Concurrency:
		p.violated("has %d requests in flight, and a concurrency of %d", p.requests, s.policy.Concurrency)
	case len(parts) > max(s.policy.BatchSize, 1):
		p.violated("sends a batch of %d", len(parts))
	}
	for i, part := range parts {
		if i == 0 || s.policy.Pull {
			p.checkRate(p.rate(), now)
		}
		m := match{part.Entry.Pos, part.Entry.Replay}
		switch {
		case !p.owed(m):
			p.violated("sends %d, which it is not owed", m.pos.Seq())
		case now < s.world.event(m.pos).deliverAt:
			p.violated("sends %d before its deliverat", m.pos.Seq())
		case p.redone(m):
		case p.endings[m] != 0:
			p.violated("sends %d again, though no crash has undone its end", m.pos.Seq())
		case p.inFlight[m] || p.isLeased(m):
			p.violated("sends %d twice at once", m.pos.Seq())
		}
		p.inFlight[m] = true
		if s.policy.Pull {
			// A worker settles its events in any order.
			p.checkOrder(m, nil)
		} else {
			p.checkOrder(m, parts[:i])
		}
	}
}

// keepsOrder leaves out what takes its turn when it comes back: delayed, redriven and replayed events.
func (p *promises) keepsOrder(m match) bool {
	return m.replay == 0 && m.pos >= p.orderedFrom && p.of.matches(m.pos) && p.of.world.log[m.pos.Seq()-1].deliverAt == 0
}

func (p *promises) checkOrder(m match, before []lane.Part) {
	s, log := p.of, p.of.world.log
	if s.policy.OrderBy == "" || !p.keepsOrder(m) {
		return
	}
	for seq := m.pos.Seq() - 1; seq >= s.control.Start.Seq(); seq-- {
		earlier := match{pos: resource.At(seq, 0)}
		sameKey := s.policy.OrderBy == lane.OneOrder || log[seq-1].key == log[m.pos.Seq()-1].key
		inBatch := func(part lane.Part) bool { return match{part.Entry.Pos, part.Entry.Replay} == earlier }
		if sameKey && p.keepsOrder(earlier) && p.endings[earlier] == 0 && !slices.ContainsFunc(before, inBatch) && !p.mayBeLost(earlier) {
			p.violated("sends %d before %d has ended, and both have the same key", m.pos.Seq(), seq)
		}
	}
}

// mayBeLost reports whether a match lies in the range that the status gives for the chunks that were lost.
func (p *promises) mayBeLost(m match) bool {
	loss, known := p.of.status().Lost, m.pos
	if ev := p.of.world.log[m.pos.Seq()-1]; ev.origin != 0 {
		known = ev.origin
	}
	if m.replay != 0 && int(m.replay) < p.replaysAtRedo {
		return true
	}
	return p.of.world.format1 && p.mayLoseChunks && loss != nil && known >= loss.From && known <= loss.To
}

func (p *promises) settled(a *attempt, answer lane.Answer) {
	p.requests--
	answered := false
	for _, part := range a.taken.Parts {
		m := match{part.Entry.Pos, part.Entry.Replay}
		delete(p.inFlight, m)
		answered = answered || part.Result == lane.Sent
		switch {
		case part.Result == lane.Sent && answer.Verdict == lane.Done:
			p.end(part.Entry, delivered)
		case part.Result == lane.Dropped:
			p.end(part.Entry, dropped)
		case part.Result == lane.Missing:
			p.end(part.Entry, lost)
		case part.Result == lane.Sent && answer.Verdict == lane.Throttle && answer.Code == 0:
			// The sink has not seen the event, which may not be given up for that.
		case part.Result == lane.Sent, part.Result == lane.TransformFailed:
			p.failed[m] = true
		}
	}
	if answered && answer.Allowed && a.version == p.version {
		p.allowed = true
		p.setAllowedRate(answer.AllowedRate)
	}
	if answered && a.era == p.era {
		p.gone = p.gone || answer.Verdict == lane.Gone
		if answer.Verdict == lane.Throttle {
			p.silentUntil = max(p.silentUntil, p.of.world.now+answer.Hold)
		}
	}
}

func (p *promises) deadLetter(letter lane.DeadLetter) {
	p.of.world.event(letter.Entry.Pos)
	if letter.Reason != "evicted" && !p.failed[match{letter.Entry.Pos, letter.Entry.Replay}] {
		p.violated("gives up %d, which has never failed", letter.Entry.Pos.Seq())
	}
	p.end(letter.Entry, deadLettered)
}

func (p *promises) end(e backlog.Entry, how ending) {
	m := match{e.Pos, e.Replay}
	if (p.endings[m] != 0 || p.inFlight[m] || p.isLeased(m)) && !p.redone(m) {
		p.violated("ends %d twice", m.pos.Seq())
	}
	was := p.endings[m]
	p.endings[m] = how
	p.endOrder = append(p.endOrder, ended{m, how, was})
}

func (p *promises) missed(m match) { p.end(backlog.Entry{Pos: m.pos, Replay: m.replay}, lost) }

func (p *promises) redone(m match) bool { return m.pos >= p.redoneFrom && m.pos < p.redoneUntil }

func (p *promises) chunkLost(gap lane.Gap, missing bool) {
	switch {
	case gap != (lane.Gap{}) && (!missing || !p.mayLoseChunks):
		p.violated("gives up a chunk that nothing has damaged: %+v", gap)
	case gap.Lost.Count > 0 && !p.of.world.format1:
		p.violated("loses %d events that the log still has", gap.Lost.Count)
	case gap.RedoFrom != 0:
		p.redoneFrom, p.redoneUntil = min(cmp.Or(p.redoneFrom, gap.RedoFrom), gap.RedoFrom), p.of.world.end()
		p.replaysAtRedo = len(p.replays)
	}
}

func (p *promises) resumed() {
	p.era, p.gone = p.era+1, false
	p.endHold()
}

func (p *promises) policyChanged(next lane.Policy) {
	old := p.of.policy
	if next.Sink != old.Sink {
		p.era++
		p.endHold()
	}
	if next.OrderBy != old.OrderBy {
		p.orderedFrom = p.of.world.end()
	}
	p.followPolicy(next)
}

func (p *promises) configured() { p.version, p.allowed = p.version+1, false }

func (p *promises) commitCut() {
	p.cut, p.cutLimits, p.cutLeases = len(p.endOrder), p.limits, maps.Clone(p.leases)
}

func (p *promises) commitWritten() {
	p.committed, p.committedLimits, p.committedLeases = p.cut, p.cutLimits, p.cutLeases
}

func (p *promises) crashed() {
	for _, e := range slices.Backward(p.endOrder[p.committed:]) {
		p.endings[e.match] = e.was
	}
	p.endOrder, p.cut = p.endOrder[:p.committed], p.committed
	clear(p.inFlight)
	clear(p.leases)
	maps.Copy(p.leases, p.committedLeases)
	p.cutLeases = p.committedLeases
	// The last pause may not have been stored.
	p.requests, p.fetching, p.gone = 0, 0, false
	p.limits, p.cutLimits = p.committedLimits, p.committedLimits
	p.reopened()
}

// restarted forgets nothing that has ended: a clean stop repeats no event.
func (p *promises) restarted() {
	if p.requests > 0 {
		p.violated("was handed over with a request in flight")
	}
	p.reopened()
}

// checkCounts holds the status against what was seen from outside.
func (p *promises) checkCounts() {
	var seen [lost + 1]uint64
	for _, e := range p.endOrder {
		seen[e.how]++
	}
	status := p.of.status()
	var lostCount uint64
	if status.Lost != nil {
		lostCount = status.Lost.Count
	}
	if status.Delivered != seen[delivered] || status.Dropped != seen[dropped] || status.DeadLettered != seen[deadLettered] ||
		lostCount < seen[lost] || lostCount > seen[lost] && (!p.mayLoseChunks || !p.of.world.format1) {
		p.violated("has the status %+v, and its matches ended as %v", status, seen[1:])
	}
	if status.Matched != status.Delivered+status.Dropped+status.DeadLettered+lostCount+status.Backlog {
		p.violated("has counts that do not add up: %+v", status)
	}
	p.checkLeases()
	if status.State == resource.Down && status.Backlog == 0 && !status.Until.IsZero() {
		p.violated("announces a probe, and has no event for one: %+v", status)
	}
}

// checkAllEnded is for a lane that has nothing left to do.
func (p *promises) checkAllEnded() {
	p.checkCounts()
	var owed uint64
	for replay := range len(p.replays) + 1 {
		for seq := range len(p.of.world.log) {
			m := match{resource.At(uint64(seq+1), 0), uint32(replay)}
			if !p.owed(m) {
				continue
			}
			owed++
			if p.endings[m] == 0 && !p.mayBeLost(m) {
				p.violated("has neither delivered %d, nor made it a dead letter, nor counted it as lost", m.pos.Seq())
			}
		}
	}
	for _, e := range p.endOrder {
		switch {
		case e.how == carried:
			// Its copy is counted instead.
			owed--
		case !p.owed(e.match):
			// The filter was never tried on it.
			owed++
		}
	}
	if matched := p.of.status().Matched; matched != owed && p.redoneUntil == 0 {
		p.violated("has matched %d events, and is owed %d", matched, owed)
	}
}
