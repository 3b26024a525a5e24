//go:build linux

package endtoend

import (
	"testing"
	"time"
)

// An ingester is a bus without subscriptions that is flooded with events whose ids are all new.
type ingester struct {
	*subject
	batch       int
	events      int       // of the next turn
	rates, cpus []float64 // events a second, and microseconds of CPU for each
}

func startIngester(b *testing.B, name, settings string, batch int) *ingester {
	in := &ingester{subject: startWithSources(b, name), batch: batch, events: 5000 + 500*batch}
	in.configure(settings)
	in.turn()
	in.rates, in.cpus = nil, nil
	return in
}

func (in *ingester) turn() {
	const accepted = `eventbus_ingested_events_total{bus="default",outcome="accepted"}`
	// Nothing is delivered, so the sink need not know the flight.
	f := &flight{id: int(theSink.lastID.Add(1)), events: in.events, templates: orderTemplates(), target: scatter(usualSubscriptions)}
	stored, cpu, began := in.metric(accepted), in.cpu(), time.Now()
	check(in.tb, f.flood(in.url, in.batch))
	rate := float64(in.events) / time.Since(began).Seconds()
	time.Sleep(rest)
	in.rates, in.cpus = append(in.rates, rate), append(in.cpus, float64((in.cpu()-cpu).Microseconds())/float64(in.events))
	if got := int(in.metric(accepted) - stored); got != in.events {
		in.tb.Fatalf("%s stored %d of %d events", in.name, got, in.events)
	}
	in.events = int(rate * window.Seconds())
}

// BenchmarkDedup compares the rate at which a bus with a dedupwindow stores events with that of a bus without one.
func BenchmarkDedup(b *testing.B) {
	for _, way := range []struct {
		name  string
		batch int
	}{{"singly", 1}, {"batches", batchSize}} {
		b.Run(way.name, func(b *testing.B) {
			plain, dedup := startIngester(b, "plain", `{}`, way.batch), startIngester(b, "dedup", `{"dedupwindow": "1h"}`, way.batch)
			var ratios []float64
			for round := range *rounds {
				plain.profile(plain.turn)
				dedup.profile(dedup.turn)
				ratios = append(ratios, dedup.rates[round]/plain.rates[round])
			}
			for _, in := range []*ingester{plain, dedup} {
				b.Logf("%s: %.0f events/s, %.1f µs of CPU each", in.name, in.rates, in.cpus)
				report(b, median(in.rates), in.name+"/s")
				report(b, median(in.cpus), in.name+"-cpu-µs")
			}
			report(b, median(ratios), "x-plain")
		})
	}
}
