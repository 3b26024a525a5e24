package bus

import (
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/eventbus/eventbus/internal/backlog"
)

const (
	// lookAheadStep is how many more events an ordered lane takes in when all that it holds are blocked.
	lookAheadStep = 64

	// paceSlack, in seconds, is the burst that makes up for a timer that fires late.
	paceSlack = 0.01
)

// pump starts every attempt that the lane may make now, and sets its timer for when it may make more. It is the
// only place that starts one, so every limit holds alike for first tries, retries, replays and redrives.
func (l *lane) pump(now int64) {
	s := l.shard
	if l.removed || s.phase == opening || s.phase == closed {
		return
	}
	wake := int64(backlog.Never)
	if l.backlog() > 0 && s.owner.valid() {
		if l.maySend(now) {
			wake = l.dispatch(now)
		}
		wake = min(wake, l.buryDoomed(now))
	}
	l.wakeAtOrBefore(wake, now)
}

// pumpAndUnlock ends a helper's turn with the lock: whatever it changed, the lane may now be able to do more.
func (l *lane) pumpAndUnlock() {
	l.pump(nowMillis())
	l.shard.mu.Unlock()
}

func (l *lane) maySend(now int64) bool {
	s := l.shard
	switch {
	case l.paused() || s.sending.Err() != nil:
		return false
	case s.phase == running:
		return true
	case s.stragglers == 0:
		return false
	case s.phase == draining && l.health.pool != poolQuick:
		// An answer that takes no longer than the wait so far cannot prolong that by much.
		return l.health.pool == poolSlow && l.health.took < now-s.drainBegan || l.health.pool == poolUntried && l.inflight == 0
	}
	return s.phase <= finishing && l.health.pool == poolQuick
}

// dispatch returns when to look again, unless something else happens first.
func (l *lane) dispatch(now int64) (wake int64) {
	if now < l.stalledUntil {
		return l.stalledUntil
	}
	for {
		size := l.window()
		if l.health.down && l.order == nil {
			size = l.probeWindow()
		}
		if len(l.open) <= size/2 || l.order == nil { // an ordered lane reads keys, which is cheaper for many at once
			l.admit(size, now)
		}
		l.readKeys()
		if wake = l.gate(now); wake > now {
			return wake
		}
		var jobs []*job
		if l.health.down {
			jobs, wake = l.chooseProbe(now)
		} else {
			jobs, wake = l.choose(now)
		}
		if len(jobs) > 0 {
			if l.start(jobs, now) {
				continue
			}
			return backlog.Never
		}
		if l.order != nil && l.order.unlinked == 0 && l.admit(max(size, l.reach()), now) {
			continue
		}
		if len(l.open) < max(size, l.reach()) && !l.loading && (l.order == nil || l.order.unlinked == 0) {
			wake = min(wake, l.queues.NextWake())
		}
		return wake
	}
}

// reach is the size to which an ordered lane may grow its window in one step.
func (l *lane) reach() int {
	if !l.mayLookAhead() {
		return 0
	}
	return min(len(l.open)+lookAheadStep, lookAhead)
}

// gate returns the earliest time for the next request. It is Never when an answer or a socket must come first.
func (l *lane) gate(now int64) int64 {
	if l.waiting || l.inflight >= l.health.limit(l.plan.Concurrency) {
		return backlog.Never
	}
	at := l.progress.HoldUntil
	if limit := l.plan.RateLimit; limit > 0 {
		if l.pace == nil {
			l.pace = rate.NewLimiter(rate.Limit(limit), 1+int(limit*paceSlack))
		}
		if missing := 1 - l.pace.Tokens(); missing > 0 {
			at = max(at, now+int64(math.Ceil(missing/limit*1000)))
		}
	}
	return at
}

// ready reports whether a job could be sent but for its due time, given those chosen to go before it.
func (l *lane) ready(j *job, chosen []*job) bool {
	if j.busy() || j.doomed() || j.Pos < l.shard.cut {
		return false
	}
	return l.order == nil || j.linked && (j.prev == nil || slices.Contains(chosen, j.prev))
}

// choose returns the jobs of the next request, or else when one will be due.
func (l *lane) choose(now int64) (jobs []*job, wake int64) {
	size, wake := max(l.plan.BatchSize, 1), int64(backlog.Never)
	for _, j := range l.open {
		switch {
		case !l.ready(j, jobs):
		case j.Due > now:
			wake = min(wake, j.Due)
		// A batch is retried with the same members, so that it keeps its id.
		case len(jobs) == 0, !j.Alone && j.Attempts == jobs[0].Attempts && j.First == jobs[0].First:
			if jobs = append(jobs, j); len(jobs) == size || j.Alone {
				return jobs, wake
			}
		}
	}
	if len(jobs) > 0 && jobs[0].Attempts == 0 {
		if full := jobs[0].since + l.plan.BatchWait.Milliseconds(); full > now {
			return nil, min(wake, full)
		}
	}
	return jobs, wake
}

func (l *lane) wakeAtOrBefore(at, now int64) {
	if at == backlog.Never || l.wakeAt != 0 && l.wakeAt <= at {
		return
	}
	// The wall clock may jump, and times here follow it, so no timer runs for long.
	wait := time.Duration(min(max(at-now, 0), time.Minute.Milliseconds())) * time.Millisecond
	if l.wakeAt = now + wait.Milliseconds(); l.timer != nil {
		l.timer.Reset(wait)
		return
	}
	l.timer = time.AfterFunc(wait, func() {
		l.shard.mu.Lock()
		defer l.pumpAndUnlock()
		l.wakeAt = 0
	})
}

func (l *lane) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
	}
}
