package store

import (
	"context"
	"errors"
	"time"
)

const (
	// A request to a leader that has just died gets no answer at all, so a try is short and is repeated, for long
	// enough to sit out an election.
	tryTimeout  = 2 * time.Second
	retryWindow = 12 * time.Second
	retryPause  = 50 * time.Millisecond
	// retryMemory is for how long a stream must know a message's ID, for every repeat of a write to be recognised.
	retryMemory = 2*retryWindow + time.Second

	// awayLimit is how long callers wait for a lost connection before they are refused at once.
	awayLimit = 2 * time.Second
)

// retry runs an idempotent request until NATS answers it.
func (s *Store) retry(ctx context.Context, request func(context.Context) error) error {
	deadline := time.Now().Add(retryWindow)
	for {
		err := s.try(ctx, request)
		if !errors.Is(err, ErrUnavailable) {
			return err
		}
		if s.room() != nil {
			return errNoSpace
		}
		if time.Now().After(deadline) {
			return err
		}
		if since := s.awaySince.Load(); since != 0 && time.Since(time.Unix(0, since)) > awayLimit {
			return errAway
		}
		if !sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

func (s *Store) try(ctx context.Context, request func(context.Context) error) error {
	tryCtx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	err := request(tryCtx)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return classify(err)
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
