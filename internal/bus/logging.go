package bus

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// Each message may be logged logBurst times in logPeriod. One host going down can take 10,000 subscriptions with it.
const (
	logBurst  = 10
	logPeriod = time.Minute
)

// A throttledLog drops repeats of a message, and says how many with the next one that it lets through.
type throttledLog struct {
	logger *slog.Logger
	mu     sync.Mutex
	counts map[string]logCount
}

type logCount struct {
	since           time.Time
	logged, dropped int
}

func newThrottledLog(logger *slog.Logger) *throttledLog {
	return &throttledLog{logger: logger, counts: map[string]logCount{}}
}

func (t *throttledLog) info(message string, args ...any) { t.log(slog.LevelInfo, message, args) }
func (t *throttledLog) warn(message string, args ...any) { t.log(slog.LevelWarn, message, args) }

func (t *throttledLog) log(level slog.Level, message string, args []any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := t.counts[message]
	if time.Since(count.since) > logPeriod {
		count.since, count.logged = time.Now(), 0
	}
	if count.logged == logBurst {
		count.dropped++
	} else {
		if count.dropped > 0 {
			args = append(args, "suppressed", count.dropped)
		}
		count.logged, count.dropped = count.logged+1, 0
		t.logger.Log(context.Background(), level, message, args...)
	}
	t.counts[message] = count
}
