package bus

import (
	"cmp"
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// clockSlack lets a client whose clock runs ahead say "now".
const clockSlack = time.Minute

// A bound is one end of a range of the log, as a user wrote it.
type bound struct {
	time     time.Time
	position resource.Position // if there is no time
}

func parseBound(text, pointer string, extent store.Extent) (bound, error) {
	switch text {
	case "earliest":
		return bound{position: resource.At(extent.First, 0)}, nil
	case "latest":
		return bound{position: end(extent)}, nil
	}
	if p, err := resource.ParsePosition(text); err == nil {
		return bound{position: p}, nil
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return bound{}, badInput(pointer, `%.64q is not "earliest", "latest", an RFC 3339 time such as 2026-03-01T09:30:00Z, or a position such as 42-0`, text)
	}
	return bound{time: t}, nil
}

// locate returns the first position that is not before the bound, within the log.
func (g *eventLog) locate(ctx context.Context, extent store.Extent, b bound) (resource.Position, error) {
	if b.time.IsZero() {
		return min(max(b.position, resource.At(extent.First, 0)), end(extent)), nil
	}
	seq, err := g.seek(ctx, extent, b.time)
	return resource.At(seq, 0), err
}

// resolveFrom returns where a subscription, a replay or a tail starts. That may not lie ahead, where it would silently mean "now".
func (g *eventLog) resolveFrom(ctx context.Context, extent store.Extent, text, pointer string) (resource.Position, error) {
	switch from, err := parseBound(text, pointer, extent); {
	case err != nil:
		return 0, err
	case from.position > end(extent):
		return 0, badInput(pointer, `%s lies beyond the end of the log: give an earlier position, or "latest"`, text)
	case time.Until(from.time) > clockSlack:
		return 0, badInput(pointer, `%s is in the future: give an earlier time, or "latest"`, text)
	default:
		return g.locate(ctx, extent, from)
	}
}

// resolveReplay is resolveRange, but ends on an event that users can look up, or on 0 if the range has none.
func (g *eventLog) resolveReplay(ctx context.Context, extent store.Extent, r resource.ReplayRange) (first, last resource.Position, err error) {
	if _, err := g.resolveFrom(ctx, extent, r.From, "/from"); err != nil {
		return 0, 0, err
	}
	first, until, err := g.resolveRange(ctx, extent, r.From, cmp.Or(r.To, "latest"))
	if err == nil {
		err = g.walk(ctx, first, until, true, func(p resource.Position, _ event.Event) bool {
			last = p
			return false
		})
	}
	return first, last, err
}

// resolveRange returns the first and last position of a range. An empty one has last = first - 1.
func (g *eventLog) resolveRange(ctx context.Context, extent store.Extent, fromText, toText string) (first, last resource.Position, err error) {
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
		return 0, 0, badInput("/to", "to (%s) lies before from (%s)", toText, fromText)
	}
	if to.position++; !to.time.IsZero() {
		to.time = to.time.Add(time.Nanosecond)
	}
	if first, err = g.locate(ctx, extent, from); err != nil {
		return 0, 0, err
	}
	after, err := g.locate(ctx, extent, to)
	return first, max(after, first) - 1, err
}
