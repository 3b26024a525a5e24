package lane

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
)

// ReasonGone is the reason of the pause that a verdict of Gone causes.
const ReasonGone = "the sink answered 410 Gone"

var reasonDown = fmt.Sprintf("%d or more different events failed in a row", downAfter)

// State says whether the lane sends, and if not, why and until when. until is 0 if that is not known.
func (l *Lane) State(now int64) (state resource.State, reason string, until int64) {
	switch h := &l.health; {
	case l.mode == suspended:
		return resource.Paused, "the stored subscription does not compile: replace it, or upgrade eventbus; its events wait in the log", 0
	case l.paused():
		return resource.Paused, cmp.Or(l.control.PauseReason, ReasonGone), 0
	case l.progress.HoldUntil > now:
		return resource.Throttled, "the sink asked for a pause with Retry-After", l.progress.HoldUntil
	case l.stall != nil:
		return resource.Stalled, l.stall.reason, 0
	case l.set.routerFailure != "":
		return resource.Stalled, l.set.routerFailure, 0
	case h.down():
		return resource.Down, reasonDown, max(now, min(h.probes[probeWithNew].at, h.probes[probeWithRetry].at))
	}
	return resource.Active, "", 0
}

// Status returns the part of a subscription's status that its lane knows.
func (l *Lane) Status(now int64) resource.Status {
	p := &l.progress
	state, reason, until := l.State(now)
	status := resource.Status{
		State: state, Reason: reason, Until: millis.Time(until), Position: l.set.marks.Last,
		Matched: p.Matched, Delivered: p.Delivered, Dropped: p.Dropped, Backlog: uint64(l.Backlog()),
		DeadLettered: p.DeadLettered, Expired: p.Expired, Failures: int(p.Failures), Damage: p.Repair.Damage,
	}
	if l.Backfilling() {
		status.Position = l.Unmatched()
	}
	if p.Lost.Count > 0 {
		status.Lost = new(p.Lost)
	}
	if p.LastError != "" {
		status.LastError = &resource.LastError{Time: millis.Time(p.LastErrorAt), Detail: p.LastError}
	}
	if s := l.set; s.routerFailure != "" {
		status.LastError = &resource.LastError{Time: millis.Time(s.routerFailedAt), Detail: s.routerFailure}
	}
	if r := l.control.Replay; r.Number != 0 {
		status.Replay = &resource.ReplayProgress{
			State: resource.ReplayDone, From: r.From, To: r.To, Position: min(p.Replay.Cursor, r.To),
			Matched: p.Replay.Matched, Settled: p.Replay.Settled,
		}
		if l.replaying() {
			status.Replay.State = resource.ReplayScanning
		} else if p.Replay.Settled < p.Replay.Matched && l.Backlog() > 0 {
			status.Replay.State = resource.ReplayDelivering
		}
	}
	return status
}

// A Census counts what a set's lanes hold, and how many of them are in each state.
type Census struct {
	Backlog uint64
	States  map[resource.State]int
}

// Census visits every lane.
func (s *Set) Census(now int64) Census {
	c, active := Census{States: map[resource.State]int{}}, 0
	for _, l := range s.lanes {
		c.Backlog += uint64(l.Backlog())
		// Nearly all are active, and counting those apart spares the map.
		if state, _, _ := l.State(now); state == resource.Active {
			active++
		} else {
			c.States[state]++
		}
	}
	c.States[resource.Active] = active
	return c
}

// A Location says where a lane holds an event.
type Location struct {
	// Entry is nil if the event is not in memory. It may then be in one of the Stored chunks.
	Entry  *backlog.Entry
	Stored []backlog.StoredChunk

	InFlight bool
	// Behind is the event with the same key that goes first, or 0.
	Behind resource.Position
}

// Locate looks for the event that users know by p.
func (l *Lane) Locate(p resource.Position) Location {
	if i := slices.IndexFunc(l.window, func(j *job) bool { return j.Known() == p }); i >= 0 {
		j := l.window[i]
		at := Location{Entry: new(j.Entry), InFlight: j.state == leased}
		if j.prev != nil {
			at.Behind = j.prev.Known()
		}
		return at
	}
	found, stored := l.queues.Find(p)
	if len(found) > 0 {
		return Location{Entry: &found[0]}
	}
	return Location{Stored: stored}
}
