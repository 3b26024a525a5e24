package lane

import (
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// A window holds twice what can be in flight, within these bounds.
	minWindow = 8
	maxWindow = 4096

	// lookAhead is how many events an ordered subscription holds while it looks for keys that are not blocked.
	lookAhead = 1024
	// maxJobs is for the windows of a whole replica. Beyond its part of that, a set holds each lane to an equal share,
	// or to smallestShare, and a lane looks ahead only when all its keys are blocked and its sink is not down.
	maxJobs       = 250_000
	smallestShare = 32
)

// An ID tells a lane from all others, in the journal too.
type ID uint64

// A Lane is one subscription at work. Each of its matches is either a job in its window or an entry in its queues,
// until it is delivered, dropped, made a dead letter or lost.
type Lane struct {
	seat *Seat
	set  *Set
	host Host
	// index is the lane's place among its set's lanes that are awake.
	index int
	// While the lane has a backlog, busyIndex is its place in the set's heap, and no entry lies before low.
	busyIndex int
	low       resource.Position
	counted   counted
	// evictBefore is 0 but during an eviction that concerns the lane.
	evictBefore resource.Position

	mode    mode
	policy  *Policy // It is nil until the first Configure, and a suspended lane keeps its last one.
	control Control

	progress backlog.Progress
	window   []*job // The oldest comes first.
	queues   backlog.Queues
	order    *order // It is nil without OrderBy.
	health   health
	pace     pace
	inFlight int
	leases   *leases // It is nil until a worker has come.
	// allowed is set once the handshake of the present policy has succeeded.
	allowed bool

	// nextSource makes retries and new events take turns at entering the window.
	nextSource source
	// loading is the load of a chunk that the window waits for, if there is one.
	loading *ChunkLoad
	// stall is nil unless the store has failed the lane.
	stall *stall
	// timerAt is 0 while no timer runs.
	timerAt int64
	// nextOfferAt is when the last pump expected to have an attempt to offer. It is Never if no time will bring one.
	nextOfferAt int64

	// mayHoldGivenUp spares most pumps the search for jobs that need a dead letter.
	mayHoldGivenUp bool
	// unsaved is set while the lane is listed for the next commit, and listedIdle while it is for the next Rest.
	unsaved, listedIdle bool
}

// A mode says whether a lane has a subscription to work for.
type mode uint8

const (
	// A suspended lane has no subscription that compiles. It sends nothing, and loses nothing.
	suspended mode = iota
	configured
	// A removed lane only ignores the answers that are still due to it.
	removed
)

type source uint8

const (
	dueEntries source = iota
	readyEntries
)

// A job is an entry in a lane's window.
type job struct {
	backlog.Entry
	state jobState
	// arrived is when the router handed the job over, from which a batch's wait counts. For workers it is when the
	// job entered the window.
	arrived int64
	// reason is the text for the job's dead letter. It is not journaled.
	reason string
	// lease is nil unless the job is leased.
	lease *lease
	link
}

type jobState uint8

const (
	waiting jobState = iota
	inAttempt
	leased        // A worker holds the job.
	deadLettering // Its dead letter is being written.
	leaving       // It has ended or gone back to the queues, and compact will take it out of the window.
)

// needsDeadLetter is also true for a transformer's failure. That alone is not journaled, because the transformer
// may be repaired before a restart.
func (j *job) needsDeadLetter() bool { return j.GivenUp || j.reason != "" }

// journalEntry leaves out the wait for a dead letter that the journal knows nothing of. After a restart, that would
// pass for a deliverat, and cost the job its place in the order.
func (j *job) journalEntry() backlog.Entry {
	entry := j.Entry
	if j.needsDeadLetter() && !j.GivenUp {
		entry.Due = 0
	}
	return entry
}

// Configure gives the lane a new version of its subscription, and ends a suspension.
func (l *Lane) Configure(policy *Policy, now int64) {
	old := l.policy
	l.policy, l.mode, l.allowed = policy, configured, false
	if !policy.Handshake || old != nil && old.Sink != policy.Sink {
		l.setAllowedRate(0)
	}
	l.followRate()
	l.followClock(now)
	if old != nil && old.Sink != policy.Sink {
		l.startAfresh()
	}
	if old == nil || old.OrderBy != policy.OrderBy {
		l.resetOrder(now)
	}
	l.requestScan()
}

// Suspend stops a lane whose subscription cannot be compiled. The router cannot match events for it, so the lane
// keeps its place in the log, and catches up from there after the next Configure.
func (l *Lane) Suspend(cause string, now int64) {
	l.mode = suspended
	l.KeepPlace(cause, now)
}

// KeepPlace is Suspend for a restored lane that has no record.
func (l *Lane) KeepPlace(cause string, now int64) {
	l.FallBehind(l.set.marks.Next)
	l.NoteError(cause, now)
}

// SetControl passes on the pauses, resumes and replays of the subscription's record. For a new version of the record
// it comes before Configure or Suspend.
func (l *Lane) SetControl(control Control) {
	// What the log is about to give up is as good as gone for a lane that is new, and for a new replay. A stream of
	// those could otherwise keep it from being trimmed.
	if horizon := l.set.horizon; l.control == (Control{}) && control.Backfill && !l.progress.Backfilled && control.Start < horizon {
		l.progress.Backfill = max(l.progress.Backfill, horizon)
	}
	l.control = control
	if control.Resumes != l.progress.Resumes {
		l.progress.Resumes = control.Resumes
		l.health.gone, l.progress.Repair.Damage = false, ""
		l.forgetFilterErrors()
		l.startAfresh()
	}
	if l.progress.FilterErrors.Last.Position < control.FilterFrom {
		l.forgetFilterErrors()
	}
	if replay := control.Replay; replay.Number != l.progress.Replay.Number {
		l.progress.Replay = backlog.Replay{Number: replay.Number, Cursor: max(replay.From, l.set.horizon)}
		l.touch()
	}
	l.requestScan()
}

// Take accepts a match. It calls key only if it needs the event's order key at once. If key is nil, it asks later.
func (l *Lane) Take(entry backlog.Entry, key func() Key, now int64) {
	l.progress.Matched++
	l.refersTo(entry.Pos)
	l.touch()
	hasRoom := func() bool { return len(l.window) < l.windowSize() || l.mayLookAhead() && !l.set.crowded() }
	if entry.Due != 0 || l.paused() || l.queues.HasReady() || !hasRoom() {
		l.queues.Push(entry, now)
		return
	}
	j := l.add(entry)
	j.arrived = now
	if key != nil && l.order != nil && l.order.unlinked == 1 && l.policy.OrderBy != OneOrder {
		l.order.link(j, key())
	}
}

// TimerFired answers [Host.SetTimer].
func (l *Lane) TimerFired() { l.timerAt = 0 }

// NoteError makes a text the last error in the lane's status.
func (l *Lane) NoteError(detail string, now int64) {
	if l.mode != removed {
		l.progress.LastError, l.progress.LastErrorAt = resource.Clip(detail), now
		l.touch()
	}
}

// NoteDamage makes the status say what the store has lost, until the next resume.
func (l *Lane) NoteDamage(detail string, now int64) {
	l.NoteError(detail, now)
	if l.mode != removed && l.set.format2 {
		l.progress.Repair.Damage = l.progress.LastError
	}
}

// ID returns what the lane was added under.
func (l *Lane) ID() ID { return l.seat.id }

// Backlog counts the matches that have not ended.
func (l *Lane) Backlog() int { return len(l.window) + l.queues.Len() }

// Removed reports whether the lane's subscription was deleted.
func (l *Lane) Removed() bool { return l.mode == removed }

// SinkDown reports whether the sink is taken to be down, and is being probed.
func (l *Lane) SinkDown() bool { return l.health.down() }

func (l *Lane) paused() bool {
	return l.mode != configured || l.control.PauseReason != "" || l.health.gone
}

// ownTime is a clock that stands still during a pause, so that no event ages then.
func (l *Lane) ownTime(now int64) int64 { return now - l.control.PausedFor }

// windowSize comes on top of the jobs that workers hold. A webhook has some too, if it was a pull subscription until
// lately. Those count toward a lane's share all the same, or leases would have no bound on a replica.
func (l *Lane) windowSize() int {
	requests := l.policy.Concurrency
	if l.policy.Frugal {
		requests = min(requests, l.inFlight+1)
	}
	size := min(max(2*requests*max(l.policy.BatchSize, 1), minWindow), maxWindow)
	switch {
	case l.health.down():
		size = minWindow
	case l.policy.Pull:
		size = l.prefetch()
	}
	return min(l.withWorkers()+size, l.set.jobShare())
}

// mayLookAhead reports whether an ordered lane may hold one more job than it has.
func (l *Lane) mayLookAhead() bool {
	return l.order != nil && l.policy.OrderBy != OneOrder && len(l.window) < min(l.withWorkers()+lookAhead, l.set.jobShare()) &&
		(!l.health.down() || !l.set.crowded())
}

// add puts an entry at the end of the window.
func (l *Lane) add(entry backlog.Entry) *job {
	j := &job{Entry: entry}
	l.addJob(j)
	return j
}

func (l *Lane) addJob(j *job) {
	l.window = append(l.window, j)
	l.set.jobs++
	l.mayHoldGivenUp = l.mayHoldGivenUp || j.GivenUp
	if l.order != nil {
		l.order.unlinked++
	}
	l.touch()
}

// end is for a job that the caller has counted as delivered, dropped, dead-lettered or lost. The caller then calls
// compact.
func (l *Lane) end(j *job) {
	j.state = leaving
	if j.Replay != 0 && j.Replay == l.progress.Replay.Number {
		l.progress.Replay.Settled++
	}
}

// lose ends a job that neither the sink nor a dead letter will get, and returns that loss.
func (l *Lane) lose(j *job) resource.Loss {
	loss := resource.Loss{Count: 1, From: j.Known(), To: j.Known()}
	l.progress.Lost = resource.JoinLosses(l.progress.Lost, loss)
	l.end(j)
	return loss
}

// postpone makes a job wait. In an ordered lane it stays in the window, where it blocks its key. The caller then
// calls compact.
func (l *Lane) postpone(j *job, due, now int64) {
	j.Due = due
	if !l.mayBeOrdered() {
		l.requeue(j, now)
	}
}

// mayBeOrdered is also true for a lane that has been suspended since it was restored, and so cannot know.
func (l *Lane) mayBeOrdered() bool { return l.order != nil || l.policy == nil }

// belongsInQueues reports whether a job would only fill the window, or block a key that it has no right to. A delayed
// event takes its turn when it is due, while a failed one keeps its place in an order.
func (l *Lane) belongsInQueues(j *job, now int64) bool {
	delayed := j.Attempts == 0 && !j.needsDeadLetter()
	return j.Due > now && (delayed || !l.mayBeOrdered())
}

// requeue moves a job back to the queues. The caller then calls compact.
func (l *Lane) requeue(j *job, now int64) {
	l.queues.Push(j.Entry, now)
	j.state = leaving
}

// compact takes the jobs that are leaving out of the window.
func (l *Lane) compact() {
	before := len(l.window)
	if l.order != nil {
		for _, j := range l.window {
			if j.state == leaving {
				l.order.unlink(j)
			}
		}
	}
	l.window = slices.DeleteFunc(l.window, func(j *job) bool { return j.state == leaving })
	l.set.jobs -= before - len(l.window)
	if len(l.window) == 0 && cap(l.window) > minWindow {
		l.window = nil
	}
	l.touch()
}

// startAfresh is for a resume and for a new sink, which the failures so far say nothing about.
func (l *Lane) startAfresh() {
	l.progress.Failures = 0
	l.RetryAll()
}

// RetryAll ends the hold, the wait for a probe, and every backoff. It does not end a pause.
func (l *Lane) RetryAll() {
	l.endHold()
	l.endBackoff(0)
}

// Retry is RetryAll, but ends only the backoff of the event that users know by p.
func (l *Lane) Retry(p resource.Position, now int64) {
	l.endHold()
	switch j := l.jobFor(p); {
	case j == nil:
		l.queues.Expedite(p, now)
	case j.Attempts > 0:
		j.Due = 0
	}
	l.touch()
}

func (l *Lane) endHold() {
	l.health.forgetFailures()
	l.progress.HoldUntil = 0
}

// endBackoff makes the retries due that first failed after the given time, since their cause has probably gone.
func (l *Lane) endBackoff(after int64) {
	for _, j := range l.window {
		if j.FailedAfter(after) {
			j.Due = 0
		}
	}
	l.queues.Hasten(after)
	l.touch()
}

// resetOrder forgets all keys, for a new OrderBy.
func (l *Lane) resetOrder(now int64) {
	for _, j := range l.window {
		j.link = link{}
	}
	l.recovered(readingKeys)
	l.order = nil
	if l.policy.OrderBy != "" {
		l.order = &order{unlinked: len(l.window)}
	}
	// The window may hold retries from an earlier order, and delayed events that an eviction had taken before a crash.
	requeued := false
	for _, j := range l.window {
		if j.state == waiting && l.belongsInQueues(j, now) {
			l.requeue(j, now)
			requeued = true
		}
	}
	if requeued {
		l.compact()
	}
}

// lowest returns the first position that the lane refers to, or limit if that is lower.
func (l *Lane) lowest(limit resource.Position) resource.Position {
	for _, j := range l.window {
		limit = min(limit, j.Pos)
	}
	return l.queues.Lowest(limit)
}

// touch lists the lane for the next commit.
func (l *Lane) touch() {
	if !l.unsaved {
		l.unsaved = true
		l.set.unsaved = append(l.set.unsaved, l)
	}
}
