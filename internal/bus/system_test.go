package bus

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/timetext"
)

// awaitSystemEvent returns the data of the first one of a type and a subject.
func (r *rig) awaitSystemEvent(kind, subject string) (data string) {
	r.t.Helper()
	r.await(kind+" of "+subject, func() bool {
		for _, stored := range must(r.Events(r.ctx, resource.SystemBus, EventQuery{Type: "eventbus." + kind}))(r.t).Events {
			if its, _ := stored.Event.Attribute("subject"); its.Value == subject {
				data = stored.Event.Data().Bytes
				return true
			}
		}
		return false
	})
	return data
}

// troubles lists the system events that nobody has caused, by type.
func (r *rig) troubles() (types []string) {
	for _, stored := range must(r.Events(r.ctx, resource.SystemBus, EventQuery{Limit: MaxPage}))(r.t).Events {
		if _, done := stored.Event.Attribute("actor"); !done {
			types = append(types, strings.TrimPrefix(stored.Event.Type(), "eventbus."))
		}
	}
	return types
}

func TestDownAndRecoveredAlternateThroughResumesAndRestarts(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusBadGateway))
	r.subscribe("s", "delivery: {retry: {backoff: 10ms, maxbackoff: 10ms}}")
	r.publish(r.events(8, "t", "")...)
	if data := r.awaitSystemEvent("subscription.down", "s"); !strings.Contains(data, "The subscription s is down: the sink answered 502") {
		t.Errorf("the data is %s", data)
	}
	awaitDown := func() {
		r.awaitStatus("s", "to be down", func(s resource.Status) bool { return s.State == resource.Down })
	}
	r.resume("s")
	awaitDown()
	r.restart()
	r.publish(r.events(8, "t", "")...)
	awaitDown()
	r.pause("s")
	r.restart()
	r.sink.answer("s", always(http.StatusOK))
	r.resume("s")
	r.settled("s")
	r.restart()
	equalIDs(t, "the troubles", r.troubles(), []string{"subscription.down", "subscription.recovered"})
}

func TestEveryDeadLetterIsCountedInTwoSystemEvents(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusBadRequest))
	r.subscribe("s")
	for range 5 {
		r.publish(r.events(3, "t", "")...)
		r.settled("s")
	}
	r.restart() // A stop stores what is held back.
	events, count := must(r.Events(r.ctx, resource.SystemBus, EventQuery{Type: "eventbus.subscription.deadlettered"}))(t).Events, int64(0)
	for _, stored := range events {
		count += gjson.Get(stored.Event.Data().Bytes, "count").Int()
	}
	equal(t, "the dead letters", count, 15)
	if len(events) < 2 || len(events) > 3 { // A very slow run may pass a minute.
		t.Errorf("there are %d events", len(events))
	}
}

func TestAFailingSubscriptionOnTheSystemBusDoesNotFeedItself(t *testing.T) {
	r := newRig(t)
	for name, status := range map[string]int{"rejecting": http.StatusBadRequest, "failing": http.StatusBadGateway} {
		r.sink.answer(name, always(status))
		r.subscribe(name, "bus: .system", "start: earliest")
	}
	for n := range 6 {
		r.subscribe(fmt.Sprint("s", n))
	}
	r.awaitStatus("rejecting", "its dead letters", func(s resource.Status) bool { return s.DeadLetters == 8 })
	r.awaitStatus("failing", "to be down", func(s resource.Status) bool { return s.State == resource.Down })
	r.restart()
	equalIDs(t, "the troubles", r.troubles(), nil)
}

func TestLossAndDamageAreSystemEvents(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s")
	r.pause("s")
	r.publish(r.event("t", ""))
	r.awaitStatus("s", "a backlog", func(s resource.Status) bool { return s.Backlog == 1 })
	check(t, r.stop())
	check(t, r.jetStream().DeleteStream(r.ctx, "EVENTBUS_LOG_"+r.catalog.KnownBus(resource.DefaultBus).UID.String()))
	r.start()
	r.resume("s")
	equal(t, "lost", gjson.Get(r.awaitSystemEvent("subscription.lost", "s"), "count").Int(), 1)
	equal(t, "the damaged bus", gjson.Get(r.awaitSystemEvent("store.damaged", "log"), "bus").Str, resource.DefaultBus)
}

func TestTheSystemBusTakesNoRoomFromTheOthers(t *testing.T) {
	r := newRig(t)
	all := r.config.Store.LogBudget()
	r.configure(resource.BusSettings{MaxBytes: all})
	size := must(r.Bus(r.ctx, resource.SystemBus))(t).MaxBytes
	_, _, err := r.PutBus(r.ctx, resource.SystemBus, resource.BusSettings{Retention: timetext.Duration(time.Hour)})
	check(t, err)
	if _, _, err := r.PutBus(r.ctx, resource.SystemBus, resource.BusSettings{MaxBytes: 2 * size}); err == nil {
		t.Error("it has grown beyond --max-store")
	}
}

func TestTheSystemBusKeepsItsEventsWhenItsRecordIsLost(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s")
	check(t, r.stop())
	r.lose("bus.=system")
	r.start()
	r.awaitSystemEvent("subscription.created", "s")
	equal(t, "the users' buses", len(must(r.Buses(r.ctx, false))(t)), 1)
}
