package lane

import (
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
)

const (
	// lookAheadStep is how many more events an ordered lane takes in when all that it holds are blocked.
	lookAheadStep = 64

	// maxTimer keeps timers short, because the wall clock may jump, and due times follow it.
	maxTimer = 60_000
)

// Pump offers the host every attempt that the lane may make now, hands it the dead letters to write, and sets the
// timer for when there may be more. Nothing else offers an attempt, so every limit holds alike for first tries,
// retries, replays and redrives.
func (l *Lane) Pump(now int64) {
	if l.mode != removed && l.set.open() {
		l.pump(now)
	}
	l.Recount(now)
}

func (l *Lane) pump(now int64) {
	wake := int64(backlog.Never)
	l.nextOfferAt = backlog.Never
	if l.Backlog() == 0 {
		l.recovered(loadingChunk, readingKeys, readingEvents)
	} else {
		wake = l.expireLeases(now)
		if !l.paused() && l.set.handover.allows(l, now) {
			l.nextOfferAt = l.offerAttempts(now)
		}
		wake = min(wake, l.nextOfferAt, l.expireRetries(now), l.requestDeadLetters(now))
	}
	// The end of a hold changes the lane's state, even if it has nothing to send.
	if hold := l.progress.HoldUntil; hold > now {
		wake = min(wake, hold)
	}
	if wake != backlog.Never && (l.timerAt == 0 || wake < l.timerAt) {
		l.timerAt = min(max(wake, now), now+maxTimer)
		l.host.SetTimer(l.timerAt)
	}
}

// offerAttempts returns when to look again, unless another input comes first.
func (l *Lane) offerAttempts(now int64) (wake int64) {
	if l.stall != nil && now < l.stall.until {
		return l.stall.until
	}
	l.followClock(now)
	for {
		size := l.windowSize()
		if l.health.down() && l.order == nil {
			size = l.probeWindowSize()
		}
		// An ordered lane has to read keys, which is cheaper for many events at once.
		if l.order == nil || len(l.window) <= (size+l.withWorkers())/2 {
			l.fillWindow(size, now)
		}
		l.requestKeys()
		wake = l.nextRequestAt(now)
		if wake > now {
			return wake
		}

		var jobs []*job
		switch {
		case l.policy.Pull:
			jobs, wake = l.chooseForWorker(now)
		case l.health.down():
			jobs, wake = l.chooseProbe(now)
		default:
			jobs, wake = l.choose(now)
		}
		if len(jobs) > 0 {
			started := l.host.StartAttempt(Offer{lane: l, jobs: jobs, now: now})
			if !started {
				return backlog.Never
			}
			continue
		}

		size = max(size, l.lookAheadSize())
		if l.order != nil && l.order.unlinked > 0 {
			return wake
		}
		if l.order != nil {
			moved := l.fillWindow(size, now)
			if moved {
				continue
			}
		}
		if len(l.window) < size && l.loading == nil {
			wake = min(wake, l.queues.NextWake())
		}
		return wake
	}
}

// fillWindow moves entries from the queues to the window until that holds size jobs, and reports whether it moved
// any. While the sink is down, a lane without order moves only retries: a probe picks its own new event.
func (l *Lane) fillWindow(size int, now int64) (moved bool) {
	for misses := 0; len(l.window) < size && misses < 2; {
		var j *job
		switch l.nextSource {
		case dueEntries:
			l.nextSource = readyEntries
			j = l.admit(l.queues.TakeDue(now))
		case readyEntries:
			l.nextSource = dueEntries
			if !l.health.down() || l.order != nil {
				j = l.admit(l.queues.TakeReady())
			}
		}
		if j == nil {
			misses++
		} else {
			misses, moved = 0, true
		}
		if j != nil && l.policy.Pull {
			j.arrived = now
		}
	}
	return moved
}

// admit acts on the result of taking from the queues: it adds the entry to the window, or asks for the chunk that
// has to be loaded first.
func (l *Lane) admit(entry backlog.Entry, ok bool, stored *backlog.Chunk) *job {
	if ok {
		return l.add(entry)
	}
	if stored != nil && l.loading == nil {
		l.loading = l.newChunkLoad(stored)
		l.host.LoadChunk(l.loading)
	}
	return nil
}

// lookAheadSize is the size to which an ordered lane may grow its window in one step.
func (l *Lane) lookAheadSize() int {
	if !l.mayLookAhead() {
		return 0
	}
	return min(len(l.window)+lookAheadStep, l.withWorkers()+lookAhead)
}

// nextRequestAt returns the earliest time for the next request. It is Never when an answer or a worker must come first.
func (l *Lane) nextRequestAt(now int64) int64 {
	if !l.hasRoomForRequest() {
		return backlog.Never
	}
	return max(l.progress.HoldUntil, l.pace.nextAt(now))
}

func (l *Lane) hasRoomForRequest() bool {
	switch {
	case l.policy.Pull:
		return l.demand() > 0
	case l.policy.Handshake && !l.allowed:
		return l.inFlight == 0
	}
	return l.inFlight < l.health.concurrency(l.policy.Concurrency)
}

// sendable reports whether a job could be sent but for its due time, given those chosen to go before it.
func (l *Lane) sendable(j *job, chosen []*job) bool {
	if j.state != waiting || j.needsDeadLetter() || j.Pos < l.evictBefore {
		return false
	}
	return l.order == nil || j.linked && (j.prev == nil || slices.Contains(chosen, j.prev))
}

// choose returns the jobs of the next request, or else when one will be due.
func (l *Lane) choose(now int64) (jobs []*job, wake int64) {
	size, wake := max(l.policy.BatchSize, 1), int64(backlog.Never)
	for _, j := range l.window {
		switch {
		case !l.sendable(j, jobs):
		case j.Due > now:
			wake = min(wake, j.Due)
		// A batch is retried with the same members, so that it keeps its id.
		case len(jobs) == 0, !j.Alone && j.Attempts == jobs[0].Attempts && j.First == jobs[0].First:
			jobs = append(jobs, j)
			if len(jobs) == size || j.Alone {
				return jobs, wake
			}
		}
	}
	if len(jobs) > 0 && jobs[0].Attempts == 0 {
		if closes := jobs[0].arrived + l.policy.BatchWait; closes > now {
			return nil, min(wake, closes)
		}
	}
	return jobs, wake
}

// probeWindowSize leaves room for due retries besides the new events that were in the window when the sink went down.
func (l *Lane) probeWindowSize() int {
	size := minWindow
	for _, j := range l.window {
		if j.Attempts == 0 && j.Due == 0 || j.state == leased {
			size++
		}
	}
	return size
}

// chooseProbe is choose for a sink that is down. It takes turns between the oldest retry and the newest event,
// which is the least likely to be of the run that failed.
func (l *Lane) chooseProbe(now int64) ([]*job, int64) {
	wake := int64(backlog.Never)
	for _, kind := range l.health.probeOrder() {
		if at := l.health.probes[kind].at; at > now {
			wake = min(wake, at)
			continue
		}
		if kind == probeWithNew && l.order == nil {
			kind = l.pickNewest()
		}
		for i := range l.window {
			if kind == probeWithNew {
				i = len(l.window) - 1 - i
			}
			j := l.window[i]
			// When every key of an ordered lane is in a long backoff, one of them has to go early.
			due := min(j.Due, l.health.lastFailure+maxProbePause)
			switch {
			case kindOfProbe(j) != kind || !l.sendable(j, nil):
			case due > now:
				wake = min(wake, due)
			default:
				return []*job{j}, wake
			}
		}
	}
	return nil, wake
}

// pickNewest brings the newest event of the backlog into the window, and returns the kind of probe that it makes.
// It does nothing while the last pick still waits for the host to take it.
func (l *Lane) pickNewest() probeKind {
	if last := l.health.picked; last != nil && last.Attempts == 0 && l.sendable(last, nil) {
		return probeWithNew
	}
	j := l.admit(l.queues.TakeNewest())
	if j == nil {
		return probeWithNew
	}
	l.health.picked = j
	return kindOfProbe(j)
}
