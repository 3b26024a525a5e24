//go:build unix

package sender

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// BenchmarkLoad measures what each stored subscription costs at a start, and its endpoint at its first delivery.
func BenchmarkLoad(b *testing.B) {
	parsed, err := subscription.Parse(fmt.Appendf(nil,
		`{"name":"orders","types":["com.example.created"],"filters":[{"exact":{"data.customer":"c-12345"}}],"sink":%q}`,
		"https://example.com/hooks/12345"))
	check(b, err)
	stored, err := json.Marshal(parsed)
	check(b, err)
	compiled, err := parsed.Compile()
	check(b, err)

	b.Run("Unmarshal+Compile", func(b *testing.B) {
		retain(b, func() (*subscription.Compiled, error) {
			var s subscription.Subscription
			if err := json.Unmarshal(stored, &s); err != nil {
				return nil, err
			}
			return s.Compile()
		})
	})
	b.Run("Endpoint", func(b *testing.B) {
		sender := delivery.NewSender(delivery.Config{})
		defer sender.Close()
		retain(b, func() (*delivery.Endpoint, error) { return sender.Endpoint(compiled.Target, nil) })
	})
}

// retain keeps all that it makes, and reports the memory that each holds on to.
func retain[T any](b *testing.B, create func() (*T, error)) {
	kept := make([]*T, b.N)
	before := liveHeap()
	b.ReportAllocs()
	b.ResetTimer()
	for i := range kept {
		var err error
		if kept[i], err = create(); err != nil {
			b.Fatal(err)
		}
	}
	b.StopTimer()
	b.ReportMetric((liveHeap()-before)/float64(b.N), "kept-B/op")
	runtime.KeepAlive(kept)
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
