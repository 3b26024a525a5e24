package lane

import (
	"testing"

	"github.com/eventbus/eventbus/internal/backlog"
)

func TestASinkCountsAsHangingOnlyWhenItHasDoneSoTwice(t *testing.T) {
	timeout, answer := Answer{Took: 30_000}, Answer{Took: 5, Code: 200}
	for first, benefit := range map[Speed]Speed{Unknown: Unknown, Quick: Slow, Slow: Slow} {
		h := health{speed: first}
		step := func(a Answer, before, want Speed, what string) {
			h.timeAnswer(a, before)
			if got := h.standing(); got != want {
				t.Errorf("from speed %d, after %s: got %d, want %d", first, what, got, want)
			}
		}
		step(timeout, first, benefit, "a timeout")
		step(timeout, first, benefit, "that of a request that was in flight with it")
		step(timeout, Hanging, Hanging, "that of a later request")
		step(answer, Hanging, Quick, "an answer")
		step(timeout, Quick, Slow, "another timeout")
	}
}

// A NATS server gives no status, and one that is far away must not wait among the sinks that hang.
func TestASlowSuccessWithoutACodeIsNotHanging(t *testing.T) {
	var h health
	for range 3 {
		h.timeAnswer(Answer{Verdict: Done, Took: 2 * QuickAnswer}, h.speed)
	}
	if h.standing() != Slow {
		t.Errorf("the speed is %d", h.standing())
	}
}

func TestASinkThatFlapsRaisesOneAlarmAMinute(t *testing.T) {
	state, _ := backlog.Restore(nil)
	set := NewSet(state, func(int64) int64 { return 0 })
	set.AllowFormat2()
	l := set.Add(new(Seat), 1, nil, nil)
	for _, step := range []struct {
		at      int64
		down    bool
		verdict Verdict
		want    Alarm
	}{
		{1000, true, Retry, AlarmRaised},
		{2000, true, Retry, NoAlarm},
		{3000, false, Retry, NoAlarm}, // Somebody has resumed it.
		{4000, false, Done, AlarmCleared},
		{5000, true, Retry, NoAlarm},
		{6000, false, Done, NoAlarm},
		{60_999, true, Retry, NoAlarm},
		{61_000, true, Retry, AlarmRaised},
		{200_000, true, Retry, NoAlarm},
		{201_000, false, Reject, AlarmCleared},
	} {
		l.health.downSince = 0
		if step.down {
			l.health.downSince = step.at
		}
		if got := l.NextAlarm(step.verdict, step.at); got != step.want {
			t.Errorf("%+v: got %d", step, got)
		}
	}
}
