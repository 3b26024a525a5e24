//go:build linux

package endtoend

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkIdle starts the binary on 100,000 subscriptions, times that up to a first delivery, and leaves it alone.
func BenchmarkIdle(b *testing.B) { idle(b, orders(100_000)) }

func idle(b *testing.B, w workload) {
	program, dir := binary(b), seededDir(b, w)
	var ready, delivering, memory, peak, cpu []float64
	for range *rounds {
		began := time.Now()
		bus := start(b, "bus", w, exec.Command(program, serveArgs(dir, syncing)...))
		ready = append(ready, time.Since(began).Seconds())
		f := theSink.expect(w, 1)
		check(b, f.flood(bus.url, 1))
		f.wait(b)
		delivering = append(delivering, f.ended.Sub(began).Seconds())

		time.Sleep(*window)
		quiet, before := 3**window, bus.cpu()
		time.Sleep(quiet)
		cpu = append(cpu, 100*(bus.cpu()-before).Seconds()/quiet.Seconds())
		memory, peak = append(memory, bus.megabytes(resident)), append(peak, bus.megabytes(peakResident))
		bus.stop()
	}
	b.Logf("ready in %.2f s, %.0f MB, %.2f%% of a core", ready, memory, cpu)
	report(b, median(ready), "ready-s")
	report(b, median(delivering), "first-delivery-s")
	report(b, median(memory), "MB")
	report(b, median(peak), "peak-MB")
	report(b, median(cpu), "%core")
}

// BenchmarkBacklog pauses half of 20 subscriptions, gives them a million events and resumes them, while steady
// traffic goes on. The live rate is that of the same process, flooded before the pause.
func BenchmarkBacklog(b *testing.B) {
	const paused = 10
	w := orders(2 * paused)
	bus := startBus(b, "bus", w, syncing)
	bus.configure(fmt.Sprintf(`{"maxbytes":%d}`, 1<<30+2*eventSize**backlogSize))
	live := singly(bus)
	race(b, live)

	// Memory is read after the same light traffic both times, which lets caches expire and the collector run.
	settled := func() float64 {
		f := theSink.register(&flight{events: 30 * steadyRate, templates: w.templates, target: func(i int) int { return paused + i%paused }, fanout: 1})
		check(b, f.pace(bus.url, steadyRate))
		f.wait(b)
		return bus.megabytes(resident)
	}
	before := settled()
	bus.command("pause", 0, paused)
	backlog := theSink.expect(orders(paused), *backlogSize)
	bus.profile(func() {
		check(b, backlog.flood(bus.url, batchSize))
		bus.awaitBacklog(*backlogSize)
	})
	report(b, float64(*backlogSize)/time.Since(backlog.began).Seconds(), "fill/s")
	report(b, before, "before-MB")
	report(b, settled()-before, "added-MB")

	var meanwhile []*flight
	draining := before
	resumed := time.Now()
	bus.command("resume", 0, paused)
	bus.profile(func() {
		for pending := int64(-1); backlog.pending.Load() > 0 && backlog.pending.Load() != pending; {
			pending = backlog.pending.Load()
			meanwhile = append(meanwhile, bus.steady(*window))
			draining = max(draining, bus.megabytes(resident))
		}
	})
	for _, f := range append(meanwhile, backlog) {
		f.wait(b)
	}
	drain := float64(*backlogSize) / backlog.ended.Sub(resumed).Seconds()
	report(b, drain, "drain/s")
	report(b, drain/live.rate(), "x-live")
	report(b, draining-before, "draining-added-MB")
	report(b, bus.megabytes(peakResident), "peak-MB")
}

// BenchmarkSoak runs the binary under steady load, with a retention of a twentieth of the run. It prints its
// samples, and compares the medians of the last quarter with those of the second, when trimming has long begun.
func BenchmarkSoak(b *testing.B) {
	if *soakTime == 0 {
		b.Skip("give its length, such as -soak 20m")
	}
	const samples = 40
	w := orders(usualSubscriptions)
	program, dir := binary(b), seededDir(b, w)
	bus := start(b, "bus", w, exec.Command(program, serveArgs(dir, syncing)...))
	bus.configure(fmt.Sprintf(`{"retention":%q}`, *soakTime/20))
	gauges := []struct {
		unit   string
		read   func() float64
		values []float64
	}{
		{unit: "memory-MB", read: func() float64 { return bus.megabytes(resident) }},
		{unit: "goroutines", read: func() float64 { return bus.metric("go_goroutines") }},
		{unit: "files", read: func() float64 { return bus.metric("process_open_fds") }},
		{unit: "log-MB", read: func() float64 { return bus.metric(`eventbus_log_bytes{bus="default"}`) / 1e6 }},
		// The attempt log grows until it reaches its cap, which takes about a million attempts.
		{unit: "attempts-MB", read: func() float64 { return diskMegabytes(dir, true) }},
		{unit: "other-disk-MB", read: func() float64 { return diskMegabytes(dir, false) }},
	}
	began := time.Now()
	for range samples {
		f := theSink.expect(w, int(soakTime.Seconds()*float64(*soakRate))/samples)
		check(b, f.pace(bus.url, *soakRate))
		f.wait(b)
		fmt.Printf("%8s", time.Since(began).Round(time.Second))
		for i := range gauges {
			g := &gauges[i]
			g.values = append(g.values, g.read())
			fmt.Printf(" %7.1f %s", g.values[len(g.values)-1], g.unit)
		}
		fmt.Println()
	}
	for _, g := range gauges {
		early, late := median(g.values[samples/4:samples/2]), median(g.values[samples*3/4:])
		report(b, late, g.unit)
		report(b, late/early, "x-early-"+g.unit)
	}
}

// diskMegabytes measures the attempt log, or all else. It passes over the files that are removed while it walks.
func diskMegabytes(dir string, attempts bool) (total float64) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && strings.Contains(path, "EVENTBUS_ATTEMPTS") == attempts {
			total += float64(info.Size()) / 1e6
		}
		return nil
	})
	return total
}
