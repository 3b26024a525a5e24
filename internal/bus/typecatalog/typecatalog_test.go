package typecatalog

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

func eventsOf(t testing.TB, types ...string) (events []store.Item) {
	t.Helper()
	for _, eventType := range types {
		e, err := event.Parse([]byte(`{"id": "1", "source": "/", "type": "` + eventType + `", "data": {}}`))
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, store.Item{Event: e})
	}
	return events
}

func declare(types *Types, bus store.ID, name, schema string, validation resource.Validation) {
	types.EventTypeChanged(nil, &catalog.EventType{EventTypeRecord: catalog.EventTypeRecord{
		Bus: bus, Type: name, Settings: resource.EventTypeSettings{Schema: []byte(schema), Validation: validation},
	}})
}

func TestWhatIsSeenIsBoundedAndRecent(t *testing.T) {
	b, now := New(Config{}).Of(1), time.Unix(0, 0)
	see := func(eventType string) {
		now = now.Add(time.Second)
		b.Saw(eventsOf(t, eventType), []resource.Receipt{{Position: 1}}, now)
	}
	for i := range 5 * maxSeen {
		see("once." + strconv.Itoa(i))
		if i%(maxSeen/2) == 0 {
			see("steady")
		}
	}
	see(strings.Repeat("x", 257))
	recent := b.seen.recent(now)
	if held := len(b.seen.current) + len(b.seen.previous); held > 2*maxSeen || len(recent) != maxSeen {
		t.Errorf("%d types are held, and %d listed", held, len(recent))
	}
	for eventType, want := range map[string]bool{"steady": true, "once.4999": true, "once.4001": true, "once.4000": false, strings.Repeat("x", 257): false} {
		if _, listed := recent[eventType]; listed != want {
			t.Errorf("%.20s is listed: %v", eventType, listed)
		}
	}
	if left := b.seen.recent(now.Add(seenFor - 10*time.Second)); len(left) != 10 {
		t.Errorf("%d types are left of those of the last 10 seconds", len(left))
	}
}

func TestAKnownTypeCostsNoAllocation(t *testing.T) {
	types, events, receipts := New(Config{}), eventsOf(t, "a", "b"), make([]resource.Receipt, 2)
	declare(types, 1, "a", `false`, resource.ValidationOff)
	allocations := testing.AllocsPerRun(100, func() {
		if err := types.Of(1).Check(t.Context(), events); err != nil {
			t.Fatal(err)
		}
		types.Of(1).Saw(events, receipts, time.Now())
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestARefusedBatchCountsOnlyTheEventThatWasRejected(t *testing.T) {
	types := New(Config{Violated: func(store.ID, string, *resource.Violation) {}})
	declare(types, 1, "warned", `false`, resource.ValidationWarn)
	declare(types, 1, "rejected", `false`, resource.ValidationReject)
	problem, _ := errors.AsType[*event.InputError](types.Of(1).Check(t.Context(), eventsOf(t, "warned", "rejected")))
	report := types.Report(Query{Bus: 1, Limit: 2})
	if problem == nil || problem.Pointer != "/1/data" || report["warned"].Violations != 0 || report["rejected"].Violations != 1 {
		t.Errorf("%v, %+v", problem, report)
	}
}

func TestOneBusesChecksLeaveRoomForAnothers(t *testing.T) {
	types := New(Config{Violated: func(store.ID, string, *resource.Violation) {}})
	declare(types, 1, "a", `true`, resource.ValidationReject)
	declare(types, 2, "a", `true`, resource.ValidationReject)
	for granted := true; granted; {
		_, granted = types.checking.TryTake(fair.Request{Owner: types.Of(1).owner(t.Context()), Amount: 64 << 10})
	}
	if err := types.Of(1).Check(t.Context(), eventsOf(t, "a")); !errors.Is(err, refusal.ErrOverloaded) {
		t.Errorf("the busy bus: %v", err)
	}
	if err := errors.Join(types.Of(1).Check(t.Context(), eventsOf(t, "unchecked")), types.Of(2).Check(t.Context(), eventsOf(t, "a"))); err != nil {
		t.Error(err)
	}
}
