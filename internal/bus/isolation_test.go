package bus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// costlyFilter matches the events whose text ends in "yes", after going through all of it so many times. Its first
// term keeps the index from sparing it the others.
func costlyFilter(passes int) string {
	return fmt.Sprintf(`filters: [{sql: "LENGTH(type) = 0 OR %sdata.text LIKE '%%yes'"}]`, strings.Repeat("LOWER(data.text) LIKE '%q_q%' OR ", passes))
}

func (r *rig) text(size int, ending string) event.Event {
	return r.event("t", fmt.Sprintf(`"data":{"text":"%s%s"}`, strings.Repeat("A", size), ending))
}

func (r *rig) deliverAt(at time.Time, members string) event.Event {
	return r.event("later", fmt.Sprintf(`"deliverat":%q,%s`, at.Format(time.RFC3339Nano), members))
}

func TestACostlyFilterKeepsItsVerdictsAndItsOrder(t *testing.T) {
	r := newRig(t)
	const ordered = `delivery: {orderby: "*"}`
	r.subscribe("live", costlyFilter(40), ordered)
	var want []string
	publish := func(wanted string) {
		for i := range 30 {
			ev := r.text([]int{0, 40_000, 5}[i%3], []string{"yes", "no"}[i%2])
			r.publish(ev)
			if strings.HasSuffix(ev.Record(), wanted+`"}`) {
				want = append(want, ev.ID())
			}
		}
	}
	publish("yes")
	r.restart()
	publish("yes")
	r.subscribe("late", costlyFilter(40), ordered, "start: earliest")
	r.settled("late")
	equalIDs(t, "a backfill", r.sink.accepted("late"), want)

	r.update("live", strings.Replace(costlyFilter(40), "yes", "no", 1), ordered)
	publish("no")
	equal(t, "lost", r.settled("live").Lost, nil)
	equalIDs(t, "across a restart and a change of the filter", r.sink.accepted("live"), want)
	if r.registry.bus(resource.DefaultBus).counters.Costly.Load() == 0 {
		t.Fatal("the filter was never tried apart")
	}
}

func TestAFilterThatCannotKeepUpLosesOnlyWhatItHasNotSeen(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{MaxBytes: 4 << 20})
	r.subscribe("costly", costlyFilter(1500))
	r.subscribe("healthy")
	var want []string
	for range 40 {
		want = append(want, idsOf(r.publish(r.text(500_000, "no")))...)
		r.settled("healthy")
	}
	equalIDs(t, "events", r.sink.accepted("healthy"), want)
	status := r.status("costly")
	if status.Lost == nil || status.Matched != status.Lost.Count || status.Lag == 0 || !strings.Contains(status.LastError.Detail, "maxbytes") {
		t.Fatalf("the status is %+v", status)
	}
	r.logged("events were lost")
	// Neither a delete nor a stop waits for the filter.
	r.restart()
	must(r.DeleteSubscription(r.ctx, "costly", 0))(t)
}

func TestBackfillsAndReplaysAtDifferentPlacesEachGetTheirOwn(t *testing.T) {
	r := newRig(t)
	const kinds = 7
	var receipts []resource.Receipt
	for i := range 700 {
		receipts = append(receipts, r.publish(r.event(fmt.Sprint("k", i%kinds), ""), r.event("other", ""))[0])
	}
	wanted := func(kind, first, last int) (ids []string) {
		for i := first; i <= last; i++ {
			if i%kinds == kind {
				ids = append(ids, receipts[i].ID)
			}
		}
		return ids
	}
	r.stopRouters()
	for n := range 40 {
		r.subscribe(fmt.Sprint("s", n), fmt.Sprintf("types: [k%d]", n%kinds), "start: "+receipts[n*17].Position.String(), `delivery: {orderby: "*"}`)
	}
	r.restart()
	for n := range 40 {
		name := fmt.Sprint("s", n)
		r.settled(name)
		must(r.Replay(r.ctx, name, resource.ReplayRange{From: receipts[n].Position.String(), To: receipts[300+n].Position.String()}))(t)
	}
	for n := range 40 {
		name := fmt.Sprint("s", n)
		r.settled(name)
		equalIDs(t, name, r.sink.accepted(name), append(wanted(n%kinds, n*17, 699), wanted(n%kinds, n, 300+n)...))
	}
}

func TestDelayedEventsShareOneCopyWhileTheLogTurnsOver(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{MaxBytes: 2 << 20})
	const subscriptions, delayed = 50, 20
	for n := range subscriptions {
		r.subscribe(fmt.Sprint("s", n), "types: [later]")
	}
	var events []event.Event
	for range delayed {
		events = append(events, r.deliverAt(time.Now().Add(time.Hour), tenKilobytes))
	}
	receipts := r.publish(events...)
	// A copy for each subscription would be five times what the log holds.
	for range 2 {
		r.insist(r.events(600, "other", tenKilobytes))
		r.restart()
	}
	if first := r.extent().First; first <= receipts[delayed-1].Position.Seq() {
		t.Fatalf("the log still begins at %d", first)
	}
	for n := range subscriptions {
		r.awaitStatus(fmt.Sprint("s", n), "all its events to wait", func(s resource.Status) bool {
			return s.Lag == 0 && s.Matched == delayed && s.Backlog == delayed
		})
	}
}

func TestDelayedEventsBeyondTheirShareOfTheLogBecomeDeadLetters(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{MaxBytes: 2 << 20})
	r.subscribe("large", "types: [later]", "filters: [{exact: {subject: large}}]")
	r.subscribe("small", "types: [later]", "filters: [{exact: {subject: small}}]")
	later := time.Now().Add(time.Hour)
	for range 3 {
		for range 200 {
			r.insist([]event.Event{r.deliverAt(later, `"subject":"large",`+tenKilobytes)})
		}
		r.insist([]event.Event{r.deliverAt(later, `"subject":"small",`+tenKilobytes)})
	}
	r.insist(r.events(400, "other", tenKilobytes))
	r.awaitStatus("large", "to give way", func(s resource.Status) bool {
		return s.Lag == 0 && s.Backlog > 0 && s.DeadLetters > 400 && s.Backlog+s.DeadLetters == 600
	})
	r.awaitStatus("small", "to keep its events", func(s resource.Status) bool { return s.Lag == 0 && s.Backlog == 3 && s.Matched == 3 })
}

func TestTheLargestBacklogGivesWayWhicheverBusItIsOn(t *testing.T) {
	r := newRig(t, func(r *rig) { r.store.MaxBacklogBytes = 4000 })
	_, _, err := r.PutBus(r.ctx, "other", resource.BusSettings{})
	check(t, err)
	subscribe := func(name, bus string) {
		r.subscribe(name, "bus: "+bus, "types: ["+name+"]")
		r.pause(name)
	}
	subscribe("oldest", resource.DefaultBus)
	subscribe("large", resource.DefaultBus)
	r.publish(r.events(100, "oldest", "")...)
	r.publish(r.events(6000, "large", "")...)
	r.awaitStatus("large", "its backlog", func(s resource.Status) bool { return s.Backlog == 6000 })
	small := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	for _, name := range small {
		subscribe(name, "other")
		r.publishTo("other", r.events(600, name, "")...)
	}
	status := r.awaitStatus("large", "to give way", func(s resource.Status) bool { return s.DeadLetters > 0 })
	if i := slices.IndexFunc(append(small, "oldest"), func(name string) bool { return r.status(name).DeadLettered > 0 }); i >= 0 {
		t.Fatalf("small backlog %d gave way while the large one held %d", i, status.Backlog)
	}
}

// Lanes fall behind, catch up, join each other's scans and change their filters at moments that nobody picks.
func TestScansKeepEachLanesOrderAcrossRestartsAndEdits(t *testing.T) {
	r := newRig(t)
	random := rand.New(rand.NewPCG(1, 2))
	type subscription struct {
		name, ending string
		want         []string
	}
	var subscriptions []*subscription
	var published []event.Event
	settings := func(s *subscription) []string {
		return []string{strings.Replace(costlyFilter(random.IntN(3)*15), "yes", s.ending, 1), `delivery: {orderby: "*"}`}
	}
	note := func(s *subscription, events []event.Event) {
		for _, ev := range events {
			if strings.HasSuffix(ev.Record(), s.ending+`"}`) {
				s.want = append(s.want, ev.ID())
			}
		}
	}
	ending := func() string { return []string{"yes", "no"}[random.IntN(2)] }
	for round := range 60 {
		var events []event.Event
		for range 1 + random.IntN(6) {
			events = append(events, r.text([]int{0, 5, 3000, 20_000}[random.IntN(4)], ending()))
		}
		r.publish(events...)
		published = append(published, events...)
		for _, s := range subscriptions {
			note(s, events)
		}
		switch roll := random.IntN(10); {
		case roll < 2 || round == 0:
			s := &subscription{name: fmt.Sprint("s", round), ending: ending()}
			r.subscribe(s.name, append(settings(s), "start: earliest")...)
			note(s, published)
			subscriptions = append(subscriptions, s)
		case roll < 6:
			s := subscriptions[random.IntN(len(subscriptions))]
			s.ending = ending()
			r.update(s.name, append(settings(s), "start: earliest")...)
		case roll < 7:
			r.restart()
		}
	}
	for _, s := range subscriptions {
		equal(t, "lost", r.settled(s.name).Lost, nil)
		equalIDs(t, s.name, r.sink.accepted(s.name), s.want)
	}
}
