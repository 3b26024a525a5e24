package shard

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
)

const (
	// evictGrace is how long an attempt at an event that must go may still run. A sink that hangs must not keep the
	// log from being trimmed, and so block ingest.
	evictGrace = 500 * time.Millisecond

	// evictBatch bounds the matches that are taken from the lanes at a time. All that share an event in one batch share
	// its copy.
	evictBatch = 1 << 17
	// A batch up to smallEviction never queues behind a larger one.
	smallEviction = evictBatch / 16
	// evictLoads is how many chunks are loaded at once.
	evictLoads = 8
)

// NewEvictions returns what bounds the matches that all shards of a replica are evicting. Each takes about 350 bytes.
func NewEvictions() *fair.Pool { return fair.NewPool(evictBatch + evictBatch/2) }

// A rescue takes care of some evicted matches, and returns the rest, which become dead letters even after an error.
type rescue func(context.Context, []lane.DeadLetter) (rest []lane.DeadLetter, err error)

func rescueNone(_ context.Context, letters []lane.DeadLetter) ([]lane.DeadLetter, error) {
	return letters, nil
}

// evict carries out an eviction, which may be nil. Only the goroutine that trims calls it. Millions of matches take
// longer than a producer waits for room, so it calls free after each full batch to give up the room made so far.
func (s *Shard) evict(ctx context.Context, eviction *lane.Eviction, rescue rescue, free func() error) error {
	if eviction == nil {
		return nil
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, l := range eviction.End() {
			s.pumpLocked(l, now())
		}
	}()

	for began, done := time.Now(), false; !done; {
		count, loads, err := s.evictSome(ctx, eviction, rescue, began)
		s.mu.Lock()
		done = eviction.Done()
		s.mu.Unlock()
		if err == nil && !done && count >= evictBatch {
			err = free()
		}
		if err == nil {
			err = s.loadChunks(ctx, loads)
		}
		if err != nil {
			return err
		}
		if count+len(loads) == 0 && !done && !background.Sleep(ctx, trimPause) {
			return ctx.Err()
		}
	}
	return nil
}

// evictSome writes one batch, within the bus's share of the memory for that. It returns how many matches that took, or
// else the chunks to load first.
func (s *Shard) evictSome(ctx context.Context, eviction *lane.Eviction, rescue rescue, began time.Time) (int, []*lane.ChunkLoad, error) {
	s.mu.Lock()
	request := fair.Request{Owner: fair.Owner{Subscription: uint64(s.config.ID.Bus)}, Amount: int64(min(eviction.Step(), evictBatch))}
	s.mu.Unlock()
	if request.Amount > smallEviction {
		request.Class++
	}
	room, err := s.config.Evictions.Take(ctx, request)
	if err != nil {
		return 0, nil, err
	}
	defer room.Release()

	s.mu.Lock()
	s.cutAttemptsShortLocked(eviction, time.Since(began) > evictGrace)
	letters, loads := eviction.Next(evictBatch)
	s.mu.Unlock()

	// A stop must not cut these writes short, or their events would be both stored anew and still waiting.
	rest, err := rescue(s.sending, letters)
	return len(letters), loads, cmp.Or(s.writeDeadLetters(s.sending, rest, cannotWait), err, ctx.Err())
}

func (s *Shard) loadChunks(ctx context.Context, loads []*lane.ChunkLoad) error {
	var loading errgroup.Group
	loading.SetLimit(evictLoads)
	for _, load := range loads {
		s.mu.Lock()
		h := s.hostOfLocked(load.Lane)
		s.mu.Unlock()
		if h != nil {
			loading.Go(func() error { return h.loadChunk(ctx, load) })
		}
	}
	return loading.Wait()
}

func (s *Shard) cutAttemptsShortLocked(eviction *lane.Eviction, graceOver bool) {
	for a := range s.inFlight {
		if (graceOver || a.host.graceUsed) && eviction.Blocks(a.leased) {
			a.evicted = true
			a.context.cancel()
		}
	}
}
