//go:build unix && !race

package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// numbered makes count events of one source, each with size bytes of data.
func numbered(source string, count, size int) []cloudEvent {
	events, data := make([]cloudEvent, count), strings.Repeat("x", size)
	for n := range events {
		events[n] = cloudEvent{SpecVersion: "1.0", ID: fmt.Sprint(source, "-", n), Source: source, Type: "plain", Data: data}
	}
	return events
}

func poisoned(events []cloudEvent) []cloudEvent {
	for n := range events {
		events[n].Type = poison
	}
	return events
}

// publish demands that all events are accepted, and returns the last one's position.
func (r *replica) publish(t *testing.T, bus string, events []cloudEvent) (last resource.Position) {
	t.Helper()
	for batch := range slices.Chunk(events, event.MaxBatchEvents) {
		answer, err := r.PublishJSON(t.Context(), bus, must(json.Marshal(batch)))
		check(t, err)
		last = answer.Events[len(batch)-1].Position
	}
	return last
}

func idsOf(arrivals []arrival) []string {
	ids := make([]string, len(arrivals))
	for n, a := range arrivals {
		ids[n] = a.ID
	}
	return ids
}
