package shard

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Each shard works out how much of the log it can do without, commits that as its floor, and then publishes it.
// The log is trimmed to the lowest floor. A shard never refers to anything below its own, so no replay can race
// with a trim on another replica.

const (
	trimEvery = 2 * time.Second
	// trimPause spaces the rounds out, since a full log asks for one without end.
	trimPause = 20 * time.Millisecond

	// maxMeasure bounds what is read in one round to find where a log is small enough.
	maxMeasure = 64 << 20
)

// TrimSoon asks for a round of trimming, because the log is full.
func (s *Shard) TrimSoon() { s.trimNow.Raise() }

func (s *Shard) keepTrimming(ctx context.Context) {
	for s.trimNow.Wait(ctx, trimEvery) {
		err := s.trim(ctx)
		if err != nil {
			s.warn(ctx, "the log could not be trimmed", err)
			background.Sleep(ctx, background.RetryPause)
		}
		background.Sleep(ctx, trimPause)
	}
}

func (s *Shard) trim(ctx context.Context) error {
	b, log, lease := s.config.Catalog.BusByUID(s.config.ID.Bus), s.config.Log, s.config.Lease
	if b == nil || !lease.Valid() {
		return nil
	}
	if err := s.evictForBacklog(ctx); err != nil {
		return err
	}
	extent, err := log.Extent(ctx)
	if err != nil {
		return err
	}
	wanted, err := s.floorBySize(ctx, extent, b.Settings)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.set.SetHorizon(resource.At(wanted, 0))
	s.mu.Unlock()
	if wanted > extent.First {
		s.carrier.beginRound(extent, wanted, b.Settings)
		trimSoFar := func() error {
			log.MakingRoom()
			return s.trimTo(ctx, &extent, wanted, b.Settings.Shards)
		}
		if err := s.evictForLog(ctx, wanted, trimSoFar); err != nil {
			return err
		}
	}
	if oldest := time.Now().Add(-time.Duration(b.Settings.Retention)); extent.Messages > 0 && extent.FirstStored.Before(oldest) {
		byAge, err := log.Seek(ctx, extent, oldest)
		if err != nil {
			return err
		}
		wanted = max(wanted, byAge)
	}
	return s.trimTo(ctx, &extent, wanted, b.Settings.Shards)
}

// trimTo goes as far toward wanted as all the bus's shards allow, and moves the extent's start there.
func (s *Shard) trimTo(ctx context.Context, extent *store.Extent, wanted uint64, shards int) error {
	if err := s.raiseFloor(ctx, wanted); err != nil {
		return err
	}
	lowest := min(s.config.Lease.LowestFloor(shards), extent.Last+1)
	if lowest <= extent.First {
		return nil
	}
	extent.First = lowest
	return s.config.Log.Trim(ctx, lowest)
}

// floorBySize returns the first message to keep, if the log is to be somewhat below the size where trimming starts.
func (s *Shard) floorBySize(ctx context.Context, extent store.Extent, settings resource.BusSettings) (uint64, error) {
	limit, floor := eventlog.TrimAbove(settings.MaxBytes), extent.First
	if extent.Bytes <= limit {
		return floor, nil
	}
	excess := extent.Bytes - limit + min(limit/10, maxMeasure/2)
	step := int64(maxMeasure)
	if s.carrier.logWasFull {
		step = eventlog.PackBytes / int64(settings.Shards)
	}
	if excess > step {
		excess = step
		s.trimNow.Raise()
	}
	for excess > 0 && floor <= extent.Last {
		packs, next, err := s.config.Log.Read(ctx, floor, eventlog.MaxRead)
		if err != nil || next == floor {
			return floor, err
		}
		// Another shard has trimmed the log since it was measured.
		if len(packs) == 0 || packs[0].Seq != floor {
			return extent.First, nil
		}
		for _, p := range packs {
			if excess > 0 {
				excess, floor = excess-int64(p.Size), p.Seq+1
			}
		}
	}
	return floor, nil
}

// raiseFloor goes as far toward wanted as the lanes allow, and publishes the marks that are committed.
func (s *Shard) raiseFloor(ctx context.Context, wanted uint64) error {
	s.survey(resource.At(wanted, 0))
	s.mu.Lock()
	moved := s.set.RaiseFloor(wanted)
	s.mu.Unlock()
	if moved {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	floor, routed := s.committer.marks()
	return s.config.Lease.Publish(ctx, floor, routed)
}

// evictForLog clears the matches before a message that the log has to begin with.
func (s *Shard) evictForLog(ctx context.Context, floor uint64, trimSoFar func() error) error {
	s.mu.Lock()
	// No eviction beyond what a scan has yet to read would free the log.
	before := min(resource.At(floor, 0), s.set.Unread())
	s.mu.Unlock()
	s.scanNow.Raise()
	s.survey(before)

	s.mu.Lock()
	eviction := s.set.BeginEviction(before, "the log reached the bus's maxbytes before the event was delivered")
	s.mu.Unlock()
	err := s.evict(ctx, eviction, s.carryDelayed, trimSoFar)
	s.carrier.logWasFull = errors.Is(err, errNoRoomToCarry)
	if s.carrier.logWasFull {
		s.trimNow.Raise()
		return nil
	}
	return err
}

// survey lets go of the lock between its steps, since there may be 100,000 lanes to look at.
func (s *Shard) survey(enough resource.Position) {
	for done := false; !done; {
		s.mu.Lock()
		done = s.set.Survey(enough)
		s.mu.Unlock()
	}
}
