package lane

import (
	"fmt"
	"math"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// downAfter is how many different events must fail in a row for the sink to count as down.
	downAfter = 5

	// The first probes follow quickly, so that a short run of bad events costs the good ones almost nothing.
	firstProbePause = 10
	maxProbePause   = 30_000

	// A sink that was down for less than minOutage more likely met a run of bad events, whose backoff stands.
	minOutage = 1000

	// QuickAnswer is the length below which a request is Quick, whatever its outcome.
	QuickAnswer = 250
)

// A Speed is how a sink dealt with a lane's last request.
type Speed uint8

const (
	Unknown Speed = iota
	Quick
	Slow
	Hanging // The request was not quick, and got no answer.
)

// health is what a lane has learned about its sink.
type health struct {
	speed Speed
	took  int64
	// benefit is the speed that a sink is credited with although it hangs, until it has done so again. It is Hanging
	// when there is no doubt left.
	benefit Speed

	// failing lists the different events that have failed in a row.
	failing     []resource.Position
	lastSuccess int64 // It is on the lane's own clock.
	lastFailure int64
	// lastCode and lastDetail are from the answer to that failure.
	lastCode   uint16
	lastDetail string

	// downSince is 0 while the sink is up.
	downSince int64
	// alarmedAt is when this owner last raised an alarm, or 0.
	alarmedAt int64
	// ramp is the concurrency that the sink has earned since it came back. It is 0 when that sets no limit.
	ramp int
	// gone holds the lane from a verdict of Gone until the next resume, so also before its pause is stored.
	gone bool

	// New events and retries back off apart. Otherwise a few events that always fail would make a new one wait.
	probes [2]probe
	// picked is the last job that was taken from the backlog for a probe.
	picked *job
}

// A probe is the schedule of one kind of request to a sink that is down.
type probe struct{ at, pause int64 }

type probeKind uint8

const (
	probeWithNew probeKind = iota
	probeWithRetry
)

func kindOfProbe(j *job) probeKind {
	if j.Attempts == 0 {
		return probeWithNew
	}
	return probeWithRetry
}

// restoredHealth guesses a sink's speed from the journal, which does not hold it.
func restoredHealth(p backlog.Progress) health {
	switch {
	case p.Failures >= downAfter:
		return health{speed: Hanging, benefit: Hanging}
	case p.Failures == 0 && p.Delivered > 0:
		return health{speed: Quick}
	}
	return health{}
}

func (h *health) down() bool { return h.downSince != 0 }

// untroubled reports whether nothing counts against the sink any more, not even that it takes over a minute.
func (h *health) untroubled(now int64) bool {
	return h.speed != Hanging && h.took <= math.MaxUint16 && len(h.failing) == 0 && h.ramp == 0 && !h.gone && h.mayAlarm(now)
}

func (h *health) mayAlarm(now int64) bool { return h.alarmedAt == 0 || now-h.alarmedAt >= alarmPause }

// concurrency returns how many of the allowed requests the sink may have at once.
func (h *health) concurrency(allowed int) int {
	switch {
	case h.down():
		return 1
	case h.ramp > 0:
		return min(h.ramp, allowed)
	}
	return allowed
}

// probeOrder puts the kind of probe first that has waited longer.
func (h *health) probeOrder() [2]probeKind {
	if h.probes[probeWithRetry].at < h.probes[probeWithNew].at {
		return [2]probeKind{probeWithRetry, probeWithNew}
	}
	return [2]probeKind{probeWithNew, probeWithRetry}
}

// standing is the speed by which the lane shares sockets and memory. One timeout does not put a sink among those that
// hang, where it would wait for their timeouts.
func (h *health) standing() Speed {
	if h.speed == Hanging {
		return h.benefit
	}
	return h.speed
}

// timeAnswer is told the speed that the sink had when the request began.
func (h *health) timeAnswer(answer Answer, before Speed) {
	h.took = answer.Took
	switch {
	case answer.Took < QuickAnswer:
		h.speed = Quick
	case answer.Code != 0 || answer.Verdict == Done || answer.Verdict == Reject:
		h.speed = Slow
	case h.speed == Unknown:
		h.speed, h.benefit = Hanging, Unknown
	case h.speed != Hanging:
		h.speed, h.benefit = Hanging, Slow
	case before == Hanging:
		h.benefit = Hanging
	}
}

// answered notes a request that the sink has dealt with, and reports whether that ends a real outage.
func (h *health) answered(concurrency int, ownTime, now int64) (outageEnded bool) {
	h.lastSuccess = ownTime
	switch {
	case h.down():
		outageEnded = now-h.downSince >= minOutage
	case h.ramp >= concurrency:
		h.ramp = 0
	case h.ramp > 0:
		// One more for each answer doubles the concurrency with every round of answers.
		h.ramp++
	}
	h.forgetFailures()
	return outageEnded
}

// forgetFailures takes the sink to be up. One that was down has to earn its concurrency again, so that few attempts are
// spent if it still is.
func (h *health) forgetFailures() {
	h.failing, h.probes, h.lastDetail = nil, [2]probe{}, ""
	if h.down() {
		h.downSince, h.ramp, h.picked = 0, 2, nil
	}
}

// describe returns words for an earlier failure, of which a job keeps only the code. Dead letters are selected by what
// their reasons say, so the words for the last failure serve only if that had the same code.
func (h *health) describe(code uint16) string {
	switch {
	case code == h.lastCode && h.lastDetail != "":
		return h.lastDetail
	case code == 0:
		return "the sink did not answer"
	}
	return fmt.Sprintf("the sink answered %d", code)
}

// failed notes a failure that may be the sink's fault. j is the request's first job, before the failure is counted.
func (h *health) failed(j *job, answer Answer, wasProbe bool, maxBackoff, now int64) {
	h.lastFailure, h.lastCode, h.lastDetail = now, answer.Code, resource.Clip(answer.Detail)
	if h.down() {
		if wasProbe {
			p := &h.probes[kindOfProbe(j)]
			p.pause = min(max(2*p.pause, firstProbePause), maxProbePause, max(maxBackoff, firstProbePause))
			p.at = now + p.pause
		}
		return
	}
	// An event that went on failing while others got through says nothing about the sink.
	if j.Attempts > 0 && j.First <= h.lastSuccess || slices.Contains(h.failing, j.Pos) {
		return
	}
	h.failing = append(h.failing, j.Pos)
	if len(h.failing) == downAfter {
		h.downSince = now
	}
}
