package background

import (
	"context"
	"time"
)

// refreshPatience keeps a refusal quick while the store is away.
const refreshPatience = 500 * time.Millisecond

// A Refresher lets all who wait share one request to the store. It is for refreshes that strangers can cause.
type Refresher struct {
	refresh func(context.Context) error
	// turn is held during a refresh. It guards last, which is when the last one that succeeded began.
	turn chan struct{}
	last time.Time
}

// NewRefresher returns a Refresher that calls refresh.
func NewRefresher(refresh func(context.Context) error) *Refresher {
	return &Refresher{refresh: refresh, turn: make(chan struct{}, 1)}
}

// Refresh returns nil once a refresh has succeeded that began after the call.
func (r *Refresher) Refresh(ctx context.Context) error {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, refreshPatience)
	defer cancel()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.last.After(asked) {
		return nil
	}
	began := time.Now()
	if err := r.refresh(ctx); err != nil {
		return err
	}
	r.last = began
	return nil
}
