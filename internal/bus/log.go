package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// readPacks bounds one read of the log.
const readPacks = 256

// An eventLog is a bus's log as this replica sees it: through the cache, with a signal when it grows.
type eventLog struct {
	stored  store.Log
	bus     store.ID
	cache   *cache
	loading singleflight.Group
	ahead   *readAhead // nil with an external server

	mu    sync.Mutex
	head  uint64        // a sequence number that the log is known to have reached
	grown chan struct{} // closed when head moves; nil while nobody waits
}

func newEventLog(e *Engine, bus store.ID) *eventLog {
	g := &eventLog{stored: e.store.Log(bus), bus: bus, cache: e.cache}
	if !e.store.Shared() {
		g.ahead = &readAhead{next: noScan}
	}
	return g
}

func (g *eventLog) grew(seq uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if seq > g.head {
		g.head = seq
		if g.grown != nil {
			close(g.grown)
			g.grown = nil
		}
	}
}

func (g *eventLog) known() uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.head
}

// beyond returns nil if the log is known to reach seq, and else a channel that closes when it grows.
func (g *eventLog) beyond(seq uint64) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if seq <= g.head {
		return nil
	}
	if g.grown == nil {
		g.grown = make(chan struct{})
	}
	return g.grown
}

func (g *eventLog) extent(ctx context.Context) (store.Extent, error) {
	extent, err := g.stored.Extent(ctx)
	if err == nil {
		g.grew(extent.Last)
	}
	return extent, err
}

// end returns the position after the last event.
func end(extent store.Extent) resource.Position { return resource.At(extent.Last+1, 0) }

// pack returns one pack, or store.ErrNotFound. Many lanes often want the same one at once.
func (g *eventLog) pack(ctx context.Context, seq uint64) (*store.Pack, error) {
	if p := g.cache.get(packKey{g.bus, seq}); p != nil {
		return p, nil
	}
	loaded := g.loading.DoChan(strconv.FormatUint(seq, 10), func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		if p := g.readAhead(ctx, seq); p != nil {
			return p, nil
		}
		p, err := g.stored.Get(ctx, seq)
		if err == nil {
			g.cache.put(g.bus, p)
		}
		return p, err
	})
	select {
	case result := <-loaded:
		return result.Val.(*store.Pack), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *eventLog) item(ctx context.Context, p resource.Position) (store.Item, error) {
	pack, err := g.pack(ctx, p.Seq())
	if err != nil {
		return store.Item{}, err
	}
	if p.Index() >= len(pack.Items) {
		return store.Item{}, store.ErrNotFound
	}
	return pack.Items[p.Index()], nil
}

// read returns up to limit packs from seq on, and where to go on, which is past whatever was trimmed. At the end
// of the log that is seq itself.
func (g *eventLog) read(ctx context.Context, seq uint64, limit int) (packs []*store.Pack, next uint64, err error) {
	for next = seq; len(packs) < limit; next++ {
		p := g.cache.get(packKey{g.bus, next})
		if p == nil {
			break
		}
		packs = append(packs, p)
	}
	if len(packs) > 0 {
		return packs, next, nil
	}
	if packs, err = g.stored.Read(ctx, seq, limit); len(packs) > 0 {
		last := packs[len(packs)-1].Seq
		g.grew(last)
		return packs, last + 1, nil
	}
	if err != nil || g.beyond(seq) != nil {
		return nil, seq, err
	}
	// It was there: either a follower that lags has answered, or all of the log is trimmed.
	p, err := g.stored.Get(ctx, seq)
	if !errors.Is(err, store.ErrNotFound) {
		if err != nil {
			return nil, seq, err
		}
		return []*store.Pack{p}, seq + 1, nil
	}
	extent, err := g.extent(ctx)
	if err == nil && seq > extent.Last {
		err = fmt.Errorf("%w: the log has lost its last messages", store.ErrUnavailable) // the next write pads it
	}
	if err != nil {
		return nil, seq, err
	}
	return nil, max(seq+1, extent.First), nil
}

// await is read, but waits at the end of the log.
func (g *eventLog) await(ctx context.Context, seq uint64) (packs []*store.Pack, next uint64, err error) {
	for {
		if grown := g.beyond(seq); grown != nil {
			poll := time.NewTimer(pollInterval)
			select {
			case <-grown:
			case <-poll.C:
			case <-ctx.Done():
			}
			poll.Stop()
		}
		if ctx.Err() != nil {
			return nil, seq, ctx.Err()
		}
		if packs, next, err = g.read(ctx, seq, readPacks); next > seq || err != nil {
			return packs, next, err
		}
	}
}

// seek returns the first pack that was accepted at t or later, or the one after the last.
func (g *eventLog) seek(ctx context.Context, extent store.Extent, t time.Time) (uint64, error) {
	low, high := extent.First, extent.Last+1
	for low < high {
		middle := low + (high-low)/2
		switch p, err := g.stored.Get(ctx, middle); {
		case errors.Is(err, store.ErrNotFound), err == nil && p.Accepted.Before(t):
			low = middle + 1
		case err != nil:
			return 0, err
		default:
			high = middle
		}
	}
	return high, nil
}
