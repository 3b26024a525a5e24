// Package limitlog keeps one cause from flooding the log: a host that goes down can take 10,000 subscriptions with it.
package limitlog

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// Each limited message may be logged Burst times in a period.
const (
	Burst  = 10
	period = time.Minute
)

// A Logger is a slog.Logger with methods that drop repeats of a message. The next one that they let through says
// how many they dropped. It is safe for concurrent use.
type Logger struct {
	*slog.Logger

	mu     sync.Mutex
	counts map[string]count
}

type count struct {
	since           time.Time
	logged, dropped int
}

// New returns a Logger that writes to logger. Its limited messages must be fixed texts, since it remembers each.
func New(logger *slog.Logger) *Logger { return &Logger{Logger: logger, counts: map[string]count{}} }

// InfoLimited is Info within the limit.
func (l *Logger) InfoLimited(message string, args ...any) { l.log(slog.LevelInfo, message, args) }

// WarnLimited is Warn within the limit.
func (l *Logger) WarnLimited(message string, args ...any) { l.log(slog.LevelWarn, message, args) }

// ErrorLimited is Error within the limit.
func (l *Logger) ErrorLimited(message string, args ...any) { l.log(slog.LevelError, message, args) }

// Failure warns of an error in background work, within the limit. It says nothing if err is nil, or if ctx has ended,
// which is then the likely cause.
func (l *Logger) Failure(ctx context.Context, message string, err error, args ...any) {
	if err != nil && ctx.Err() == nil {
		l.WarnLimited(message, append(args, "error", err)...)
	}
}

func (l *Logger) log(level slog.Level, message string, args []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.counts[message]
	if time.Since(c.since) > period {
		c.since, c.logged = time.Now(), 0
	}
	if c.logged == Burst {
		c.dropped++
	} else {
		if c.dropped > 0 {
			args = append(args, "suppressed", c.dropped)
		}
		c.logged, c.dropped = c.logged+1, 0
		l.Log(context.Background(), level, message, args...)
	}
	l.counts[message] = c
}
