package store

import (
	"fmt"
	"strings"
	"sync/atomic"
)

// serverLog passes on what the server finds wrong, and nothing else.
type serverLog struct {
	*embedded
	fatal atomic.Pointer[string]
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	if l.rewritten.Load() && (strings.Contains(detail, "state outdated") || strings.Contains(detail, "prior state")) {
		return
	}
	l.logger.Warn("JetStream warns", "detail", detail)
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.loggedError.Store(true)
	l.logger.Error("JetStream failed", "detail", fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	l.fatal.Store(&cause)
}
