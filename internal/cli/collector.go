package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Each collection walks every subscription. With 100,000 that is an eighth of a delivery's CPU, which is then worth
// more than the memory that halves it. Buffers of events hold no pointers, and do not count.
const (
	costlyScan   = 160 << 20
	paceInterval = 5 * time.Second
)

// paceCollector sets the collector's percentage, as GOGC does, until ctx ends.
func paceCollector(ctx context.Context) {
	scanned := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	for tick, percent := time.Tick(paceInterval), 100; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		metrics.Read(scanned)
		next := 100
		if scanned[0].Value.Uint64() > costlyScan {
			next = 200
		}
		if next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
