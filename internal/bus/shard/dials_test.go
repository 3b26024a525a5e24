package shard

import (
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
)

func TestALaneWaitsOnlyForTheConnectionsThatItLacks(t *testing.T) {
	const waits, opens, reuses = "waits", "opens", "reuses"
	var d dials
	now, inFlight, reserved := time.Unix(1000, 0), 0, 0
	start := func(when string, after time.Duration, want string, wantReserved int) {
		t.Helper()
		now = now.Add(after)
		may, opening := d.mayStart(inFlight, now, func() time.Duration {
			reserved++
			return time.Second
		})
		got := waits
		if may {
			got = map[bool]string{true: opens, false: reuses}[opening]
			d.noteStart(opening)
			inFlight++
		}
		if got != want || reserved != wantReserved {
			t.Fatalf("%s it %s, with %d turns reserved", when, got, reserved)
		}
	}
	end := func(how string, sent bool, code uint16) {
		inFlight--
		d.noteEnd(how == opens, sent, lane.Answer{Verdict: lane.Retry, Code: code}, now)
	}
	start("at first", 0, waits, 1)
	start("just before its turn", time.Second-1, waits, 1)
	start("at its turn", 1, opens, 1)
	end(opens, false, 0)
	start("after a dropped event", 0, opens, 1)
	start("beside one that opens", 0, waits, 2)
	start("at its second turn", time.Second, opens, 2)
	end(opens, true, 500)
	start("after any answer, while the other still opens", 0, reuses, 2)
	end(reuses, true, 0)
	start("after a timeout", 0, waits, 3)
	end(opens, true, 500)
	start("soon after an answer", time.Second, reuses, 3)
	end(reuses, true, 500)
	start("after a long rest, with the turn that it kept", time.Hour, opens, 3)
}
