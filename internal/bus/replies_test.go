package bus

import (
	"net/http"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// replying answers with an event of the type done, which has the id of the request's.
func replying(answer func(*request) int) func(*request) int {
	return func(q *request) int {
		for name, value := range map[string]string{"Ce-Specversion": "1.0", "Ce-Id": q.id(), "Ce-Source": "/sink", "Ce-Type": "done"} {
			q.reply.Set(name, value)
		}
		return answer(q)
	}
}

func TestAReplyGoesOnWithTheHopsAndTheTrace(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	r := newRig(t)
	r.sink.answer("first", replying(always(http.StatusOK)))
	r.subscribe("first", "types: [todo]", "reply: {bus: default}")
	r.subscribe("second", "types: [done]")
	must(r.Publish(r.ctx, resource.DefaultBus, r.events(1, "todo", ""), Origin{Hops: 2, TraceParent: parent, TraceState: "a=b"}))(t)
	equal(t, "delivered", r.settled("first").Delivered, 1)
	// The reply is in the log by now, so it counts as lag at the least.
	equal(t, "replies", r.settled("second").Delivered, 1)
	header := r.sink.received("second")[0].header
	equal(t, "hops", header.Get(delivery.HopsHeader), "4")
	equal(t, "the trace context", header.Get("Traceparent")+" "+header.Get("Tracestate"), parent+" a=b")
}

func TestALoopOfRepliesEndsInADeadLetter(t *testing.T) {
	r := newRig(t)
	r.sink.answer("echo", replying(always(http.StatusOK)))
	r.subscribe("echo", "reply: {bus: default}")
	r.publish(r.event("todo", ""))
	r.awaitStatus("echo", "a dead letter", func(s resource.Status) bool { return s.DeadLetters == 1 })
	equal(t, "delivered", r.settled("echo").Delivered, MaxHops-1)
	if reason := r.deadLetters("echo")[0].Reason; !strings.HasPrefix(reason, "the sink's reply") || !strings.Contains(reason, "limit of 8 hops") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestAnInvalidReplyIsADeadLetterAtOnce(t *testing.T) {
	r := newRig(t)
	for name, header := range map[string]string{"time": "Ce-Time", "deliverat": "Ce-Deliverat"} {
		r.sink.answer(name, replying(func(q *request) int {
			q.reply.Set(header, "soon")
			return http.StatusOK
		}))
		r.subscribe(name, "reply: {bus: default}")
	}
	r.publish(r.event("todo", ""))
	for _, name := range []string{"time", "deliverat"} {
		equal(t, "delivered", r.settled(name).Delivered, 0)
		if letter := r.deadLetters(name)[0]; letter.Attempts != 1 || !strings.Contains(letter.Reason, "must be an RFC 3339") {
			t.Errorf("the dead letter is %+v", letter)
		}
	}
}

func TestADeliveryIsRetriedUntilItsReplyIsStored(t *testing.T) {
	r := newRig(t)
	createBus := func() {
		_, _, err := r.PutBus(r.ctx, "replies", resource.BusSettings{})
		check(t, err)
	}
	createBus()
	r.sink.answer("first", replying(always(http.StatusOK)))
	r.subscribe("first", "reply: {bus: replies}", "delivery: {retry: {backoff: 5ms, maxbackoff: 5ms}}")
	check(t, r.DeleteBus(r.ctx, "replies"))
	r.publish(r.event("todo", ""))
	status := r.awaitStatus("first", "two failures", func(s resource.Status) bool { return s.Failures >= 2 })
	if status.Delivered != 0 || !strings.Contains(status.LastError.Detail, "could not be published on the bus replies") {
		t.Fatalf("the status is %+v, with %+v", status, status.LastError)
	}
	createBus()
	equal(t, "delivered", r.settled("first").Delivered, 1)
	r.subscribe("second", "bus: replies", "start: earliest")
	equal(t, "replies", r.settled("second").Delivered, 1)
}

func TestAReplyDuringAStopIsStoredAndNothingRepeats(t *testing.T) {
	r := newRig(t)
	released, stopped := make(chan struct{}), make(chan error)
	r.sink.answer("first", replying(until(released)))
	r.subscribe("first", "types: [todo]", "reply: {bus: default}")
	r.subscribe("second", "types: [done]")
	ids := idsOf(r.publish(r.events(5, "todo", "")...))
	r.await("the requests", func() bool { return len(r.sink.received("first")) == len(ids) })
	go func() { stopped <- r.stop() }()
	r.await("the stop to begin", r.stopping.Load)
	close(released)
	check(t, <-stopped)

	r.start()
	r.settled("first")
	r.settled("second")
	equalIDs(t, "requests", sorted(r.sink.accepted("first")), ids)
	equalIDs(t, "replies", sorted(r.sink.accepted("second")), ids)
}
