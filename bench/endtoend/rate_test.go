//go:build linux

package endtoend

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// rest follows each turn. What a subject still does in that time, such as saving its progress, counts as its CPU.
const rest = 300 * time.Millisecond

// A contender is a subject that is flooded, with the results of its turns.
type contender struct {
	*subject
	batch int
	// events is the size of the next turn: as many as the last would have delivered in a window.
	events      int
	rates, cpus []float64 // deliveries a second, and microseconds of CPU for each
}

func singly(s *subject) *contender    { return &contender{subject: s, batch: 1} }
func inBatches(s *subject) *contender { return &contender{subject: s, batch: batchSize} }

func (c *contender) turn() (rate, cpu float64) {
	before := c.cpu()
	f := theSink.expect(c.workload, c.events)
	check(c.tb, f.floodAll(c.urls(), c.batch))
	rate = f.wait(c.tb)
	time.Sleep(rest)
	c.events = max(int(rate*window.Seconds())/c.batch, producers) * c.batch
	return rate, float64((c.cpu() - before).Microseconds()) / float64(f.events)
}

// warm opens the connections, and reaches every subscription once, so that the turns see a steady state.
func (c *contender) warm() {
	c.events = max(c.workload.subscriptions*max(c.workload.run, 1), 1000)
	c.turn()
}

func (c *contender) rate() float64            { return median(c.rates) }
func (c *contender) cpuMicroseconds() float64 { return median(c.cpus) }

// race gives the contenders their turns, one after another, and reports each one's medians.
func race(b *testing.B, contenders ...*contender) {
	for _, c := range contenders {
		c.warm()
	}
	for range *rounds {
		for _, c := range contenders {
			c.profile(func() {
				rate, cpu := c.turn()
				c.rates, c.cpus = append(c.rates, rate), append(c.cpus, cpu)
			})
		}
	}
	for _, c := range contenders {
		b.Logf("%s: %.0f deliveries/s, %.1f µs of CPU each", c.name, c.rates, c.cpus)
		report(b, c.rate(), c.name+"/s")
		report(b, c.cpuMicroseconds(), c.name+"-cpu-µs")
	}
}

func againstRelay(b *testing.B, w workload, sync string) {
	bus, relay := singly(startBus(b, "bus", w, sync)), singly(startRelay(b, "relay", w))
	race(b, bus, relay)
	report(b, bus.rate()/relay.rate(), "x-relay")
}

func BenchmarkRelay(b *testing.B)         { againstRelay(b, orders(usualSubscriptions), syncing) }
func BenchmarkRelayUnsynced(b *testing.B) { againstRelay(b, orders(usualSubscriptions), notSyncing) }
func BenchmarkRelayGitHub(b *testing.B)   { againstRelay(b, github(b, usualSubscriptions), syncing) }

// BenchmarkRelayBatch posts 100 events a request, and still delivers them singly. The relay gets them both ways.
func BenchmarkRelayBatch(b *testing.B) {
	w := orders(usualSubscriptions)
	bus, relay, batchRelay := inBatches(startBus(b, "bus", w, syncing)), singly(startRelay(b, "relay", w)), inBatches(startRelay(b, "batchrelay", w))
	race(b, bus, relay, batchRelay)
	report(b, bus.rate()/relay.rate(), "x-relay")
	report(b, bus.rate()/batchRelay.rate(), "x-batchrelay")
}

// BenchmarkConsumers gives both sides the same 100 expressions. Only the bus syncs.
func BenchmarkConsumers(b *testing.B) {
	w := ordersByAttribute(100)
	bus, consumers := singly(startBus(b, "bus", w, syncing)), singly(startConsumers(b, w))
	race(b, bus, consumers)
	report(b, bus.rate()/consumers.rate(), "x-consumers")
}

func busWith(b *testing.B, subscriptions int) *contender {
	return singly(startBus(b, fmt.Sprint("bus", subscriptions), orders(subscriptions), syncing))
}

// BenchmarkCPU compares the CPU of a delivery among 100,000 subscriptions with that among 10.
func BenchmarkCPU(b *testing.B) {
	few, many := busWith(b, 10), busWith(b, 100_000)
	race(b, few, many)
	report(b, many.cpuMicroseconds()/few.cpuMicroseconds(), "x-cpu")
	report(b, many.megabytes(peakResident), "bus100000-peak-MB")
}

// BenchmarkSubscriptions measures the rate against the number of subscriptions, and draws it if -plot is given.
func BenchmarkSubscriptions(b *testing.B) {
	relay := singly(startRelay(b, "relay", orders(usualSubscriptions)))
	contenders := []*contender{relay}
	for n := 10; n <= 100_000; n *= 10 {
		contenders = append(contenders, busWith(b, n))
	}
	race(b, contenders...)
	if *plotFile != "" {
		var points []point
		for _, c := range contenders[1:] {
			points = append(points, point{c.workload.subscriptions, c.rate()})
		}
		check(b, os.WriteFile(*plotFile, plot(points, relay.rate()), 0o644))
	}
}
