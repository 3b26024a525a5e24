package bus

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	deadLetterAge = 30 * 24 * time.Hour
	// expiryRounds is how often within that age old dead letters are looked for: hourly.
	expiryRounds = 720
)

// garbage is what the store holds for a shard and its journal no longer refers to.
type garbage struct {
	chunks  []backlog.Ref
	removed []removal

	// What earlier owners left: the chunks up to sweepTo that were not in use when the shard was opened.
	sweepTo uint64
	inUse   map[uint64]bool
}

func (s *shard) discard(chunks []backlog.Ref, removed []removal) {
	if len(chunks)+len(removed) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.garbage.chunks, s.garbage.removed = append(s.garbage.chunks, chunks...), append(s.garbage.removed, removed...)
	s.reapNow.raise()
}

// keepReaping deletes garbage and old dead letters. Deletes are slow, so nothing else waits for them.
func (s *shard) keepReaping(ctx context.Context) {
	var expired time.Time
	expireEvery := s.engine.deadLetterAge / expiryRounds
	for pause := time.Duration(0); s.reapNow.wait(ctx, pause); {
		err := s.reapChunks(ctx)
		if err == nil {
			err = s.reapRemovals(ctx)
		}
		if err == nil && time.Since(expired) >= expireEvery {
			if err = s.expireDeadLetters(ctx); err == nil {
				expired = time.Now()
			}
		}
		if pause = expireEvery; err != nil {
			pause = retryPause
		}
	}
}

func (s *shard) reapChunks(ctx context.Context) error {
	if g := &s.garbage; g.sweepTo != 0 { // only this goroutine touches these two
		if err := s.engine.store.SweepChunks(ctx, s.id, g.sweepTo, g.inUse); err != nil {
			return err
		}
		g.sweepTo, g.inUse = 0, nil
	}
	return consume(s, &s.garbage.chunks, func(c backlog.Ref) error { return s.engine.store.DeleteChunk(ctx, c.Seq, c.Label) })
}

func (s *shard) reapRemovals(ctx context.Context) error {
	return consume(s, &s.garbage.removed, func(r removal) error {
		if r.tokens {
			if err := s.engine.store.Tokens.Forget(ctx, r.lane.String()); err != nil {
				return err
			}
		}
		if !r.deadLetters {
			return nil
		}
		last, err := s.dead.Last(ctx, r.lane)
		if err != nil || last == 0 {
			return err
		}
		return s.dead.DeleteThrough(ctx, r.lane, last)
	})
}

// consume works off a list that the shard's lock guards, without holding that during the work.
func consume[T any](s *shard, list *[]T, work func(T) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(*list) > 0 {
		first := (*list)[0]
		s.mu.Unlock()
		err := work(first)
		s.mu.Lock()
		if err != nil {
			return err
		}
		*list = (*list)[1:]
	}
	return nil
}

func (s *shard) expireDeadLetters(ctx context.Context) error {
	for cutoff := time.Now().Add(-s.engine.deadLetterAge); ; {
		letters, err := s.dead.Read(ctx, 0, 0, MaxPage)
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

func (s *shard) countExpired(letters []store.DeadLetter) {
	from, to := letters[0].Position, letters[0].Position
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, letter := range letters {
		from, to = min(from, letter.Position), max(to, letter.Position)
		if l := s.lanes[letter.Subscription]; l != nil {
			l.progress.Expired++
			l.touch()
		}
	}
	s.counters.expired.Add(uint64(len(letters)))
	s.engine.logger.Warn("dead letters expired", "bus", s.busName, "count", len(letters), "from", from, "to", to)
}
