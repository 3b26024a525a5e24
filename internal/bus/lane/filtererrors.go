package lane

import "github.com/eventbus/eventbus/internal/resource"

// NoteFilterError counts an event on which the lane's filter has failed, and reports whether it did. The errors of
// an earlier filter do not count, and nor does an event that the lane has yet to catch up with or is trying again.
func (l *Lane) NoteFilterError(e resource.FilterError) bool {
	errors := &l.progress.FilterErrors
	if l.mode == removed || !l.set.format2 || e.Position < l.control.FilterFrom || e.Position <= errors.Last.Position || e.Position >= l.Unmatched() {
		return false
	}
	errors.Count, errors.Last = errors.Count+1, e
	l.touch()
	return true
}

// forgetFilterErrors starts the count afresh, for a new filter or because somebody has seen to the cause.
func (l *Lane) forgetFilterErrors() {
	if l.progress.FilterErrors.Count > 0 {
		l.progress.FilterErrors = resource.FilterErrors{}
		l.touch()
	}
}
