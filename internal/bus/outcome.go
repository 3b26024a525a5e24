package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

const (
	// maxErrorText keeps a lane's journal record small.
	maxErrorText = 300

	// batchTries is how often a batch is tried whole. Then its events go singly, so that one cannot sink the rest.
	batchTries = 3
)

// finish applies an attempt's outcome to its lane.
func (a *attempt) finish() {
	l, s, now := a.lane, a.lane.shard, nowMillis()
	s.engine.sockets.release(a.socket)
	s.mu.Lock()
	defer l.pumpAndUnlock()
	s.returnLeash(a.leash)
	if l.inflight--; a.wave != nil {
		a.wave.leave()
	}
	if s.inflight--; a.phase < s.phase {
		if s.stragglers--; s.stragglers == 0 {
			s.quiet.raise()
		}
	}
	if l.removed {
		return
	}
	if a.stalled {
		l.stall()
	}
	var requested []*job
	var loss resource.Loss
	for _, p := range a.parcels {
		switch p.job.attempt = nil; p.fate {
		case sent:
			requested = append(requested, p.job)
		case dropped:
			a.record(p.job, resource.Attempt{Outcome: resource.Dropped}, now)
			l.settle(p.job, &l.progress.Dropped)
			s.counters.dropped.Add(1)
		case untransformable:
			a.record(p.job, resource.Attempt{Outcome: resource.Failed, Error: p.detail}, now)
			l.noteError(p.detail, now)
			p.job.reason, l.unburied = p.detail, true
		case untried:
			if a.evicted && a.result.Err != nil {
				a.record(p.job, resource.Attempt{Outcome: resource.Failed, Error: "cut short, because the log is at its size limit"}, now)
			}
		case missing:
			loss = l.settleLost(p.job, loss)
		}
	}
	l.lose(loss, "the log no longer has them")
	if len(requested) > 0 {
		a.judge(requested, now)
	}
	l.compact()
}

func (a *attempt) record(j *job, r resource.Attempt, now int64) {
	r.Time, r.Position, r.Attempt = timeAt(now-int64(r.DurationMS)), j.Known(), int(j.Attempts)+1
	a.lane.shard.attempts.Add(store.Attempt{Subscription: a.lane.uid, Attempt: r})
}

// judge acts on the sink's answer, or on the lack of one.
func (a *attempt) judge(jobs []*job, now int64) {
	l, s, result := a.lane, a.lane.shard, a.result
	if l.plan == nil {
		l.plan = a.plan // replaced meanwhile by one that does not compile
		defer func() { l.plan = nil }()
	}
	s.engine.metrics.attemptSeconds.Observe(result.Duration.Seconds())
	l.health.pool, l.health.took = poolAfter(result), result.Duration.Milliseconds()
	record := resource.Attempt{Outcome: resource.Delivered, Status: result.Status, DurationMS: milliseconds(result.Duration), Excerpt: result.Excerpt}
	if result.OK() {
		for _, j := range jobs {
			a.record(j, record, now)
			l.settle(j, &l.progress.Delivered)
		}
		s.counters.delivered.Add(uint64(len(jobs)))
		l.progress.Failures = 0
		l.answered(now)
		return
	}
	if record.Outcome = resource.Failed; result.Err != nil {
		record.Error = result.Err.Error()
	}
	s.counters.failed.Add(uint64(len(jobs)))
	l.progress.Failures++
	l.noteError(failureText(result), now)
	final := slices.Contains(l.plan.Retry.Final, result.Status)
	a.heed(jobs[0], final, now)
	delay := l.plan.Retry.Delay(int(jobs[0].Attempts) + 1) // one for all, so that a batch stays together
	for _, j := range jobs {
		if a.record(j, record, now); a.early && !final {
			continue
		}
		if j.Attempts++; j.First == 0 {
			j.First = a.began
		}
		j.Status, j.Due = uint16(result.Status), 0
		l.retryOrDoom(j, result, final, len(jobs) > 1, delay, now)
	}
}

// heed draws from a failure what it says about the sink as a whole.
func (a *attempt) heed(first *job, final bool, now int64) {
	l, result := a.lane, a.result
	// An answer from before a resume, or from a sink that has been replaced, is no longer binding.
	current := a.sub.Resumes == l.sub.Resumes && a.plan.Target.URL == l.plan.Target.URL
	switch {
	case !current:
	case result.Status == http.StatusGone:
		l.pauseGone()
	case result.RetryAfter > 0:
		l.progress.HoldUntil = max(l.progress.HoldUntil, now+result.RetryAfter.Milliseconds()+1)
	case final:
		l.answered(now)
	default:
		l.failed(first, a.probing, now)
	}
}

func (l *lane) retryOrDoom(j *job, result delivery.Result, final, batched bool, delay time.Duration, now int64) {
	policy := l.plan.Retry
	left := j.First + policy.MaxAge.Milliseconds() - l.clock(now)
	switch {
	case final && batched:
		j.Alone = true // and at once, to find out which of them the sink meant
	case final:
		l.doom(j, "the status is final: "+failureText(result))
	case result.Status == http.StatusGone: // first in line after the resume
	case policy.Attempts > 0 && int(j.Attempts) >= policy.Attempts:
		l.doom(j, fmt.Sprintf("out of attempts (%d): %s", j.Attempts, failureText(result)))
	case left <= 0:
		l.doom(j, tooOld(policy, failureText(result)))
	default:
		j.Alone = j.Alone || batched && (j.Attempts >= batchTries || int(j.Attempts) == policy.Attempts-1)
		l.postpone(j, now+min(delay.Milliseconds(), left), now)
	}
}

func (l *lane) doom(j *job, reason string) { j.Doomed, j.reason, l.unburied = true, reason, true }

func tooOld(policy delivery.Retry, lastError string) string {
	return fmt.Sprintf("not delivered within maxage (%s): %s", policy.MaxAge, lastError)
}

func failureText(result delivery.Result) string {
	if result.Err != nil {
		return result.Err.Error()
	}
	if result.Excerpt == "" {
		return statusText(result.Status)
	}
	return statusText(result.Status) + ": " + result.Excerpt
}

func statusText(status int) string {
	if status == 0 {
		return "the sink did not answer"
	}
	return strings.TrimSpace(fmt.Sprintf("the sink answered %d %s", status, http.StatusText(status)))
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

const reasonGone = "the sink answered 410 Gone"

var errObsolete = errors.New("the subscription was resumed or replaced")

// pauseGone stops the lane at once, and stores the pause in the background.
func (l *lane) pauseGone() {
	if l.gone {
		return
	}
	l.gone = true
	s, was := l.shard, l.sub
	s.engine.noisy.warn("a sink answered 410 Gone, so its subscription is paused", "subscription", was.id)
	s.helpers.Go(func() {
		for {
			ctx, cancel := context.WithTimeout(s.engine.ctx, farewellTimeout) // also while the shard stops
			err := s.engine.changeSub(ctx, was.id, func(r *subRecord, _ *bus) error {
				if r.UID != was.UID || r.Resumes != was.Resumes {
					return errObsolete
				}
				r.pause(reasonGone)
				return nil
			})
			cancel()
			if err == nil || errors.Is(err, errObsolete) || errors.Is(err, ErrNotFound) || !sleep(s.ctx, retryPause) {
				return
			}
		}
	})
}
