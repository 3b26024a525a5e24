package eventlog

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
	// mu guards the rest. It is taken before the cache's, and is not held during a read.
	mu sync.Mutex
	// next follows the last pack loaded.
	next uint64
	// lastRead is the first pack of the last read.
	lastRead uint64
	// span is the number of packs in the next read. It doubles while the scan goes on.
	span int
	// reading is closed when the read from next on ends. It is nil while there is none.
	reading chan struct{}
}

// readAhead returns nil unless the pack continues a scan and could be read as part of it. Only the packs of a read
// wait for it.
func (g *Log) readAhead(ctx context.Context, seq uint64) *store.Pack {
	if g.ahead == nil {
		return nil
	}
	for turn := 0; ; turn++ {
		if p := g.cached(seq); p != nil || turn == aheadGap {
			return p
		}
		from, span, reading := g.ahead.plan(seq)
		switch {
		case span > 0:
			g.readSpan(ctx, from, span)
		case reading != nil:
			<-reading
		default:
			// A read that covered the pack may have ended since the look at the cache.
			return g.cached(seq)
		}
	}
}

func (g *Log) readSpan(ctx context.Context, from uint64, span int) {
	// A failure only ends the scan: the single read that follows reports it.
	packs, _ := g.stored.Read(ctx, from, span)
	for _, p := range packs {
		g.Keep(p)
		g.Grew(p.Seq)
	}
	g.ahead.finish(packs)
}

// NextRead returns the next read of a scan if seq is among the packs of the last read, and otherwise nil. The caller must
// carry it out. This keeps the scan one read ahead of a worker, which would otherwise wait for each read.
func (g *Log) NextRead(ctx context.Context, seq uint64) func() {
	a, head := g.ahead, g.KnownHead()
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// A scan ends where the cache begins, or a worker that has caught up would have all new events read back.
	if a.reading != nil || seq < a.lastRead || seq >= a.next || a.next > head || g.cached(a.next) != nil {
		return nil
	}
	a.reading = make(chan struct{})
	from, span := a.next, a.span
	return func() { g.readSpan(ctx, from, span) }
}

// plan gives the caller a read to do and then finish, or another's read to wait for, or neither.
func (a *readAhead) plan(seq uint64) (from uint64, span int, reading <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.reading == nil && a.next <= seq && seq < a.next+aheadGap:
		a.reading = make(chan struct{})
		return a.next, a.span, nil
	case a.reading == nil && seq < a.next && a.next-seq <= uint64(a.span):
		// The pack lies just behind the scan, which goes on.
	case a.reading == nil:
		a.lastRead, a.next, a.span = noScan, seq+1, aheadGap
	case a.next <= seq && seq < a.next+uint64(a.span):
		return 0, 0, a.reading
	}
	return 0, 0, nil
}

func (a *readAhead) finish(packs []*store.Pack) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.reading)
	a.reading, a.next, a.span = nil, noScan, min(2*a.span, MaxRead)
	if len(packs) > 0 {
		a.lastRead, a.next = packs[0].Seq, packs[len(packs)-1].Seq+1
	}
}
