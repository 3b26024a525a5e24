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
		switch size := scanned[0].Value.Uint64(); {
		case percent == 100 && size > costlyScan:
			percent = 200
		case percent == 200 && size < costlyScan/2: // the size counts garbage too, so it swings
			percent = 100
		default:
			continue
		}
		debug.SetGCPercent(percent)
	}
}
