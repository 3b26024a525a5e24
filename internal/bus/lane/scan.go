package lane

import (
	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// A lane reads the part of the log that the router has passed in two cases. A backfill catches up from an earlier
// start, or from where the lane was suspended; the router leaves the lane alone until then, which keeps the order.
// A replay reads a range beside the live events. Both only fill the backlog, and their cursors are committed with it.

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
	// What lies before the floor may be trimmed at any moment, and so may not enter the backlog.
	floor := resource.At(s.marks.Floor, 0)
	if l.Backfilling() {
		if from := max(l.Unmatched(), floor); from < s.marks.Next {
			return ScanStep{From: from, Until: s.marks.Next}, true
		}
		l.progress.Backfilled = true
		l.touch()
	}
	replay := &l.progress.Replay
	if replay.Number != 0 && replay.Cursor < floor {
		replay.Cursor = floor
		l.touch()
	}
	if !l.replaying() {
		delete(s.scans, l)
		l.recovered(scanningLog)
		return ScanStep{}, false
	}
	return ScanStep{From: replay.Cursor, Until: min(l.control.Replay.To+1, s.marks.Next), Replay: replay.Number}, true
}

// Scanned takes the matches of a step that was read up to the given position, which is left out. key gives the order
// key of the match with an index.
func (l *Lane) Scanned(step ScanStep, upTo resource.Position, matches []backlog.Entry, key func(int) Key, now int64) {
	if l.mode == removed || l.set.handover.phase != running || step.Replay != 0 && step.Replay != l.progress.Replay.Number {
		return
	}
	l.recovered(scanningLog)
	for i, entry := range matches {
		entry.Replay = step.Replay
		l.Take(entry, func() Key { return key(i) }, now)
	}
	cursor := min(max(upTo, step.From), step.Until)
	if step.Replay == 0 {
		l.progress.Backfill = cursor
	} else {
		l.progress.Replay.Cursor = cursor
		l.progress.Replay.Matched += uint64(len(matches))
	}
	l.touch()
}

// ScanFailed notes that a step could not be read. The host tries again after a pause.
func (l *Lane) ScanFailed(cause string, now int64) { l.storeFailed(scanningLog, cause, now) }
