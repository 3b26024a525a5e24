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

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestThrottle(t *testing.T) {
	const dead, tick = SubscriptionDeadLettered, Type("")
	th := newThrottle()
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
		{241, tick, "", ""},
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

func TestThousandsThatKeepFailingAreReportedLessOftenAndLoseNoCount(t *testing.T) {
	const subjects, seconds = 2000, 600
	th, events, counted := newThrottle(), 0, uint64(0)
	store := func(reports ...Report) {
		for _, r := range reports {
			events, counted = events+1, counted+r.Count
		}
	}
	for second := range int64(seconds) {
		for n := second % 10; n < subjects; n += 10 {
			if r := (Report{Type: SubscriptionLost, Subject: Subject{ID: fmt.Sprint(n)}, Count: 1}); th.admit(r, time.Unix(second, 0)) {
				store(r)
			}
		}
		store(th.release(time.Unix(second, 0))...)
	}
	if most := subjects + repeatsAtOnce + seconds*repeatsPerSecond; events > most || events < 2*subjects {
		t.Errorf("there are %d events, want from %d to %d", events, 2*subjects, most)
	}
	if store(th.releaseAll()...); counted != subjects*seconds/10 {
		t.Errorf("they count %d", counted)
	}
}

func TestAStopRepeatsNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := 0
		r := New(Config{Enabled: func() bool { return true }, Logger: limitlog.New(slog.New(slog.DiscardHandler)),
			Publish: func(ctx context.Context, events []event.Event) error {
				stored += len(events)
				background.Sleep(ctx, patience/4)
				return ctx.Err()
			}})
		stop := r.Start(t.Context())
		r.Note(Report{Type: SubscriptionDown})
		synctest.Wait()
		r.Note(Report{Type: SubscriptionRecovered})
		if stop(); stored != 2 {
			t.Errorf("%d events are stored", stored)
		}
	})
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
		ctx, stop := t.Context(), r.Start(t.Context())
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
			r.Note(Report{Type: SubscriptionDown, Subject: Subject{ID: strconv.Itoa(n)}, Detail: strings.Repeat("x", 100<<10)})
		}
		record("last")
		away.Store(false)
		stop()
		if got := strings.Join(subjects, " "); !strings.HasPrefix(got, "before first second 0 1 2 ") || !strings.HasSuffix(got, " 244 last") {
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
