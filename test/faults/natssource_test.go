//go:build unix && !race

package faults

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// The stream is a work queue, which drops a message once it is acknowledged. So one that is acknowledged too early is
// gone for good.
func TestAKillLosesNoMessageOfANATSSource(t *testing.T) {
	begin(t)
	kills := byForm(2, 20)
	total := uint64(kills+2) * 300
	upstream, node := newNATS(t, "upstream", ""), startNode(t, t.TempDir())
	upstream.start(t)
	check(t, upstream.observe(func(ctx context.Context, js jetstream.JetStream) error {
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "ORDERS", Retention: jetstream.WorkQueuePolicy})
		return err
	}))
	for first := uint64(0); first < total; first += 100 {
		check(t, upstream.observe(func(ctx context.Context, js jetstream.JetStream) (err error) {
			for n := first; n < first+100 && err == nil; n++ {
				_, err = js.Publish(ctx, "ORDERS", fmt.Append(nil, n))
			}
			return err
		}))
	}
	awaitFewer := func(limit uint64) uint64 {
		return eventually(t, func() (uint64, error) {
			streams, err := upstream.streams()
			if err != nil {
				return 0, err
			}
			left := streams[0].State.Msgs
			return left, expect(left < limit, "%d messages are left in the stream", left)
		})
	}
	// With a dedupwindow each event is a write of its own, so a kill finds a batch half stored.
	node.put(t, "/buses/default", `{"dedupwindow": "1h"}`)
	node.put(t, "/sources/orders", `{"kind": "nats", "url": "`+upstream.url()+`", "stream": "ORDERS"}`)
	left := total
	for range kills {
		left = awaitFewer(max(left, 1))
		node.kill()
		t.Logf("killed with %d messages left", left)
		node.start(t)
	}
	awaitFewer(1)

	events, err := client.Collect(node.Events(t.Context(), resource.DefaultBus, client.EventQuery{}), 0)
	check(t, cmp.Or(err, expect(len(events) == int(total), "%d of %d messages are in the log", len(events), total)))
	slices.SortFunc(events, func(a, b resource.StoredEvent) int { return cmp.Compare(a.Position, b.Position) })
	for n, stored := range events {
		check(t, expect(stored.Event.BinaryBody() == strconv.Itoa(n), "event %d has the data %s", n, stored.Event.BinaryBody()))
	}
}

func (r *replica) put(t *testing.T, path, body string) {
	t.Helper()
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodPut, r.URL()+path, strings.NewReader(body))))
	check(t, err)
	defer response.Body.Close()
	check(t, expect(response.StatusCode < http.StatusMultipleChoices, "PUT %s: %s", path, response.Status))
}
