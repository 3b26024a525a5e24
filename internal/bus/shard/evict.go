package shard

import (
	"cmp"
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// evictGrace is how long an attempt at an event that must go may still run. A sink that hangs must not keep the
// log from being trimmed, and so block ingest.
const evictGrace = 500 * time.Millisecond

// evict turns every match before a position into a dead letter. Only the goroutine that trims calls it.
func (s *Shard) evict(ctx context.Context, before resource.Position, reason string) error {
	s.mu.Lock()
	eviction := s.set.BeginEviction(before, reason)
	s.mu.Unlock()
	if eviction == nil {
		return nil
	}
	defer func() {
		s.mu.Lock()
		eviction.End()
		s.mu.Unlock()
		s.pumpAll()
	}()

	for began, done := time.Now(), false; !done; {
		s.mu.Lock()
		if time.Since(began) > evictGrace {
			s.cutAttemptsShortLocked(eviction)
		}
		letters, load := eviction.Next(maxDeadLettersPerWrite)
		done = eviction.Done()
		var loader *laneHost
		if load != nil {
			loader = s.hosts[store.ID(load.Lane.ID())]
		}
		s.mu.Unlock()

		// A stop must not cut this write short, or its events would be both dead letters and still waiting.
		err := cmp.Or(s.writeDeadLetters(s.sending, letters, cannotWait), ctx.Err())
		if err == nil && load != nil {
			err = loader.loadChunk(ctx, load)
		}
		if err != nil {
			return err
		}
		if len(letters) == 0 && load == nil && !done && !background.Sleep(ctx, trimPause) {
			return ctx.Err()
		}
	}
	return nil
}

func (s *Shard) cutAttemptsShortLocked(eviction *lane.Eviction) {
	for a := range s.inFlight {
		if eviction.Blocks(a.leased) {
			a.evicted = true
			a.context.cancel()
		}
	}
}
