package bus

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

var tenKilobytes = `"data":"` + strings.Repeat("x", 10<<10) + `"`

func (r *rig) configure(settings resource.BusSettings) {
	r.t.Helper()
	_, _, err := r.PutBus(r.ctx, resource.DefaultBus, settings)
	check(r.t, err)
}

func (r *rig) extent() store.Extent {
	return must(r.registry.bus(resource.DefaultBus).log.Extent(r.ctx))(r.t)
}

// insist publishes as a producer does that honours a 503.
func (r *rig) insist(events []event.Event) (receipts []resource.Receipt) {
	r.t.Helper()
	for batch := range slices.Chunk(events, 20) {
		r.await("room in the log", func() bool {
			more, err := r.Publish(r.ctx, resource.DefaultBus, batch, Origin{})
			receipts = append(receipts, more...)
			return err == nil
		})
	}
	return receipts
}

func TestAgeTakesNoEventThatABacklogNeeds(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.Shards = 2 })
	r.configure(resource.BusSettings{Retention: minRetention})
	r.subscribe("s", "types: [wanted]")
	r.pause("s")
	r.publish(r.event("other", ""))
	needed := r.publish(r.event("wanted", ""))[0]
	r.publish(r.event("other", ""))
	r.await("the first event to go", func() bool { return r.extent().First > 1 })
	equal(t, "first message", r.extent().First, needed.Position.Seq())
	r.resume("s")
	equal(t, "delivered", r.settled("s").Delivered, 1)
	r.await("an empty log", func() bool { return r.extent().Messages == 0 })

	_, err := r.Event(r.ctx, resource.DefaultBus, needed.Position)
	refused(t, err, ErrNotFound)
	must(r.Replay(r.ctx, "s", resource.ReplayRange{From: "1-0"}))(t)
	r.restart()
	r.publish(r.event("wanted", ""))
	equal(t, "delivered", r.settled("s").Delivered, 2)
}

func TestSizeTurnsWaitingEventsIntoDeadLettersThatOutliveTheLog(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{MaxBytes: 2 << 20})
	r.sink.answer("hanging", hang)
	r.subscribe("hanging", "delivery: {timeout: 5m}")
	r.subscribe("paused", `delivery: {orderby: subject}`)
	r.pause("paused")
	want := idsOf(r.insist(r.events(1000, "t", tenKilobytes)))
	r.await("the log to be trimmed", func() bool { return r.extent().Bytes <= eventlog.TrimAbove(2<<20) })

	status := r.status("hanging")
	equal(t, "dead or waiting", status.DeadLetters+status.Backlog, 1000)
	if reason := r.deadLetters("paused")[0].Reason; !strings.Contains(reason, "maxbytes") {
		t.Fatal(reason)
	}
	r.configure(resource.BusSettings{MaxBytes: 100 << 20})
	r.resume("paused")
	r.settled("paused")
	must(r.Redrive(r.ctx, "paused", DeadLetterChoice{}))(t)
	r.settled("paused")
	equalIDs(t, "events", sorted(r.sink.accepted("paused")), want)
}

func TestUnroutedEventsFillTheLogAndAreKept(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{MaxBytes: minBusBytes})
	r.subscribe("s")
	r.stopRouters()
	var want []string
	var err error
	for err == nil {
		var receipts []resource.Receipt
		receipts, err = r.Publish(r.ctx, resource.DefaultBus, r.events(10, "t", tenKilobytes), Origin{})
		want = append(want, idsOf(receipts)...)
	}
	refused(t, err, ErrUnavailable)
	if !strings.Contains(err.Error(), "maxbytes") {
		t.Fatal(err)
	}
	r.restart()
	want = append(want, idsOf(r.insist(r.events(10, "t", tenKilobytes)))...)
	r.settled("s")
	equalIDs(t, "events", slices.Compact(sorted(append(r.sink.accepted("s"), r.deadIDs("s")...))), want)
}

func TestAFullDeadLetterStoreKeepsEventsInTheBacklog(t *testing.T) {
	r := newRig(t, func(r *rig) { r.store.MaxDeadLetterBytes = 110 << 10 })
	r.sink.answer("s", always(http.StatusBadRequest))
	r.subscribe("s")
	want := idsOf(r.publish(r.events(25, "t", tenKilobytes)...))
	r.awaitStatus("s", "a full store", func(s resource.Status) bool {
		return s.DeadLetters > 5 && s.DeadLetters+s.Backlog == 25 && strings.Contains(s.LastError.Detail, "--max-deadletters")
	})
	r.restart()
	var got []string
	r.await("all to become dead letters as room is made", func() bool {
		for _, letter := range r.deadLetters("s") {
			got = append(got, letter.Event.ID())
			must(r.DeleteDeadLetters(r.ctx, "s", lettersAt(letter.Position)))(t)
		}
		return len(got) == 25
	})
	equalIDs(t, "dead letters", sorted(got), want)
	equal(t, "requests", len(r.sink.received("s")), 25)
}

func TestWhenAllIsFullTheLossIsCountedAndLogged(t *testing.T) {
	r := newRig(t, func(r *rig) { r.store.MaxDeadLetterBytes = 110 << 10 })
	r.configure(resource.BusSettings{MaxBytes: minBusBytes})
	r.subscribe("s")
	r.pause("s")
	receipts := r.insist(r.events(600, "t", tenKilobytes))
	r.await("the log to be trimmed", func() bool { return r.extent().Bytes <= eventlog.TrimAbove(minBusBytes) })
	r.resume("s")
	status := r.settled("s")
	kept := append(r.sink.accepted("s"), r.deadIDs("s")...)
	equal(t, "lost", status.Lost.Count, uint64(600-len(kept)))
	for _, receipt := range receipts {
		if p := receipt.Position; !slices.Contains(kept, receipt.ID) && (p < status.Lost.From || p > status.Lost.To) {
			t.Fatalf("%s is lost, and not within %+v", p, status.Lost)
		}
	}
	if !strings.Contains(r.logs.String(), "events were lost") {
		t.Fatal("the loss is not in the log")
	}
}

func TestAFullBacklogStoreGivesUpTheOldest(t *testing.T) {
	r := newRig(t, func(r *rig) { r.store.MaxBacklogBytes = 2000 })
	r.subscribe("s")
	r.pause("s")
	want := idsOf(r.publish(r.events(5000, "t", "")...))
	r.awaitStatus("s", "dead letters", func(s resource.Status) bool { return s.DeadLetters > 0 })
	r.resume("s")
	r.settled("s")
	dead := r.deadIDs("s")
	equalIDs(t, "the oldest", dead[:100], want[:100])
	equalIDs(t, "events", slices.Compact(sorted(append(r.sink.accepted("s"), dead...))), want)
}

func TestDeadLettersExpireAndAreCounted(t *testing.T) {
	r := newRig(t)
	r.subscribe("s")
	r.publish(r.event("t", ""))
	r.settled("s")
	sub := r.catalog.KnownSubscription("s")
	var letters []store.DeadRecord
	for i, days := range []time.Duration{32, 31, 29} {
		letters = append(letters, store.DeadLetter{
			Subscription: sub.UID, Position: resource.At(1, i), Time: time.Now().Add(-days * 24 * time.Hour), Item: store.Item{Event: r.event("t", "")},
		})
	}
	must(r.config.Store.DeadLetters(sub.Shard).Save(r.ctx, letters))(t)
	r.restart()
	r.awaitStatus("s", "expiry", func(s resource.Status) bool { return s.Expired == 2 && s.DeadLetters == 1 })
}

func TestARefusalBeforeParsingIsCounted(t *testing.T) {
	r := newRig(t)
	check(t, r.RoomFor(t.Context(), resource.DefaultBus, 1<<20))
	refused(t, r.RoomFor(t.Context(), resource.DefaultBus, 33<<20), ErrOverloaded)
	equal(t, "refusals counted", r.registry.bus(resource.DefaultBus).counters.refused.Load(), 1)
}

func TestLogLinesDoNotFlood(t *testing.T) {
	r := newRig(t)
	for i := range 3 * limitlog.Burst {
		name := fmt.Sprint("s", i)
		r.sink.answer(name, always(http.StatusBadGateway))
		r.subscribe(name)
	}
	r.publish(r.events(20, "t", "")...)
	for i := range 3 * limitlog.Burst {
		r.awaitStatus(fmt.Sprint("s", i), "an outage", func(s resource.Status) bool { return s.State == resource.Down })
	}
	equal(t, "lines", strings.Count(r.logs.String(), "\n"), limitlog.Burst)
}
