//go:build unix && !race

package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/client"
)

// A contest sends the same events to several replicas at once, and remembers where each was said to be.
type contest struct {
	t         *testing.T
	positions map[string]resource.Position
}

func newContest(t *testing.T, r *replica) contest {
	_, err := r.PutBus(t.Context(), resource.DefaultBus, resource.BusSettings{DedupWindow: timetext.Duration(time.Hour)})
	check(t, err)
	return contest{t, map[string]resource.Position{}}
}

// send has each replica take all the events, in requests of ten, and calls meanwhile once the first is answered.
func (c contest) send(replicas fleet, events []cloudEvent, meanwhile func()) {
	t := c.t
	t.Helper()
	receipts, begun := make([][]resource.Receipt, len(replicas)), make(chan struct{}, len(replicas))
	var producers errgroup.Group
	for n, r := range replicas {
		// Reading the bus makes a replica hear of its window.
		eventually(t, func() (resource.Bus, error) { return r.Bus(t.Context(), resource.DefaultBus) })
		producers.Go(func() error {
			for batch := range slices.Chunk(events, 10) {
				answer, err := r.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(batch)))
				for began := time.Now(); err != nil && time.Since(began) < electionLimit; time.Sleep(100 * time.Millisecond) {
					answer, err = r.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(batch)))
				}
				if receipts[n] == nil {
					begun <- struct{}{}
				}
				if err != nil {
					return err
				}
				receipts[n] = append(receipts[n], answer.Events...)
			}
			return nil
		})
	}
	<-begun
	meanwhile()
	check(t, producers.Wait())
	for _, receipt := range slices.Concat(receipts...) {
		first, seen := c.positions[receipt.ID]
		check(t, expect(!seen || first == receipt.Position, "%s is at %s and at %s", receipt.ID, first, receipt.Position))
		c.positions[receipt.ID] = receipt.Position
	}
}

// finish demands that the log has each event once, where the answers said.
func (c contest) finish(r *replica) {
	stored := eventually(c.t, func() ([]resource.StoredEvent, error) {
		return client.Collect(r.Events(c.t.Context(), resource.DefaultBus, client.EventQuery{}), 0)
	})
	check(c.t, expect(len(stored) == len(c.positions), "the log has %d events, of %d", len(stored), len(c.positions)))
	for _, s := range stored {
		check(c.t, expect(c.positions[s.Event.ID()] == s.Position, "%s is at %s, not at %s", s.Event.ID(), s.Position, c.positions[s.Event.ID()]))
	}
}

func TestDuplicatesAreCaughtWhileLeadersAndReplicasDie(t *testing.T) {
	if !*long {
		t.Skip("part of the long form, since it needs a cluster of its own")
	}
	c := startCluster(t)
	c.nats.awaitWhole(t)
	race := newContest(t, c.fleet[0])
	for round, r := range c.fleet {
		events, leader := numbered(fmt.Sprint("round", round), 2000, 100), c.nats.awaitWhole(t)
		race.send(c.fleet, events, leader.kill)
		leader.start(t)
		r.kill()
		r.start(t)
		race.send(fleet{r}, events, func() {})
	}
	race.finish(c.fleet[0])
}

func duplicatesAcrossAnUpgrade(t *testing.T, old string) {
	_, replicas := startOldFleet(t, old, 2)
	race := newContest(t, replicas[0])
	events := numbered("before", 200, 100)
	race.send(replicas, events, func() {})
	for n, r := range replicas {
		r.stop(t)
		r.binary = ""
		r.start(t)
		events = append(numbered(fmt.Sprint("step", n), 200, 100), events...)
		race.send(replicas, events, func() {})
	}
	race.finish(replicas[0])
}
