package bus

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// evictFor pauses subscriptions on the smallest log, and returns the events of which most have then been evicted.
func (r *rig) evictFor(events int, names ...string) []resource.Receipt {
	r.t.Helper()
	r.configure(resource.BusSettings{MaxBytes: minBusBytes})
	for _, name := range names {
		r.subscribe(name)
		r.pause(name)
	}
	receipts := r.insist(r.events(events, "t", tenKilobytes))
	r.await("the log to be trimmed", func() bool {
		r.registry.trimSoon(r.registry.bus(resource.DefaultBus).UID)
		return r.extent().Bytes <= eventlog.TrimAbove(minBusBytes)
	})
	return receipts
}

func (r *rig) deadBytes() int64 {
	_, dead, err := r.config.Store.Usage(r.ctx)
	check(r.t, err)
	return dead.Bytes
}

func lostBy(s resource.Status) uint64 {
	if s.Lost == nil {
		return 0
	}
	return s.Lost.Count
}

func (r *rig) addsUp(name string) resource.Status {
	r.t.Helper()
	s := r.status(name)
	equal(r.t, name+": matches", s.Delivered+s.Dropped+s.DeadLettered+lostBy(s)+s.Backlog, s.Matched)
	return s
}

func TestEvictedEventsAreStoredOnceAndServedByEveryReplica(t *testing.T) {
	first := newRig(t, onNATS)
	second := first.replica()
	first.await("the upgrade", func() bool { return first.config.Store.Upgraded() && second.config.Store.Upgraded() })
	names := []string{"redriven", "deleted", "removed", "a", "b", "c"}
	receipts := first.evictFor(200, names...)
	dead := int(first.status("a").DeadLetters)
	if bytes := first.deadBytes(); dead < 100 || bytes > int64(dead)*11<<10 {
		t.Fatalf("%d evicted events take %d bytes", dead, bytes)
	}
	for _, r := range []*rig{first, second} {
		equalIDs(t, "listed", r.deadIDs("a"), idsOf(receipts[:dead]))
		equal(t, "counted", r.addsUp("b").DeadLetters, uint64(dead))
		equal(t, "in the totals", must(r.Stats(r.ctx))(t).DeadLetters, uint64(dead*len(names)))
	}

	first.configure(resource.BusSettings{MaxBytes: 100 << 20})
	equal(t, "deleted", must(first.DeleteDeadLetters(first.ctx, "deleted", lettersAt(receipts[3].Position)))(t), 1)
	equal(t, "deleted", must(second.DeleteDeadLetters(second.ctx, "deleted", DeadLetterChoice{}))(t), dead-1)
	equal(t, "redriven in a pause", must(second.Redrive(second.ctx, "redriven", DeadLetterChoice{}))(t), resource.Redrive{Redriven: dead})
	first.resume("redriven")
	first.settled("redriven")
	equalIDs(t, "delivered", sorted(first.sink.accepted("redriven")), idsOf(receipts))

	check(t, first.stop())
	first.start()
	second.crash()
	for _, name := range names {
		equal(t, name+": lost", lostBy(first.addsUp(name)), 0)
		must(first.DeleteSubscription(first.ctx, name, 0))(t)
	}
	first.await("the copies to go", func() bool { return first.deadBytes() == 0 })
}

func TestAnEvictedEventThatIsReplayedHasOneDeadLetter(t *testing.T) {
	r := newRig(t, func(r *rig) { r.store.MaxBacklogBytes = 2000 })
	r.subscribe("s")
	r.pause("s")
	first := r.publish(r.events(5000, "t", "")...)[0].Position
	r.awaitStatus("s", "dead letters", func(s resource.Status) bool { return s.DeadLetters > 0 })
	r.resume("s")
	dead := r.settled("s").DeadLetters
	if fate := r.fate("s", first); fate.Outcome != resource.DeadLettered || !strings.Contains(fate.Summary, "--max-backlog") {
		t.Fatalf("the trace says %+v", fate)
	}

	r.sink.answer("s", always(http.StatusBadRequest))
	must(r.Replay(r.ctx, "s", resource.ReplayRange{From: first.String(), To: first.String()}))(t)
	equal(t, "dead letters", r.settled("s").DeadLetters, dead)
	if fate := r.fate("s", first); !strings.Contains(fate.Summary, "400") {
		t.Fatalf("the trace says %+v", fate)
	}
	r.crash()
	r.start()
	s := r.settled("s")
	equal(t, "dead letters and loss after a crash", [2]uint64{s.DeadLetters, lostBy(s)}, [2]uint64{dead, 0})
}

func TestTheLargestUserGivesWayOnAnotherReplica(t *testing.T) {
	first := newRig(t, onNATS, func(r *rig) { r.store.MaxDeadLetterBytes = 1 << 20 })
	second := first.replica()
	_, _, err := first.PutBus(first.ctx, "other", resource.BusSettings{})
	check(t, err)
	awaitSpread(1, first, second)
	first.await("the upgrade", func() bool { return first.config.Store.Upgraded() && second.config.Store.Upgraded() })
	first.sink.answer("large", always(http.StatusBadRequest))
	first.sink.answer("small", always(http.StatusBadRequest))
	// One request at a time makes the first event the oldest dead letter.
	first.subscribe("large", "delivery: {concurrency: 1}")
	first.subscribe("small", "bus: other")
	receipts := first.publish(first.events(120, "t", tenKilobytes)...)
	first.awaitStatus("large", "a full store", func(s resource.Status) bool {
		return s.LastError != nil && strings.Contains(s.LastError.Detail, "--max-deadletters")
	})
	equal(t, "lost by the largest for its own sake", lostBy(first.status("large")), 0)

	want := idsOf(first.publishTo("other", first.events(30, "t", tenKilobytes)...))
	equal(t, "lost", lostBy(second.settled("small")), 0)
	equalIDs(t, "dead letters", second.deadIDs("small"), want)
	s := second.addsUp("large")
	if lostBy(s) < 20 || s.Lost.From != receipts[0].Position || s.DeadLettered != s.DeadLetters {
		t.Fatalf("the largest has the status %+v, with the loss %+v", s, s.Lost)
	}
	first.logged("made room for another's")
	lost := first.registry.bus(resource.DefaultBus).counters.Lost.Load() + second.registry.bus(resource.DefaultBus).counters.Lost.Load()
	equal(t, "the metric", lost, s.Lost.Count)
}

func TestVanishedDeadLettersAreCountedAndNamed(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusBadRequest))
	r.subscribe("s")
	receipts := r.publish(r.events(24, "t", "")...)
	r.settled("s")
	must(r.DeleteDeadLetters(r.ctx, "s", lettersAt(receipts[0].Position)))(t)
	sub := r.catalog.KnownSubscription("s")
	for _, receipt := range receipts[12:] {
		check(t, r.config.Store.DeadLetters(sub.Shard).Delete(r.ctx, store.DeadLetter{Subscription: sub.UID, Position: receipt.Position}.Key()))
	}
	for range 2 {
		r.restart()
		s := r.awaitStatus("s", "the damage", func(s resource.Status) bool { return strings.Contains(s.Damage, "12 dead letters") })
		equal(t, "kept, made and lost", [3]uint64{s.DeadLetters, s.DeadLettered, lostBy(r.addsUp("s"))}, [3]uint64{11, 12, 12})
		equalIDs(t, "listed", r.deadIDs("s"), idsOf(receipts[1:12]))
	}
	equal(t, "findings", strings.Count(r.logs.String(), "kind=deadletters"), 1)
}

func TestAnUndecodableDeadLetterDoesNotFailTheListing(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusBadRequest))
	r.subscribe("s")
	receipts := r.publish(r.events(3, "t", "")...)
	r.settled("s")
	sub := r.catalog.KnownSubscription("s")
	noEvent := store.DeadLetter{Subscription: sub.UID, Position: receipts[1].Position}
	must(r.config.Store.DeadLetters(sub.Shard).Save(r.ctx, []store.DeadRecord{noEvent}))(t)
	equalIDs(t, "listed", r.deadIDs("s"), []string{receipts[0].ID, receipts[2].ID})
	equal(t, "lost", lostBy(r.addsUp("s")), 1)
	equal(t, "findings", len(r.config.Store.Damage.Findings()), 1)
}

func TestARedriveLeavesWhatAPausedSubscriptionHasNoRoomFor(t *testing.T) {
	r := newRig(t)
	receipts := r.evictFor(150, "s")
	dead := int(r.status("s").DeadLetters)
	equal(t, "with a backlog that fills the log", must(r.Redrive(r.ctx, "s", DeadLetterChoice{}))(t), resource.Redrive{Remaining: dead})
	r.resume("s")
	r.settled("s")
	r.pause("s")
	result := must(r.Redrive(r.ctx, "s", DeadLetterChoice{}))(t)
	if result.Redriven == 0 || result.Remaining == 0 || result.Redriven+result.Remaining != dead {
		t.Fatalf("the redrive of %d gave %+v", dead, result)
	}
	equal(t, "dead letters", r.status("s").DeadLetters, uint64(result.Remaining))

	r.resume("s")
	equal(t, "the rest", must(r.Redrive(r.ctx, "s", DeadLetterChoice{}))(t), resource.Redrive{Redriven: result.Remaining})
	equal(t, "dead letters ever made", r.settled("s").DeadLettered, uint64(dead))
	equalIDs(t, "delivered", sorted(r.sink.accepted("s")), idsOf(receipts))
}

func TestARedriveThatWaitsEndsWithItsRequest(t *testing.T) {
	r := newRig(t)
	r.evictFor(200, "s")
	r.resume("s")
	dead := int(r.settled("s").DeadLetters)
	ctx, cancel := context.WithCancel(r.ctx)
	r.sink.answer("s", func(q *request) int {
		cancel()
		return hang(q)
	})
	result := must(r.Redrive(ctx, "s", DeadLetterChoice{}))(t)
	if result.Remaining == 0 || result.Redriven+result.Remaining != dead {
		t.Fatalf("the redrive of %d gave %+v", dead, result)
	}
	equal(t, "dead letters", r.status("s").DeadLetters, uint64(result.Remaining))
}

func TestEvictionLeavesNoChunksBehind(t *testing.T) {
	r := newRig(t)
	var names []string
	for n := range 40 {
		names = append(names, fmt.Sprint("s", n))
		r.subscribe(names[n])
		r.pause(names[n])
	}
	chunks := func() uint64 {
		backlog, _, err := r.config.Store.Usage(r.ctx)
		check(t, err)
		return backlog.Messages
	}
	r.publish(r.events(1100, "t", "")...)
	r.await("stored chunks", func() bool { return chunks() == 80 })
	r.evictFor(120)
	r.await("the chunks to go", func() bool { return chunks() == 0 })
	equal(t, "subscriptions that lost events", slices.IndexFunc(names, func(name string) bool { return lostBy(r.addsUp(name)) > 0 }), -1)
}

func TestLettersThatGiveWayAsSoonAsTheyAreStoredAreCountedAsLost(t *testing.T) {
	r := newRig(t, func(r *rig) { r.store.MaxDeadLetterBytes = 256 << 10 })
	r.configure(resource.BusSettings{MaxBytes: minBusBytes})
	data := func(size int) string { return `"data":"` + strings.Repeat("x", size) + `"` }
	// The two are evicted together, and only one fits. Chance decides which of them is stored first.
	for round := range 8 {
		names := []string{fmt.Sprint("large", round), fmt.Sprint("small", round)}
		for _, name := range names {
			r.subscribe(name, "types: ["+name+"]")
			r.pause(name)
		}
		r.insist([]event.Event{r.event(names[0], data(170<<10)), r.event(names[1], data(100<<10))})
		r.evictFor(100)
		for _, name := range names {
			s := r.addsUp(name)
			equal(t, name+": kept or lost", s.DeadLetters+lostBy(s), 1)
			must(r.DeleteSubscription(r.ctx, name, 0))(t)
		}
		r.await("an empty store", func() bool { return r.deadBytes() == 0 })
	}
}
