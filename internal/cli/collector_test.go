package cli

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync/atomic"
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

func noSubscriptions() (int, bool) { return 0, true }

func TestOnlySubscriptionsRaiseTheLimitOfASmallHeap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var subscriptions atomic.Int64
		go paceCollector(t.Context(), func(string) string { return "" }, func() (int, bool) { return int(subscriptions.Load()), true })
		pointers := make([]*int, softLimit/2/8) // It is never written to, and so takes no memory.
		for _, step := range []struct {
			subscriptions int64
			want          pace
		}{
			{10_000, usualPace},
			{80_000, pace{200, softLimit}},
			{100_000, pace{200, 740e6}},
			{0, usualPace},
		} {
			subscriptions.Store(step.subscriptions)
			if got := settledPace(); got != step.want {
				t.Errorf("with %d subscriptions the pace is %+v, want %+v", step.subscriptions, got, step.want)
			}
		}
		runtime.KeepAlive(pointers)
	})
}

func TestTheLimitGivesWayToWhatIsReallyInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context(), func(string) string { return "" }, noSubscriptions)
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

func TestTheLimitIsLiftedWhileALargeCatalogIsLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context(), func(string) string { return "" }, func() (int, bool) { return 0, false })
		pointers := make([]*int, softLimit/2/8) // It is never written to, and so takes no memory.
		if got := settledPace(); got.limit != math.MaxInt64 {
			t.Errorf("the pace is %+v", got)
		}
		runtime.KeepAlive(pointers)
	})
}

func TestAQuietProcessGivesMemoryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context(), func(string) string { return "" }, noSubscriptions)
		runtime.KeepAlive(make([]byte, 4*minUnused))
		runtime.GC()
		time.Sleep((quietPaces + 2) * looksPerPace * lookInterval)
		synctest.Wait()
		if unused := readHeap().unused; unused > minUnused {
			t.Errorf("%d MiB are still held", unused>>20)
		}
	})
}

func TestTheEnvironmentsLimitStands(t *testing.T) {
	const own = 5 << 30
	debug.SetMemoryLimit(own)
	defer debug.SetMemoryLimit(math.MaxInt64)
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context(), func(name string) string { return map[string]string{"GOMEMLIMIT": "5GiB"}[name] }, noSubscriptions)
		if got := settledPace(); got.limit != own {
			t.Errorf("the limit is %d", got.limit)
		}
	})
}
