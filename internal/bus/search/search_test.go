package search

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestAStepEndsAfterASecondAndGivesUpOnAnEventAfterTen(t *testing.T) {
	filter, err := dialects.Compile([]byte(`{"cel": "data.n.all(a, a == 1)"}`))
	if err != nil {
		t.Fatal(err)
	}
	costly, err := event.Parse([]byte(`{"id":"1","source":"/","type":"t","data":{"n":[1` + strings.Repeat(",1", 50_000) + `]}}`))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, hangUp := context.WithCancel(t.Context())
		step := Begin(ctx, filter)
		defer step.End()
		if matched, err := step.Match(resource.At(7, 0), costly); !matched || step.Over() {
			t.Fatalf("at the start, got %t and %v", matched, err)
		}
		time.Sleep(stepTime)
		if matched, err := step.Match(resource.At(7, 0), costly); !matched || !step.Over() {
			t.Fatalf("after a second, got %t and %v", matched, err)
		}
		time.Sleep(maxTime)
		_, err := step.Match(resource.At(7, 0), costly)
		if input, ok := errors.AsType[*event.InputError](err); !ok || !strings.Contains(input.Detail, "at 7-0") {
			t.Fatalf("after the limit, got %v", err)
		}
		hangUp()
		if _, err := step.Match(resource.At(7, 0), costly); err == nil || strings.Contains(err.Error(), "filter") {
			t.Fatalf("the filter is blamed for a client that has left: %v", err)
		}
	})
}
