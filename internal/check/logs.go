package check

import (
	"context"
	"fmt"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// maxGaps bounds the findings about one log. The last one reaches to the end of the last gap.
const maxGaps = 10

// A gap is so many missing messages, from first to last.
type gap struct{ first, last, count uint64 }

// readLog decodes every event of a log, and returns how many were published, and the gaps between them.
func readLog(ctx context.Context, bus string, log store.Log) (events uint64, findings []damage.Finding, err error) {
	extent, err := log.Extent(ctx)
	if err != nil {
		return 0, nil, err
	}
	var gaps []gap
	next := extent.First
	reach := func(seq uint64) {
		switch missing := seq - next; {
		case missing > 0 && len(gaps) == maxGaps:
			gaps[maxGaps-1].last = seq - 1
			gaps[maxGaps-1].count += missing
		case missing > 0:
			gaps = append(gaps, gap{next, seq - 1, missing})
		}
		next = seq + 1
	}
	for next <= extent.Last {
		packs, err := log.ReadCurrent(ctx, next, eventlog.MaxRead)
		if err != nil {
			return 0, nil, fmt.Errorf("reading the log of the bus %q: %w", bus, err)
		}
		for _, pack := range packs {
			reach(pack.Seq)
			events += uint64(pack.Published())
		}
		if len(packs) == 0 {
			reach(extent.Last + 1)
		}
	}
	for _, g := range gaps {
		findings = append(findings, damage.Finding{
			Kind: damage.Log, Bus: bus,
			Detail: fmt.Sprintf("the log lacks %d of its messages, from %s to %s", g.count, resource.At(g.first, 0), resource.At(g.last+1, 0)-1),
			Cost:   "their events are gone, and subscriptions that still wait for them count them as lost",
		})
	}
	return events, findings, nil
}
