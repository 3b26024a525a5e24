package bus

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

func TestAStartAtTheEndOfTheLogSkipsNothing(t *testing.T) {
	r := newRig(t)
	r.subscribe("witness")
	for name, start := range map[string]func() string{
		"position": func() string { return eventlog.End(r.extent()).String() },
		"time":     func() string { return time.Now().Format(time.RFC3339Nano) },
		"earliest": func() string { return "earliest" },
	} {
		spec := r.spec(name, "start: "+start())
		if name == "earliest" {
			_, _, err := r.PutBus(r.ctx, "empty", resource.BusSettings{})
			check(t, err)
			r.subscribe("witness-empty", "bus: empty")
			spec.Bus = "empty"
		} else {
			spec.Bus = resource.DefaultBus
		}
		// These are the two halves of CreateSubscription, and the router passes some events between them.
		record := must(newRecord(r.ctx, r.registry.bus(spec.Bus), spec))(t)
		want := idsOf(r.publishTo(spec.Bus, r.events(3, "t", "")...))
		r.settled(map[string]string{resource.DefaultBus: "witness", "empty": "witness-empty"}[spec.Bus])
		must(r.catalog.PutSubscription(r.ctx, name, record, nil))(t)

		want = append(want, idsOf(r.publishTo(spec.Bus, r.event("t", "")))...)
		r.settled(name)
		equalIDs(t, name, sorted(r.sink.accepted(name)), want)
	}
}

// storeAsNewerVersion rewrites a part of a subscription's spec, as a later eventbus might on another replica.
func (r *rig) storeAsNewerVersion(name, old, next string) {
	r.t.Helper()
	check(r.t, r.catalog.ChangeSubscription(r.ctx, name, func(record *catalog.SubscriptionRecord) error {
		if !bytes.Contains(record.Spec, []byte(old)) {
			return fmt.Errorf("%s has no %s", record.Spec, old)
		}
		record.Spec, record.Version = bytes.Replace(record.Spec, []byte(old), []byte(next), 1), 0
		return nil
	}))
}

func TestASubscriptionThatDoesNotCompileWaitsAndLosesNothing(t *testing.T) {
	settings := []string{"types: [wanted]", "filters: [{exact: {specversion: '1.0'}}]", "transformer: {jq: '.'}", `delivery: {orderby: "*", timeout: 1m}`}
	for name, change := range map[string][2]string{
		"dialect":     {`"exact"`, `"dialect-of-tomorrow"`},
		"transformer": {`"jq"`, `"wasm"`},
		"selection":   {`"types":["wanted"]`, `"types":{"anyof":["wanted"]}`},
		"field":       {`"timeout":"1m"`, `"timeout":{"connect":"1s"}`},
	} {
		for _, cure := range []string{"replaced", "upgraded"} {
			t.Run(name+"/"+cure, func(t *testing.T) {
				r := newRig(t)
				r.subscribe("s", settings...)
				r.subscribe("witness")
				var want []string
				var last resource.Position
				publish := func() {
					receipt := r.publish(r.event("wanted", ""), r.event("other", ""))[0]
					want, last = append(want, receipt.ID), receipt.Position
					r.settled("witness")
				}
				publish()
				r.settled("s")
				r.storeAsNewerVersion("s", change[0], change[1])
				publish()
				r.restart()
				publish()

				status := r.status("s")
				equal(t, "state and lag", fmt.Sprint(status.State, " ", status.Lag), "paused 4")
				if !strings.Contains(status.LastError.Detail, "does not compile") {
					t.Fatal(status.LastError.Detail)
				}
				equal(t, "outcome", r.fate("s", last).Outcome, resource.Pending)
				page, _, err := r.Subscriptions(r.ctx, SubscriptionQuery{})
				check(t, err)
				equal(t, "subscriptions listed", len(page), 2)

				if cure == "replaced" {
					r.update("s", settings...)
				} else {
					r.storeAsNewerVersion("s", change[1], change[0])
				}
				publish()
				equal(t, "state", r.settled("s").State, resource.Active)
				equalIDs(t, "events", r.sink.accepted("s"), want)
			})
		}
	}
}

func TestASubscriptionThatDoesNotCompileLetsIngestGoOnAndCountsWhatItMisses(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{MaxBytes: 2 << 20})
	r.subscribe("s", "filters: [{exact: {type: t}}]")
	r.storeAsNewerVersion("s", `"exact"`, `"dialect-of-tomorrow"`)
	// This is twice what the log holds.
	const events = 400
	first := r.insist(r.events(events, "t", tenKilobytes))[0].Position
	r.await("the log to be trimmed", func() bool { return r.extent().First > first.Seq() })
	r.update("s", "filters: [{exact: {type: t}}]")
	status := r.settled("s")
	equal(t, "the first loss", status.Lost.From, first)
	equal(t, "matches", status.Matched, events)
}

func TestASubscriptionWhoseRecordCannotBeReadKeepsItsPlaceButDoesNotHoldTheLog(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{MaxBytes: 2 << 20})
	r.subscribe("s", "types: [t]")
	r.subscribe("witness", "types: [none]")
	want := idsOf(r.publish(r.event("t", "")))
	r.settled("s")
	record := must(r.config.Store.Catalog.Get(r.ctx, "subscription.s"))(t)
	revision := must(r.config.Store.Catalog.Put(r.ctx, record.Key, []byte(`{"uid": [`), record.Revision))(t)
	r.restart()
	r.logged("a subscription has no record that can be read")

	// This is twice what the log holds.
	r.insist(r.events(400, "other", tenKilobytes))
	want = append(want, idsOf(r.insist(r.events(1, "t", "")))...)
	r.settled("witness")
	must(r.config.Store.Catalog.Put(r.ctx, record.Key, record.Value, revision))(t)
	check(t, r.catalog.Latest(r.ctx))
	r.settled("s")
	equalIDs(t, "events", r.sink.accepted("s"), want)
}

// tokenKey subscribes to a sink with OAuth, and returns the key of the token that a delivery has stored.
func (r *rig) tokenKey(name, bus string) string {
	r.subscribe(name, "bus: "+bus, fmt.Sprintf("sinkcredential: {credentialtype: REFRESHTOKEN, refreshtoken: r0, refreshtokenendpoint: %q}", newIssuer(r.t)))
	r.publishTo(bus, r.event("t", ""))
	r.settled(name)
	key := r.catalog.KnownSubscription(name).UID.String()
	equal(r.t, "a token is stored", r.hasToken(key), true)
	return key
}

func (r *rig) hasToken(key string) bool {
	_, err := r.config.Store.Tokens.Get(r.ctx, key)
	if !errors.Is(err, store.ErrNotFound) {
		check(r.t, err)
	}
	return err == nil
}

func TestATokenGoesWithItsSubscriptionThoughTheBusGoesNext(t *testing.T) {
	r := newRig(t)
	_, _, err := r.PutBus(r.ctx, "orders", resource.BusSettings{})
	check(t, err)
	key := r.tokenKey("s", "orders")
	must(r.DeleteSubscription(r.ctx, "s", 0))(t)
	check(t, r.DeleteBus(r.ctx, "orders"))
	equal(t, "a token is stored", r.hasToken(key), false)
}

func TestATokenThatACrashLeftBehindGoesAtTheNextStart(t *testing.T) {
	r := newRig(t)
	kept, orphan := r.tokenKey("kept", resource.DefaultBus), r.tokenKey("deleted", resource.DefaultBus)
	check(t, r.catalog.DeleteSubscription(r.ctx, r.catalog.KnownSubscription("deleted")))
	r.restart()
	r.await("the orphan to go", func() bool { return !r.hasToken(orphan) })
	equal(t, "the other token is stored", r.hasToken(kept), true)
}

// jetStream connects to the rig's own NATS server, as an operator's tool would.
func (r *rig) jetStream() jetstream.JetStream {
	conn := must(nats.Connect(r.store.URL))(r.t)
	r.t.Cleanup(conn.Close)
	return must(jetstream.New(conn))(r.t)
}

func (r *rig) awaitStall(name, reason string) {
	r.t.Helper()
	status := r.awaitStatus(name, "a stall", func(s resource.Status) bool { return s.State == resource.Stalled })
	if !strings.HasPrefix(status.Reason, reason) || status.LastError == nil || status.LastError.Detail != status.Reason {
		r.t.Fatalf("the reason is %q and the last error %+v, want both to begin with %q", status.Reason, status.LastError, reason)
	}
}

func TestALaneThatCannotReadItsBacklogSaysSo(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s")
	r.pause("s")
	// A chunk is in the store a moment before the shard knows it. Only the write of a second one proves that it does.
	const batch = 600
	for chunks := range uint64(2) {
		r.publish(r.events(batch, "t", "")...)
		r.await("a stored chunk", func() bool { backlog, _, _ := r.config.Store.Usage(r.ctx); return backlog.Messages > chunks })
	}
	// The restart makes sure that the first chunk has left memory.
	r.restart()
	r.awaitStatus("s", "its backlog", func(s resource.Status) bool { return s.Backlog == 2*batch })
	// A chunk of a newer format, unlike one that is missing, is worth waiting for.
	js := r.jetStream()
	config := must(js.Stream(r.ctx, "EVENTBUS_BACKLOG"))(t).CachedInfo().Config
	check(t, js.DeleteStream(r.ctx, config.Name))
	must(js.CreateOrUpdateStream(r.ctx, config))(t)
	must(js.Publish(r.ctx, "eventbus.backlog.newer", []byte{store.Format + 1}))(t)
	r.resume("s")
	r.awaitStall("s", "its backlog cannot be read")
	r.logged("a subscription is stalled")
	equal(t, "backlog", r.status("s").Backlog, 2*batch)
}

func TestARouterThatCannotReadTheLogSaysSo(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s")
	r.settled("s")
	uid, js := r.registry.bus(resource.DefaultBus).UID.String(), r.jetStream()
	const newerFormat = 99
	unreadable := must(js.Publish(r.ctx, "eventbus.log."+uid, []byte{newerFormat}))(t)
	r.awaitStall("s", "the log cannot be read")
	r.logged("the log could not be read")
	page, _, err := r.Statuses(r.ctx, SubscriptionQuery{State: resource.Stalled})
	check(t, err)
	equal(t, "stalled subscriptions", len(page), 1)
	equal(t, "lag", page[0].Lag, 1)

	check(t, must(js.Stream(r.ctx, "EVENTBUS_LOG_"+uid))(t).DeleteMsg(r.ctx, unreadable.Sequence))
	r.awaitStatus("s", "the end of its stall", func(s resource.Status) bool { return s.State == resource.Active && s.Lost != nil })
	must(js.Publish(r.ctx, "eventbus.log."+uid, []byte{store.Format1, 0xff}))(t)
	want := idsOf(r.publish(r.event("t", "")))
	equal(t, "lost with the removed message and an undecodable one", r.settled("s").Lost.Count, 2)
	r.logged("cannot be decoded")
	equalIDs(t, "events", r.sink.accepted("s"), want)
}

func TestFailedBackgroundWritesAreLogged(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s")
	must(r.jetStream().UpdateStream(r.ctx, jetstream.StreamConfig{Name: "EVENTBUS_ATTEMPTS", Subjects: []string{"elsewhere"}}))(t)
	r.publish(r.event("t", ""))
	equal(t, "delivered", r.settled("s").Delivered, 1)
	r.userShards()[0].SaveAttempts(r.ctx)
	r.logged("the attempt log could not be written")
}

func TestAStopJustAfterABusWasDeletedIsClean(t *testing.T) {
	r := newRig(t)
	_, _, err := r.PutBus(r.ctx, "brief", resource.BusSettings{})
	check(t, err)
	shard := store.ShardID{Bus: r.registry.bus("brief").UID}
	r.await("the shard runs", func() bool { return r.registry.shard(shard) != nil })
	last := r.publishTo("brief", r.event("t", ""))[0].Position
	r.await("the shard has routed the event", func() bool { return r.registry.shard(shard).Checkpoint() > last })
	// The stop now reaches the shard before the cluster has heard of the deletion.
	check(t, r.catalog.Edit(r.ctx, func() error {
		r.registry.busesChanged = func() {}
		return nil
	}))
	check(t, r.DeleteBus(r.ctx, "brief"))
	r.restart()
}
