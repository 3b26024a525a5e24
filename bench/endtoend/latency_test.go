//go:build linux

package endtoend

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// steadyRate is the load, in events a second, under which latency is measured.
const steadyRate = 1000

// steady posts events at steadyRate for a while, and returns without waiting for their delivery.
func (s *subject) steady(d time.Duration) *flight {
	f := theSink.expect(s.workload, int(d.Seconds()*steadyRate))
	check(s.tb, f.pace(s.url, steadyRate))
	return f
}

// A spread collects the milliseconds from POST to sink of a subject's turns.
type spread struct{ p50, p99, worst []float64 }

func (s *spread) add(latencies []float64) {
	s.p50, s.p99, s.worst = append(s.p50, median(latencies)), append(s.p99, quantile(latencies, 0.99)), append(s.worst, slices.Max(latencies))
}

// report returns the median p99.
func (s *spread) report(b *testing.B, name string) float64 {
	b.Logf("%s: p50 %.2f, p99 %.2f, worst %.1f ms", name, s.p50, s.p99, s.worst)
	report(b, median(s.p50), name+"-p50-ms")
	report(b, median(s.p99), name+"-p99-ms")
	report(b, median(s.worst), name+"-worst-ms")
	return median(s.p99)
}

// BenchmarkLatency measures the time from POST to sink, with syncing.
func BenchmarkLatency(b *testing.B) {
	w := orders(usualSubscriptions)
	subjects := []*subject{startBus(b, "bus", w, syncing), startRelay(b, "relay", w)}
	spreads := make([]spread, len(subjects))
	for _, s := range subjects {
		singly(s).warm()
	}
	for range *rounds {
		for i, s := range subjects {
			s.profile(func() {
				f := s.steady(2 * *window)
				f.wait(b)
				spreads[i].add(f.latencies(everyone))
			})
			time.Sleep(rest)
		}
	}
	report(b, spreads[0].report(b, "bus")/spreads[1].report(b, "relay"), "x-relay-p99")
}

// BenchmarkHanging measures the latency of 700 healthy sinks while 300 others hang, and while none does. Each has
// its own port. Those that hang had answered before, and their requests time out half way through a turn, so it
// covers both the wait and the retries. Then they recover, and must get their events too.
func BenchmarkHanging(b *testing.B) {
	w := orders(1000)
	filters := w.settings
	w.name, w.sinks = "hanging", w.subscriptions
	w.settings = func(n int) string { return fmt.Sprintf(`%s,"delivery":{"timeout":%q}`, filters(n), *window) }
	healthy := func(n int) bool { return n%10 >= 3 }
	bus := startBus(b, "bus", w, syncing)
	singly(bus).warm()
	var calm, troubled spread
	for range *rounds {
		f := bus.steady(2 * *window)
		f.wait(b)
		calm.add(f.latencies(healthy))

		end := theSink.hang(func(n int) bool { return !healthy(n) })
		b.Cleanup(end)
		bus.profile(func() { f = bus.steady(2 * *window) })
		eventually(b, "the healthy sinks to get everything", func() bool { return slices.Min(f.latencies(healthy)) > 0 })
		troubled.add(f.latencies(healthy))
		end()
		f.wait(b)
		time.Sleep(rest)
	}
	report(b, troubled.report(b, "hanging")/calm.report(b, "none"), "x-none-p99")
}

// BenchmarkPausedFanout measures the latency of steady traffic, without and with one event in its midst that
// matches 10,000 paused subscriptions. At the end those are resumed, and must each get every such event.
func BenchmarkPausedFanout(b *testing.B) {
	w := orders(100)
	w.name, w.paused = "fanout", 10_000
	bus := startBus(b, "bus", w, syncing)
	singly(bus).warm()
	var calm, troubled spread
	var notices []*flight
	var beside machine
	for range *rounds {
		f := bus.steady(*window)
		f.wait(b)
		calm.add(f.latencies(everyone))

		one := theSink.register(&flight{events: 1, templates: []template{notice}, target: func(int) int { return w.subscriptions }, fanout: w.paused})
		notices = append(notices, one)
		posted := make(chan error, 1)
		bus.profile(func() {
			time.AfterFunc(*window/4, func() { posted <- one.flood(bus.url, 1) })
			beside.watch(b, func() { f = bus.steady(*window) })
			f.wait(b)
		})
		check(b, <-posted)
		troubled.add(f.latencies(everyone))
		bus.awaitBacklog(len(notices) * w.paused)
		time.Sleep(rest)
	}
	report(b, troubled.report(b, "fanout")/calm.report(b, "none"), "x-none-p99")
	b.Logf("beside the fanout: worst sync of a plain file %.1f, worst sleep of %s %.1f ms", beside.sync, probeEvery, beside.sleep)
	bus.command("resume", w.subscriptions, w.paused)
	for _, f := range notices {
		f.wait(b)
	}
}

func (s *subject) awaitBacklog(events int) {
	eventually(s.tb, fmt.Sprint("a backlog of ", events), func() bool {
		return s.metric(`eventbus_backlog_events{bus="default"}`) == float64(events)
	})
}

func eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}
