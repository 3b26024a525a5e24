package dispatch

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// A heldSink gives every position the same event, turns that into output, and answers when it is released.
type heldSink struct {
	script
	input, output event.Event
	released      chan struct{}

	mu                   sync.Mutex
	bytes, peak, arrived int
}

func sized(t *testing.T, size int) event.Event {
	ev, err := event.Parse(fmt.Appendf(nil, `{"id":"1","source":"/test","type":"t","data":%q}`, strings.Repeat("x", size)))
	if err != nil {
		t.Fatal(err)
	}
	return ev
}

func (s *heldSink) Item(context.Context, resource.Position) (store.Item, error) {
	return store.Item{Event: s.input}, nil
}

func (s *heldSink) Transform(context.Context, event.Event) (event.Event, bool, error) {
	return s.output, true, nil
}

func (s *heldSink) Send(_ context.Context, m Request) Response {
	count := func(events int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.bytes += events * len(s.output.Record())
		s.peak, s.arrived = max(s.peak, s.bytes), s.arrived+max(events, 0)
	}
	count(len(m.Events))
	<-s.released
	count(-len(m.Events))
	return Response{Answer: lane.Answer{Verdict: lane.Done}}
}

func (s *heldSink) attempt(ctx context.Context, d *Dispatcher, owner uint64, events int) {
	parts := make([]lane.Part, events)
	for i := range parts {
		parts[i].Entry = backlog.Entry{Pos: resource.Position(i)}
	}
	d.Run(ctx, Task{Plan: transformingPlan(owner, s, s), Parts: parts, Caller: s})
}

func TestEventsInFlightStayWithinTheBudgetAndSmallOnesPass(t *testing.T) {
	const budget, attempts = 32 << 20, 100
	for name, c := range map[string]struct{ input, output, batch int }{
		"large events": {1e6, 1e6, 1}, "batches": {20_000, 20_000, 50}, "events that a transformer blows up": {10, 1e6, 1},
	} {
		t.Run(name, func(t *testing.T) {
			d := New(Config{Answered: func(time.Duration) {}})
			d.Memory = fair.NewPool(budget)
			slow := &heldSink{input: sized(t, c.input), output: sized(t, c.output), released: make(chan struct{})}
			var running sync.WaitGroup
			for owner := range uint64(attempts) {
				running.Go(func() { slow.attempt(t.Context(), d, owner, c.batch) })
			}
			for waiting := 0; waiting < attempts/2; _, waiting = d.Memory.Usage() {
				runtime.Gosched()
			}

			quick := &heldSink{input: sized(t, 10), output: sized(t, 10), released: make(chan struct{})}
			close(quick.released)
			quick.attempt(t.Context(), d, attempts, 1)
			close(slow.released)
			running.Wait()
			used, _ := d.Memory.Usage()
			if quick.arrived != 1 || slow.arrived != attempts*c.batch || slow.peak*copiesInFlight > budget || used != 0 {
				t.Fatalf("%d and %d events arrived, at most %d bytes at once, and %d are still taken", quick.arrived, slow.arrived, slow.peak, used)
			}
		})
	}
}
