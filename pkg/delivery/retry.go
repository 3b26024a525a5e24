package delivery

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/eventbus/eventbus/internal/backoff"
)

// maxRetryAfter keeps one odd answer from silencing a subscription for good.
const maxRetryAfter = 24 * time.Hour

// Retry says when a failed delivery is tried again, and when it is given up. Delay only computes the wait: the
// caller enforces Attempts, MaxAge and Final.
type Retry struct {
	Attempts   int           // counts the first; 0 means until MaxAge
	Backoff    time.Duration // the wait after the first failure
	MaxBackoff time.Duration // the longest wait
	MaxAge     time.Duration // from the first attempt
	Final      []int         // statuses that are not worth another attempt
}

// Delay returns the wait after so many failed attempts. It doubles from Backoff up to MaxBackoff, and is shortened by
// up to a quarter at random, so that deliveries that failed together do not return together.
func (r Retry) Delay(failedAttempts int) time.Duration {
	return time.Duration(backoff.Delay(int64(r.Backoff), int64(r.MaxBackoff), failedAttempts, rand.Int64N))
}

// waitAskedFor returns the wait in an answer's Retry-After, which counts only with a 429 or a 503.
func waitAskedFor(status int, retryAfter string) time.Duration {
	if status != http.StatusTooManyRequests && status != http.StatusServiceUnavailable {
		return 0
	}
	return parseRetryAfter(retryAfter, time.Now())
}

// parseRetryAfter reads seconds or an HTTP date, and returns 0 for anything else.
func parseRetryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
