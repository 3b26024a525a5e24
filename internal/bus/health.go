package bus

import (
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// downAfter is how many different events must fail in a row.
	downAfter = 5

	// The first probes follow quickly, so that a short run of bad events costs the good ones almost nothing.
	firstProbePause = 10 * time.Millisecond
	maxProbePause   = 30 * time.Second

	// A sink that was down for less than minOutage more likely met a run of bad events, whose backoff stands.
	minOutage = time.Second
)

// health is what a lane has learned about its sink.
type health struct {
	failing   []resource.Position // the different events that have failed in a row
	succeeded int64               // when last, on the lane's clock
	down      bool
	downAt    int64
	ramp      int // the concurrency earned since the sink came back; 0 when there is no limit
	pool      pool
	took      int64 // how long the last attempt did
	failedAt  int64
	picked    *job // taken from the backlog for a probe

	// New events and retries back off apart. Otherwise a few events that always fail would make a new one wait.
	probes [2]probe
}

type probe struct {
	at    int64
	pause time.Duration
}

const (
	probeNew = iota
	probeRetry
)

func probeKind(j *job) int { return int(min(j.Attempts, probeRetry)) }

func (h *health) restore(p *backlog.Progress) {
	if p.Failures >= downAfter {
		h.pool = poolHanging
	} else if p.Failures == 0 && p.Delivered > 0 {
		h.pool = poolQuick
	}
}

func (h *health) limit(concurrency int) int {
	switch {
	case h.down:
		return 1
	case h.ramp > 0:
		return min(h.ramp, concurrency)
	}
	return concurrency
}

// answered notes that the sink has dealt with a request, even if by turning it down for good.
func (l *lane) answered(now int64) {
	h := &l.health
	before := h.succeeded
	h.failing, h.succeeded, h.probes = nil, l.clock(now), [2]probe{}
	switch {
	case h.down:
		h.down, h.ramp, h.picked = false, 2, nil
		if now-h.downAt >= minOutage.Milliseconds() {
			l.hasten(before) // an event that failed while others succeeded keeps its backoff
		}
		l.shard.engine.noisy.info("a sink is back", "subscription", l.name())
	case h.ramp >= l.plan.Concurrency:
		h.ramp = 0
	case h.ramp > 0:
		h.ramp++ // which doubles it with every round of answers
	}
}

// failed notes a failure that may be the sink's fault. j is the request's first job, before the failure is counted.
func (l *lane) failed(j *job, probing bool, now int64) {
	h := &l.health
	if h.failedAt = now; h.down {
		if p := &h.probes[probeKind(j)]; probing {
			p.pause = min(max(2*p.pause, firstProbePause), maxProbePause, max(l.plan.Retry.MaxBackoff, firstProbePause))
			p.at = now + p.pause.Milliseconds()
		}
		return
	}
	// An event that went on failing while others got through says nothing about the sink.
	if j.Attempts > 0 && j.First <= h.succeeded || slices.Contains(h.failing, j.Pos) {
		return
	}
	if h.failing = append(h.failing, j.Pos); len(h.failing) == downAfter {
		h.down, h.downAt = true, now
		l.shard.engine.noisy.warn("a sink is down, and is being probed", "subscription", l.name(), "error", l.progress.LastError)
	}
}

// forgive drops what was held against the sink, after a resume or for a new sink.
func (l *lane) forgive() {
	l.health.probes, l.progress.HoldUntil = [2]probe{}, 0
	l.hasten(0)
}

// hasten ends the backoff of the retries that first failed after the given time, since its cause has probably gone.
func (l *lane) hasten(after int64) {
	for _, j := range l.open {
		if j.FailedAfter(after) {
			j.Due = 0
		}
	}
	l.queues.Hasten(after)
	l.touch()
}

// probeWindow leaves room for due retries besides the new events that were in the window when the sink went down.
func (l *lane) probeWindow() int {
	size := minWindow
	for _, j := range l.open {
		if j.Attempts == 0 && j.Due == 0 {
			size++
		}
	}
	return size
}

// chooseProbe is choose for a sink that is down. It takes turns between the oldest retry and the newest event,
// which is the least likely to be of the run that failed.
func (l *lane) chooseProbe(now int64) ([]*job, int64) {
	wake, probes := int64(backlog.Never), &l.health.probes
	kinds := [2]int{probeNew, probeRetry}
	if probes[probeRetry].at < probes[probeNew].at {
		kinds = [2]int{probeRetry, probeNew}
	}
	for _, kind := range kinds {
		if probes[kind].at > now {
			wake = min(wake, probes[kind].at)
			continue
		}
		// The last pick may still be waiting for a socket.
		if p := l.health.picked; kind == probeNew && l.order == nil && (p == nil || p.settled || !l.ready(p, nil) || p.Attempts > 0) {
			if l.admitted(l.queues.TakeNewest()) {
				l.health.picked = l.open[len(l.open)-1]
				kind = probeKind(l.health.picked)
			}
		}
		for i := range l.open {
			if kind == probeNew {
				i = len(l.open) - 1 - i
			}
			// When every key of an ordered lane is in a long backoff, one of them has to go early.
			j := l.open[i]
			switch due := min(j.Due, l.health.failedAt+maxProbePause.Milliseconds()); {
			case probeKind(j) != kind || !l.ready(j, nil):
			case due > now:
				wake = min(wake, due)
			default:
				return []*job{j}, wake
			}
		}
	}
	return nil, wake
}
