package limitlog

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatsAreDroppedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		l := New(slog.New(slog.NewTextHandler(&out, nil)))
		for range Burst + 3 {
			l.WarnLimited("one")
		}
		l.WarnLimited("another")
		time.Sleep(period + time.Second)
		l.WarnLimited("one")
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		if len(lines) != Burst+2 || !strings.HasSuffix(lines[Burst], "msg=another") || !strings.HasSuffix(lines[Burst+1], "msg=one suppressed=3") {
			t.Fatal(out.String())
		}
	})
}

func TestAFailureIsLoggedUnlessItsWorkWasCancelled(t *testing.T) {
	var out strings.Builder
	l := New(slog.New(slog.NewTextHandler(&out, nil)))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	l.Failure(cancelled, "cancelled", context.Canceled)
	l.Failure(t.Context(), "succeeded", nil)
	l.Failure(t.Context(), "failed", errors.New("why"), "bus", "b")
	if strings.Count(out.String(), "\n") != 1 || !strings.HasSuffix(out.String(), "msg=failed bus=b error=why\n") {
		t.Fatal(out.String())
	}
}
