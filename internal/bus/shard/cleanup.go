package shard

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	messageCleanup = "what is no longer needed could not be deleted"

	// cleanUpEvery only bounds a wait for the signal.
	cleanUpEvery = time.Hour
	// purgeAbove is how many chunks are worth the read that a purge takes. Of those that it leaves, so many are deleted
	// one by one before it is tried again.
	purgeAbove = 16
)

// garbage is what the store holds for a shard and its journal no longer refers to.
type garbage struct {
	chunks []backlog.Ref
	// removed lists the lanes whose dead letters are to go.
	removed []lane.ID

	// Earlier owners may have left chunks behind: those up to sweepTo that were not in use when the shard was opened.
	// Only the goroutine that cleans up touches these two, and it needs no lock for them.
	sweepTo uint64
	inUse   map[uint64]bool
}

func (s *Shard) addGarbage(chunks []backlog.Ref, removed []lane.ID) {
	if len(chunks)+len(removed) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.garbage.chunks, s.garbage.removed = append(s.garbage.chunks, chunks...), append(s.garbage.removed, removed...)
	s.cleanUpNow.Raise()
}

// keepCleaningUp deletes garbage, and looks after the dead letters. Deletes are slow, so nothing else waits for them.
func (s *Shard) keepCleaningUp(ctx context.Context) {
	var box sync.WaitGroup
	defer box.Wait()
	box.Go(func() { s.dead.Run(ctx, deadLetterJournal{s}) })
	for pause := time.Duration(0); s.cleanUpNow.Wait(ctx, pause); {
		err := s.deleteChunks(ctx)
		if err == nil {
			err = s.deleteRemovedDeadLetters(ctx)
		}
		s.warn(ctx, messageCleanup, err)
		pause = cleanUpEvery
		if err != nil {
			pause = background.RetryPause
		}
	}
}

func (s *Shard) deleteChunks(ctx context.Context) error {
	if g := &s.garbage; g.sweepTo != 0 {
		if err := s.config.Store.SweepChunks(ctx, s.config.ID, g.sweepTo, g.inUse); err != nil {
			return err
		}
		g.sweepTo, g.inUse = 0, nil
	}
	deleted := purgeAbove
	return workOff(s, &s.garbage.chunks, func(chunks []backlog.Ref) (done int, err error) {
		if len(chunks) > purgeAbove && deleted >= purgeAbove {
			deleted = 0
			return s.purgeChunks(ctx, chunks)
		}
		deleted++
		return 1, s.config.Store.DeleteChunk(ctx, chunks[0].Seq, chunks[0].Label)
	})
}

// purgeChunks deletes at once those that are the shard's oldest, as after an eviction. It moves them to the front, and
// returns how many they are.
func (s *Shard) purgeChunks(ctx context.Context, chunks []backlog.Ref) (int, error) {
	unused := make(map[uint64]uint64, len(chunks))
	for _, c := range chunks {
		unused[c.Seq] = c.Label
	}
	through, err := s.config.Store.PurgeChunks(ctx, s.config.ID, unused)
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	chunks = s.garbage.chunks[:len(chunks)]
	slices.SortFunc(chunks, func(a, b backlog.Ref) int { return cmp.Compare(a.Seq, b.Seq) })
	return sort.Search(len(chunks), func(i int) bool { return chunks[i].Seq > through }), nil
}

func (s *Shard) deleteRemovedDeadLetters(ctx context.Context) error {
	return workOff(s, &s.garbage.removed, func(ids []lane.ID) (int, error) { return 1, s.dead.Drop(ctx, store.ID(ids[0])) })
}

// workOff empties a list that the shard's mu guards, without holding that during the work, which says how many of the
// first items it has dealt with. An item stays in the list until then. Others may append to the list meanwhile.
func workOff[T any](s *Shard, list *[]T, work func([]T) (done int, err error)) error {
	for {
		s.mu.Lock()
		items := *list
		s.mu.Unlock()
		if len(items) == 0 {
			return nil
		}
		done, err := work(items)
		if err != nil {
			return err
		}
		s.mu.Lock()
		*list = (*list)[done:]
		s.mu.Unlock()
	}
}
