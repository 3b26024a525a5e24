package lane

import "github.com/eventbus/eventbus/internal/resource"

// An Eviction turns every match before a position into a dead letter, because a store is at its limit. Meanwhile no
// such match is sent. A set has one eviction at a time.
type Eviction struct {
	set    *Set
	reason string
	// lanes lists those that still have matches to evict.
	lanes []*Lane
}

// BeginEviction returns nil if no match lies before the given position.
func (s *Set) BeginEviction(before resource.Position, reason string) *Eviction {
	before = min(before, s.marks.Next)
	e := &Eviction{set: s, reason: reason}
	for _, l := range s.lanes {
		if l.lowest(before) < before {
			e.lanes = append(e.lanes, l)
		}
	}
	if len(e.lanes) == 0 {
		return nil
	}
	s.evictBefore = before
	return e
}

// Next returns about limit dead letters to write, and a chunk to load if one is in the way of more. The caller
// answers for both as a [Host] does. Next returns neither while it waits for attempts, or for other dead letters.
func (e *Eviction) Next(limit int) (letters []DeadLetter, load *ChunkLoad) {
	unfinished := e.lanes[:0]
	for _, l := range e.lanes {
		more := true
		if len(letters) < limit && load == nil {
			letters, load, more = e.evictFrom(l, letters)
		}
		if more {
			unfinished = append(unfinished, l)
		}
	}
	e.lanes = unfinished
	return letters, load
}

// evictFrom appends the dead letters that a lane can give now, and reports whether more will follow.
func (e *Eviction) evictFrom(l *Lane, letters []DeadLetter) (_ []DeadLetter, load *ChunkLoad, more bool) {
	if l.mode == removed {
		return letters, nil, false
	}
	before := e.set.evictBefore
	taken, more, stored := l.queues.TakeBelow(before)
	if stored != nil {
		load = l.newChunkLoad(stored)
	} else if more {
		l.touch()
	}
	for _, entry := range taken {
		l.add(entry)
	}
	for _, j := range l.window {
		switch {
		case j.Pos >= before:
		case j.state == waiting:
			letters = append(letters, l.beginDeadLetter(j, e.reason))
		default:
			more = true
		}
	}
	return letters, load, more
}

// Done reports whether Next has handed out every match.
func (e *Eviction) Done() bool { return len(e.lanes) == 0 }

// Blocks reports whether an attempt holds a match that has to go. It reads only what Lease wrote, so the host may be
// working on the attempt.
func (e *Eviction) Blocks(a *Attempt) bool {
	for i := range a.Parts {
		if a.Parts[i].Entry.Pos < e.set.evictBefore {
			return true
		}
	}
	return false
}

// End ends the eviction, done or not. The caller then pumps all lanes.
func (e *Eviction) End() { e.set.evictBefore = 0 }
