package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// startNATS starts a server of its own on loopback, and returns its URL.
func startNATS(t *testing.T) string { return newNATSServer(t).ClientURL() }

func newNATSServer(t *testing.T) *server.Server {
	s := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40,
	}))(t)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(patience) {
		t.Fatal("the NATS server did not start")
	}
	return s
}

func onNATS(r *rig) {
	r.store = store.Config{URL: startNATS(r.t), MaxBytes: 1 << 30, Logger: r.config.Logger}
}

// replica starts one more engine on the rig's NATS server, with the same sink.
func (r *rig) replica() *rig {
	other := &rig{t: r.t, ctx: r.ctx, sink: r.sink, store: r.store, config: r.config}
	other.start()
	r.t.Cleanup(other.crash)
	return other
}

// userShards leaves out the shard of the system bus, which any replica may run.
func (r *rig) userShards() []*shard.Shard {
	return slices.DeleteFunc(r.registry.allShards(), func(s *shard.Shard) bool { return s.BusName() == resource.SystemBus })
}

// awaitSpread waits until each replica runs so many shards.
func awaitSpread(each int, replicas ...*rig) {
	replicas[0].await("the shards to be spread", func() bool {
		return !slices.ContainsFunc(replicas, func(r *rig) bool { return len(r.userShards()) != each })
	})
}

// repeat calls f on a goroutine until the returned function is called, which waits for it.
func (r *rig) repeat(f func()) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			f()
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

const replicaSubscriptions = 12

// subscribeInOrder makes subscriptions to sinks that fail each seventh event once.
func (r *rig) subscribeInOrder() {
	for i := range replicaSubscriptions {
		r.sink.answer(fmt.Sprint("s", i), func(q *request) int {
			if q.attempt == 1 && q.id()[6] == '7' {
				return http.StatusBadGateway
			}
			return http.StatusOK
		})
		r.subscribe(fmt.Sprint("s", i), "delivery: {orderby: subject, retry: {backoff: 2ms, maxbackoff: 10ms}}")
	}
}

// keyedEvent makes an event whose subject is the last digit of its id.
func (r *rig) keyedEvent() event.Event {
	return r.event("t", fmt.Sprintf(`"subject":"%d"`, (r.count+1)%10))
}

func byKey(ids []string) []string {
	return slices.SortedStableFunc(slices.Values(ids), func(a, b string) int { return int(a[6]) - int(b[6]) })
}

func TestReplicasJoinAndLeaveUnderLoadAndRepeatNothing(t *testing.T) {
	first := newRig(t, onNATS, func(r *rig) { r.config.Shards = 6 })
	first.subscribeInOrder()

	// Each event is published once the one before has arrived somewhere, which bounds the load.
	var want []string
	var entrance atomic.Pointer[Engine]
	entrance.Store(first.Engine)
	stopPublishing := first.repeat(func() {
		ev := first.keyedEvent()
		_, err := entrance.Load().Publish(first.ctx, resource.DefaultBus, []event.Event{ev}, Origin{})
		if err == nil {
			want = append(want, ev.ID())
		}
		first.await("deliveries", func() bool { return len(first.sink.accepted("s0")) > len(want)-20 })
	})
	// A replica is asked for its totals from the moment at which it is a member.
	stopAsking := first.repeat(func() {
		if _, err := first.Stats(first.ctx); err != nil {
			t.Error(err)
		}
		if _, _, err := first.Statuses(first.ctx, SubscriptionQuery{}); err != nil {
			t.Error(err)
		}
	})

	second, third := first.replica(), first.replica()
	awaitSpread(2, first, second, third)
	entrance.Store(third.Engine)
	equal(t, "replicas", len(must(second.Stats(second.ctx))(t).Replicas), 3)
	second.pause("s1")
	check(t, second.stop())
	awaitSpread(3, first, third)
	third.resume("s1")
	fourth := first.replica()
	awaitSpread(2, first, third, fourth)
	stopAsking()
	check(t, first.stop())
	awaitSpread(3, third, fourth)
	stopPublishing()

	for i := range replicaSubscriptions {
		name := fmt.Sprint("s", i)
		equal(t, name+": delivered", fourth.settled(name).Delivered, uint64(len(want)))
		equalIDs(t, name, byKey(first.sink.accepted(name)), byKey(want))
	}
}

func TestAnotherReplicaTakesOverFromOneThatCrashed(t *testing.T) {
	first := newRig(t, onNATS, func(r *rig) { r.config.Shards = 4 })
	second := first.replica()
	first.subscribeInOrder()
	awaitSpread(2, first, second)
	var want []string
	for range 200 {
		want = append(want, idsOf(second.publish(first.keyedEvent()))...)
	}
	first.crash()
	// The survivor would expel the silent member after six seconds. This spares the wait, and the fault suite has it.
	leases := second.config.Store.Leases
	member := must(leases.Get(second.ctx, "member."+first.cluster.Self().String()))(t)
	must(leases.Delete(second.ctx, member.Key, member.Revision, 0))(t)

	for i := range replicaSubscriptions {
		name := fmt.Sprint("s", i)
		second.settled(name)
		var firstArrivals []string
		for _, id := range first.sink.accepted(name) {
			if !slices.Contains(firstArrivals, id) {
				firstArrivals = append(firstArrivals, id)
			}
		}
		equalIDs(t, name, byKey(firstArrivals), byKey(want))
	}
}

func TestAnExpelledReplicaJoinsAgain(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s")
	was, leases := r.cluster.Self(), r.config.Store.Leases
	r.await("its record to be deleted between two renewals", func() bool {
		member := must(leases.Get(r.ctx, "member."+was.String()))(t)
		_, err := leases.Delete(r.ctx, member.Key, member.Revision, 0)
		return err == nil
	})
	r.await("a new life", func() bool { return r.cluster.Self() != was && r.Ready() == nil })
	r.publish(r.event("t", ""))
	equal(t, "delivered", r.settled("s").Delivered, 1)
}

func TestAWriteOnOneReplicaDecidesWhatAnothersEventsMeet(t *testing.T) {
	first := newRig(t, onNATS)
	second, third := first.replica(), first.replica()
	first.subscribe("s", "types: [t0]")
	var want []string
	for version := 1; version <= 30; version++ {
		second.update("s", fmt.Sprintf("types: [t%d]", version%2))
		want = append(want, third.publish(first.event("t0", ""), first.event("t1", ""))[version%2].ID)
	}
	third.settled("s")
	equalIDs(t, "events", sorted(first.sink.accepted("s")), want)
}

func TestOneRequestAtATimeHasTheDeadLetters(t *testing.T) {
	first := newRig(t, onNATS)
	second := first.replica()
	first.subscribe("s")
	unlock := must(first.cluster.TryLock(first.ctx, "redrive."+first.catalog.KnownSubscription("s").UID.String()))(t)
	for _, r := range []*rig{first, second} {
		_, err := r.Redrive(r.ctx, "s", DeadLetterChoice{})
		refused(t, err, ErrConflict)
	}
	unlock()
	second.await("the lock to be free", func() bool {
		_, err := second.Redrive(second.ctx, "s", DeadLetterChoice{})
		return err == nil
	})
}

func TestTheStoreIsUpgradedOnceNoOldReplicaIsAMemberOrCanJoin(t *testing.T) {
	// These are the writes of a replica of format 1.
	const member, layout = "$KV.eventbus_leases.member.8000000000000001", "$KV.eventbus_catalog.layout"
	var js jetstream.JetStream
	r := newRig(t, onNATS, func(r *rig) {
		js = r.jetStream()
		for _, name := range []string{"catalog", "leases"} {
			must(js.CreateStream(r.ctx, jetstream.StreamConfig{
				Name: "KV_eventbus_" + name, Subjects: []string{"$KV.eventbus_" + name + ".>"}, MaxMsgsPerSubject: 1, AllowMsgTTL: true,
			}))(t)
		}
		must(js.Publish(r.ctx, layout, []byte(`{"format":1,"replicas":1}`)))(t)
		must(js.Publish(r.ctx, member, []byte(`{"format":1,"host":"old"}`)))(t)
	})
	storedFormat := func() string { return string(must(r.config.Store.Catalog.Get(r.ctx, "layout"))(t).Value[:11]) }
	must(js.Publish(r.ctx, member, []byte(`{"format":1,"host":"old"}`)))(t)
	equal(t, "upgraded beside an old member", r.config.Store.Upgraded(), false)
	equal(t, "layout", storedFormat(), `{"format":1`)
	const unencoded = "protocolsettings: {mode: binary, headerencoding: none}"
	_, refused := r.CreateSubscription(r.ctx, r.spec("raw", unencoded))
	equal(t, "headerencoding is refused beside an old member", refused != nil, true)
	const pattern = "filters: [{not: {pattern: {type: [a]}}}]"
	_, refused = r.CreateSubscription(r.ctx, r.spec("raw", pattern))
	equal(t, "where a new dialect is refused beside an old member", pointerOf(t, refused), "/filters")

	must(js.PublishMsg(r.ctx, &nats.Msg{Subject: member, Header: nats.Header{"KV-Operation": {"DEL"}}}))(t)
	r.await("the upgrade", r.config.Store.Upgraded)
	equal(t, "layout", storedFormat(), `{"format":2`)
	r.subscribe("raw", unencoded, pattern)
	_, err := js.Publish(r.ctx, member, []byte(`{"format":1,"host":"late"}`), jetstream.WithRetryAttempts(0))
	equal(t, "an old replica is kept out", errors.Is(err, jetstream.ErrNoStreamResponse), true)
	equal(t, "a new replica is upgraded when it has started", r.replica().config.Store.Upgraded(), true)
}

func TestAnOwnerIsGivenSmallPacksAndReadsLargeOnes(t *testing.T) {
	owner := newRig(t, onNATS)
	owner.subscribe("s", "delivery: {concurrency: 1}")
	other := owner.replica()
	observer := must(nats.Connect(owner.store.URL))(t)
	defer observer.Close()
	var reads atomic.Int64
	must(observer.Subscribe("$JS.API.DIRECT.GET.EVENTBUS_LOG_"+owner.registry.bus(resource.DefaultBus).UID.String(), func(*nats.Msg) { reads.Add(1) }))(t)
	check(t, observer.Flush())

	var sent []string
	readsFor := func(count int, members string) int {
		before := reads.Load()
		for range count {
			sent = append(sent, idsOf(other.publish(other.event("t", members)))...)
			owner.await("the event", func() bool { return len(owner.sink.accepted("s")) == len(sent) })
		}
		check(t, observer.Flush())
		return int(reads.Load() - before)
	}
	// A router that has waited long for a pack reads it after all, and an idle one looks once a second.
	if n := readsFor(40, ""); n >= 20 {
		t.Errorf("40 small packs took %d reads", n)
	}
	if n := readsFor(5, fmt.Sprintf(`"data":%q`, strings.Repeat("a", 100_000))); n == 0 {
		t.Error("large packs were not read")
	}
	equalIDs(t, "delivered", owner.sink.accepted("s"), sent)
	equal(t, "the other's shards", len(other.userShards()), 0)
}
