package lane

import "testing"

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
