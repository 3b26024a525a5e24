// Package background has the means by which the engine's goroutines wait, wake each other, and are waited for.
package background

import (
	"context"
	"sync"
	"time"
)

const (
	// RetryPause is the wait before work that the store failed is tried again.
	RetryPause = 500 * time.Millisecond
	// PollInterval is how often a replica looks for what no announcement told it of.
	PollInterval = time.Second
)

// A Signal wakes the one goroutine that waits for it. Raising it twice is the same as raising it once.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when the signal is raised or d has passed, and reports false if ctx has ended.
func (s Signal) Wait(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-s:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep returns when d has passed, and reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool { return Signal(nil).Wait(ctx, d) }

// A Group owns goroutines that requests start, and so may be asked for one while it is being closed. Its zero value
// is ready for use.
type Group struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// Go runs f on a new goroutine, unless the group is closed. It reports whether it did.
func (g *Group) Go(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Go(f)
	}
	return !g.closed
}

// Close waits for the group's goroutines, and lets no more start.
func (g *Group) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}
