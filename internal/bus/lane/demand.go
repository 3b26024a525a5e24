package lane

import (
	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
)

// A pull subscription makes an offer only while a worker waits, and of as many events as that one asks for.

const (
	// minPrefetch is how many jobs a lane keeps ready for workers that take few at a time.
	minPrefetch = 64
	// askedPrecision spares the journal a write for each request of a worker that finds nothing.
	askedPrecision = 60_000
)

// WorkerAsked notes that a worker has come for so many events.
func (l *Lane) WorkerAsked(count int, now int64) {
	ls := l.ensureLeases()
	ls.asked, ls.askedAt = count, now
	if now-l.progress.AskedAt > askedPrecision {
		l.saveAskedAt()
	}
}

func (l *Lane) saveAskedAt() {
	if l.leases != nil && l.leases.askedAt != l.progress.AskedAt {
		l.progress.AskedAt = l.leases.askedAt
		l.touch()
	}
}

// Reading reports whether the lane waits for a read that may give a worker something in a moment.
func (l *Lane) Reading() bool {
	switch {
	case l.paused() || l.stall != nil:
		return false
	case l.set.handover.phase == opening:
		return true
	}
	return l.filling() || l.Backfilling() || l.replaying()
}

// filling reports whether jobs are on their way into the window.
func (l *Lane) filling() bool { return l.loading != nil || l.order != nil && l.order.reading != nil }

// withWorkers counts the jobs of the window that workers hold, or are about to.
func (l *Lane) withWorkers() int {
	if l.leases == nil {
		return 0
	}
	return len(l.leases.held) + l.leases.fetching
}

// prefetch is how many jobs a pull subscription's window holds besides those. One that nobody asks stays small.
func (l *Lane) prefetch() int {
	if l.leases == nil || l.leases.asked == 0 {
		return minWindow
	}
	return max(2*min(l.leases.asked, l.policy.Concurrency), minPrefetch)
}

// demand returns how many events the next offer to a worker may have, but for the rate.
func (l *Lane) demand() int { return min(l.host.Demand(), l.policy.Concurrency-l.withWorkers()) }

// chooseForWorker is choose for a pull subscription. A worker may settle its events in any order, so it never gets two
// with the same key.
func (l *Lane) chooseForWorker(now int64) (jobs []*job, wake int64) {
	size, wake := l.pace.limit(l.demand(), now), int64(backlog.Never)
	for _, j := range l.window {
		switch {
		case !l.sendable(j, nil):
		case j.Due > now:
			wake = min(wake, j.Due)
		default:
			jobs = append(jobs, j)
			if len(jobs) == size {
				return jobs, wake
			}
		}
	}
	// A full answer is worth a read that is under way.
	if l.filling() && l.stall == nil {
		return nil, wake
	}
	return jobs, wake
}

func (l *Lane) pullStatus() *resource.PullStatus {
	if l.Leased() == 0 && (l.policy == nil || !l.policy.Pull) {
		return nil
	}
	askedAt := l.progress.AskedAt
	if l.leases != nil {
		askedAt = l.leases.askedAt
	}
	return &resource.PullStatus{Leased: l.Leased(), LastReceive: millis.Time(askedAt)}
}
