package bus

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

func (r *rig) stream(name string) jetstream.Stream {
	r.t.Helper()
	return must(r.jetStream().Stream(r.ctx, name))(r.t)
}

func (r *rig) awaitFinding(kind damage.Kind, text string) {
	r.t.Helper()
	r.await("a finding that says "+text, func() bool {
		return slices.ContainsFunc(must(r.Stats(r.ctx))(r.t).Damage, func(f damage.Finding) bool {
			return f.Kind == kind && strings.Contains(f.Detail+f.Cost, text)
		})
	})
}

func TestAShardThatCannotOpenHoldsUpNeitherTheStartNorAnyOther(t *testing.T) {
	r := newRig(t, onNATS)
	_, _, err := r.PutBus(r.ctx, "broken", resource.BusSettings{})
	check(t, err)
	r.subscribe("waits", "bus: broken")
	r.subscribe("runs")
	r.settled("waits")
	shard := r.catalog.KnownSubscription("waits").Shard
	check(t, r.stop())
	must(r.jetStream().Publish(r.ctx, "eventbus.journal."+shard.String(), []byte{store.Format + 1}))(t)
	r.start()
	check(t, r.Ready())
	r.awaitFinding(damage.Journal, "cannot be opened")
	want := idsOf(r.publishTo("broken", r.event("t", "")))
	r.publish(r.event("t", ""))
	equal(t, "delivered on the other bus", r.settled("runs").Delivered, 1)

	check(t, r.stream("EVENTBUS_JOURNAL").Purge(r.ctx, jetstream.WithPurgeSubject("eventbus.journal."+shard.String())))
	r.settled("waits")
	equalIDs(t, "events", r.sink.accepted("waits"), want)
}

func TestALeaseThatCannotBeReadIsReplaced(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s")
	shard := r.catalog.KnownSubscription("s").Shard
	check(t, r.stop())
	must(r.jetStream().Publish(r.ctx, "eventbus.leases.shard."+shard.String(), []byte(`{"owner": [`)))(t)
	r.start()
	r.awaitFinding(damage.Leases, "cannot be read")
	r.publish(r.event("t", ""))
	equal(t, "delivered", r.settled("s").Delivered, 1)
}

func TestAJournalThatLostItsTailGoesOnFromItsLastCommitOrFromTheFloor(t *testing.T) {
	for cost, trimmed := range map[string]bool{"goes on from its last sound commit": false, "routed again": true} {
		t.Run(cost, func(t *testing.T) {
			r := newRig(t, onNATS)
			r.subscribe("s")
			shard, journal := r.catalog.KnownSubscription("s").Shard, r.stream("EVENTBUS_JOURNAL")
			subject := "eventbus.journal." + shard.String()
			r.publish(r.events(2, "t", "")...)
			r.settled("s")
			r.pause("s")
			r.publish(r.events(3, "t", "")...)
			r.awaitStatus("s", "a backlog", func(s resource.Status) bool { return s.Backlog == 3 })
			check(t, r.stop())
			var early [][]byte
			for info, seq := must(journal.Info(r.ctx))(t), uint64(1); seq <= info.State.LastSeq; seq++ {
				if m, err := journal.GetMsg(r.ctx, seq); err == nil {
					early = append(early, m.Data)
				}
			}

			r.start()
			r.resume("s")
			r.settled("s")
			if trimmed {
				r.configure(resource.BusSettings{Retention: minRetention})
				r.await("the log to be trimmed", func() bool { return r.extent().Messages == 0 })
				r.configure(resource.BusSettings{})
			}
			r.pause("s")
			late := r.publish(r.events(4, "t", "")...)
			r.await("the checkpoint to be published", func() bool { return r.cluster.Routed(shard) > late[3].Position })
			check(t, r.stop())
			check(t, journal.Purge(r.ctx))
			for _, data := range early {
				must(r.jetStream().Publish(r.ctx, subject, data))(t)
			}

			r.start()
			r.awaitFinding(damage.Journal, cost)
			equal(t, "the status names it", strings.Contains(r.status("s").Damage, "has lost its last commits"), true)
			r.resume("s")
			status, delivered := r.settled("s"), r.sink.accepted("s")
			equal(t, "lost", status.Lost, nil)
			equal(t, "damage after a resume", status.Damage, "")
			equal(t, "different events", len(slices.Compact(sorted(delivered))), 9)
			equal(t, "repeats", len(delivered)-9, map[bool]int{false: 3, true: 0}[trimmed])
		})
	}
}

func TestWhatWasDeletedJustBeforeACrashIsNotTakenForLost(t *testing.T) {
	r := newRig(t)
	_, _, err := r.PutBus(r.ctx, "orders", resource.BusSettings{})
	check(t, err)
	r.subscribe("s")
	r.publishTo("orders", r.event("t", ""))
	r.publish(r.event("t", ""))
	r.settled("s")
	r.stopRouters()
	must(r.DeleteSubscription(r.ctx, "s", 0))(t)
	must(r.catalog.DeleteBus(r.ctx, "orders"))(t)
	r.restart()
	stats := must(r.Stats(r.ctx))(t)
	equal(t, "subscriptions, buses and findings", fmt.Sprint(stats.Subscriptions, len(must(r.Buses(r.ctx, false))(t)), stats.Damage), "0 1 []")
}

func TestALongLogThatIsLostIsNotPaddedOneMessageAtATime(t *testing.T) {
	for name, streams := range map[string][]string{"alone": nil, "with the leases": {"KV_eventbus_leases"}} {
		t.Run(name, func(t *testing.T) {
			const age = 50_000_000
			r := newRig(t, onNATS)
			shard := store.ShardID{Bus: r.catalog.KnownBus(resource.DefaultBus).UID}
			check(t, r.stop())
			log := "EVENTBUS_LOG_" + shard.Bus.String()
			check(t, r.stream(log).Purge(r.ctx, jetstream.WithPurgeSequence(age)))
			r.start()
			r.subscribe("s")
			last := r.publish(r.event("t", ""))[0].Position
			r.await("the checkpoint to be published", func() bool { return r.cluster.Routed(shard) > last })
			check(t, r.stop())
			for _, stream := range append(streams, log) {
				check(t, r.jetStream().DeleteStream(r.ctx, stream))
			}

			r.start()
			next := r.publish(r.event("t", ""))[0].Position
			equal(t, "the new event comes after the lost one", next > last, true)
			equal(t, "delivered", r.settled("s").Delivered, 2)
		})
	}
}

func TestARepairSendsNothingAndLeavesItsNoteInTheStatus(t *testing.T) {
	r := newRig(t, onNATS)
	r.sink.answer("s", always(http.StatusServiceUnavailable))
	r.subscribe("s", "delivery: {retry: {attempts: 1000, backoff: 1ms, maxbackoff: 1ms}}")
	shard := r.catalog.KnownSubscription("s").Shard
	last := r.publish(r.event("t", ""))[0].Position
	r.await("the checkpoint to be published", func() bool { return r.cluster.Routed(shard) > last })
	check(t, r.stop())
	repair := func() {
		config := r.store
		config.Purpose = store.Repairing
		st := must(store.Open(r.ctx, config))(t)
		must(Examine(r.ctx, st))(t)
		check(t, st.Close())
	}
	sent := len(r.sink.received("s"))
	repair()
	check(t, r.stream("EVENTBUS_JOURNAL").Purge(r.ctx))
	repair()
	equal(t, "requests", len(r.sink.received("s")), sent)
	r.start()
	equal(t, "the status names it", strings.Contains(r.status("s").Damage, "the journal of shard 0 is gone"), true)
}

func TestReplicasMendTheSameDamageAtOnce(t *testing.T) {
	first := newRig(t, onNATS, func(r *rig) { r.config.Shards = 2 })
	second := first.replica()
	awaitSpread(1, first, second)
	names := []string{"a", "b", "c", "d"}
	for _, name := range append(names, "deleted") {
		first.subscribe(name)
		first.pause(name)
	}
	must(second.DeleteSubscription(first.ctx, "deleted", 0))(t)
	want := idsOf(first.publish(first.events(20, "t", "")...))
	js := first.jetStream()
	for _, stream := range []string{"KV_eventbus_catalog", "EVENTBUS_JOURNAL", "KV_eventbus_leases", "EVENTBUS_BACKLOG"} {
		check(t, js.DeleteStream(first.ctx, stream))
	}
	var mending sync.WaitGroup
	for _, r := range []*rig{first, second} {
		mending.Go(func() {
			if err := r.mend(r.ctx); err != nil {
				t.Error(err)
			}
		})
	}
	mending.Wait()

	// A replica that starts now knows only what the store has.
	third := first.replica()
	equalIDs(t, "subscriptions", third.catalog.IDs(""), names)
	for _, name := range names {
		third.resume(name)
		first.await(name+" to deliver", func() bool { return slices.Equal(slices.Compact(sorted(first.sink.accepted(name))), want) })
	}
}
