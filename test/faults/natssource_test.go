//go:build unix && !race

package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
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
	fillStream(t, upstream, jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy}, total)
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
	// A kill between a write and its acknowledgement makes the stream send those messages again.
	var settings client.BusSettings
	check(t, json.Unmarshal([]byte(`{"dedupwindow": "1h"}`), &settings))
	_, err := node.PutBus(t.Context(), resource.DefaultBus, settings)
	check(t, err)
	node.readOrders(t, upstream)
	left := total
	for range kills {
		left = awaitFewer(max(left, 1))
		node.kill()
		t.Logf("killed with %d messages left", left)
		node.start(t)
	}
	awaitFewer(1)
	node.awaitNumbers(t, total)
}

// A replicated consumer ends a request before it sends the messages, which a single server never does.
func TestANATSSourceReadsAReplicatedStream(t *testing.T) {
	begin(t)
	const total = 600
	cluster, node := newNATSCluster(t), startNode(t, t.TempDir())
	cluster.start(t)
	cluster.awaitFormed(t)
	fillStream(t, cluster[0], jetstream.StreamConfig{Replicas: len(cluster)}, total)
	node.readOrders(t, cluster[0])
	node.awaitNumbers(t, total)
}

// fillStream makes the stream ORDERS, with messages that count up from 0. total is a multiple of 100.
func fillStream(t *testing.T, n *natsServer, config jetstream.StreamConfig, total uint64) {
	t.Helper()
	config.Name = "ORDERS"
	for first := uint64(0); first < total; first += 100 {
		await(t, func() error {
			return n.observe(func(ctx context.Context, js jetstream.JetStream) error {
				_, err := js.CreateStream(ctx, config)
				for number := first; number < first+100 && err == nil; number++ {
					_, err = js.Publish(ctx, config.Name, fmt.Append(nil, number), jetstream.WithMsgID(fmt.Sprint(number)))
				}
				return err
			})
		})
	}
}

// awaitNumbers demands that the log comes to have the messages of fillStream, each once and in order.
func (r *replica) awaitNumbers(t *testing.T, total uint64) {
	t.Helper()
	events := eventually(t, func() ([]resource.StoredEvent, error) {
		events, err := client.Collect(r.Events(t.Context(), resource.DefaultBus, client.EventQuery{}), 0)
		return events, cmp.Or(err, expect(len(events) >= int(total), "%d of %d messages are in the log", len(events), total))
	})
	slices.SortFunc(events, func(a, b resource.StoredEvent) int { return cmp.Compare(a.Position, b.Position) })
	for n, stored := range events {
		check(t, expect(stored.Event.BinaryBody() == strconv.Itoa(n), "event %d has the data %s", n, stored.Event.BinaryBody()))
	}
}

func (r *replica) readOrders(t *testing.T, from *natsServer) {
	t.Helper()
	_, err := r.PutSource(t.Context(), "orders", client.SourceSettings{Kind: resource.SourceNATS, URL: from.url(), Stream: "ORDERS"})
	check(t, err)
}
