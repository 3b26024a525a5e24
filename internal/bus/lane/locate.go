package lane

import (
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// A Location says where a lane holds an event.
type Location struct {
	// Entry is nil if the event is not in memory. It may then be in one of the Stored chunks.
	Entry  *backlog.Entry
	Stored []backlog.StoredChunk

	InFlight bool
	// LeasedUntil is 0 unless a worker holds the event.
	LeasedUntil int64
	// Behind is the event with the same key that goes first, or 0.
	Behind resource.Position
}

// Locate looks for the event that users know by p.
func (l *Lane) Locate(p resource.Position) Location {
	if j := l.jobFor(p); j != nil {
		return j.location()
	}
	found, stored := l.queues.Find(p)
	if len(found) > 0 {
		return Location{Entry: &found[0]}
	}
	return Location{Stored: stored}
}

// Waiting returns up to limit of the lane's matches after the first skip. Those in the window come before those in the
// queues.
func (l *Lane) Waiting(skip, limit int) (inWindow []Location, queued []backlog.Stretch) {
	size := len(l.window)
	for _, j := range l.window[min(skip, size):min(skip+limit, size)] {
		inWindow = append(inWindow, j.location())
	}
	return inWindow, l.queues.Stretches(max(skip-size, 0), limit-len(inWindow))
}

// jobFor returns nil if the window lacks the event that users know by p.
func (l *Lane) jobFor(p resource.Position) *job {
	i := slices.IndexFunc(l.window, func(j *job) bool { return j.Known() == p })
	if i < 0 {
		return nil
	}
	return l.window[i]
}

func (j *job) location() Location {
	at := Location{Entry: new(j.Entry), InFlight: j.state == inAttempt}
	if j.state == leased {
		at.LeasedUntil = j.lease.until
	}
	if j.prev != nil {
		at.Behind = j.prev.Known()
	}
	return at
}
