package bus

import (
	"context"
	"sync"

	"github.com/eventbus/eventbus/internal/store"
)

const (
	// aheadGap is how far past the last pack loaded the next may lie, for the two to count as a scan.
	aheadGap = 4
	// noScan is a sequence number that no pack is near.
	noScan = 1 << 62
)

// A draining backlog asks for packs in about their order, but from many attempts at once. Reading them in their exact
// order lets the embedded JetStream see a scan, and drop each 8 MiB block as soon as it has been passed.
type readAhead struct {
	mu      sync.Mutex
	next    uint64        // after the last pack loaded
	span    int           // the packs of the next read; it doubles while the scan goes on
	reading chan struct{} // closed when the read from next on ends; nil without one
}

// readAhead returns nil unless the pack continues a scan and could be read as part of it. Only the packs of a read
// wait for it.
func (g *eventLog) readAhead(ctx context.Context, seq uint64) *store.Pack {
	a := g.ahead
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for turn := 0; ; turn++ {
		switch p, reading := g.cache.get(packKey{g.bus, seq}), a.reading; {
		case p != nil || turn == aheadGap:
			return p
		case reading == nil && a.next <= seq && seq < a.next+aheadGap:
			g.scanOn(ctx)
		case reading == nil:
			a.next, a.span = seq+1, aheadGap
			return nil
		case a.next <= seq && seq < a.next+uint64(a.span):
			a.mu.Unlock()
			<-reading
			a.mu.Lock()
		default:
			return nil
		}
	}
}

// scanOn gives up the lock while it reads. A failure only ends the scan: the single read that follows reports it.
func (g *eventLog) scanOn(ctx context.Context) {
	a := g.ahead
	from, span := a.next, a.span
	a.reading = make(chan struct{})
	a.mu.Unlock()
	packs, _ := g.stored.Read(ctx, from, span)
	a.mu.Lock()
	close(a.reading)
	a.reading, a.next, a.span = nil, noScan, min(2*span, readPacks)
	for _, p := range packs {
		g.cache.put(g.bus, p)
		g.grew(p.Seq)
		a.next = p.Seq + 1
	}
}
