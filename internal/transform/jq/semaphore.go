package jq

import (
	"context"
	"runtime"
	"time"
)

// maxRest keeps a subscription whose program always runs away making dead letters at a visible pace.
const maxRest = 3 * time.Second

// The semaphores belong to the process, as the cores and the memory that they protect do. Quick runs use neither.
var (
	// longRuns may keep a quarter of the cores busy.
	longRuns = newSemaphore(max(1, runtime.GOMAXPROCS(0)/4), 0)
	// runaways holds the programs that hit a limit last time. Together they get a tenth of one core (more if
	// maxRest cuts the rest short), and no other program waits for them.
	runaways = newSemaphore(1, 9)
)

// A semaphore limits how many runs go on at once, first come first served.
type semaphore struct {
	turns chan time.Time // each holds the time before which it may not start
	rest  time.Duration  // the pause after a run that hit a limit, as a multiple of its length
}

func newSemaphore(width int, rest time.Duration) *semaphore {
	s := &semaphore{turns: make(chan time.Time, width), rest: rest}
	for range width {
		s.turns <- time.Time{}
	}
	return s
}

func (s *semaphore) acquire(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case start := <-s.turns:
		select {
		case <-ctx.Done():
			s.turns <- start
			return ctx.Err()
		case <-time.After(time.Until(start)):
			return nil
		}
	}
}

func (s *semaphore) release(ran time.Duration, hitLimit bool) {
	next := time.Now()
	if hitLimit {
		next = next.Add(min(ran*s.rest, maxRest))
	}
	s.turns <- next
}
