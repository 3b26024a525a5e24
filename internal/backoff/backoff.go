// Package backoff computes the wait before a retry. It takes its randomness from its caller, so that a simulation
// can repeat it.
package backoff

// Delay returns the wait after so many failures, in the unit of first. It doubles from first up to longest, and is
// shortened by up to a quarter, so that work that failed together does not return together. random(n) must return
// a number from 0 to n-1.
func Delay(first, longest int64, failures int, random func(n int64) int64) int64 {
	if first <= 0 {
		return 0
	}
	delay := max(longest, first)
	if doublings := max(failures, 1) - 1; first <= delay>>doublings {
		delay = first << doublings
	}
	return delay - random(delay/4+1)
}
