package shard

import (
	"context"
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
	wanted, err := s.floorBySize(ctx, extent, b.Settings.MaxBytes)
	if err != nil {
		return err
	}
	if wanted > extent.First {
		if err := s.evictForLog(ctx, wanted); err != nil {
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
	if err := s.raiseFloor(ctx, wanted); err != nil {
		return err
	}
	lowest := min(lease.LowestFloor(b.Settings.Shards), extent.Last+1)
	if lowest <= extent.First {
		return nil
	}
	return log.Trim(ctx, lowest)
}

// floorBySize returns the first message to keep, if the log is to be somewhat below the size where trimming starts.
func (s *Shard) floorBySize(ctx context.Context, extent store.Extent, maxBytes int64) (uint64, error) {
	limit, floor := eventlog.TrimAbove(maxBytes), extent.First
	if extent.Bytes <= limit {
		return floor, nil
	}
	excess := extent.Bytes - limit + min(limit/10, maxMeasure/2)
	if excess > maxMeasure {
		excess = maxMeasure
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

// evictForLog makes dead letters of the matches before a message that the log has to begin with.
func (s *Shard) evictForLog(ctx context.Context, floor uint64) error {
	s.mu.Lock()
	// No eviction beyond what a scan has yet to read would free the log.
	before := min(resource.At(floor, 0), s.set.Unread())
	s.mu.Unlock()
	return s.evict(ctx, before, "the log reached the bus's maxbytes before the event was delivered")
}

// evictForBacklog gives up the oldest tenth of the backlog's span when its store is full.
func (s *Shard) evictForBacklog(ctx context.Context) error {
	s.mu.Lock()
	// The store is shared, so memory takes the overflow first: a shard with a small backlog must not pay for
	// another's. And chunks that wait to be deleted will make room by themselves.
	overflow := min(sealInlineAbove, s.config.Store.BacklogBudget())
	full := s.backlogFull && int64(s.set.InlineBytes()) > overflow && len(s.garbage.chunks) == 0
	var oldest, next uint64
	if full {
		oldest, next = s.set.OldestWaiting().Seq(), s.set.Marks().Next.Seq()
		s.backlogFull = false
	}
	s.mu.Unlock()
	if !full {
		return nil
	}
	err := s.evict(ctx, resource.At(oldest+(next-oldest)/10+1, 0), "the backlog reached --max-backlog before the event was delivered")
	if err != nil {
		return err
	}
	return s.commit(ctx)
}
