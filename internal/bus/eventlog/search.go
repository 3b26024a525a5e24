package eventlog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// countedPacks is how many packs Count reads. It estimates the rest from those.
const countedPacks = 16

// Seek returns the first pack that was accepted at t or later, or the one after the last.
func (g *Log) Seek(ctx context.Context, extent store.Extent, t time.Time) (uint64, error) {
	low, high := extent.First, extent.Last+1
	for low < high {
		middle := low + (high-low)/2
		p, err := g.stored.Get(ctx, middle)
		switch {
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

// Count returns how many events there are from a position on. It is exact for a short stretch, and else an estimate.
func (g *Log) Count(ctx context.Context, extent store.Extent, from resource.Position) (uint64, error) {
	if from >= End(extent) {
		return 0, nil
	}
	total := extent.Last + 1 - from.Seq()
	packs, _, err := g.readRange(ctx, from.Seq(), from.Seq()+min(total, countedPacks)-1)
	events := -from.Index()
	for _, p := range packs {
		events += len(p.Items)
	}
	if total <= countedPacks {
		return uint64(max(events, 0)), err
	}
	return uint64(max(events, 1)) * total / countedPacks, err
}

// A Direction is the order in which Walk visits events.
type Direction bool

const (
	OldestFirst Direction = false
	NewestFirst Direction = true
)

// Walk visits the events from first to last, until visit returns false. It leaves out redriven copies. last must be
// in the log.
func (g *Log) Walk(ctx context.Context, first, last resource.Position, direction Direction, visit func(resource.Position, event.Event) bool) error {
	low, high := first.Seq(), last.Seq()
	for count := uint64(4); first <= last && low <= high; {
		from, to := low, min(high, low+count-1)
		if direction == NewestFirst {
			from, to = high-(to-low), high
		}
		packs, bytes, err := g.readRange(ctx, from, to)
		if err != nil {
			return err
		}
		if direction == NewestFirst {
			slices.Reverse(packs)
			high = from - 1
		} else {
			low = to + 1
		}
		for _, pack := range packs {
			for i := range pack.Items {
				if direction == NewestFirst {
					i = len(pack.Items) - 1 - i
				}
				p, item := resource.At(pack.Seq, i), pack.Items[i]
				if p < first || p > last || item.Private() {
					continue
				}
				if !visit(p, item.Event) {
					return nil
				}
			}
		}
		// Aim at a megabyte at a time, and bound what a sudden run of large packs can take.
		count = min(max(count*(1<<20)/uint64(bytes+1), 1), 2*count, 64)
	}
	return nil
}

// Names returns the id and type of the events at some positions, and leaves out those that the log no longer has. It
// reads each pack once, and puts none into the cache, which is for deliveries.
func (g *Log) Names(ctx context.Context, positions []resource.Position) (map[resource.Position]resource.EventName, error) {
	names := make(map[resource.Position]resource.EventName, len(positions))
	// pack is the first that the log has from the last position on, so the positions before it need no read.
	pack := &store.Pack{}
	for _, p := range slices.Sorted(slices.Values(positions)) {
		if pack.Seq < p.Seq() {
			packs, _, err := g.Read(ctx, p.Seq(), 1)
			if err != nil && !IsMissing(err) {
				return nil, err
			}
			pack = &store.Pack{Seq: p.Seq()}
			if len(packs) > 0 {
				pack = packs[0]
			}
		}
		if pack.Seq == p.Seq() && p.Index() < len(pack.Items) {
			ev := pack.Items[p.Index()].Event
			names[p] = resource.EventName{EventID: strings.Clone(resource.Clip(ev.ID())), EventType: strings.Clone(resource.Clip(ev.Type()))}
		}
	}
	return names, nil
}

// readRange returns the packs from one sequence number to another that the log still has.
func (g *Log) readRange(ctx context.Context, from, to uint64) (packs []*store.Pack, bytes int, err error) {
	for from <= to {
		more, next, err := g.Read(ctx, from, int(to-from+1))
		if err != nil || next == from {
			return packs, bytes, err
		}
		for _, p := range more {
			if p.Seq <= to {
				packs, bytes = append(packs, p), bytes+p.Size
			}
		}
		from = next
	}
	return packs, bytes, nil
}
