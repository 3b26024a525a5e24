package sysevents

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestThrottle(t *testing.T) {
	const down, back, dead, tick = SubscriptionDown, SubscriptionRecovered, SubscriptionDeadLettered, Type("")
	var th throttle
	for _, step := range []struct {
		second int64
		Type
		id, want string
	}{
		{0, dead, "a", "deadlettered a 1"},
		{1, dead, "a", ""},
		{1, dead, "b", "deadlettered b 1"},
		{59, dead, "a", ""},
		{59, tick, "", ""},
		{60, tick, "", "deadlettered a 2"},
		{61, dead, "a", ""},
		{120, tick, "", "deadlettered a 1"},
		{180, tick, "", ""},
		{181, dead, "a", "deadlettered a 1"},

		// However a sink flaps, down and recovered alternate, and the last of them is true.
		{200, down, "c", "down c 1"},
		{201, back, "c", "recovered c 1"},
		{202, down, "c", ""},
		{203, back, "c", ""},
		{204, down, "c", ""},
		{260, tick, "", "down c 1"},
		{261, back, "c", "recovered c 1"},
		{262, down, "c", ""},
		{263, back, "c", ""},
		{400, tick, "", ""},
	} {
		now, report := time.Unix(step.second, 0), Report{Type: step.Type, Subject: Subject{ID: step.id}, Count: 1}
		var stored []Report
		if step.Type == tick {
			stored = th.release(now)
		} else if th.admit(report, now) {
			stored = []Report{report}
		}
		got := ""
		for _, r := range stored {
			got += fmt.Sprint(strings.TrimPrefix(string(r.Type), "subscription."), " ", r.Subject.ID, " ", r.Count)
		}
		if got != step.want {
			t.Errorf("%+v: got %q", step, got)
		}
	}
	if len(th.quiet)+len(th.ending) > 0 {
		t.Errorf("the throttle still holds %v", th.quiet)
	}
}

func TestEventsOutlastAnOutageInOrderAndWithinTheirBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var away atomic.Bool
		var subjects []string
		r := New(Config{Enabled: func() bool { return true }, Logger: limitlog.New(slog.New(slog.DiscardHandler)),
			Publish: func(_ context.Context, events []event.Event) error {
				if away.Load() {
					return errors.New("away")
				}
				for _, e := range events {
					subject, _ := e.Attribute("subject")
					subjects = append(subjects, subject.Value)
				}
				return nil
			}})
		ctx, stop := context.WithCancel(t.Context())
		go r.Run(ctx)
		record := func(id string) time.Duration {
			began := time.Now()
			r.Record(ctx, Report{Type: BusCreated, Subject: Subject{ID: id}})
			return time.Since(began)
		}
		if took := record("before"); took != 0 || len(subjects) != 1 {
			t.Errorf("after %s, %v are stored", took, subjects)
		}
		away.Store(true)
		if first, second := record("first"), record("second"); first != patience || second != 0 {
			t.Errorf("requests waited for %s and %s", first, second)
		}
		for n := 0; r.dropped.Load() == 0; n++ {
			r.Note(Report{Type: SubscriptionDown, Subject: Subject{ID: strconv.Itoa(n)}, Detail: strings.Repeat("x", maxQueued/100)})
		}
		record("last")
		for _, d := range r.queue {
			d.Detail = d.Detail[:min(len(d.Detail), 1)]
		}
		away.Store(false)
		time.Sleep(time.Minute)
		stop()
		synctest.Wait()
		if got := strings.Join(subjects, " "); !strings.HasPrefix(got, "before first second 0 1 2 ") || !strings.HasSuffix(got, " 36 last") {
			t.Errorf("these are stored: %s", got)
		}
	})
}

func TestAChangeNamesASecretAndALargeValueWithoutShowingThem(t *testing.T) {
	type thing struct{ Same, Secret, Large string }
	mask := func(v thing) thing { return thing{v.Same, "*", v.Large} }
	got := string(codec.JSON(Updated(thing{"a", "old", ""}, thing{"a", "new", strings.Repeat("x", maxValues)}, mask)))
	if want := `{"changed":["Large","Secret"],"before":{"Large":"","Secret":"*"},"after":{"Large":"(2050 bytes are left out)","Secret":"*"}}`; got != want {
		t.Errorf("got %s", got)
	}
}
