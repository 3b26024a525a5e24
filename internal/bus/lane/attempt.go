package lane

import (
	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/backoff"
	"github.com/eventbus/eventbus/internal/resource"
)

// batchTries is how often a batch is tried whole. Then its events go singly, so that one cannot sink the rest.
const batchTries = 3

// An Offer is the jobs that a lane would send next, in one request. It is valid only during [Host.StartAttempt].
type Offer struct {
	lane *Lane
	jobs []*job
	now  int64
}

// Speed returns how the sink has answered so far.
func (o Offer) Speed() Speed { return o.lane.health.standing() }

// LastTook returns how long the lane's last request took.
func (o Offer) LastTook() int64 { return o.lane.health.took }

// Replayed reports whether a replay has asked for the first of the jobs.
func (o Offer) Replayed() bool { return o.jobs[0].Replay != 0 }

// InFlight counts the lane's attempts that are not settled.
func (o Offer) InFlight() int { return o.lane.inFlight }

// Take begins an attempt. The jobs belong to it until that is settled.
func (o Offer) Take() *Attempt {
	l := o.lane
	a := &Attempt{
		Parts: make([]Part, len(o.jobs)),
		began: l.ownTime(o.now), policy: l.policy, resumes: l.control.Resumes, phase: l.set.handover.phase,
		lane: l, speed: l.health.speed, probe: l.health.down(), early: o.jobs[0].Due > o.now,
	}
	for i, j := range o.jobs {
		j.state = inAttempt
		a.Parts[i] = Part{Entry: j.Entry, job: j}
	}
	tokens := 1
	if l.policy.Pull {
		tokens = len(o.jobs)
		l.ensureLeases().fetching += len(o.jobs)
	}
	l.pace.take(tokens, o.now)
	l.notePace()
	l.inFlight++
	l.set.handover.attemptBegan()
	return a
}

// An Attempt is the jobs of one request. Until it is settled its Parts are the host's, which may work on
// them while other inputs reach the lane.
type Attempt struct {
	Parts []Part

	lane    *Lane
	speed   Speed
	began   int64 // It is on the lane's own clock.
	policy  *Policy
	resumes uint64
	phase   phase

	// probe is set if the sink was down. With early, the probe came before its event's retry was due, and does not
	// count against the event.
	probe, early bool
}

// A Part is one event's part in an attempt. The host sets Result, and Detail where that says so.
type Part struct {
	Entry  backlog.Entry
	Result Result
	Detail string

	job *job
}

// A Result says how far the host came with one part of an attempt.
type Result uint8

const (
	// Untried is for an event that is to be offered again, at no cost.
	Untried Result = iota
	// Sent is for an event that the answer is about.
	Sent
	// Dropped is for an event that the transformer gave no output for.
	Dropped
	// TransformFailed makes the event a dead letter, with Detail as its reason. A sink's template can cause it too.
	TransformFailed
	// Unreadable means that the store failed to give the event, for the reason in Detail. The lane stalls.
	Unreadable
	// Missing means that the log no longer has the event, which is then lost.
	Missing
)

// A Verdict is what a sink's answer, or the lack of one, means for the events that were sent.
type Verdict uint8

const (
	// Retry sends them again after a backoff, and counts against the sink's health.
	Retry Verdict = iota
	// Done ends them as delivered.
	Done
	// Reject makes them dead letters. The members of a batch first go again singly, to find which one was meant.
	Reject
	// Throttle is Retry with a hold on the whole lane, and does not count against the sink's health. Without a Code, the
	// hold was asked for on the way to the sink, which never saw the events, and so they spend no attempt.
	Throttle
	// Gone pauses the subscription, and keeps the events.
	Gone
)

// An Answer is what came of a request.
type Answer struct {
	Verdict Verdict
	// AlsoReject lets a Throttle or Gone do to the events what Reject does.
	AlsoReject bool
	// Hold is how long a Throttle stops the lane.
	Hold int64

	// Allowed is set once the sink's handshake has succeeded. AllowedRate is then the requests a second that it takes,
	// or 0 for any number.
	Allowed     bool
	AllowedRate float64

	// Code is the sink's own number for its answer, which the lane does not interpret. It is 0 if the sink gave none.
	Code uint16
	// Detail describes any verdict but Done to people.
	Detail string
	Took   int64
}

func (a Answer) rejects() bool { return a.Verdict == Reject || a.AlsoReject }

func (a Answer) heldUnsent() bool { return a.Verdict == Throttle && a.Code == 0 }

// Wants reports whether an attempt that has waited, and has sent nothing yet, should still go on. The wait may have
// been long, and whatever would keep the lane from offering it now stops it.
func (l *Lane) Wants(a *Attempt, now int64) bool {
	if l.paused() || l.set.handover.phase != a.phase {
		return false
	}
	return a.policy.Sink == l.policy.Sink && l.progress.HoldUntil <= now && (a.probe || !l.health.down())
}

// Settle ends an attempt, and returns the events that were lost in it. The answer is about the parts that were Sent.
func (l *Lane) Settle(a *Attempt, answer Answer, now int64) resource.Loss {
	sent, loss := l.endAttempt(a, make([]*job, 0, 8), now)
	if l.mode == removed {
		return loss
	}
	if len(sent) > 0 {
		l.health.timeAnswer(answer, a.speed)
		if answer.Allowed && a.policy == l.policy {
			l.sinkAllowed(answer.AllowedRate, now)
		}
		if answer.Verdict == Done {
			l.settleDelivered(sent, now)
		} else {
			l.settleFailed(a, sent, answer, now)
		}
	}
	l.compact()
	return loss
}

// endAttempt deals with the parts that were not Sent, and appends the jobs of those that were to sent.
func (l *Lane) endAttempt(a *Attempt, sent []*job, now int64) (_ []*job, loss resource.Loss) {
	l.inFlight--
	l.set.handover.attemptEnded(a.phase)
	if l.mode == removed {
		return sent, loss
	}
	if a.policy.Pull {
		l.leases.fetching -= len(a.Parts)
	}
	for _, part := range a.Parts {
		j := part.job
		j.state = waiting
		if part.Result != Untried && part.Result != Unreadable {
			l.recovered(readingEvents)
		}
		switch part.Result {
		case Sent:
			sent = append(sent, j)
		case Dropped:
			l.progress.Dropped++
			l.end(j)
		case TransformFailed:
			l.NoteError(part.Detail, now)
			j.reason, l.mayHoldGivenUp = part.Detail, true
		case Unreadable:
			l.storeFailed(readingEvents, part.Detail, now)
		case Missing:
			loss = resource.JoinLosses(loss, l.lose(j))
		}
	}
	return sent, loss
}

func (l *Lane) settleDelivered(jobs []*job, now int64) {
	for _, j := range jobs {
		l.progress.Delivered++
		l.end(j)
	}
	l.progress.Failures = 0
	l.sinkAnswered(now)
}

func (l *Lane) settleFailed(a *Attempt, jobs []*job, answer Answer, now int64) {
	l.progress.Failures++
	l.NoteError(answer.Detail, now)
	// An answer from before a resume, or from a sink that has been replaced, says nothing about the sink of today.
	if a.resumes == l.control.Resumes && a.policy.Sink == l.policy.Sink {
		l.judgeSink(a, jobs[0], answer, now)
	}
	if (a.early || answer.heldUnsent()) && !answer.rejects() {
		return
	}
	// All get the same delay, so that a batch stays together.
	delay := backoff.Delay(l.policy.Backoff, l.policy.MaxBackoff, int(jobs[0].Attempts)+1, l.set.random)
	for _, j := range jobs {
		j.Attempts++
		if j.First == 0 {
			j.First = a.began
		}
		j.Status, j.Due = answer.Code, 0
		l.retryOrGiveUp(j, answer, len(jobs) > 1, delay, now)
	}
}

// judgeSink draws from a failure what it says about the sink as a whole. The failure is not yet counted in first.
func (l *Lane) judgeSink(a *Attempt, first *job, answer Answer, now int64) {
	switch answer.Verdict {
	case Gone:
		if !l.health.gone {
			l.health.gone = true
			l.host.StorePause()
		}
	case Throttle:
		// The extra millisecond makes up for the part of this one that has passed.
		l.progress.HoldUntil = max(l.progress.HoldUntil, now+answer.Hold+1)
		if answer.heldUnsent() {
			// These attempts are free, and so at full concurrency nothing would keep it from happening again and again.
			l.health.ramp = 2
		}
	case Reject:
		l.sinkAnswered(now)
	case Retry:
		l.health.failed(first, answer, a.probe, l.policy.MaxBackoff, now)
	}
}

// sinkAnswered notes that the sink has dealt with a request, even if by turning it down for good.
func (l *Lane) sinkAnswered(now int64) {
	// An event that failed while others succeeded keeps its backoff, so only those after the last success count.
	lastSuccess := l.health.lastSuccess
	outageEnded := l.health.answered(l.policy.Concurrency, l.ownTime(now), now)
	if outageEnded {
		l.endBackoff(lastSuccess)
	}
}

func (l *Lane) retryOrGiveUp(j *job, answer Answer, batched bool, delay, now int64) {
	switch {
	case answer.rejects() && batched:
		j.Alone = true
	case answer.rejects() && answer.Code == 0:
		l.giveUp(j, answer.Detail)
	case answer.rejects():
		l.giveUp(j, "the status is final: "+answer.Detail)
	case answer.Verdict == Gone:
		// The job is first in line after the resume.
	case l.isSpent(j, now):
		l.giveUpSpent(j, answer.Detail)
	default:
		j.Alone = j.Alone || batched && (j.Attempts >= batchTries || int(j.Attempts) == l.policy.Attempts-1)
		l.postpone(j, now+min(delay, l.timeLeft(j, now)), now)
	}
}
