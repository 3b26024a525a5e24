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
	// leastEvictBatch is what a shard may take whatever the others do.
	leastEvictBatch = 1 << 12
	// evictLoads is how many chunks are loaded at once.
	evictLoads = 8
)

// NewEvictions returns what bounds the matches that all shards of a replica are evicting. Each takes about 350 bytes.
func NewEvictions() *fair.Pool { return fair.NewPool(2 * evictBatch) }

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

	unfreed := 0
	for began, done := time.Now(), false; !done; {
		s.mu.Lock()
		s.cutAttemptsShortLocked(eviction, time.Since(began) > evictGrace)
		limit, room := s.evictionLimit(eviction.Step())
		letters, loads := eviction.Next(limit)
		done = eviction.Done()
		s.mu.Unlock()

		// A stop must not cut these writes short, or their events would be both stored anew and still waiting.
		rest, err := rescue(s.sending, letters)
		err = cmp.Or(s.writeDeadLetters(s.sending, rest, cannotWait), err, ctx.Err())
		room.Release()
		unfreed += len(letters)
		if err == nil && !done && unfreed >= evictBatch {
			unfreed, err = 0, free()
		}
		if err == nil {
			err = s.loadChunks(ctx, loads)
		}
		if err != nil {
			return err
		}
		if len(letters)+len(loads) == 0 && !done && !background.Sleep(ctx, trimPause) {
			return ctx.Err()
		}
	}
	return nil
}

// evictionLimit returns how many matches the next batch may have, and their share of the replica's memory. It never
// waits, since producers would wait too. While others evict, the batch is smaller, and fewer lanes share a copy.
func (s *Shard) evictionLimit(wanted int) (int, fair.Grant) {
	// Buses whose IDs end alike share a class, which only makes their batches smaller.
	request := fair.Request{Class: fair.Class(s.config.ID.Bus), Owner: fair.Owner{Subscription: uint64(s.config.ID.Number)}}
	for limit := evictBatch; limit > leastEvictBatch; limit /= 2 {
		request.Amount = int64(max(min(wanted, limit), 1))
		room, ok := s.config.Evictions.TryTake(request)
		if ok {
			return limit, room
		}
	}
	return leastEvictBatch, fair.Grant{}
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
	eviction.RevokeLeases(graceOver, now())
	for a := range s.inFlight {
		if (graceOver || a.host.graceUsed) && eviction.Blocks(a.taken) {
			a.evicted = true
			a.context.cancel()
		}
	}
}
