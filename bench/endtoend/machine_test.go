//go:build linux

package endtoend

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// probeEvery keeps the probes' own load small beside that of a turn.
const probeEvery = 20 * time.Millisecond

// A machine collects the worst milliseconds, in each turn, of two probes that have nothing to do with the subject. They
// tell a stall of the disk or of the whole machine from one of the bus.
type machine struct{ sync, sleep []float64 }

// watch runs a turn while it appends to a plain file and syncs that, and sleeps.
func (m *machine) watch(b *testing.B, turn func()) {
	file, err := os.Create(filepath.Join(scratch, "probe"))
	check(b, err)
	defer file.Close()
	over := make(chan struct{})
	var probes sync.WaitGroup
	probe := func(worst *[]float64, step func()) {
		var longest time.Duration
		for {
			select {
			case <-over:
				*worst = append(*worst, milliseconds(longest))
				return
			case <-time.After(probeEvery):
			}
			began := time.Now()
			step()
			longest = max(longest, time.Since(began))
		}
	}
	probes.Go(func() {
		probe(&m.sync, func() {
			must(file.WriteString("x"))
			fatalIf(file.Sync())
		})
	})
	probes.Go(func() { probe(&m.sleep, func() { time.Sleep(probeEvery) }) })
	defer probes.Wait()
	defer close(over)
	turn()
}
