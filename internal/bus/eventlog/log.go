package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// MaxRead bounds the packs of one read of a log.
const MaxRead = 256

// A Log is a bus's log as this replica sees it: through the cache, with a signal when it grows. It is safe for
// concurrent use.
type Log struct {
	logs   *Logs
	name   string
	bus    store.ID
	stored store.Log

	// class keeps a log whose reads hang from using up those of the others.
	class fair.Class

	writer    writer
	following following
	loading   singleflight.Group
	ahead     *readAhead // ahead is nil with an external server.

	// mu guards head, a sequence number that the log is known to have reached, and grown, which is closed when head
	// moves. grown is nil while nobody waits.
	mu    sync.Mutex
	head  uint64
	grown chan struct{}
}

// End returns the position after the last event of an extent.
func End(extent store.Extent) resource.Position { return resource.At(extent.Last+1, 0) }

// IsMissing reports whether the error of a read means that the store will never give what was asked for.
func IsMissing(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, codec.ErrDamaged)
}

// Detach copies an event out of its pack, so that holding on to it does not keep the whole pack in memory.
func Detach(ev event.Event) event.Event {
	if len(ev.Record()) > PackBytes {
		// It has its pack to itself.
		return ev
	}
	copied, _ := event.FromRecord(strings.Clone(ev.Record())) // This cannot fail: the same bytes were read before.
	return copied.WithAccepted(ev.Accepted())
}

// Grew notes that the log has reached a sequence number, and wakes those who wait for it.
func (g *Log) Grew(seq uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if seq <= g.head {
		return
	}
	g.head = seq
	if g.grown != nil {
		close(g.grown)
		g.grown = nil
	}
}

// KnownHead returns a sequence number that the log is known to have reached. It does no I/O.
func (g *Log) KnownHead() uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.head
}

// growth returns nil if the log is known to reach seq, and else a channel that is closed when it grows.
func (g *Log) growth(seq uint64) <-chan struct{} {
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

// Extent asks the leader what the log holds.
func (g *Log) Extent(ctx context.Context) (store.Extent, error) {
	extent, err := g.stored.Extent(ctx)
	if err == nil {
		g.Grew(extent.Last)
	}
	return extent, err
}

// Trim removes the packs before seq.
func (g *Log) Trim(ctx context.Context, seq uint64) error { return g.stored.Trim(ctx, seq) }

// Keep puts a pack into the cache, because its events are about to be asked for.
func (g *Log) Keep(p *store.Pack) { g.logs.cache.put(g.bus, p) }

func (g *Log) cached(seq uint64) *store.Pack { return g.logs.cache.get(packKey{g.bus, seq}) }

// Item returns the event at a position with what came along with it, or store.ErrNotFound.
func (g *Log) Item(ctx context.Context, p resource.Position) (store.Item, error) {
	return g.ItemFor(ctx, fair.OwnerOf(ctx), p)
}

// ItemFor is Item within an owner's share of the reads from the store.
func (g *Log) ItemFor(ctx context.Context, owner fair.Owner, p resource.Position) (store.Item, error) {
	pack, err := g.pack(ctx, owner, p.Seq())
	if err != nil {
		return store.Item{}, err
	}
	if p.Index() >= len(pack.Items) {
		return store.Item{}, store.ErrNotFound
	}
	return pack.Items[p.Index()], nil
}

// pack loads each pack once, since many lanes often want the same one at the same time. The load outlives a caller that
// gives up, by no more than the store's own timeouts.
func (g *Log) pack(ctx context.Context, owner fair.Owner, seq uint64) (*store.Pack, error) {
	if p := g.cached(seq); p != nil {
		return p, nil
	}
	turn, err := g.logs.Reads.Take(ctx, fair.Request{Class: g.class, Owner: owner, Amount: 1})
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	if p := g.cached(seq); p != nil {
		return p, nil
	}
	loaded := g.loading.DoChan(strconv.FormatUint(seq, 10), func() (any, error) {
		if p := g.readAhead(g.logs.ctx, seq); p != nil {
			return p, nil
		}
		p, err := g.stored.Get(g.logs.ctx, seq)
		if err == nil {
			g.Keep(p)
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

// Read returns up to limit packs from seq on, and where to go on, which is past whatever was trimmed. At the end of
// the log that is seq itself.
func (g *Log) Read(ctx context.Context, seq uint64, limit int) (packs []*store.Pack, next uint64, err error) {
	for next = seq; len(packs) < limit; next++ {
		p := g.cached(next)
		if p == nil {
			break
		}
		packs = append(packs, p)
	}
	if len(packs) > 0 {
		return packs, next, nil
	}
	packs, err = g.stored.Read(ctx, seq, limit)
	// A log that has lost its end gives a position out again. Lanes send what the cache has there, so that is what their
	// filters must see too.
	for i, p := range packs {
		packs[i] = cmp.Or(g.cached(p.Seq), p)
	}
	if len(packs) > 0 {
		last := packs[len(packs)-1].Seq
		g.Grew(last)
		return packs, last + 1, nil
	}
	if err != nil || seq > g.KnownHead() {
		return nil, seq, err
	}
	return g.readFromLeader(ctx, seq)
}

// Prefetch brings the packs from seq on into the cache, within an owner's share of the reads.
func (g *Log) Prefetch(ctx context.Context, owner fair.Owner, seq uint64) error {
	if g.cached(seq) != nil {
		return nil
	}
	turn, err := g.logs.Reads.Take(ctx, fair.Request{Class: g.class, Owner: owner, Amount: 1})
	if err != nil {
		return err
	}
	defer turn.Release()
	packs, _, err := g.Read(ctx, seq, MaxRead)
	for _, p := range packs {
		g.Keep(p)
	}
	return err
}

// readFromLeader is for a pack that was there, and that a read did not find. Either a follower that lags has
// answered, or all of the log is trimmed.
func (g *Log) readFromLeader(ctx context.Context, seq uint64) (packs []*store.Pack, next uint64, err error) {
	p, err := g.stored.Get(ctx, seq)
	if err == nil {
		return []*store.Pack{p}, seq + 1, nil
	}
	if !errors.Is(err, store.ErrNotFound) {
		return nil, seq, err
	}
	extent, err := g.Extent(ctx)
	if err != nil {
		return nil, seq, err
	}
	if seq > extent.Last {
		// The next write pads the log.
		return nil, seq, fmt.Errorf("%w: the log has lost its last messages", store.ErrUnavailable)
	}
	return nil, max(seq+1, extent.First), nil
}

// Await is Read, but waits at the end of the log.
func (g *Log) Await(ctx context.Context, seq uint64) (packs []*store.Pack, next uint64, err error) {
	for {
		if grown := g.growth(seq); grown != nil {
			poll := time.NewTimer(background.PollInterval)
			select {
			case <-grown:
			case <-poll.C:
			case <-ctx.Done():
			}
			poll.Stop()
		}
		g.awaitShared(ctx, seq)
		if ctx.Err() != nil {
			return nil, seq, ctx.Err()
		}
		packs, next, err = g.Read(ctx, seq, MaxRead)
		if next > seq || err != nil {
			return packs, next, err
		}
	}
}
