package eventlog

import (
	"cmp"
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// clockSlack lets a client whose clock runs ahead say "now".
const clockSlack = time.Minute

// A bound is one end of a range of the log, as a user wrote it.
type bound struct {
	time     time.Time
	position resource.Position // It counts only if there is no time.
}

func parseBound(text, pointer string, extent store.Extent) (bound, error) {
	switch text {
	case "earliest":
		return bound{position: resource.At(extent.First, 0)}, nil
	case "latest":
		return bound{position: End(extent)}, nil
	}
	if p, err := resource.ParsePosition(text); err == nil {
		return bound{position: p}, nil
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return bound{}, refusal.BadInput(pointer, `%.64q is not "earliest", "latest", an RFC 3339 time such as 2026-03-01T09:30:00Z, or a position such as 42-0`, text)
	}
	return bound{time: t}, nil
}

// locate returns the first position that is not before the bound, within the log.
func (g *Log) locate(ctx context.Context, extent store.Extent, b bound) (resource.Position, error) {
	if b.time.IsZero() {
		return min(max(b.position, resource.At(extent.First, 0)), End(extent)), nil
	}
	seq, err := g.Seek(ctx, extent, b.time)
	return resource.At(seq, 0), err
}

// ResolveFrom returns where a subscription, a replay or a tail starts. That may not lie ahead, where it would
// silently mean "now".
func (g *Log) ResolveFrom(ctx context.Context, extent store.Extent, text, pointer string) (resource.Position, error) {
	from, err := parseBound(text, pointer, extent)
	switch {
	case err != nil:
		return 0, err
	case from.position > End(extent):
		return 0, refusal.BadInput(pointer, `%s lies beyond the end of the log: give an earlier position, or "latest"`, text)
	case time.Until(from.time) > clockSlack:
		return 0, refusal.BadInput(pointer, `%s is in the future: give an earlier time, or "latest"`, text)
	default:
		return g.locate(ctx, extent, from)
	}
}

// ResolveReplay is like ResolveRange, but last is the position of an event that users can look up, or 0 if the range has none.
func (g *Log) ResolveReplay(ctx context.Context, extent store.Extent, r resource.ReplayRange) (first, last resource.Position, err error) {
	if _, err := g.ResolveFrom(ctx, extent, r.From, "/from"); err != nil {
		return 0, 0, err
	}
	first, until, err := g.ResolveRange(ctx, extent, r.From, cmp.Or(r.To, "latest"))
	if err == nil {
		err = g.Walk(ctx, first, until, NewestFirst, func(p resource.Position, _ event.Event) bool {
			last = p
			return false
		})
	}
	return first, last, err
}

// ResolveRange returns the first and last position of a range. An empty one has last = first - 1.
func (g *Log) ResolveRange(ctx context.Context, extent store.Extent, fromText, toText string) (first, last resource.Position, err error) {
	from, err := parseBound(fromText, "/from", extent)
	if err != nil {
		return 0, 0, err
	}
	to, err := parseBound(toText, "/to", extent)
	if err != nil {
		return 0, 0, err
	}
	byTime := !from.time.IsZero() && !to.time.IsZero()
	byPosition := from.time.IsZero() && to.time.IsZero() && fromText != "earliest" && toText != "latest"
	if byTime && to.time.Before(from.time) || byPosition && to.position < from.position {
		return 0, 0, refusal.BadInput("/to", "to (%s) lies before from (%s)", toText, fromText)
	}
	// The range includes its end, so look for what follows that.
	to.position++
	if !to.time.IsZero() {
		to.time = to.time.Add(time.Nanosecond)
	}
	first, err = g.locate(ctx, extent, from)
	if err != nil {
		return 0, 0, err
	}
	after, err := g.locate(ctx, extent, to)
	return first, max(after, first) - 1, err
}
