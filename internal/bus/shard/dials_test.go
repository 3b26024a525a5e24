package shard

import (
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
)

func TestALaneWaitsOnlyForTheConnectionsThatItLacks(t *testing.T) {
	start := time.Unix(1000, 0)
	var d dials
	reserved := 0
	may := func(inFlight int, after time.Duration) (may, opens bool) {
		return d.mayStart(inFlight, start.Add(after), func() time.Duration {
			reserved++
			return time.Second
		})
	}
	want := func(step string, may, opens, wantMay, wantOpens bool, wantReserved int) {
		t.Helper()
		if may != wantMay || opens != wantOpens || reserved != wantReserved {
			t.Errorf("%s: may %t, opens %t, with %d turns reserved", step, may, opens, reserved)
		}
	}
	ok, opens := may(0, 0)
	want("the first request", ok, opens, false, true, 1)
	ok, opens = may(0, time.Second-1)
	want("just before its turn", ok, opens, false, true, 1)
	ok, opens = may(0, time.Second)
	want("at its turn", ok, opens, true, true, 1)
	d.noteStart(opens)
	d.noteAnswer(lane.Answer{Verdict: lane.Retry, Code: 500}, opens)
	ok, opens = may(0, time.Second)
	want("after any answer", ok, opens, true, false, 1)
	d.noteStart(opens)
	d.noteAnswer(lane.Answer{Verdict: lane.Retry}, opens)
	ok, opens = may(0, time.Second)
	want("after a timeout", ok, opens, false, true, 2)
}
