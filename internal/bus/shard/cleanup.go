package shard

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// Dead letters are kept for deadLetterAge, and older ones are looked for every expireEvery.
	deadLetterAge = 30 * 24 * time.Hour
	expireEvery   = time.Hour
	// expiryPage bounds the dead letters that are read at a time.
	expiryPage = 1000

	messageCleanup = "what is no longer needed could not be deleted"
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

// keepCleaningUp deletes garbage and old dead letters. Deletes are slow, so nothing else waits for them.
func (s *Shard) keepCleaningUp(ctx context.Context) {
	var expired time.Time
	for pause := time.Duration(0); s.cleanUpNow.Wait(ctx, pause); {
		err := s.deleteChunks(ctx)
		if err == nil {
			err = s.deleteRemovedDeadLetters(ctx)
		}
		if err == nil && time.Since(expired) >= expireEvery {
			err = s.expireDeadLetters(ctx)
			if err == nil {
				expired = time.Now()
			}
		}
		s.warn(ctx, messageCleanup, err)
		pause = expireEvery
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
	return workOff(s, &s.garbage.chunks, func(c backlog.Ref) error { return s.config.Store.DeleteChunk(ctx, c.Seq, c.Label) })
}

func (s *Shard) deleteRemovedDeadLetters(ctx context.Context) error {
	return workOff(s, &s.garbage.removed, func(id lane.ID) error {
		last, err := s.dead.Last(ctx, store.ID(id))
		if err != nil || last == 0 {
			return err
		}
		return s.dead.DeleteThrough(ctx, store.ID(id), last)
	})
}

// workOff empties a list that the shard's mu guards, without holding that during the work. An item stays in the
// list until its work has succeeded. Others may append to the list meanwhile.
func workOff[T any](s *Shard, list *[]T, work func(T) error) error {
	for {
		s.mu.Lock()
		items := *list
		s.mu.Unlock()
		if len(items) == 0 {
			return nil
		}
		if err := work(items[0]); err != nil {
			return err
		}
		s.mu.Lock()
		*list = (*list)[1:]
		s.mu.Unlock()
	}
}

func (s *Shard) expireDeadLetters(ctx context.Context) error {
	cutoff := time.Now().Add(-deadLetterAge)
	for {
		letters, err := s.dead.Read(ctx, 0, 0, expiryPage)
		n := 0
		for n < len(letters) && letters[n].Time.Before(cutoff) {
			n++
		}
		if err != nil || n == 0 {
			return err
		}
		if err := s.dead.DeleteThrough(ctx, 0, letters[n-1].Seq); err != nil {
			return err
		}
		s.countExpired(letters[:n])
	}
}

func (s *Shard) countExpired(letters []store.DeadLetter) {
	from, to := letters[0].Position, letters[0].Position
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, letter := range letters {
		from, to = min(from, letter.Position), max(to, letter.Position)
		if h := s.hosts[letter.Subscription]; h != nil {
			h.lane.CountExpired()
		}
	}
	s.noteChangesLocked()
	s.config.Counters.Expired.Add(uint64(len(letters)))
	s.config.Logger.Warn("dead letters expired", "bus", s.config.BusName, "count", len(letters), "from", from, "to", to)
}
