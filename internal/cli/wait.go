package cli

import (
	"context"
	"time"
)

// sleep waits, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// backoff returns how long to wait after so many failures in a row, if the bus did not say.
func backoff(failures int) time.Duration {
	const first, longest = 250 * time.Millisecond, 5 * time.Second
	return min(first<<min(failures-1, 8), longest)
}

// poll returns nil once check does, or check's last error once it has been tried for so long.
func poll(ctx context.Context, check func(context.Context) error, wait time.Duration) error {
	// A container's runtime gives a check 30 s, and a bus that takes longer than this is not well.
	const timeout, interval = 10 * time.Second, 100 * time.Millisecond
	for deadline := time.Now().Add(wait); ; {
		once, cancel := context.WithTimeout(ctx, timeout)
		err := check(once)
		cancel()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
}
