package bus

import (
	"crypto/sha256"
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/event"
)

var anHoursWindow = resource.BusSettings{DedupWindow: timetext.Duration(time.Hour)}

func (r *rig) logName() string {
	return "EVENTBUS_LOG_" + r.catalog.KnownBus(resource.DefaultBus).UID.String()
}

func (r *rig) wantDuplicate(what string, e event.Event, first resource.Receipt) {
	r.t.Helper()
	first.Duplicate = true
	equal(r.t, what, r.publish(e)[0], first)
}

func TestReplicasThatRaceStoreEachEventOnce(t *testing.T) {
	first := newRig(t, onNATS)
	first.configure(anHoursWindow)
	first.subscribe("s")
	replicas := []*rig{first, first.replica(), first.replica()}
	events := first.events(600, "t", "")

	var mu sync.Mutex
	answers := map[string][]resource.Receipt{}
	var producers sync.WaitGroup
	for n := range 2 * len(replicas) {
		producers.Go(func() {
			for batch := range slices.Chunk(events, 5+rand.IntN(10)) {
				receipts, err := replicas[n%len(replicas)].Publish(first.ctx, resource.DefaultBus, batch, Origin{})
				if err != nil {
					t.Error(err)
				}
				mu.Lock()
				for _, receipt := range receipts {
					answers[receipt.ID] = append(answers[receipt.ID], receipt)
				}
				mu.Unlock()
			}
		})
	}
	// These put messages into the log that have no condition.
	for _, r := range replicas {
		r.update("s", "description: changed")
	}
	producers.Wait()

	log := first.registry.bus(resource.DefaultBus).log
	for _, e := range events {
		stored := 0
		for _, receipt := range answers[e.ID()] {
			equal(t, "the event at the position in an answer", must(log.Item(first.ctx, receipt.Position))(t).Event.ID(), e.ID())
			if !receipt.Duplicate {
				stored++
			}
		}
		equal(t, "answers that took "+e.ID()+" for new", stored, 1)
	}
	equal(t, "delivered", first.settled("s").Delivered, uint64(len(events)))
}

func TestAWindowPacksEventsAndCountsOnlyItsOwn(t *testing.T) {
	r := newRig(t)
	r.subscribe("s")
	earlier, events := r.event("t", ""), r.events(100, "t", "")
	r.publish(earlier)
	r.configure(anHoursWindow)
	receipts := r.publish(events...)
	equal(t, "the last of a batch", receipts[99].Position, receipts[0].Position+99)
	r.restart()
	r.wantDuplicate("after a restart", events[42], receipts[42])
	equal(t, "an event from before the window is a duplicate", r.publish(earlier)[0].Duplicate, false)

	r.configure(resource.BusSettings{})
	equal(t, "a duplicate without a window", r.publish(events[0])[0].Duplicate, false)
	r.configure(resource.BusSettings{DedupWindow: minDedupWindow})
	r.await("a short window to pass", func() bool { return !r.publish(events[1])[0].Duplicate })
}

func TestAWindowOutlastsTheLogOnAReplicaThatTookNoEvents(t *testing.T) {
	first := newRig(t, onNATS)
	first.configure(anHoursWindow)
	second, e := first.replica(), first.event("t", "")
	receipt := first.publish(e)[0]
	settings := anHoursWindow
	settings.Retention = minRetention
	first.configure(settings)
	first.await("retention to remove the event", func() bool { return first.extent().First > receipt.Position.Seq() })
	second.wantDuplicate("on the other replica", e, receipt)
	first.wantDuplicate("on the same replica", e, receipt)
}

func TestEventsThatWereLostWithTheLogMayBeSentAgain(t *testing.T) {
	r := newRig(t, onNATS)
	r.configure(anHoursWindow)
	e := r.event("t", "")
	lost := r.publish(e)[0]
	r.await("the checkpoint to be published", func() bool { return r.cluster.Routed(r.userShards()[0].ID()) > lost.Position })
	check(t, r.jetStream().DeleteStream(r.ctx, r.logName()))
	var again []resource.Receipt
	r.await("the event to be stored again", func() bool {
		again, _ = r.Publish(r.ctx, resource.DefaultBus, []event.Event{e}, Origin{})
		return len(again) == 1
	})
	equal(t, "it is taken for a duplicate", again[0].Duplicate, false)
	equal(t, "its position is a later one", again[0].Position > lost.Position, true)
	r.wantDuplicate("once more", e, again[0])
}

func TestBesideAReplicaOfFormat1EventsKeepTheirMessageIDs(t *testing.T) {
	const member = "$KV.eventbus_leases.member.8000000000000001"
	var js jetstream.JetStream
	r := newRig(t, onNATS, func(r *rig) {
		js = r.jetStream()
		for _, name := range []string{"catalog", "leases"} {
			must(js.CreateStream(r.ctx, jetstream.StreamConfig{
				Name: "KV_eventbus_" + name, Subjects: []string{"$KV.eventbus_" + name + ".>"}, MaxMsgsPerSubject: 1, AllowMsgTTL: true,
			}))(t)
		}
		must(js.Publish(r.ctx, "$KV.eventbus_catalog.layout", []byte(`{"format":1,"replicas":1}`)))(t)
		must(js.Publish(r.ctx, member, []byte(`{"format":1,"host":"old"}`)))(t)
	})
	stopRenewing := r.repeat(func() {
		if _, err := js.Publish(r.ctx, member, []byte(`{"format":1,"host":"old"}`)); err != nil {
			t.Error(err)
		}
		time.Sleep(50 * time.Millisecond)
	})
	r.configure(anHoursWindow)
	equal(t, "the stream's window", r.stream(r.logName()).CachedInfo().Config.Duplicates, time.Hour)
	publishAsOld := func(e event.Event) resource.Receipt {
		pack := codec.Uints(codec.Text(codec.Uints(nil, 1, uint64(time.Now().UnixNano()), 0, 1), e.Record()), 0)
		sum := sha256.Sum256(codec.Text(codec.Text(nil, e.Source()), e.ID()))
		subject := "eventbus.log." + strings.TrimPrefix(r.logName(), "EVENTBUS_LOG_")
		ack := must(js.Publish(r.ctx, subject, pack, jetstream.WithMsgID(base64.RawURLEncoding.EncodeToString(sum[:18]))))(t)
		return resource.Receipt{Source: e.Source(), ID: e.ID(), Position: resource.At(ack.Sequence, 0), Duplicate: ack.Duplicate}
	}
	theirs, ours := r.event("t", ""), r.events(2, "t", "")
	old, receipts := publishAsOld(theirs), r.publish(ours...)
	r.wantDuplicate("the old replica's event", theirs, old)
	receipts[1].Duplicate = true
	equal(t, "the new replica's event", publishAsOld(ours[1]), receipts[1])

	stopRenewing()
	must(js.PublishMsg(r.ctx, &nats.Msg{Subject: member, Header: nats.Header{"KV-Operation": {"DEL"}}}))(t)
	r.await("the upgrade", r.config.Store.Upgraded)
	r.wantDuplicate("after the upgrade", theirs, old)
	r.replica().wantDuplicate("on a replica that came later", ours[0], receipts[0])
}
