package lane

import (
	"fmt"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/backoff"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
)

// For a pull subscription an attempt only fetches its events. HandOut ends it, and from then on a worker holds each
// event under a lease of its own. Leases are a part of the journal, so no handover has to wait for one.

// leaseGrace is the least time that a lease has left after a handover or an outage. Its worker could neither settle nor
// extend it meanwhile, and is about to try again.
const leaseGrace = 3000

// A Receipt names one lease of one event.
type Receipt = backlog.Receipt

type lease struct {
	receipt      Receipt
	since, until int64
}

// leases is what a lane knows of its workers. A lane that has never had one has none.
type leases struct {
	held map[Receipt]*job
	// No lease runs out before nextExpiry.
	nextExpiry int64
	// fetching counts the jobs of the attempts that are for workers.
	fetching int
	// asked is how many events the last worker wanted, and askedAt is when one last came.
	asked   int
	askedAt int64

	// needsGrace is set from a restart or an outage until the leases have been given their leaseGrace.
	needsGrace bool
	// graceUsed is set from an eviction that had to revoke a lease until the next acknowledgement.
	graceUsed bool
}

// An Action is a way for a lease to end or to go on.
type Action uint8

const (
	// Ack ends the event as delivered.
	Ack Action = iota
	// Release is a failed attempt.
	Release
	// RejectEvent makes the event a dead letter.
	RejectEvent
	// Extend gives the lease a new end.
	Extend
	// Return is for an event that never reached its worker. It is offered again, at no cost.
	Return
	// Expire is the failed attempt of a lease that has run out.
	Expire
	// Revoke takes the event from its worker, because it has to be evicted.
	Revoke
)

// A Settlement is what a worker asks for.
type Settlement struct {
	Action Action
	// After is how long an extended lease runs from now, or how long a released event waits. It may be ByPolicy.
	After int64
	// Reason is the worker's own word on a release or a rejection, and may be empty.
	Reason string
}

// ByPolicy asks for the subscription's own lease or backoff.
const ByPolicy = -1

// A LeaseEnd describes an attempt that a worker has made. Entry does not count it yet.
type LeaseEnd struct {
	Entry  backlog.Entry
	Action Action
	// Detail describes any action but Ack to people.
	Detail string
	// The worker has held it from Since, for as long as Took says.
	Since, Took int64
}

// Leased counts the events that workers hold.
func (l *Lane) Leased() int {
	if l.leases == nil {
		return 0
	}
	return len(l.leases.held)
}

func (l *Lane) ensureLeases() *leases {
	if l.leases == nil {
		l.leases = &leases{nextExpiry: backlog.Never, askedAt: l.progress.AskedAt}
	}
	return l.leases
}

// HandOut is Settle for an attempt whose Sent parts go to a worker, for the given time. There is a receipt for each.
func (l *Lane) HandOut(a *Attempt, receipts []Receipt, length, now int64) resource.Loss {
	sent, loss := l.endAttempt(a, make([]*job, 0, len(receipts)), now)
	terms := make([]lease, len(sent))
	for i, j := range sent {
		// The time for which a retry has waited for a worker does not count toward its maxage. After a resume, which
		// clears its due time, that is not known.
		if j.Attempts == 0 || j.Due == 0 {
			j.First = a.began
		} else {
			j.First = min(j.First+max(now-j.Due, 0), a.began)
		}
		terms[i] = lease{receipt: receipts[i], since: now, until: now + length}
		l.hold(j, &terms[i])
	}
	if l.mode != removed {
		l.compact()
	}
	return loss
}

func (l *Lane) hold(j *job, terms *lease) {
	ls := l.ensureLeases()
	if ls.held == nil {
		ls.held = map[Receipt]*job{}
	}
	j.state, j.lease = leased, terms
	ls.held[terms.receipt], ls.nextExpiry = j, min(ls.nextExpiry, terms.until)
}

// SettleLeases reports for each receipt whether its lease was still running. One that was not changes nothing. A lease
// runs until the lane has ended it, which may be after its time.
func (l *Lane) SettleLeases(receipts []Receipt, s Settlement, now int64) (found []bool) {
	found = make([]bool, len(receipts))
	if l.Leased() == 0 {
		return found
	}
	for i, receipt := range receipts {
		j := l.leases.held[receipt]
		found[i] = j != nil
		if found[i] {
			l.settleLease(j, s, now)
		}
	}
	l.compact()
	return found
}

// settleLease is followed by compact.
func (l *Lane) settleLease(j *job, s Settlement, now int64) {
	ls := l.leases
	if s.Action == Extend {
		if s.After == ByPolicy {
			s.After = l.defaultLease(j)
		}
		j.lease.until = now + s.After
		ls.nextExpiry = min(ls.nextExpiry, j.lease.until)
		return
	}
	end := LeaseEnd{Entry: j.Entry, Action: s.Action, Since: j.lease.since, Took: max(now-j.lease.since, 0), Detail: describe(s, j.lease)}
	delete(ls.held, j.lease.receipt)
	j.state, j.lease = waiting, nil
	if len(ls.held) == 0 {
		// The grace is not for leases that begin later.
		ls.needsGrace = false
	}
	switch s.Action {
	case Ack:
		l.progress.Delivered++
		l.progress.Failures, ls.graceUsed = 0, false
		l.end(j)
	case Return, Revoke:
		if j.Attempts == 0 {
			j.First = 0
		} else {
			// HandOut has allowed for the wait up to here.
			j.Due = now
		}
	default:
		l.failLease(j, s, end.Detail, now)
	}
	if s.Action != Return {
		l.host.LeaseEnded(end)
	}
}

// defaultLease falls back on the lease's own length where the subscription has none to give.
func (l *Lane) defaultLease(j *job) int64 {
	if l.policy != nil && l.policy.Pull {
		return l.policy.Lease
	}
	return min(j.lease.until-j.lease.since, resource.MaxLease.Milliseconds())
}

func describe(s Settlement, terms *lease) (detail string) {
	switch s.Action {
	case Release:
		detail = "a worker released it"
	case RejectEvent:
		detail = "a worker rejected it"
	case Expire:
		return fmt.Sprintf("its lease ran out after %s", millis.Duration(terms.until-terms.since))
	case Revoke:
		return "its lease was revoked, because the log or the backlog is at its size limit"
	}
	if detail != "" && s.Reason != "" {
		detail += ": " + s.Reason
	}
	return detail
}

// failLease says nothing about the health of a sink, since one worker does not speak for the others.
func (l *Lane) failLease(j *job, s Settlement, detail string, now int64) {
	l.progress.Failures++
	l.NoteError(detail, now)
	j.Attempts++
	j.Status, j.Due = 0, 0
	switch {
	case s.Action == RejectEvent:
		l.giveUp(j, detail)
	case l.policy == nil:
		// The lane has been suspended since it was restored, and sends nothing until it knows its limits.
		l.postpone(j, now+max(s.After, 0), now)
	case l.isSpent(j, now):
		l.giveUpSpent(j, detail)
	case s.After == ByPolicy:
		delay := backoff.Delay(l.policy.Backoff, l.policy.MaxBackoff, int(j.Attempts), l.set.random)
		l.postpone(j, now+min(delay, l.timeLeft(j, now)), now)
	default:
		l.postpone(j, now+s.After, now)
	}
}

// expireLeases ends the leases that have run out, and returns when to look again.
func (l *Lane) expireLeases(now int64) (wake int64) {
	ls := l.leases
	// A replica that hands its shards over may have closed its door to workers already.
	if l.Leased() == 0 || l.set.handover.phase != running {
		return backlog.Never
	}
	l.giveGrace(now)
	if now < ls.nextExpiry {
		return ls.nextExpiry
	}
	before := len(ls.held)
	ls.nextExpiry = backlog.Never
	for _, j := range l.window {
		switch {
		case j.state != leased:
		case j.lease.until <= now:
			l.settleLease(j, Settlement{Action: Expire, After: ByPolicy}, now)
		default:
			ls.nextExpiry = min(ls.nextExpiry, j.lease.until)
		}
	}
	if len(ls.held) < before {
		l.compact()
	}
	return ls.nextExpiry
}

func (l *Lane) restoreLeases(saved []backlog.Lease) {
	for _, s := range saved {
		l.hold(l.window[s.Open], &lease{receipt: s.Receipt, since: s.Since, until: s.Until})
		l.leases.needsGrace = true
	}
}

// ResumeLeases is for the end of an outage, in which no worker could reach the set. The caller then pumps all lanes.
func (s *Set) ResumeLeases() {
	for _, l := range s.busy {
		l.NoteOutage()
	}
}

// NoteOutage takes the place of Pump while no worker can reach the set, so that the first Pump after that ends no lease.
func (l *Lane) NoteOutage() {
	if l.Leased() > 0 {
		l.leases.needsGrace = true
	}
}

func (l *Lane) giveGrace(now int64) {
	if !l.leases.needsGrace {
		return
	}
	l.leases.needsGrace = false
	for _, j := range l.window {
		if j.state == leased {
			j.lease.until = max(j.lease.until, now+leaseGrace)
		}
	}
}

// appendLeases appends the leases in the form that the journal has.
func (l *Lane) appendLeases(saved []backlog.Lease) []backlog.Lease {
	for i, j := range l.window {
		if j.state == leased {
			saved = append(saved, backlog.Lease{Open: i, Receipt: j.lease.receipt, Since: j.lease.since, Until: j.lease.until})
		}
	}
	return saved
}

// RevokeLeases takes the matches that have to go from their workers. Until graceOver it leaves alone the lanes whose
// workers have acknowledged something since the last time.
func (e *Eviction) RevokeLeases(graceOver bool, now int64) {
	for _, l := range e.unfinished {
		if l.Leased() == 0 || !graceOver && !l.leases.graceUsed {
			continue
		}
		for _, j := range l.window {
			if j.state == leased && j.Pos < l.evictBefore {
				l.settleLease(j, Settlement{Action: Revoke}, now)
				l.leases.graceUsed = true
				l.touch()
			}
		}
		l.Recount(now)
	}
}
