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

	// With more subscriptions than softLimit has room for, the limit allows each three times what a busy one takes.
	// That keeps 100,000 within 768 MB. With 9,000 bytes they would take 900 MB, and a delivery a twentieth less CPU.
	subscriptionBytes = 7400
	// A tenant counts as so many more subscriptions, since it has a filter index of its own for the collector to walk.
	tenantWeight = 6

	// Each collection walks every subscription. With 100,000 that is an eighth of a delivery's CPU, which is then worth
	// more than the memory that halves it.
	manySubscriptions = 50_000

	// largeCatalog is about what 100,000 subscriptions hold in objects with pointers. A million begin with as much.
	largeCatalog = 100 << 20

	// The heap is looked at many times for each decision, since the figures count garbage too, and so swing.
	lookInterval = 250 * time.Millisecond
	looksPerPace = 20
	// It grows quickly during a start.
	looksAtStart = 4

	// A process is quiet while it allocates less than quietBytes for each decision. After quietPaces of that, it gives back
	// the memory that it does not use, if that is more than minUnused and a sixteenth of the rest. The runtime would keep
	// as much as the last flood took.
	quietBytes = 4 << 20
	quietPaces = 12
	minUnused  = 16 << 20
)

// heapSizes are in bytes.
type heapSizes struct {
	live int64
	room int64 // what may be allocated from one collection to the next
	// scannable is the part of the heap that has pointers, and unused what is garbage or free, and not given back.
	scannable, unused int64
	allocated         int64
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
	p.limit = max(p.limit, softLimit, int64(subscriptions)*subscriptionBytes)
	return p
}

// starting is the pace before the subscriptions have been counted. A large catalog shows as a heap full of pointers, and
// under a limit the collector would run all the time while that is loaded.
func starting(heap heapSizes) pace {
	switch {
	case heap.scannable < largeCatalog:
		return usualPace
	case heap.live < softLimit:
		return pace{2 * usualPace.percent, math.MaxInt64}
	}
	// Garbage leaves holes between the subscriptions, and those of the last cycle are never filled.
	return pace{usualPace.percent, math.MaxInt64}
}

// paceCollector sets the collector until ctx ends, but leaves alone what the environment has set.
func paceCollector(ctx context.Context, getenv func(string) string, subscriptions func() (count int, started bool)) {
	apply := func(p pace) {
		if getenv("GOGC") == "" {
			debug.SetGCPercent(p.percent)
		}
		if getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(p.limit)
		}
	}
	defer apply(pace{usualPace.percent, math.MaxInt64})
	for p, looks, quiet := usualPace, looksAtStart, 0; ctx.Err() == nil; {
		apply(p)
		heap := watchHeap(ctx, looks)
		if count, started := subscriptions(); started {
			p, looks = p.next(heap, count), looksPerPace
		} else {
			p = starting(heap)
		}
		quiet++
		if heap.allocated > quietBytes {
			quiet = 0
		}
		if quiet >= quietPaces && heap.unused > max(minUnused, heap.live/16) {
			debug.FreeOSMemory()
			quiet = 0
		}
	}
}

// watchHeap returns the least that was live, scannable and unused for a while, the most room, and what was allocated meanwhile.
func watchHeap(ctx context.Context, looks int) heapSizes {
	heap := readHeap()
	before := heap.allocated
	for range looks {
		select {
		case <-ctx.Done():
		case <-time.After(lookInterval):
		}
		now := readHeap()
		heap = heapSizes{
			live: min(heap.live, now.live), room: max(heap.room, now.room),
			scannable: min(heap.scannable, now.scannable), unused: min(heap.unused, now.unused), allocated: now.allocated - before,
		}
	}
	return heap
}

// readHeap counts what was allocated since the process began.
func readHeap() heapSizes {
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(min(sample[0].Value.Uint64(), math.MaxInt64))
	}
	live := read("/gc/heap/live:bytes")
	return heapSizes{
		live: live, room: read("/gc/heap/goal:bytes") - live, scannable: read("/gc/scan/heap:bytes"), allocated: read("/gc/heap/allocs:bytes"),
		unused: read("/memory/classes/heap/objects:bytes") - live + read("/memory/classes/heap/free:bytes"),
	}
}
