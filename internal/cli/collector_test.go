package cli

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestCollectorIsPacedByPointersAlone(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	synctest.Test(t, func(t *testing.T) {
		go paceCollector(t.Context())
		expect := func(want int) {
			t.Helper()
			runtime.GC()
			time.Sleep(paceInterval)
			synctest.Wait()
			if got := debug.SetGCPercent(want); got != want {
				t.Errorf("the percentage is %d, want %d", got, want)
			}
		}
		buffer := make([]byte, costlyScan)
		expect(100)
		runtime.KeepAlive(buffer)
		pointers := make([]*int, costlyScan/4)
		expect(200)
		runtime.KeepAlive(pointers)
		expect(100)
	})
}
