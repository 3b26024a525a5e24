package bus

import (
	"context"
	"sync"
	"time"
)

// A flag wakes the one goroutine that waits for it. Raising it twice is the same as once.
type flag chan struct{}

func newFlag() flag { return make(flag, 1) }

func (f flag) raise() {
	select {
	case f <- struct{}{}:
	default:
	}
}

// wait returns when the flag is raised or d has passed, and reports false if ctx ended first.
func (f flag) wait(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-f:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func sleep(ctx context.Context, d time.Duration) bool { return flag(nil).wait(ctx, d) }

// retryPause is the wait before work that the store failed is tried again.
const retryPause = 500 * time.Millisecond

// A keyedLock lets one holder at a time have each name.
type keyedLock struct{ held sync.Map }

func (k *keyedLock) tryLock(name string) bool {
	_, taken := k.held.LoadOrStore(name, struct{}{})
	return !taken
}

func (k *keyedLock) unlock(name string) { k.held.Delete(name) }

func nowMillis() int64 { return time.Now().UnixMilli() }

// timeAt keeps 0 as the zero time.
func timeAt(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
