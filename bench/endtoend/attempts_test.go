//go:build linux

package endtoend

import (
	"log/slog"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// BenchmarkAttemptLog sets the CPU that it takes to record and store an attempt against that of a whole delivery.
// The log cannot be turned off, so it is measured alone, on a store of its own that it fills several times over.
func BenchmarkAttemptLog(b *testing.B) {
	const (
		attempts = 3_000_000
		// The engine saves once a second; more often can only overstate the cost.
		savesPerSecond = 5
	)
	bus := singly(startBus(b, "bus", orders(usualSubscriptions), syncing))
	race(b, bus)
	bus.stop()

	st, err := store.Open(b.Context(), store.Config{DataDir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	check(b, err)
	defer st.Close()
	var pages store.AttemptPages
	perSave, before := int(bus.rate())/savesPerSecond, cpuTime(b, os.Getpid())
	for i := 1; i <= attempts; i++ {
		pages.Add(store.Attempt{Subscription: store.ID(i % usualSubscriptions), Attempt: resource.Attempt{
			Time: time.Now(), Position: resource.At(uint64(i), 0), Attempt: 1, Outcome: resource.Delivered, Status: http.StatusNoContent, DurationMS: 1.5,
		}})
		if i%perSave == 0 {
			check(b, st.SaveAttempts(b.Context(), store.ShardID{Bus: 1}, pages))
			pages = store.AttemptPages{}
		}
	}
	cost := float64((cpuTime(b, os.Getpid()) - before).Microseconds()) / attempts
	report(b, cost, "attempt-cpu-µs")
	report(b, 100*cost/bus.cpuMicroseconds(), "%delivery")
}
