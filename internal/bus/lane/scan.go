package lane

import (
	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// A lane reads the part of the log that the router has passed in two cases. A backfill catches up from an earlier
// start, or from where the lane fell behind: because it was suspended, its filter took too long, or its backlog was
// damaged. The router leaves the lane alone until then, which keeps the order. A replay reads a range beside the live
// events. Both only fill the backlog, and their cursors are committed with it.

type scanState uint8

const (
	scanWanted scanState = iota + 1
	scanRunning
)

// A ScanStep is a stretch of the log to read for a lane. It is empty while a replay waits for the router.
type ScanStep struct {
	From, Until resource.Position
	// Replay is the replay's number. For a backfill it is 0, and each event is to meet the filter of its time.
	Replay uint32
	// Before AddressedUntil, the events that are addressed to the lane are matches too.
	AddressedUntil resource.Position
}

// A ScanResult is what a step found.
type ScanResult struct {
	// UpTo is how far the log was read, and is left out.
	UpTo    resource.Position
	Matches []backlog.Entry
	// Missed covers the events that could not be tried against the filter.
	Missed resource.Loss
}

// Backfilling reports whether the lane is behind the router, which must then give it no matches.
func (l *Lane) Backfilling() bool {
	return (l.control.Backfill || l.progress.Backfill != 0) && !l.progress.Backfilled
}

// Unmatched returns the first position that has not been tried against the lane's filter.
func (l *Lane) Unmatched() resource.Position {
	if l.Backfilling() {
		return max(l.progress.Backfill, l.control.Start)
	}
	return l.set.marks.Next
}

// FallBehind makes the lane catch up by itself from a position on, unless it is behind already. The router must have
// given it every match before that, and none since.
func (l *Lane) FallBehind(from resource.Position) {
	if !l.Backfilling() {
		l.progress.Backfill, l.progress.Backfilled = from, false
		l.touch()
	}
	l.requestScan()
}

// redo drops the queues, and finds their entries again in the log, which is the truth. That repeats the events that
// have ended since the oldest of them, and keeps the order. It returns where it begins.
func (l *Lane) redo() resource.Position {
	p := &l.progress
	from := max(l.queues.Lowest(l.Unmatched()), resource.At(l.set.marks.Floor, 0))
	p.Matched -= uint64(l.queues.Len())
	l.queues.Clear()
	p.Backfill, p.Backfilled, p.Repair.RedoUntil = from, false, l.set.marks.Next
	if replay := &p.Replay; replay.Settled < replay.Matched {
		replay.Cursor, replay.Matched = min(replay.Cursor, max(from, l.control.Replay.From)), replay.Settled
		for _, j := range l.window {
			if j.Replay == replay.Number {
				replay.Matched++
			}
		}
	}
	l.touch()
	l.requestScan()
	return from
}

// Miss counts events that the lane's filter will never see as matches that are lost, since any of them may have been one.
func (l *Lane) Miss(loss resource.Loss) {
	l.progress.Matched += loss.Count
	l.progress.Lost = resource.JoinLosses(l.progress.Lost, loss)
	l.touch()
}

func (l *Lane) replaying() bool {
	return l.control.Replay.Number != 0 && l.progress.Replay.Cursor <= l.control.Replay.To
}

// requestScan starts a scan if one is needed and may run. One that has to wait still holds the log back.
func (l *Lane) requestScan() {
	s := l.set
	switch {
	case !l.Backfilling() && !l.replaying(), s.scans[l] == scanRunning:
	case l.mode == configured && s.handover.phase == running:
		s.scans[l] = scanRunning
		l.host.Scan()
	default:
		s.scans[l] = scanWanted
	}
}

// NextScan returns what to read next. After it has reported false, the lane calls [Host.Scan] again if it needs to.
func (l *Lane) NextScan() (ScanStep, bool) {
	s := l.set
	if l.mode == removed {
		return ScanStep{}, false
	}
	if l.mode == suspended || s.handover.phase != running {
		s.scans[l] = scanWanted
		return ScanStep{}, false
	}
	step, ok := l.scanStep()
	if !ok {
		delete(s.scans, l)
		l.recovered(scanningLog)
	}
	return step, ok
}

// scanStep takes the backfill or the replay, whichever is further back, since that one holds the log.
func (l *Lane) scanStep() (ScanStep, bool) {
	// What lies before the floor may be trimmed at any moment, and so may not enter the backlog.
	p, next, floor := &l.progress, l.set.marks.Next, resource.At(l.set.marks.Floor, 0)
	if l.Backfilling() {
		p.Backfill = max(l.Unmatched(), floor)
	}
	if l.Backfilling() && p.Backfill >= next && l.mode == configured {
		p.Backfilled, p.Repair.RedoUntil = true, 0
		l.touch()
	}
	if p.Replay.Number != 0 && p.Replay.Cursor < floor {
		p.Replay.Cursor = floor
		l.touch()
	}
	switch {
	case l.Backfilling() && (!l.replaying() || p.Backfill <= p.Replay.Cursor):
		return ScanStep{From: p.Backfill, Until: next, AddressedUntil: p.Repair.RedoUntil}, true
	case l.replaying():
		return ScanStep{From: p.Replay.Cursor, Until: min(l.control.Replay.To+1, next), Replay: p.Replay.Number}, true
	}
	return ScanStep{}, false
}

// Suspended reports whether the lane has no filter to try events against.
func (l *Lane) Suspended() bool { return l.mode == suspended }

// SetHorizon says where the log has to begin if it is to stay within its size. Before that, no scan may wait for its
// filter any longer.
func (s *Set) SetHorizon(p resource.Position) { s.horizon = min(p, s.marks.Next) }

// Overdue returns the steps that bring lanes up to the horizon, also for those that are suspended. The host reads them
// even if it is scanning for the lane already, and counts what it cannot decide quickly as missed. Unlike other
// scans these go on during a handover, which may wait minutes for a sink while the log fills.
func (s *Set) Overdue() map[*Lane]ScanStep {
	if !s.open() || s.Unread() >= s.horizon {
		return nil
	}
	steps := map[*Lane]ScanStep{}
	for l := range s.scans {
		if step, ok := l.scanStep(); ok && step.From < min(step.Until, s.horizon) {
			step.Until = min(step.Until, s.horizon)
			steps[l] = step
		}
	}
	return steps
}

// Awaits reports whether a step still begins where the lane is.
func (l *Lane) Awaits(step ScanStep) bool {
	p := &l.progress
	switch {
	case l.mode == removed || !l.set.open():
		return false
	case step.Replay != 0:
		return step.Replay == p.Replay.Number && step.From == p.Replay.Cursor
	}
	return l.Backfilling() && step.From == p.Backfill && step.AddressedUntil == p.Repair.RedoUntil
}

// Scanned takes what a step found, and reports true, unless the lane no longer Awaits it.
func (l *Lane) Scanned(step ScanStep, result ScanResult, now int64) bool {
	if !l.Awaits(step) {
		return false
	}
	l.recovered(scanningLog)
	for _, entry := range result.Matches {
		entry.Replay = step.Replay
		l.Take(entry, nil, now)
	}
	l.Miss(result.Missed)
	cursor := min(max(result.UpTo, step.From), step.Until)
	if step.Replay == 0 {
		l.progress.Backfill = cursor
	} else {
		l.progress.Replay.Cursor = cursor
		l.progress.Replay.Matched += uint64(len(result.Matches))
	}
	return true
}

// ScanFailed notes that a step could not be read. The host tries again after a pause.
func (l *Lane) ScanFailed(cause string, now int64) { l.storeFailed(scanningLog, cause, now) }
