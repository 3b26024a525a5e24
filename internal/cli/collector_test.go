package cli

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

// settledPace returns the collector's settings after two rounds, of which the second sees only the present heap.
func settledPace() pace {
	runtime.GC()
	time.Sleep(2 * looksPerPace * lookInterval)
	synctest.Wait()
	percent := debug.SetGCPercent(100)
	debug.SetGCPercent(percent)
	return pace{percent, debug.SetMemoryLimit(-1)}
}

func TestCollectorIsPacedByPointersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context(), func(string) string { return "" })
		expect := func(want pace) {
			t.Helper()
			if got := settledPace(); got != want {
				t.Errorf("the pace is %+v, want %+v", got, want)
			}
		}
		buffer := make([]byte, costlyScan)
		expect(usualPace)
		runtime.KeepAlive(buffer)
		pointers := make([]*int, costlyScan/4)
		expect(costlyPace)
		runtime.KeepAlive(pointers)
		expect(usualPace)
	})
}

func TestTheLimitGivesWayToWhatIsReallyInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context(), func(string) string { return "" })
		buffer := make([]byte, softLimit) // It is never written to, and so takes no memory.
		if got := settledPace(); got.limit < softLimit*5/4 || got.limit > 2*softLimit {
			t.Errorf("the limit is %d MiB", got.limit>>20)
		}
		runtime.KeepAlive(buffer)
		if got := settledPace(); got != usualPace {
			t.Errorf("afterwards the pace is %+v", got)
		}
	})
}

func TestTheEnvironmentsLimitStands(t *testing.T) {
	const own = 5 << 30
	debug.SetMemoryLimit(own)
	defer debug.SetMemoryLimit(math.MaxInt64)
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context(), func(name string) string { return map[string]string{"GOMEMLIMIT": "5GiB"}[name] })
		if got := settledPace(); got.limit != own {
			t.Errorf("the limit is %d", got.limit)
		}
	})
}
