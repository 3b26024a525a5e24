package cli

import (
	"context"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// softLimit keeps the process within 768 MiB: the rest is for its code, and for what is allocated during a collection.
	// It matters most with the embedded server, whose 8 MiB blocks only a collection lets go of. They count as live for a
	// cycle or two, so that by percentage alone each cycle would allow more of them than the last.
	softLimit = 600 << 20
	// lastLimit leaves less to spare, and is for when softLimit would have the collector run all the time.
	lastLimit = 664 << 20

	// The promise of 768 MiB is for so many subscriptions. Each further one adds to the limit what it takes at the most.
	coveredSubscriptions = 10_000
	subscriptionBytes    = 12 << 10

	// Each collection walks every subscription. With 100,000 that is an eighth of a delivery's CPU, which is then worth
	// more than the memory that halves it.
	manySubscriptions = 50_000

	// The heap is looked at many times for each decision, since the figures count garbage too, and so swing.
	lookInterval = 250 * time.Millisecond
	looksPerPace = 20
)

// heapSizes are in bytes.
type heapSizes struct {
	live int64
	room int64 // what may be allocated from one collection to the next
}

// A pace is how the collector is set, as by GOGC and GOMEMLIMIT.
type pace struct {
	percent int
	limit   int64
}

var usualPace = pace{percent: 100, limit: softLimit}

// next is given the least that was live lately, and the most room that there was. There is always a limit, because
// under load the live figure counts what was allocated during a collection, and would by itself keep rising.
func (p pace) next(heap heapSizes, subscriptions int) pace {
	p.percent = usualPace.percent
	if subscriptions > manySubscriptions {
		p.percent *= 2
	}
	switch ample := heap.live + heap.live/2; {
	case ample < p.limit:
		p.limit = ample
	case heap.room < heap.live/8 && heap.live < softLimit:
		p.limit = max(p.limit, lastLimit)
	case heap.room < heap.live/8:
		// What is really in use has outgrown the limit, and collecting more often would not help.
		p.limit = max(p.limit+p.limit/8, heap.live+heap.live/4)
	}
	p.limit = max(p.limit, softLimit+int64(max(subscriptions-coveredSubscriptions, 0))*subscriptionBytes)
	return p
}

// paceCollector sets the collector until ctx ends, but leaves alone what the environment has set.
func paceCollector(ctx context.Context, getenv func(string) string, subscriptions func() int) {
	apply := func(p pace) {
		if getenv("GOGC") == "" {
			debug.SetGCPercent(p.percent)
		}
		if getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(p.limit)
		}
	}
	defer apply(pace{usualPace.percent, math.MaxInt64})
	for p := usualPace; ctx.Err() == nil; p = p.next(watchHeap(ctx), subscriptions()) {
		apply(p)
	}
}

// watchHeap returns what pace.next is given.
func watchHeap(ctx context.Context) heapSizes {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/goal:bytes"}}
	heap := heapSizes{live: math.MaxInt64}
	for range looksPerPace {
		metrics.Read(samples)
		live, goal := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		heap = heapSizes{
			live: min(heap.live, int64(live)),
			room: max(heap.room, int64(min(goal, math.MaxInt64))-int64(live)),
		}
		select {
		case <-ctx.Done():
			return heap
		case <-time.After(lookInterval):
		}
	}
	return heap
}
