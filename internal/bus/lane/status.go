package lane

import (
	"cmp"
	"fmt"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
)

// ReasonGone is the reason of the pause that a verdict of Gone causes.
const ReasonGone = "the sink answered 410 Gone"

var (
	reasonDown     = fmt.Sprintf("%d or more different events failed in a row", downAfter)
	reasonDownIdle = reasonDown + "; nothing waits, so the sink is not tried until the next event, and a resume clears this state"
)

// State says whether the lane sends, and if not, why and until when. until is 0 if that is not known.
func (l *Lane) State(now int64) (state resource.State, reason string, until int64) {
	state, reason, until = l.ownState(now)
	if failure := l.set.routerFailure; failure != "" && (state == resource.Active || state == resource.Down) {
		return resource.Stalled, failure, 0
	}
	return state, reason, until
}

// ownState is State for as long as the router works.
func (l *Lane) ownState(now int64) (state resource.State, reason string, until int64) {
	switch h := &l.health; {
	case l.mode == suspended:
		return resource.Paused, "the stored subscription does not compile: replace it, or upgrade eventbus; its events wait for as long as the log has them", 0
	case l.paused():
		return resource.Paused, cmp.Or(l.control.PauseReason, ReasonGone), 0
	case l.progress.HoldUntil > now:
		return resource.Throttled, "the sink or its token endpoint asked for a pause with Retry-After", l.progress.HoldUntil
	case l.stall != nil:
		return resource.Stalled, l.stall.reason, 0
	case h.down() && l.Backlog() == 0:
		return resource.Down, reasonDownIdle, 0
	case h.down() && l.nextOfferAt == backlog.Never:
		return resource.Down, reasonDown, 0
	case h.down():
		return resource.Down, reasonDown, max(now, l.nextOfferAt)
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
		Pull: l.pullStatus(),
	}
	if l.Backfilling() {
		status.Position = l.Unmatched()
	}
	if p.Lost.Count > 0 {
		status.Lost = new(p.Lost)
	}
	if p.FilterErrors.Count > 0 {
		status.FilterErrors = new(p.FilterErrors)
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
