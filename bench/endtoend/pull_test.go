//go:build linux

package endtoend

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	busclient "github.com/eventbus/eventbus/pkg/client"
)

// backlogEvents is how many events the workers of BenchmarkPull drain in a turn.
const backlogEvents = 200_000

// A drain is one side of BenchmarkPull: a stored run of events, and a turn that takes them all once more.
type drain struct {
	name   string
	flight *flight
	turn   func()
	rates  []float64
}

func drainInTurns(b *testing.B, drains ...*drain) {
	for round := range *rounds + 1 {
		for _, d := range drains {
			d.turn()
			// The first round warms the page cache.
			if rate := d.flight.wait(b); round > 0 {
				d.rates = append(d.rates, rate)
			}
			time.Sleep(rest)
		}
	}
	for i, d := range drains {
		b.Logf("%s: %.0f events a second", d.name, d.rates)
		report(b, median(d.rates), d.name+"/s")
		if i > 0 {
			report(b, median(drains[0].rates)/median(d.rates), "x-"+d.name)
		}
	}
}

// BenchmarkPull drains stored events in batches of 100, and acknowledges each. Both servers sync every write, and
// their workers reach them over loopback.
func BenchmarkPull(b *testing.B) {
	for _, workers := range []int{1, 4} {
		b.Run(fmt.Sprint("subscriptions=1/workers=", workers), func(b *testing.B) {
			w := ordersByAttribute(1)
			drainInTurns(b, busDrain(b, w, workers), streamDrain(b, "jetstream", w, backlogEvents, workers, unfiltered))
		})
	}
	b.Run("subscriptions=100", func(b *testing.B) {
		w := ordersByAttribute(100)
		// Each filtering consumer reads every event, so they get fewer.
		drainInTurns(b, busDrain(b, w, 1), streamDrain(b, "filtering", w, backlogEvents/50, 1, bySQL),
			streamDrain(b, "subjects", w, backlogEvents, 1, bySubject))
	})
}

// busDrain makes its subscriptions anew for each turn. Where there are several, the baselines filter while they are
// timed, and so the clock starts before the bus does. A single one has its backlog first, as a plain consumer has.
func busDrain(b *testing.B, w workload, workersEach int) *drain {
	s := startBus(b, "bus", orders(0), syncing)
	d := &drain{name: "bus", flight: theSink.expect(w, backlogEvents)}
	check(b, d.flight.flood(s.url, batchSize))
	d.turn = func() {
		s.profile(func() {
			d.flight.again()
			s.subscribeWorkers(w, `"start":"earliest"`)
			if w.subscriptions == 1 {
				s.awaitBacklog(backlogEvents)
				d.flight.again()
			}
			stop := s.employ(w, workersEach, batchSize)
			d.flight.wait(b)
			stop()
		})
		for n := range w.subscriptions {
			check(b, send(http.MethodDelete, s.url+"/subscriptions/"+subscriptionName(n), "", nil))
		}
	}
	return d
}

// subscribeWorkers makes a workload's subscriptions as pull subscriptions.
func (s *subject) subscribeWorkers(w workload, more string) {
	check(s.tb, share(w.subscriptions, func(n int, _ *[]byte) error {
		body := fmt.Appendf(nil, `{"name":%q,"protocol":"PULL",%s,%s}`, subscriptionName(n), w.settings(n), more)
		return post(s.url+"/subscriptions", "application/json", body)
	}))
}

// employ runs so many workers for each subscription. They record what they get, and acknowledge it with their next request.
func (s *subject) employ(w workload, workersEach, batch int) (stop func()) {
	c, err := busclient.New(busclient.Config{URL: s.url})
	check(s.tb, err)
	ctx, cancel := context.WithCancel(context.Background())
	var workers errgroup.Group
	for i := range w.subscriptions * workersEach {
		workers.Go(func() error {
			n, options := i%w.subscriptions, busclient.ReceiveOptions{Max: batch, Wait: 2 * time.Minute}
			for {
				received, err := c.Receive(ctx, subscriptionName(n), options)
				switch {
				case ctx.Err() != nil:
					return nil
				case err != nil || len(received.Failed) > 0:
					return fmt.Errorf("a worker's request failed: %w %v", err, received.Failed)
				}
				options.Ack = options.Ack[:0]
				for _, m := range received.Messages {
					if err := theSink.record(m.Event.ID(), n); err != nil {
						return fmt.Errorf("the event %s %w", m.Event.ID(), err)
					}
					options.Ack = append(options.Ack, m.Receipt)
				}
			}
		})
	}
	return func() {
		s.awaitBacklog(0)
		cancel()
		check(s.tb, workers.Wait())
		c.Close()
	}
}

// BenchmarkPullLatency measures the time from POST to a waiting worker, beside that to a webhook.
func BenchmarkPullLatency(b *testing.B) {
	w := orders(100)
	workers, webhooks := startBus(b, "pull", orders(0), syncing), startBus(b, "webhook", w, syncing)
	workers.workload = w
	workers.subscribeWorkers(w, `"start":"latest"`)
	defer workers.employ(w, 1, batchSize)()
	var spreads [2]spread
	for round := range *rounds + 1 {
		for i, s := range []*subject{workers, webhooks} {
			f := s.steady(2 * *window)
			f.wait(b)
			if round > 0 {
				spreads[i].add(f.latencies(everyone))
			}
			time.Sleep(rest)
		}
	}
	report(b, spreads[0].report(b, "pull")/spreads[1].report(b, "webhook"), "x-webhook-p99")
	report(b, median(spreads[0].p50)/median(spreads[1].p50), "x-webhook-p50")
}

// BenchmarkWaitingWorkers measures the binary's memory with 5,000 workers against that with 10: when they first wait,
// and when they wait again after 10,000 events.
func BenchmarkWaitingWorkers(b *testing.B) {
	w, program := orders(10), binary(b)
	measure := func(workers int) (waiting, afterWork float64) {
		s := start(b, "bus", w, exec.Command(program, serveArgs(b.TempDir(), syncing)...))
		defer s.stop()
		s.subscribeWorkers(w, `"start":"latest"`)
		allWait := func() bool { return s.metric(`eventbus_shared_used{resource="workers"}`) == float64(workers) }
		defer s.employ(w, workers/w.subscriptions, 1)()
		eventually(b, "the workers to wait", allWait)
		time.Sleep(*window)
		waiting = s.megabytes(resident)
		s.steady(10_000 * time.Second / steadyRate).wait(b)
		eventually(b, "the workers to wait again", allWait)
		return waiting, s.megabytes(resident)
	}
	var first, again []float64
	for range *rounds {
		fewWaiting, fewAfterWork := measure(10)
		waiting, afterWork := measure(5000)
		first, again = append(first, waiting-fewWaiting), append(again, afterWork-fewAfterWork)
	}
	b.Logf("%.0f MB more at first, and %.0f MB more after work", first, again)
	report(b, median(first), "added-MB")
	report(b, median(again), "after-work-MB")
}

// again starts a flight's clock and its record anew.
func (f *flight) again() {
	clear(f.arrived)
	f.pending.Store(int64(len(f.arrived)))
	f.done, f.began = make(chan struct{}), time.Now()
}
