package bus

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

const quickRetry = "retry: {backoff: 10ms, maxbackoff: 40ms}"

func TestHangingSinksHoldUpNobody(t *testing.T) {
	r := newRig(t)
	for i := range 10 {
		name := fmt.Sprint("hanging", i)
		r.sink.answer(name, hang)
		r.subscribe(name, "delivery: {timeout: 5m}")
	}
	release := make(chan struct{})
	r.sink.answer("slow", until(release))
	r.subscribe("slow", "delivery: {timeout: 5m}")
	r.subscribe("healthy")
	want := idsOf(r.publish(r.events(90, "t", "")...))

	r.settled("healthy")
	equalIDs(t, "healthy", sorted(r.sink.accepted("healthy")), want)
	close(release)
	r.settled("slow")
	equalIDs(t, "slow", sorted(r.sink.accepted("slow")), want)
	equal(t, "requests to the slow sink", len(r.sink.received("slow")), len(want))
	equal(t, "backlog of a hanging sink", r.status("hanging0").Backlog, 90)
}

func TestMoreHangingSinksThanSockets(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.MaxSockets = 20 })
	r.subscribe("healthy")
	want := idsOf(r.publish(r.event("t", "")))
	r.settled("healthy")
	for i := range 40 {
		name := fmt.Sprint("hanging", i)
		r.sink.answer(name, hang)
		r.subscribe(name, "delivery: {timeout: 5m}")
	}
	want = append(want, idsOf(r.publish(r.events(200, "t", "")...))...)
	r.settled("healthy")
	equalIDs(t, "healthy", sorted(r.sink.accepted("healthy")), want)
	if n, _ := r.sockets.Usage(); n > 20 {
		t.Fatalf("%d sockets are in use, with a budget of 20", n)
	}
}

func TestLanesTakeTurnsAtFewSockets(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.MaxSockets = 5 })
	for i := range 30 {
		r.subscribe(fmt.Sprint("s", i))
	}
	r.publish(r.events(20, "t", "")...)
	for i := range 30 {
		equal(t, "delivered", r.settled(fmt.Sprint("s", i)).Delivered, 20)
	}
	r.await("all sockets to be free", func() bool { n, _ := r.sockets.Usage(); return n == 0 })
}

func TestCleanStopWaitsForSlowSinkAndDoublesNothing(t *testing.T) {
	r := newRig(t)
	stopping := r.Engine
	r.sink.answer("s", func(*request) int {
		r.await("the stop to begin", func() bool { return stopping.Ready() != nil })
		return http.StatusOK
	})
	r.subscribe("s", "delivery: {concurrency: 8, timeout: 5m}")
	want := idsOf(r.publish(r.events(30, "t", "")...))
	r.await("a request in flight", func() bool { return len(r.sink.received("s")) > 0 })
	r.restart()
	equal(t, "delivered", r.settled("s").Delivered, 30)
	equalIDs(t, "events", sorted(r.sink.accepted("s")), want)
}

func TestRetriesKeepTheirIDAndCountAcrossARestart(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusInternalServerError))
	r.subscribe("s", "delivery: {retry: {attempts: 6, backoff: 50ms, maxbackoff: 100ms}}")
	receipt := r.publish(r.event("t", `"data":{"z":1.10,"a":"<"}`))[0]
	r.await("two attempts", func() bool { return len(r.sink.received("s")) >= 2 })
	r.restart()
	r.settled("s")

	requests := r.sink.received("s")
	equal(t, "attempts", len(requests), 6)
	for i, q := range requests {
		equal(t, "attempt number", q.attempt, i+1)
		equal(t, "webhook-id", q.webhookID, requests[0].webhookID)
	}
	letter := r.deadLetters("s")[0]
	equal(t, "position", letter.Position, receipt.Position)
	equal(t, "attempts", letter.Attempts, 6)
	equal(t, "reason", letter.Reason, "out of attempts (6): the sink answered 500 Internal Server Error")
	equal(t, "data", letter.Event.Data().Bytes, `{"z":1.10,"a":"<"}`)
	attempts := must(r.Attempts(r.ctx, "s", "", 4))(t)
	equal(t, "attempts listed", len(attempts), 4)
	equal(t, "newest attempt", attempts[0].Attempt, 6)
}

func TestAFinalStatusIsADeadLetterAtOnce(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusUnprocessableEntity))
	r.subscribe("s")
	r.publish(r.events(2, "t", "")...)
	equal(t, "dead letters", r.settled("s").DeadLetters, 2)
	equal(t, "requests", len(r.sink.received("s")), 2)
	equal(t, "reason", r.deadLetters("s")[0].Reason, "the status is final: the sink answered 422 Unprocessable Entity")
}

func TestAGoneSinkStaysPausedAcrossARestart(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusGone))
	r.subscribe("s")
	r.publish(r.event("t", ""))
	r.await("the pause to be stored", func() bool { return r.catalog.KnownSubscription("s").PausedAt != 0 })
	r.sink.answer("s", nil)
	r.restart()
	status := r.status("s")
	equal(t, "state and reason", [2]string{string(status.State), status.Reason}, [2]string{"paused", "the sink answered 410 Gone"})
	r.resume("s")
	equal(t, "delivered", r.settled("s").Delivered, 1)
	equal(t, "requests", len(r.sink.received("s")), 2)
}

func TestRetryAfterHoldsTheSubscriptionUntilAResume(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", func(q *request) int {
		q.reply.Set("Retry-After", "3600")
		return http.StatusTooManyRequests
	})
	r.subscribe("s", "delivery: {"+quickRetry+"}")
	r.subscribe("witness")
	r.publish(r.event("t", ""))
	r.awaitStatus("s", "a hold", func(s resource.Status) bool { return s.State == resource.Throttled })
	r.sink.answer("s", nil)
	r.restart()
	r.publish(r.events(5, "t", "")...)
	r.settled("witness")
	equal(t, "requests during the hold", len(r.sink.received("s")), 1)
	if until := time.Until(r.status("s").Until); until < 50*time.Minute || until > 61*time.Minute {
		t.Fatalf("held for %s", until)
	}
	r.resume("s")
	equal(t, "delivered", r.settled("s").Delivered, 6)
}

func TestAnOutageIsLoggedAndLosesNothing(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusServiceUnavailable))
	r.subscribe("s", "delivery: {concurrency: 4, "+quickRetry+"}")
	want := idsOf(r.publish(r.events(2000, "t", "")...))
	r.awaitStatus("s", "an outage", func(s resource.Status) bool { return s.State == resource.Down })
	r.sink.answer("s", nil)
	equal(t, "state", r.settled("s").State, resource.Active)
	equalIDs(t, "events", sorted(r.sink.accepted("s")), want)
	r.logged("a sink is down, and is being probed")
	r.logged("a sink is back")
}

func TestARunOfBadEventsIsNoOutage(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", func(q *request) int {
		if q.events[0].Type() == "bad" {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	r.subscribe("s")
	r.pause("s")
	r.publish(r.events(1500, "bad", "")...)
	want := idsOf(r.publish(r.events(20, "good", "")...))
	r.awaitStatus("s", "routing", func(s resource.Status) bool { return s.Matched == 1520 })
	r.resume("s")
	r.awaitStatus("s", "the good events", func(s resource.Status) bool { return s.Delivered == 20 })
	equalIDs(t, "events", sorted(r.sink.accepted("s")), want)
}

func TestConcurrencyIsReachedAndKept(t *testing.T) {
	r := newRig(t)
	var inflight, most atomic.Int32
	full := make(chan struct{})
	r.sink.answer("s", func(q *request) int {
		n := inflight.Add(1)
		defer inflight.Add(-1)
		for old := most.Load(); n > old; old = most.Load() {
			if most.CompareAndSwap(old, n) && n == 6 {
				close(full)
			}
		}
		select {
		case <-full:
		case <-q.ctx.Done():
		}
		return http.StatusOK
	})
	r.subscribe("s", "delivery: {concurrency: 6, timeout: 2m}")
	r.publish(r.events(300, "t", "")...)
	equal(t, "delivered", r.settled("s").Delivered, 300)
	equal(t, "most requests at once", most.Load(), 6)
}

func TestOrderHoldsPerKeyAndBlocksNoOtherKey(t *testing.T) {
	r := newRig(t)
	var blocked atomic.Bool
	blocked.Store(true)
	r.sink.answer("s", func(q *request) int {
		if blocked.Load() && q.id() == "0000001" {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	r.subscribe("s", "delivery: {orderby: subject, "+quickRetry+"}")
	want := map[string][]string{}
	for i := range 600 {
		key := fmt.Sprint("k", i%3)
		want[key] = append(want[key], r.publish(r.event(key, `"subject":"`+key+`"`))[0].ID)
	}
	r.awaitStatus("s", "the other keys", func(s resource.Status) bool { return s.Delivered == 400 })
	r.restart()
	equal(t, "delivered while the first event fails", r.status("s").Delivered, 400)
	blocked.Store(false)
	r.settled("s")
	got := map[string][]string{}
	for _, q := range r.sink.received("s") {
		if key := q.events[0].Type(); q.status == http.StatusOK {
			got[key] = append(got[key], q.id())
		}
	}
	for key := range want {
		equalIDs(t, key, got[key], want[key])
	}
}

func TestADeadLetterFreesItsKey(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", func(q *request) int {
		if q.id() == "0000002" {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	r.subscribe("s", `delivery: {orderby: "*", retry: {attempts: 3, backoff: 10ms}}`)
	want := idsOf(r.publish(r.events(1200, "t", "")...))
	r.settled("s")
	equalIDs(t, "delivered", r.sink.accepted("s"), slices.Delete(slices.Clone(want), 1, 2))
	equalIDs(t, "dead", r.deadIDs("s"), want[1:2])
}

func TestBatchesKeepTheirIDAndOneBadEventSinksNoOther(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", func(q *request) int {
		switch {
		case q.attempt == 1:
			return http.StatusBadGateway
		case slices.ContainsFunc(q.events, func(e event.Event) bool { return e.ID() == "0000003" }):
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	r.subscribe("s", "protocolsettings: {mode: batch}", "delivery: {batch: {size: 10, wait: 50ms}, "+quickRetry+"}")
	want := idsOf(r.publish(r.events(25, "t", "")...))
	r.settled("s")
	equalIDs(t, "delivered", sorted(r.sink.accepted("s")), slices.Delete(slices.Clone(want), 2, 3))
	equalIDs(t, "dead", r.deadIDs("s"), want[2:3])
	ids := map[int][]string{}
	for _, q := range r.sink.received("s") {
		ids[q.attempt] = append(ids[q.attempt], fmt.Sprint(q.webhookID, len(q.events)))
	}
	equal(t, "batches", len(ids[1]), 3)
	equalIDs(t, "batches retried", sorted(ids[2]), sorted(ids[1]))
}

func TestLargeEventsMakeSmallerBatchesInOrder(t *testing.T) {
	r := newRig(t)
	r.subscribe("s", "protocolsettings: {mode: batch}", `delivery: {orderby: "*"}`)
	r.pause("s")
	want := idsOf(r.publish(r.events(12, "t", `"data":"`+strings.Repeat("x", 900<<10)+`"`)...))
	r.awaitStatus("s", "routing", func(s resource.Status) bool { return s.Matched == 12 })
	r.resume("s")
	r.settled("s")
	equalIDs(t, "events", r.sink.accepted("s"), want)
	equal(t, "requests", len(r.sink.received("s")), 3)
}

func TestDeliverAtDelaysAnEventAcrossARestart(t *testing.T) {
	r := newRig(t)
	r.subscribe("s")
	at := func(t time.Time) string { return `"deliverat":"` + t.Format(time.RFC3339Nano) + `"` }
	due := time.Now().Add(29 * 24 * time.Hour).Truncate(time.Millisecond)
	receipts := r.publish(r.event("t", at(due)), r.event("t", at(time.Now().Add(-time.Hour))))
	r.awaitStatus("s", "the event that is due", func(s resource.Status) bool { return s.Delivered == 1 })
	r.restart()
	equalIDs(t, "events", r.sink.accepted("s"), idsOf(receipts[1:]))
	fate := r.fate("s", receipts[0].Position)
	equal(t, "outcome", fate.Outcome, resource.Delayed)
	equal(t, "wait beyond deliverat", fate.NextAttempt.Sub(due), time.Millisecond)
	for _, bad := range []string{at(due.Add(2 * 24 * time.Hour)), `"deliverat":"tomorrow"`} {
		_, err := r.Publish(r.ctx, resource.DefaultBus, []event.Event{r.event("t", ""), r.event("t", bad)}, Origin{})
		equal(t, "pointer", pointerOf(t, err), "/1/deliverat")
	}
}

func TestTransformerFailureIsADeadLetterWithTheOriginal(t *testing.T) {
	r := newRig(t)
	r.subscribe("s", `transformer: {pipeline: [{command: [math_div, $.data.c, $.data.a, $.data.b]}], jq: 'select(.data.c > 1)'}`)
	r.publish(r.event("t", `"data":{"a":6,"b":3}`), r.event("t", `"data":{"a":1,"b":0}`), r.event("t", `"data":{"a":1,"b":1}`))
	status := r.settled("s")
	equal(t, "delivered, dropped, dead", [3]uint64{status.Delivered, status.Dropped, status.DeadLetters}, [3]uint64{1, 1, 1})
	letter := r.deadLetters("s")[0]
	equal(t, "data", letter.Event.Data().Bytes, `{"a":1,"b":0}`)
	if !strings.Contains(letter.Reason, "/pipeline/0") {
		t.Fatal(letter.Reason)
	}
}

func TestARunawayJqProgramHoldsUpNobody(t *testing.T) {
	r := newRig(t)
	r.subscribe("runaway", "types: [loop]", `transformer: {jq: 'last(repeat(.))'}`)
	r.subscribe("other", "types: [t]", `transformer: {jq: '.'}`)
	r.publish(r.events(500, "loop", "")...)
	r.publish(r.events(200, "t", "")...)
	equal(t, "delivered", r.settled("other").Delivered, 200)
	r.awaitStatus("runaway", "a dead letter, with more to come", func(s resource.Status) bool { return s.DeadLetters > 0 && s.Backlog > 0 })
}

func TestRotatedRefreshTokenSurvivesARestart(t *testing.T) {
	r := newRig(t)
	issuer := newIssuer(t)
	r.subscribe("s", fmt.Sprintf("sinkcredential: {credentialtype: REFRESHTOKEN, refreshtoken: r0, refreshtokenendpoint: %q}", issuer))
	for i := range 3 {
		r.publish(r.event("t", ""))
		r.settled("s")
		equal(t, "authorization", r.sink.received("s")[i].header.Get("Authorization"), fmt.Sprint("Bearer a", i+1))
		r.restart()
	}
}

func TestAHandoverWaitsForAHangingSinkAndServesTheOthers(t *testing.T) {
	r := newRig(t)
	release := make(chan struct{})
	r.sink.answer("hanging", until(release))
	r.subscribe("hanging", "types: [first]", "delivery: {timeout: 5m}")
	r.subscribe("untried", "types: [t]")
	r.publish(r.event("first", ""))
	r.await("a request in flight", func() bool { return len(r.sink.received("hanging")) == 1 })
	s := r.userShards()[0]
	s.HandOver()
	r.publish(r.events(50, "t", "")...)
	equal(t, "delivered meanwhile", r.settled("untried").Delivered, 50)
	close(release)
	r.await("the shard to start again", func() bool { now := r.registry.shard(s.ID()); return now != nil && now != s })
	equal(t, "delivered", r.settled("hanging").Delivered, 1)
	equal(t, "requests", len(r.sink.received("hanging"))+len(r.sink.received("untried")), 51)
}

func TestAResumeOrANewSinkEndsTheBackoffButNoDelay(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"resumed", "moved"} {
		r.sink.answer(name, always(http.StatusBadGateway))
		r.subscribe(name, "delivery: {retry: {backoff: 1h}}")
	}
	r.publish(r.event("t", ""), r.event("t", `"deliverat":"`+time.Now().Add(50*time.Minute).Format(time.RFC3339)+`"`))
	for _, name := range []string{"resumed", "moved"} {
		r.awaitStatus(name, "a failure", func(s resource.Status) bool { return s.Failures == 1 })
	}
	r.sink.answer("resumed", nil)
	r.resume("resumed")
	moved := r.spec("moved")
	moved.Sink += "/elsewhere"
	must(r.UpdateSubscription(r.ctx, "moved", moved, 0))(t)
	for _, name := range []string{"resumed", "moved"} {
		equal(t, "backlog", r.awaitStatus(name, "the retry", func(s resource.Status) bool { return s.Delivered > 0 }).Backlog, 1)
	}
}
