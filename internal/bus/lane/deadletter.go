package lane

import (
	"fmt"
	"iter"
	"maps"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
)

// While dead letters cannot be stored, a job tries again after a pause that grows with the backlog.
const (
	minDeadLetterPause = 1000
	maxDeadLetterPause = 60_000
)

// A DeadLetter is a job whose dead letter is to be written. The job stays in its window until the host has answered.
type DeadLetter struct {
	Lane  *Lane
	Entry backlog.Entry
	// Reason is empty if the text was not kept, as across a restart. The entry's Status still tells the last answer.
	Reason string

	job *job
}

// timeLeft returns how long a job that has failed may still be retried.
func (l *Lane) timeLeft(j *job, now int64) int64 { return j.First + l.policy.MaxAge - l.ownTime(now) }

// isSpent reports whether a job that has just failed may not be tried again.
func (l *Lane) isSpent(j *job, now int64) bool { return l.outOfAttempts(j) || l.timeLeft(j, now) <= 0 }

func (l *Lane) outOfAttempts(j *job) bool {
	return j.Once || l.policy.Attempts > 0 && int(j.Attempts) >= l.policy.Attempts
}

func (l *Lane) giveUpSpent(j *job, lastError string) {
	if l.outOfAttempts(j) {
		l.giveUp(j, fmt.Sprintf("out of attempts (%d): %s", j.Attempts, lastError))
	} else {
		l.giveUpForAge(j, lastError)
	}
}

func (l *Lane) giveUp(j *job, reason string) {
	j.GivenUp, j.reason, j.Due = true, reason, 0
	l.mayHoldGivenUp = true
}

func (l *Lane) giveUpForAge(j *job, lastError string) {
	l.giveUp(j, fmt.Sprintf("not delivered within maxage (%s): %s", millis.Duration(l.policy.MaxAge), lastError))
}

// expireRetries gives up the retries that are too old while the sink is down, since they may never get their last
// attempt. It returns when the next one will be.
func (l *Lane) expireRetries(now int64) (wake int64) {
	wake = backlog.Never
	if !l.health.down() || l.paused() {
		return wake
	}
	for _, j := range l.window {
		if j.Attempts == 0 || j.state != waiting || j.needsDeadLetter() {
			continue
		}
		if left := l.timeLeft(j, now); left > 0 {
			wake = min(wake, now+left)
		} else {
			l.giveUpForAge(j, l.health.describe(j.Status))
		}
	}
	return wake
}

// requestDeadLetters hands the host the jobs that are given up, and returns when to look again.
func (l *Lane) requestDeadLetters(now int64) (wake int64) {
	wake = backlog.Never
	if !l.mayHoldGivenUp {
		return wake
	}
	var letters []DeadLetter
	for _, j := range l.window {
		switch {
		case j.state != waiting || !j.needsDeadLetter():
		case j.Due > now:
			wake = min(wake, j.Due)
		default:
			letters = append(letters, l.beginDeadLetter(j, j.reason))
		}
	}
	l.mayHoldGivenUp = wake != backlog.Never
	if len(letters) > 0 {
		l.host.WriteDeadLetters(letters)
	}
	return wake
}

func (l *Lane) beginDeadLetter(j *job, reason string) DeadLetter {
	j.state = deadLettering
	return DeadLetter{Lane: l, Entry: j.Entry, Reason: reason, job: j}
}

// DeadLettersStored ends the jobs of dead letters that are now in the store.
func (l *Lane) DeadLettersStored(letters []DeadLetter) {
	if l.mode == removed {
		return
	}
	for _, letter := range letters {
		l.progress.DeadLettered++
		l.end(letter.job)
	}
	l.compact()
}

// DeadLettersLost ends the jobs of dead letters that can never be stored, and returns that loss.
func (l *Lane) DeadLettersLost(letters []DeadLetter, why string, now int64) (loss resource.Loss) {
	if l.mode == removed {
		return loss
	}
	for _, letter := range letters {
		loss = resource.JoinLosses(loss, l.lose(letter.job))
	}
	l.NoteError("events were lost: "+why, now)
	l.compact()
	return loss
}

// DeadLettersRefused keeps the jobs of dead letters that could not be stored now. Those that are given up try again
// later, and those that an eviction took are as they were before it.
func (l *Lane) DeadLettersRefused(letters []DeadLetter, why string, now int64) {
	if l.mode == removed {
		return
	}
	pause := min(minDeadLetterPause+int64(l.Backlog()/10), maxDeadLetterPause)
	for _, letter := range letters {
		j := letter.job
		j.state = waiting
		switch {
		case j.needsDeadLetter():
			l.postpone(j, now+pause, now)
		case l.belongsInQueues(j, now):
			l.requeue(j, now)
		}
	}
	l.mayHoldGivenUp = true
	l.NoteError("a dead letter could not be stored: "+why, now)
	l.compact()
}

// CountExpired counts dead letters that were removed for their age.
func (l *Lane) CountExpired(n uint64) {
	l.progress.Expired += n
	l.touch()
}

// DeadLettersGone counts as lost what had been counted as dead-lettered, and returns that loss. After a crash it may be
// less than what has gone, because the journal does not know of the last letters, whose events then still wait.
func (l *Lane) DeadLettersGone(gone resource.Loss) resource.Loss {
	gone.Count = min(gone.Count, l.progress.DeadLettered)
	if gone.Count > 0 {
		l.progress.DeadLettered -= gone.Count
		l.progress.Lost = resource.JoinLosses(l.progress.Lost, gone)
		l.touch()
	}
	return gone
}

// Tally returns what SetTally was last given.
func (l *Lane) Tally() backlog.Tally { return l.progress.Tally }

// SetTally has the journal remember how many dead letters the store holds, if its format allows that.
func (l *Lane) SetTally(t backlog.Tally) {
	if l.set.format2 && t != l.progress.Tally {
		l.progress.Tally = t
		l.set.noteTally(l.ID(), t)
		l.touch()
	}
}

func (s *Set) noteTally(id ID, t backlog.Tally) {
	if t == (backlog.Tally{}) {
		delete(s.tallies, id)
	} else {
		s.tallies[id] = t
	}
}

// Tallies yields those of the lanes that are not zero, in no order.
func (s *Set) Tallies() iter.Seq2[ID, backlog.Tally] { return maps.All(s.tallies) }

// Queue counts the matches that are open, which leaves out the queued retries and delayed events, and those of them that
// one more would have to wait behind. A batch that is still being filled holds nothing up.
func (l *Lane) Queue() (open, ahead int) {
	ready := l.queues.Ready()
	open, ahead = ready+len(l.window), ready
	for _, j := range l.window {
		if j.state == waiting {
			ahead++
		}
	}
	if l.policy != nil && l.policy.BatchSize > 1 {
		ahead = max(ahead-l.policy.BatchSize, 0)
	}
	return open, ahead
}
