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

	// Each collection walks every subscription. With 100,000 that is an eighth of a delivery's CPU, which is then worth
	// more than the memory that halves it. Buffers of events hold no pointers, and do not count.
	costlyScan = 160 << 20

	// The heap is looked at many times for each decision, since the figures count garbage too, and so swing.
	lookInterval = 250 * time.Millisecond
	looksPerPace = 20
)

// heapSizes are in bytes.
type heapSizes struct {
	scanned int64 // the part that holds pointers
	live    int64
	room    int64 // what may be allocated from one collection to the next
}

// A pace is how the collector is set, as by GOGC and GOMEMLIMIT.
type pace struct {
	percent int
	limit   int64
}

var (
	usualPace = pace{percent: 100, limit: softLimit}
	// With so many subscriptions, the limit could be kept only by collecting all the time.
	costlyPace = pace{percent: 200, limit: math.MaxInt64}
)

// next is given the least that was scanned and live lately, and the most room that there was.
func (p pace) next(heap heapSizes) pace {
	ample := heap.live + heap.live/2
	switch {
	case heap.scanned > costlyScan || p == costlyPace && heap.scanned > costlyScan/2:
		return costlyPace
	case p == costlyPace:
		return pace{usualPace.percent, max(softLimit, ample)}
	case ample < p.limit:
		p.limit = max(softLimit, ample)
	case heap.room < heap.live/8:
		// What is really in use has outgrown the limit, and collecting more often would not help.
		p.limit = max(p.limit+p.limit/8, heap.live+heap.live/4)
	}
	return p
}

// paceCollector sets the collector until ctx ends, but leaves alone what the environment has set.
func paceCollector(ctx context.Context, getenv func(string) string) {
	apply := func(p pace) {
		if getenv("GOGC") == "" {
			debug.SetGCPercent(p.percent)
		}
		if getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(p.limit)
		}
	}
	defer apply(pace{usualPace.percent, math.MaxInt64})
	for p := usualPace; ctx.Err() == nil; p = p.next(watchHeap(ctx)) {
		apply(p)
	}
}

// watchHeap returns what pace.next is given.
func watchHeap(ctx context.Context) heapSizes {
	samples := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/goal:bytes"}}
	heap := heapSizes{scanned: math.MaxInt64, live: math.MaxInt64}
	for range looksPerPace {
		metrics.Read(samples)
		scanned, live, goal := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
		heap = heapSizes{
			scanned: min(heap.scanned, int64(scanned)),
			live:    min(heap.live, int64(live)),
			room:    max(heap.room, int64(min(goal, math.MaxInt64))-int64(live)),
		}
		select {
		case <-ctx.Done():
			return heap
		case <-time.After(lookInterval):
		}
	}
	return heap
}
