package lane

import (
	"cmp"
	"slices"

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

// Expects reports whether a worker that has found nothing may get something in a moment. With routerBehind, the
// router has yet to read events that were accepted before the worker came.
func (l *Lane) Expects(routerBehind bool, now int64) bool {
	switch {
	case l.paused() || l.stall != nil || l.withWorkers() >= l.policy.Concurrency:
		return false
	case routerBehind || l.set.handover.phase == opening:
		return true
	}
	return l.filling() || l.Backfilling() || l.replaying() || l.queues.NextWake() <= now+backlog.Resolution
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
	return max(2*min(max(l.leases.asked, l.host.Demand()), l.policy.Concurrency), minPrefetch)
}

// demand returns how many events the next offer to a worker may have, but for the rate.
func (l *Lane) demand() int { return min(l.host.Demand(), l.policy.Concurrency-l.withWorkers()) }

// chooseForWorker is choose for a pull subscription. A worker may settle its events in any order, so it never gets two
// with the same key.
func (l *Lane) chooseForWorker(now int64) (jobs []*job, wake int64) {
	size, wake := l.pace.limit(l.demand(), now), int64(backlog.Never)
	jobs, fresh := make([]*job, 0, min(size, len(l.window)-l.withWorkers())), 0
	for i := 0; i < len(l.window) && fresh < size; i++ {
		switch j := l.window[i]; {
		case !l.sendable(j, nil):
		case j.Due > now:
			wake = min(wake, j.Due)
		case j.Attempts > 0 && l.order != nil:
			jobs = append(jobs, j)
		default:
			jobs, fresh = append(jobs, j), fresh+1
		}
	}
	// A full answer is worth a read that is under way.
	if len(jobs) < size && l.filling() && l.stall == nil {
		return nil, wake
	}
	if len(jobs) > size {
		// In an ordered lane a retry keeps its place at the front of the window. If it always went first, one event that
		// is released again and again would keep a worker from all other keys.
		readyAt := func(j *job) int64 { return max(j.arrived, j.Due) }
		slices.SortStableFunc(jobs, func(a, b *job) int { return cmp.Compare(readyAt(a), readyAt(b)) })
	}
	return jobs[:min(len(jobs), size)], wake
}

func (l *Lane) pullStatus() *resource.PullStatus {
	if l.policy == nil || !l.policy.Pull {
		return nil
	}
	askedAt := l.progress.AskedAt
	if l.leases != nil {
		askedAt = l.leases.askedAt
	}
	return &resource.PullStatus{Leased: l.Leased(), LastReceive: millis.Time(askedAt)}
}
