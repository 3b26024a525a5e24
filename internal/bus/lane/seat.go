package lane

import (
	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// A Seat is a lane's lasting place in its set. Most lanes have nothing to do most of the time. Such a lane is put to rest:
// the Lane is let go, and its seat keeps the little that is needed to make it again. So a host keeps its Seat, and no *Lane.
type Seat struct {
	id ID
	// lane is nil while it rests.
	lane *Lane
	// index is the seat's place in its set's list.
	index int32

	// The rest is what a resting lane remembers.
	took          uint16
	speed         Speed
	allowed       bool
	lastRequestAt int64
	progress      backlog.PackedProgress
}

// ID returns what the lane was added under. It never changes.
func (s *Seat) ID() ID { return s.id }

// Lane returns nil while the lane rests.
func (s *Seat) Lane() *Lane { return s.lane }

// Wake makes a resting lane again. policy and control must equal those that it was last given.
func (s *Set) Wake(seat *Seat, host Host, policy *Policy, control Control) *Lane {
	l := s.newLane(seat, host)
	l.mode, l.policy, l.control, l.progress = configured, policy, control, seat.progress.Unpack()
	l.health.speed, l.health.took, l.pace.lastAt, l.allowed = seat.speed, int64(seat.took), seat.lastRequestAt, seat.allowed
	l.pace.setRate(l.rate())
	if policy.OrderBy != "" {
		l.order = &order{}
	}
	l.counted.state = l.restingState()
	l.noteIdle()
	seat.progress = backlog.PackedProgress{}
	return l
}

// Rest puts the lanes to rest that have run out of work. Those with changes wait for a call after the next Commit, which
// lists them again, so that the calls until then do not each look at them all.
func (s *Set) Rest(now int64) {
	for _, l := range s.idle {
		l.listedIdle = false
		if !l.unsaved && l.mayRest(now) {
			l.rest()
		}
	}
	s.idle = nil
}

// noteIdle lists the lane for the next Rest.
func (l *Lane) noteIdle() {
	if !l.listedIdle {
		l.listedIdle = true
		l.set.idle = append(l.set.idle, l)
	}
}

// mayRest reports whether nothing refers to the lane, and its seat can hold all that matters of it.
func (l *Lane) mayRest(now int64) bool {
	_, scanning := l.set.scans[l]
	working := l.busyIndex >= 0 || l.inFlight > 0 || l.filling() || l.evictBefore != 0 || scanning || l.leases != nil
	troubled := l.stall != nil || l.progress.HoldUntil > now || !l.health.untroubled(now)
	return l.mode == configured && !working && !troubled && l.counted == counted{state: l.restingState()}
}

// restingState is how the census counts the lane while it rests.
func (l *Lane) restingState() resource.State {
	if l.paused() {
		return resource.Paused
	}
	return resource.Active
}

func (l *Lane) rest() {
	seat := l.seat
	seat.lane, seat.progress = nil, l.progress.Pack(uint64(seat.id))
	seat.speed, seat.took, seat.lastRequestAt, seat.allowed = l.health.speed, uint16(l.health.took), l.pace.lastAt, l.allowed
	l.set.dropAwake(l)
}
