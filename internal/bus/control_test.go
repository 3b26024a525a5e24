package bus

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

func TestNothingThatAnOperatorDoesBuysARequestBeyondTheRate(t *testing.T) {
	const slow = "delivery: {ratelimit: 0.001, retry: {attempts: 1}}"
	r := newRig(t)
	r.sink.answer("s", always(http.StatusInternalServerError))
	r.subscribe("s", slow)
	r.publish(r.events(3, "t", "")...)
	r.awaitStatus("s", "the first request", func(s resource.Status) bool { return s.DeadLetters == 1 })
	r.sink.answer("s", nil)

	// An attempt that a step lets begin is in flight by the step's end, and a clean stop waits for it.
	for edit := range 3 {
		r.update("s", slow, fmt.Sprintf("config: {edit: %d}", edit))
	}
	r.update("s", strings.Replace(slow, "0.001", "0.002", 1))
	r.pause("s")
	r.resume("s")
	must(r.Replay(r.ctx, "s", resource.ReplayRange{From: "earliest"}))(t)
	must(r.Redrive(r.ctx, "s", DeadLetterChoice{}))(t)
	r.awaitStatus("s", "the replay and the redrive", func(s resource.Status) bool { return s.Matched == 7 })
	r.restart()
	r.resume("s")
	r.crash()
	r.start()
	r.resume("s")
	r.restart()
	equal(t, "requests", len(r.sink.received("s")), 1)

	r.update("s", "delivery: {ratelimit: 1000}")
	equal(t, "delivered at the new rate", r.settled("s").Delivered, 6)
}

func TestAResumeClearsAnOutageThatLeftNothingToProbeWith(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusInternalServerError))
	r.subscribe("s", "delivery: {retry: {attempts: 1}}")
	r.publish(r.events(6, "t", "")...)
	down := r.awaitStatus("s", "dead letters", func(s resource.Status) bool { return s.DeadLettered == 6 })
	if down.State != resource.Down || !down.Until.IsZero() || !strings.Contains(down.Reason, "nothing waits") {
		t.Errorf("before the resume: %+v", down)
	}
	resumed := must(r.Resume(r.ctx, "s"))(t)
	if resumed.State != resource.Active || resumed.Failures != 0 || resumed.LastError == nil {
		t.Errorf("after the resume: %+v", resumed)
	}
	for _, s := range r.registry.allShards() {
		equal(t, "subscriptions that the metrics count as down", s.Census().States[resource.Down], 0)
	}
}

func TestATokenEndpointsRetryAfterHoldsTheSubscriptionAndCostsNoAttempt(t *testing.T) {
	r := newRig(t)
	var asked atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if asked.Add(1) == 1 {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, `{"access_token":"a"}`)
	}))
	t.Cleanup(issuer.Close)
	const once = "delivery: {retry: {attempts: 1}}"
	credential := fmt.Sprintf("sinkcredential: {credentialtype: CLIENTCREDENTIALS, identifier: id, secret: pw, tokenendpoint: %q}", issuer.URL)
	r.subscribe("s", credential, once)
	r.publish(r.events(20, "t", "")...)
	r.awaitStatus("s", "a hold", func(s resource.Status) bool {
		return s.State == resource.Throttled && time.Until(s.Until) > 50*time.Minute
	})
	r.restart()
	r.update("s", credential, once, "config: {edit: 1}")
	r.restart()
	equal(t, "requests for a token during the hold", asked.Load(), 1)
	r.resume("s")
	equal(t, "delivered", r.settled("s").Delivered, 20)
	equal(t, "requests for a token", asked.Load(), 2)
}
