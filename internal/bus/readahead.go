package bus

import (
	"context"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

const (
	// aheadGap is how far past the last pack loaded the next may lie, for the two to count as a scan.
	aheadGap = 4
	// Every load waits behind a read ahead, so one that is slow is given up, and not tried again for a while.
	aheadPatience = time.Second
	aheadRest     = 30 * time.Second
)

// A draining backlog asks for packs in about their order, but from many attempts at once. Reading them in their exact
// order, many to a request, lets JetStream see a scan, and drop each 8 MiB block as soon as it has been passed.
type readAhead struct {
	sync.Mutex
	next   uint64 // after the last pack loaded
	failed time.Time
}

// readAhead returns nil unless the pack continues a scan and could be read as part of it.
func (g *eventLog) readAhead(ctx context.Context, seq uint64) *store.Pack {
	g.ahead.Lock()
	defer g.ahead.Unlock()
	found := g.cache.get(packKey{g.bus, seq})
	for found == nil && g.ahead.next <= seq && seq < g.ahead.next+aheadGap && time.Since(g.ahead.failed) > aheadRest {
		ctx, cancel := context.WithTimeout(ctx, aheadPatience)
		packs, err := g.stored.Read(ctx, g.ahead.next, readPacks)
		if cancel(); err != nil {
			g.ahead.failed = time.Now() // the single read that follows reports what is wrong
		}
		if len(packs) == 0 {
			break
		}
		for _, p := range packs {
			if g.cache.put(g.bus, p); p.Seq == seq {
				found = p
			}
			g.ahead.next = p.Seq + 1
		}
	}
	if found == nil {
		g.ahead.next = seq + 1
	}
	return found
}
