package filters

import (
	"runtime"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/dialects"
)

// build returns the milliseconds that it takes to make something, and the
// megabytes that it then holds.
func build[T any](create func() T) (made T, ms, megabytes float64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool keeps its owner alive for one more cycle
	runtime.ReadMemStats(&before)
	start := time.Now()
	made = create()
	ms = time.Since(start).Seconds() * 1000
	runtime.GC()
	runtime.ReadMemStats(&after)
	return made, ms, (float64(after.HeapAlloc) - float64(before.HeapAlloc)) / 1e6
}

// BenchmarkAdd compiles and adds 100,000 rules one by one, and removes them.
func BenchmarkAdd(b *testing.B) {
	for _, s := range shapes(anchored, []int{1, 5}, []int{100_000})[:4] {
		for _, language := range []string{"plain", "sql", "pattern", "cel", "quamina"} {
			b.Run(s.String()+"/"+language, func(b *testing.B) {
				texts := s.workload(b).texts(language)
				var adds, removals []float64
				var ms, megabytes float64
				for b.Loop() {
					if language == "quamina" {
						var q any
						q, ms, megabytes = build(func() any { return newQuamina(b, texts) })
						runtime.KeepAlive(q)
					} else {
						var index *dialects.Index[int]
						index, ms, megabytes = build(func() *dialects.Index[int] { return newIndex(b, texts) })
						removals = append(removals, removeAll(b, index))
					}
					adds = append(adds, ms)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(adds), "add-ms")
				b.ReportMetric(megabytes, "MB")
				if removals != nil {
					b.ReportMetric(median(removals), "remove-ms")
				}
			})
		}
	}
}

func removeAll(b *testing.B, index *dialects.Index[int]) (ms float64) {
	start := time.Now()
	for key := range index.Len() {
		index.Remove(key)
	}
	if index.Len() != 0 {
		b.Fatal("filters are left")
	}
	return time.Since(start).Seconds() * 1000
}
