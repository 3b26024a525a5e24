package lane

import (
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// evictStep is about how many entries a lane gives up at a time. Lanes that match the same events then give up the same
// ones together, and can share their copies.
const evictStep = 512

// An Eviction takes the oldest matches from some lanes, because a store is at its limit. Meanwhile no such match is
// sent. A set has one eviction at a time.
type Eviction struct {
	set    *Set
	reason string
	// lanes lists all that it concerns, and unfinished those that still have matches to evict.
	lanes, unfinished []*Lane
}

// BeginEviction is for every match before a position. It returns nil if there is none.
func (s *Set) BeginEviction(before resource.Position, reason string) *Eviction {
	e := &Eviction{set: s, reason: reason}
	for _, l := range s.busy.below(nil, 0, before) {
		e.include(l, before)
	}
	return e.unlessEmpty()
}

// A Cut asks a lane to give up at least so many of its oldest matches.
type Cut struct {
	Lane  *Lane
	Count int
}

// BeginCuts is BeginEviction for some lanes only.
func (s *Set) BeginCuts(cuts []Cut, reason string) *Eviction {
	e := &Eviction{set: s, reason: reason}
	for _, cut := range cuts {
		e.include(cut.Lane, cut.Lane.queues.After(cut.Count, s.marks.Next))
	}
	return e.unlessEmpty()
}

func (e *Eviction) include(l *Lane, before resource.Position) {
	before = min(before, e.set.marks.Next)
	if l.lowest(before) < before {
		l.evictBefore = before
		e.lanes, e.unfinished = append(e.lanes, l), append(e.unfinished, l)
	}
}

func (e *Eviction) unlessEmpty() *Eviction {
	if len(e.lanes) == 0 {
		return nil
	}
	return e
}

// Step returns the most dead letters that Next could give if nothing limited it.
func (e *Eviction) Step() (letters int) {
	for _, l := range e.unfinished {
		letters += min(l.Backlog(), len(l.window)+2*evictStep)
	}
	return letters
}

// Next returns either about limit dead letters to write, or the chunks to load first. The caller answers for them as
// a [Host] does, or for a letter that is [Lane.Delayed] with [Lane.Carried]. Next returns neither while it waits for
// attempts, or for other dead letters.
func (e *Eviction) Next(limit int) (letters []DeadLetter, loads []*ChunkLoad) {
	for _, l := range e.unfinished[:min(len(e.unfinished), limit/evictStep+1)] {
		if stored := l.queues.StoredBelow(l.evictBefore); stored != nil {
			loads = append(loads, l.newChunkLoad(stored))
		}
	}
	if len(loads) > 0 {
		return nil, loads
	}
	var rest, visited []*Lane
	for i, l := range e.unfinished {
		if len(letters) >= limit {
			rest = e.unfinished[i:]
			break
		}
		var more bool
		letters, more = e.evictFrom(l, letters)
		if more {
			visited = append(visited, l)
		}
	}
	// Lanes that only wait for an attempt must not keep those behind them from their loads.
	e.unfinished = append(rest, visited...)
	if len(letters) == 0 && len(e.unfinished) > 1 {
		e.unfinished = e.storedFirst()
	}
	return letters, nil
}

// storedFirst returns the unfinished lanes, with those in front that need a chunk.
func (e *Eviction) storedFirst() (lanes []*Lane) {
	var others []*Lane
	for _, l := range e.unfinished {
		if l.queues.StoredBelow(l.evictBefore) != nil {
			lanes = append(lanes, l)
		} else {
			others = append(others, l)
		}
	}
	return append(lanes, others...)
}

// evictFrom appends the dead letters that a lane can give now, and reports whether more will follow.
func (e *Eviction) evictFrom(l *Lane, letters []DeadLetter) (_ []DeadLetter, more bool) {
	if l.mode == removed {
		return letters, false
	}
	// What the store has refused is still in the window, which must not grow by a step with every try.
	count := 0
	for _, j := range l.window {
		if j.Pos < l.evictBefore && j.state == waiting {
			count++
		}
	}
	for more = true; count < evictStep; {
		var taken []backlog.Entry
		var stored *backlog.Chunk
		taken, more, stored = l.queues.TakeBelow(l.evictBefore)
		if !more || stored != nil {
			break
		}
		l.touch()
		jobs := make([]job, len(taken))
		l.window = slices.Grow(l.window, len(taken))
		for i, entry := range taken {
			jobs[i].Entry = entry
			l.addJob(&jobs[i])
		}
		count += len(taken)
	}
	if cap(letters)-len(letters) < len(l.window) {
		// Append would grow so large a list in many small steps.
		letters = slices.Grow(letters, len(letters)+len(l.window))
	}
	for _, j := range l.window {
		switch {
		case j.Pos >= l.evictBefore:
		case j.state == waiting:
			letters = append(letters, l.beginDeadLetter(j, e.reason))
		default:
			more = true
		}
	}
	return letters, more
}

// Done reports whether Next has handed out every match.
func (e *Eviction) Done() bool { return len(e.unfinished) == 0 }

// Blocks reports whether an attempt holds a match that has to go. It reads only what Take wrote, so the host may be
// working on the attempt.
func (e *Eviction) Blocks(a *Attempt) bool {
	for i := range a.Parts {
		if a.Parts[i].Entry.Pos < a.lane.evictBefore {
			return true
		}
	}
	return false
}

// End ends the eviction, done or not. It returns the lanes that the caller then pumps.
func (e *Eviction) End() []*Lane {
	for _, l := range e.lanes {
		l.evictBefore = 0
	}
	return e.lanes
}

// Delayed reports whether an evicted match has waited only because its event asked for that. Its time may have come
// just now, but then the lane must be about to send it.
func (l *Lane) Delayed(letter DeadLetter, now int64) bool {
	j := letter.job
	if j.Due == 0 || j.Attempts > 0 || j.needsDeadLetter() {
		return false
	}
	state, _, _ := l.State(now)
	return j.Due > now || state == resource.Active
}

// Carried ends the jobs of evicted matches whose events have been appended to the log again, for this lane. They count
// as matches when the router comes to those copies.
func (l *Lane) Carried(letters []DeadLetter) {
	if l.mode == removed {
		return
	}
	for _, letter := range letters {
		l.progress.Matched--
		l.end(letter.job)
	}
	l.compact()
}

// Spared returns evicted matches to the lane, as they were before the eviction took them.
func (l *Lane) Spared(letters []DeadLetter, now int64) {
	if l.mode == removed {
		return
	}
	for _, letter := range letters {
		letter.job.state = waiting
		if l.belongsInQueues(letter.job, now) {
			l.requeue(letter.job, now)
		}
	}
	l.compact()
}
