package check

import (
	"fmt"
	"testing"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
)

func TestARepairAcceptsWhatItHasReportedHoweverMuchAndNothingElse(t *testing.T) {
	st, err := store.Open(t.Context(), store.Config{DataDir: t.TempDir(), SyncInterval: true, MaxBytes: 64 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	many := make([]damage.Finding, 130_000)
	for n := range many {
		many[n] = damage.Finding{Kind: damage.DeadLetters, Subscription: fmt.Sprint("s", n), Detail: "the same words"}
	}
	for n, step := range []struct {
		findings []damage.Finding
		accepted int
	}{{many[:1], 0}, {many[:2], 1}, {many[:2], 2}, {many, 0}, {many, len(many)}} {
		if accepted, err := noteLasting(t.Context(), st, step.findings); err != nil || accepted != step.accepted {
			t.Fatalf("step %d accepts %d findings, want %d: %v", n, accepted, step.accepted, err)
		}
	}
}
