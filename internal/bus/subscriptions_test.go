package bus

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestEachEventMeetsTheFilterInForceWhenItWasAccepted(t *testing.T) {
	r := newRig(t)
	r.subscribe("s", "types: [t0]")
	r.stopRouters()
	var want []string
	for version := range 9 {
		if version > 0 {
			r.update("s", fmt.Sprintf("types: [t%d]", version%3))
		}
		receipts := r.publish(r.event("t0", ""), r.event("t1", ""), r.event("t2", ""))
		want = append(want, receipts[version%3].ID)
	}
	r.restart()
	r.settled("s")
	equalIDs(t, "events", sorted(r.sink.accepted("s")), want)
}

func TestNoEventFallsBetweenTwoVersions(t *testing.T) {
	r := newRig(t)
	r.subscribe("s")
	ctx, stop := context.WithCancel(r.ctx)
	var updating sync.WaitGroup
	updating.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := r.UpdateSubscription(r.ctx, "s", r.spec("s", fmt.Sprintf("types: [t, other%d]", i)), 0); err != nil {
				t.Error(err)
			}
		}
	})
	var want []string
	for range 500 {
		want = append(want, idsOf(r.publish(r.events(3, "t", "")...))...)
	}
	stop()
	updating.Wait()
	r.settled("s")
	equalIDs(t, "events", sorted(r.sink.accepted("s")), want)
}

func TestVersionsGuardWrites(t *testing.T) {
	r := newRig(t)
	first := r.subscribe("a.b", "types: [t]")
	_, err := r.CreateSubscription(r.ctx, r.spec("a.b"))
	refused(t, err, ErrConflict)
	r.pause("a.b")
	equal(t, "version after a pause and an equal write", r.update("a.b", "types: [t]").Version, first.Version)
	second := r.update("a.b", "types: [u]")
	equal(t, "state after a write", r.status("a.b").State, resource.Paused)
	_, err = r.UpdateSubscription(r.ctx, "a.b", r.spec("a.b"), first.Version)
	refused(t, err, ErrPrecondition)
	_, err = r.DeleteSubscription(r.ctx, "a.b", first.Version)
	refused(t, err, ErrPrecondition)
	must(r.DeleteSubscription(r.ctx, "a.b", second.Version))(t)
	_, err = r.Subscription(r.ctx, "a.b")
	refused(t, err, ErrNotFound)
}

func TestASubscriptionMadeAgainInheritsNothing(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusBadRequest))
	r.subscribe("s")
	r.publish(r.event("t", ""))
	r.settled("s")
	r.pause("s")
	r.publish(r.events(2000, "t", "")...)
	usage := func() (chunks, dead uint64) {
		backlog, letters, err := r.config.Store.Usage(r.ctx)
		check(t, err)
		return backlog.Messages, letters.Messages
	}
	r.await("stored chunks", func() bool { chunks, _ := usage(); return chunks == 3 })
	must(r.DeleteSubscription(r.ctx, "s", 0))(t)
	r.subscribe("s")
	r.restart()
	status := r.settled("s")
	equal(t, "matched and dead", [2]uint64{status.Matched, status.DeadLetters}, [2]uint64{})
	equal(t, "state", status.State, resource.Active)
	r.await("its remains to go", func() bool { chunks, dead := usage(); return chunks+dead == 0 })
}

func TestStartReadsTheLogFirstAndInOrder(t *testing.T) {
	r := newRig(t)
	var receipts []resource.Receipt
	var middle time.Time
	for i := range 300 {
		if i == 200 {
			middle = time.Now()
		}
		receipts = append(receipts, r.publish(r.events(3, "t", "")...)...)
	}
	const ordered = `delivery: {orderby: "*"}`
	r.subscribe("earliest", "start: earliest", ordered)
	r.subscribe("position", "start: "+receipts[301].Position.String(), ordered)
	r.subscribe("time", "start: "+middle.Format(time.RFC3339Nano), ordered)
	r.subscribe("latest", ordered)
	for range 100 {
		receipts = append(receipts, r.publish(r.event("t", ""))...)
	}
	r.restart()
	for name, from := range map[string]int{"earliest": 0, "position": 301, "time": 600, "latest": 900} {
		r.settled(name)
		equalIDs(t, name, r.sink.accepted(name), idsOf(receipts[from:]))
	}
	for _, start := range []string{"99999-0", "2999-01-01T00:00:00Z"} {
		_, err := r.CreateSubscription(r.ctx, r.spec("ahead", "start: "+start))
		equal(t, "pointer", pointerOf(t, err), "/start")
	}
}

func TestReplayDeliversARangeAnewAndSurvivesARestart(t *testing.T) {
	r := newRig(t)
	r.subscribe("s", "types: [a]")
	var receipts []resource.Receipt
	for range 20 {
		receipts = append(receipts, r.publish(r.event("a", ""), r.event("b", ""))...)
	}
	r.settled("s")
	r.update("s", "types: [a, b]")
	r.pause("s")
	must(r.Replay(r.ctx, "s", resource.ReplayRange{From: receipts[5].Position.String(), To: receipts[14].Position.String()}))(t)
	r.restart()
	r.awaitStatus("s", "the scan", func(s resource.Status) bool { return s.Replay.State == resource.ReplayDelivering })
	r.resume("s")
	progress := r.settled("s").Replay
	equal(t, "matched and settled", [2]uint64{progress.Matched, progress.Settled}, [2]uint64{10, 10})
	equalIDs(t, "replayed", sorted(r.sink.accepted("s")[20:]), idsOf(receipts[5:15]))
	ids := map[string]bool{}
	for _, q := range r.sink.received("s") {
		ids[q.webhookID] = true
	}
	equal(t, "different webhook ids", len(ids), 30)
	_, err := r.Replay(r.ctx, "s", resource.ReplayRange{From: "9-0", To: "2-0"})
	equal(t, "pointer", pointerOf(t, err), "/to")
	_, err = r.Replay(r.ctx, "s", resource.ReplayRange{From: "999-0"})
	equal(t, "pointer", pointerOf(t, err), "/from")
	equal(t, "the end of all", must(r.Replay(r.ctx, "s", resource.ReplayRange{From: "earliest"}))(t).Replay.To, receipts[39].Position)
}

func TestRedriveAndDeleteDeadLetters(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusBadRequest))
	r.subscribe("s")
	r.subscribe("other")
	receipts := r.publish(r.events(150, "t", "")...)
	r.settled("s")
	equalIDs(t, "dead", r.deadIDs("s"), idsOf(receipts))

	equal(t, "redriven to fail again", must(r.Redrive(r.ctx, "s", DeadLetterChoice{}))(t).Redriven, 150)
	equal(t, "dead letters", r.settled("s").DeadLetters, 150)

	r.sink.answer("s", nil)
	_, err := r.Redrive(r.ctx, "s", lettersAt(receipts[0].Position, resource.At(999, 0)))
	refused(t, err, ErrNotFound)
	equal(t, "redriven", must(r.Redrive(r.ctx, "s", lettersAt(receipts[7].Position, receipts[7].Position)))(t).Redriven, 1)
	equal(t, "deleted", must(r.DeleteDeadLetters(r.ctx, "s", lettersAt(receipts[8].Position)))(t), 1)
	equal(t, "dead letters", r.settled("s").DeadLetters, 148)
	equalIDs(t, "delivered", r.sink.accepted("s"), idsOf(receipts[7:8]))
	equal(t, "outcome", r.fate("s", receipts[7].Position).Outcome, resource.Delivered)
	ids := map[string]bool{}
	for _, q := range r.sink.received("s") {
		ids[q.webhookID] = true
	}
	equal(t, "different webhook ids", len(ids), 301)

	equal(t, "deleted", must(r.DeleteDeadLetters(r.ctx, "s", DeadLetterChoice{}))(t), 148)
	equal(t, "events of the other subscription", r.settled("other").Matched, 150)
	page, err := r.Events(r.ctx, resource.DefaultBus, EventQuery{Limit: MaxPage})
	check(t, err)
	equal(t, "events in the log", len(page.Events), 150)
}

func TestTraceNamesEachOutcome(t *testing.T) {
	r := newRig(t)
	r.sink.answer("dead", always(http.StatusBadRequest))
	r.sink.answer("retrying", always(http.StatusBadGateway))
	for _, name := range []string{"delivered", "dead", "paused"} {
		r.subscribe(name)
	}
	r.subscribe("retrying", "delivery: {retry: {backoff: 1h}}")
	r.subscribe("dropped", "transformer: {jq: empty}")
	r.subscribe("filtered", "filters: [{prefix: {type: x}}]")
	r.pause("paused")
	p := r.publish(r.event("t", ""))[0].Position
	r.update("filtered", "filters: [{prefix: {type: t}}]")
	r.subscribe("later")
	for _, name := range []string{"delivered", "dead", "dropped"} {
		r.settled(name)
	}
	r.awaitStatus("retrying", "a failure", func(s resource.Status) bool { return s.Failures == 1 })

	trace := must(r.Trace(r.ctx, resource.DefaultBus, p, "", 0))(t)
	equal(t, "total and matched", [2]int{trace.Total, trace.Matched}, [2]int{7, 5})
	var got []string
	for _, fate := range trace.Subscriptions {
		got = append(got, fmt.Sprint(fate.ID, " ", fate.Outcome, " ", len(fate.Attempts)))
	}
	equalIDs(t, "fates", got, []string{
		"dead deadlettered 1", "delivered delivered 1", "dropped dropped 1", "paused pending 0", "retrying retrying 1",
		"filtered filtered 0", "later earlier 0",
	})
	if next := time.Until(trace.Subscriptions[4].NextAttempt); next < 40*time.Minute {
		t.Fatalf("the next attempt is in %s", next)
	}
	if summary := trace.Subscriptions[5].Summary; !strings.Contains(summary, `does not start with "x"`) {
		t.Fatal(summary)
	}
}

func TestTraceFindsAnEventDeepInTheBacklog(t *testing.T) {
	r := newRig(t)
	r.subscribe("s")
	r.pause("s")
	receipts := r.publish(r.events(3000, "t", "")...)
	r.await("stored chunks", func() bool { backlog, _, _ := r.config.Store.Usage(r.ctx); return backlog.Messages == 5 })
	equal(t, "outcome", r.fate("s", receipts[1500].Position).Outcome, resource.Pending)
}

func TestListsArePagedAndSearched(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.Shards = 3 })
	var all, paused []string
	for i := range 25 {
		name := fmt.Sprintf("Sub%02d", i)
		r.subscribe(name)
		all = append(all, name)
		if i%4 == 0 {
			r.pause(name)
			paused = append(paused, name)
		}
	}
	list := func(q SubscriptionQuery) (ids []string) {
		for {
			page, next, err := r.Statuses(r.ctx, q)
			check(t, err)
			for _, status := range page {
				ids = append(ids, status.ID)
			}
			q.After = next
			if next == "" {
				return ids
			}
		}
	}
	equalIDs(t, "all", list(SubscriptionQuery{Limit: 7}), all)
	equalIDs(t, "paused", list(SubscriptionQuery{Limit: 2, State: resource.Paused}), paused)
	equalIDs(t, "searched", list(SubscriptionQuery{Search: "sUB1"}), all[10:20])
}

func TestBusesAreApartAndDeduplicate(t *testing.T) {
	r := newRig(t)
	_, created, err := r.PutBus(r.ctx, "orders", resource.BusSettings{Shards: 2, DedupWindow: maxDedupWindow})
	check(t, err)
	equal(t, "created", created, true)
	r.subscribe("s", "bus: orders")
	r.publish(r.event("elsewhere", ""))
	a, b := r.event("t", ""), r.event("t", "")
	first := r.publishTo("orders", a, b, a)
	r.restart()
	again := r.publishTo("orders", b)[0]
	equal(t, "duplicates", [4]bool{first[0].Duplicate, first[1].Duplicate, first[2].Duplicate, again.Duplicate}, [4]bool{false, false, true, true})
	equal(t, "position of a duplicate", again.Position, first[1].Position)
	equal(t, "delivered", r.settled("s").Delivered, 2)

	refused(t, r.DeleteBus(r.ctx, "orders"), ErrConflict)
	refused(t, r.DeleteBus(r.ctx, resource.DefaultBus), ErrConflict)
	must(r.DeleteSubscription(r.ctx, "s", 0))(t)
	check(t, r.DeleteBus(r.ctx, "orders"))
	_, err = r.Publish(r.ctx, "orders", []event.Event{a}, Origin{})
	refused(t, err, ErrNotFound)
	_, _, err = r.PutBus(r.ctx, "orders", resource.BusSettings{})
	check(t, err)
	r.subscribe("s", "bus: orders", "start: earliest")
	equal(t, "inherited", r.settled("s").Matched, 0)

	for pointer, settings := range map[string]resource.BusSettings{
		"/shards": {Shards: 2}, "/maxbytes": {MaxBytes: 1 << 40}, "/retention": {Retention: 1}, "/dedupwindow": {DedupWindow: maxDedupWindow + 1},
	} {
		_, _, err := r.PutBus(r.ctx, "orders", settings)
		equal(t, "pointer", pointerOf(t, err), pointer)
	}
}

func TestTheNumberOfBusesIsLimited(t *testing.T) {
	r := newRig(t, func(r *rig) { r.store.MaxBytes = 4 << 30 })
	var err error
	for i := range maxBuses {
		check(t, err)
		_, _, err = r.PutBus(r.ctx, fmt.Sprint("b", i), resource.BusSettings{MaxBytes: minBusBytes})
	}
	refused(t, err, ErrConflict)
}

func TestABusThatDoesNotFitIsToldTheRule(t *testing.T) {
	r := newRig(t)
	for i := range 10 {
		_, _, err := r.PutBus(r.ctx, fmt.Sprint("b", i), resource.BusSettings{})
		check(t, err)
	}
	_, _, err := r.PutBus(r.ctx, "one-more", resource.BusSettings{})
	equal(t, "pointer", pointerOf(t, err), "/maxbytes")
	equal(t, "the error gives the rule", strings.Contains(err.Error(), "each bus reserves its maxbytes"), true)
}

func TestBrowseAndTail(t *testing.T) {
	r := newRig(t)
	tail := must(r.Tail(r.ctx, resource.DefaultBus, EventQuery{Type: "b"}))(t)
	var receipts []resource.Receipt
	for range 40 {
		receipts = append(receipts, r.publish(r.event("a", ""), r.event("b", ""), r.event("a", ""))...)
	}
	browse := func(q EventQuery) (ids []string) {
		for {
			page, err := r.Events(r.ctx, resource.DefaultBus, q)
			check(t, err)
			for _, e := range page.Events {
				ids = append(ids, e.Event.ID())
			}
			q.After = page.Next
			if page.Next == 0 {
				return ids
			}
		}
	}
	all := idsOf(receipts)
	equalIDs(t, "oldest first", browse(EventQuery{Limit: 7}), all)
	newest := browse(EventQuery{Limit: 7, Newest: true})
	slices.Reverse(newest)
	equalIDs(t, "newest first", newest, all)
	equalIDs(t, "by position", browse(EventQuery{From: receipts[4].Position.String(), To: receipts[9].Position.String()}), all[4:10])
	equalIDs(t, "by id", browse(EventQuery{Source: "/test", ID: all[50]}), all[50:51])
	accepted := must(r.Event(r.ctx, resource.DefaultBus, receipts[31].Position))(t).Accepted.Format(time.RFC3339Nano)
	equalIDs(t, "by time", browse(EventQuery{From: accepted, To: accepted}), all[30:33])

	var tailed []string
	for len(tailed) < 40 {
		for _, e := range must(tail.Next(r.ctx))(t) {
			tailed = append(tailed, e.Event.ID())
		}
	}
	equalIDs(t, "tailed", tailed, browse(EventQuery{Type: "b"}))
}
