package bus

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Each shard works out how much of the log it can do without, commits that as its floor, and then publishes it.
// The log is trimmed to the lowest floor. A shard never refers to anything below its own, so no replay can race
// with a trim on another replica.

const (
	trimEvery = 2 * time.Second

	// maxMeasure bounds what is read in one round to find where a log is small enough.
	maxMeasure = 64 << 20
)

func (s *shard) keepTrimming(ctx context.Context) {
	for s.trimNow.wait(ctx, trimEvery) {
		err := s.trim(ctx)
		if errors.Is(err, errNotOwner) {
			s.abandon(err)
		}
		if err != nil && ctx.Err() == nil && s.engine.catalog.busByID(s.id.Bus) != nil {
			s.engine.noisy.warn("the log could not be trimmed", "bus", s.busName, "error", err)
			sleep(ctx, retryPause)
		}
		sleep(ctx, fullPause) // a full log raises the flag without end
	}
}

func (s *shard) trim(ctx context.Context) error {
	b := s.engine.catalog.busByID(s.id.Bus)
	if b == nil || !s.owner.valid() {
		return nil
	}
	if err := s.relieveBacklog(ctx); err != nil {
		return err
	}
	extent, err := s.log.extent(ctx)
	if err != nil {
		return err
	}
	floor, err := s.sizeCut(ctx, extent, b.Settings.MaxBytes)
	if err != nil {
		return err
	}
	if floor > extent.First {
		s.mu.Lock()
		cut := min(resource.At(floor, 0), s.unscanned(true)) // beyond a scan, no eviction would free the log
		s.mu.Unlock()
		if err := s.evict(ctx, cut, "the log reached the bus's maxbytes before the event was delivered"); err != nil {
			return err
		}
	}
	if oldest := time.Now().Add(-time.Duration(b.Settings.Retention)); extent.Messages > 0 && extent.FirstStored.Before(oldest) {
		aged, err := s.log.seek(ctx, extent, oldest)
		if err != nil {
			return err
		}
		floor = max(floor, aged)
	}
	if s.raiseFloor(floor) {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	if err := s.publishMarks(ctx); err != nil {
		return err
	}
	return s.trimToLowestFloor(ctx, b, extent)
}

// sizeCut returns the first message to keep, if the log is to be somewhat below the size where trimming starts.
func (s *shard) sizeCut(ctx context.Context, extent store.Extent, maxBytes int64) (uint64, error) {
	limit, cut := trimAbove(maxBytes), extent.First
	if extent.Bytes <= limit {
		return cut, nil
	}
	excess := extent.Bytes - limit + min(limit/10, maxMeasure/2)
	if excess > maxMeasure {
		excess = maxMeasure
		s.trimNow.raise()
	}
	for excess > 0 && cut <= extent.Last {
		packs, next, err := s.log.read(ctx, cut, readPacks)
		if err != nil || next == cut {
			return cut, err
		}
		if len(packs) == 0 || packs[0].Seq != cut {
			return extent.First, nil // another shard has trimmed since we measured
		}
		for _, p := range packs {
			if excess > 0 {
				excess, cut = excess-int64(p.Size), p.Seq+1
			}
		}
	}
	return cut, nil
}

// raiseFloor goes as far toward want as the checkpoint and the backlog let it, and reports whether it moved.
func (s *shard) raiseFloor(want uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if want <= s.marks.Floor {
		return false
	}
	floor := min(want, s.lowestWaiting(s.unscanned(true)).Seq())
	moved := floor > s.marks.Floor
	s.marks.Floor = max(s.marks.Floor, floor)
	return moved
}

// lowestWaiting returns the first position that any lane refers to, or limit.
func (s *shard) lowestWaiting(limit resource.Position) resource.Position {
	for _, l := range s.lanes {
		limit = l.lowest(limit)
	}
	return limit
}

func (l *lane) lowest(limit resource.Position) resource.Position {
	for _, j := range l.open {
		limit = min(limit, j.Pos)
	}
	return l.queues.Lowest(limit)
}

func (s *shard) publishMarks(ctx context.Context) error {
	s.committing.Lock()
	floor, routed := s.saved.Floor, s.routed
	s.committing.Unlock()
	c := s.engine.cluster
	if l := c.lease(s.id); l.Floor == floor && (l.Routed == routed || routed == 0) {
		return nil
	}
	return c.changeLease(ctx, s.id, s.owner.id, func(l *lease) { l.Floor, l.Routed = floor, routed })
}

func (s *shard) trimToLowestFloor(ctx context.Context, b *bus, extent store.Extent) error {
	floor := extent.Last + 1
	for n := range b.Settings.Shards {
		floor = min(floor, s.engine.cluster.lease(store.ShardID{Bus: b.UID, Number: n}).Floor)
	}
	if floor <= extent.First {
		return nil
	}
	return s.log.stored.Trim(ctx, floor)
}
