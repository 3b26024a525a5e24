//go:build unix && !race

package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

const (
	shards = 4

	failoverLimit = 10 * time.Second
	// electionLimit is for faults of NATS, where its own election comes before anything that the bus can do.
	electionLimit = 30 * time.Second
)

// A cluster is three NATS servers and three replicas of the bus.
type cluster struct {
	nats  natsCluster
	fleet fleet
}

// startCluster starts everything at once, as an orchestrator would, so the replicas race to make the streams.
func startCluster(t *testing.T) cluster {
	c := cluster{nats: newNATSCluster(t)}
	c.nats.start(t)
	for n := range 3 {
		r := newReplica(t, fmt.Sprint("bus-", n+1))
		var urls []string
		for _, server := range c.nats {
			door := server.door(t)
			r.doors, urls = append(r.doors, door), append(urls, "nats://"+door.address())
		}
		r.flags = []string{"--nats-url", strings.Join(urls, ","), "--replicas", "3", "--shards", strconv.Itoa(shards)}
		r.launch(t)
		c.fleet = append(c.fleet, r)
	}
	for _, r := range c.fleet {
		r.awaitReady(t)
	}
	return c
}

// traffic starts when the cluster has recovered from whatever came before.
func (c cluster) traffic(t *testing.T) *traffic {
	t.Helper()
	c.nats.awaitWhole(t)
	c.fleet.awaitEven(t, shards)
	return startTraffic(t, c.fleet...)
}

func (c cluster) victim(tr *traffic, round int) *replica {
	return tr.owner(tr.ids[dice(tr.t.Name(), round).IntN(len(tr.ids))])
}

func TestReplicas(t *testing.T) {
	begin(t)
	c, step := startCluster(t), steps(t)
	step("same-answers", c.sameAnswers)
	step("filter-changes", c.filterChanges)
	step("backups", c.backups)
	step("stopped", c.replicasStop)
	step("killed", c.ownerIsKilled)
	step("frozen", c.ownerFreezes)
	step("cut-off", c.ownerIsCutOff)
}

func TestNATSCluster(t *testing.T) {
	begin(t)
	c, step := startCluster(t), steps(t)
	step("leader-killed", c.leaderIsKilled)
	step("partition", c.leaderIsCutOff)
	step("rolling-restart", c.rollingRestart)
	if *long {
		step("all-killed", func(t *testing.T) { natsIsAway(t, c.traffic(t), c.nats) })
	}
}

func (c cluster) sameAnswers(t *testing.T) {
	tr := c.traffic(t)
	id := tr.ids[0]
	for n, r := range c.fleet {
		_, err := r.Pause(t.Context(), id)
		check(t, err)
		c.demandState(t, id, resource.Paused)
		// Attempts that were in flight at the pause may still arrive, but no event that is sent after it.
		paused := time.Now()
		tr.awaitAccepted(20)
		tr.mu.Lock()
		leaked := slices.ContainsFunc(tr.sink.received(id), func(a arrival) bool { return tr.sent[a.ID].at.After(paused) })
		tr.mu.Unlock()
		check(t, expect(!leaked, "%s delivered while it was paused", id))
		_, err = c.fleet[(n+1)%len(c.fleet)].Resume(t.Context(), id)
		check(t, err)
		for _, other := range c.fleet {
			check(t, expect(other.status(t, id).State != resource.Paused, "%s has not heard of the resume", other.name))
		}
	}
	tr.settle()
	paths := []string{"/subscriptions", "/statuses", "/buses", "/buses/default/events", "/buses/default/events/" + tr.last.String() + "/trace"}
	for _, id := range tr.ids {
		paths = append(paths, "/subscriptions/"+id+"/status", "/subscriptions/"+id+"/attempts", "/subscriptions/"+id+"/deadletters")
	}
	for _, path := range paths {
		want := eventually(t, func() ([]byte, error) { return c.fleet[0].get(path) })
		for _, r := range c.fleet[1:] {
			got := eventually(t, func() ([]byte, error) { return r.get(path) })
			check(t, expect(slices.Equal(got, want), "GET %s gives\n%.2000s\non one replica, and\n%.2000s\non another", path, want, got))
		}
	}
	tr.finishExactlyOnce()
}

func (c cluster) demandState(t *testing.T, id string, want resource.State) {
	t.Helper()
	for _, r := range c.fleet {
		got := r.status(t, id).State
		check(t, expect(got == want, "%s says that %s is %s, not %s", r.name, id, got, want))
	}
}

// filterChanges writes a filter on one replica and at once publishes on another. Each version takes one subject, and
// each round sends the subjects of the last, the present and the next version, so a late or early switch shows.
func (c cluster) filterChanges(t *testing.T) {
	const id = "changing"
	sink, luck := newSink(t), dice(t.Name())
	anyReplica := func() *replica { return c.fleet[luck.IntN(len(c.fleet))] }
	var want []string
	var last resource.Position
	for round := range byForm(30, 1000) {
		spec := fmt.Sprintf(`{name: %s, sink: %q, filters: {exact: {subject: v%d}}, delivery: {orderby: "*"}}`, id, sink.url+id, round)
		if round == 0 {
			anyReplica().subscribe(t, "%s", spec)
		} else {
			_, err := anyReplica().UpdateSubscriptionJSON(t.Context(), id, []byte(spec), 0)
			check(t, err)
		}
		events := numbered(fmt.Sprint("round", round), 3, 0)
		for n := range events {
			events[n].Subject = fmt.Sprint("v", round-1+n)
		}
		last = anyReplica().publish(t, resource.DefaultBus, events)
		want = append(want, events[1].ID)
	}
	anyReplica().awaitStatus(t, id, "settle", settledAt(last))
	got := idsOf(sink.received(id))
	check(t, expect(slices.Equal(got, want), "delivered %v, want %v", got, want))
	_, err := anyReplica().DeleteSubscription(t.Context(), id, 0)
	check(t, err)
}

func (c cluster) replicasStop(t *testing.T) {
	tr := c.traffic(t)
	var slowest time.Duration
	for round := range byForm(1, 6) {
		leaving := []*replica{c.fleet[round%3], c.fleet[(round+1)%3]}
		for _, r := range leaving {
			stopped := time.Now()
			r.stop(t)
			c.fleet.awaitEven(t, shards)
			slowest = max(slowest, tr.recovery(stopped))
			tr.flow()
		}
		for _, r := range leaving {
			r.start(t)
			c.fleet.awaitEven(t, shards)
			tr.flow()
		}
	}
	timed(t, "slowest handover", slowest, failoverLimit)
	for _, r := range c.fleet {
		check(t, expect(slices.ContainsFunc(tr.ids, func(id string) bool { return tr.owner(id) == r }), "%s delivers nothing", r.name))
	}
	tr.finishExactlyOnce()
}

func (c cluster) ownerIsKilled(t *testing.T) {
	tr := c.traffic(t)
	for round := range byForm(1, 5) {
		owner := c.victim(tr, round)
		owner.kill()
		timed(t, "failover", tr.recovery(time.Now()), failoverLimit)
		owner.start(t)
		c.fleet.awaitEven(t, shards)
		tr.flow()
	}
	tr.finish()
}

// ownerFreezes wakes an owner whose memory is full of events that its successor has delivered meanwhile.
func (c cluster) ownerFreezes(t *testing.T) {
	tr := c.traffic(t)
	owner := c.victim(tr, 0)
	tr.sink.setDown(true)
	tr.awaitAccepted(byForm(60, 1000))
	for _, id := range tr.ids {
		owner.awaitStatus(t, id, "be down", func(s resource.Status) bool { return s.State == resource.Down })
	}
	owner.freeze(t)
	frozen := time.Now()
	tr.sink.setDown(false)
	timed(t, "failover", tr.recovery(frozen), failoverLimit)
	tr.settle()

	thawed := time.Now()
	owner.thaw(t)
	owner.awaitLog(t, "lost its lease")
	// It gets shards again, and reads their checkpoints. Had it moved one back, events would now be repeated.
	c.fleet.awaitEven(t, shards)
	tr.settle()
	for _, id := range tr.ids {
		var late []string
		seen := map[string]bool{}
		for _, a := range tr.sink.received(id) {
			if seen[a.ID] && a.at.After(thawed) {
				late = append(late, a.ID)
			}
			seen[a.ID] = true
		}
		// The one probe that it was about to send may still go out.
		check(t, expect(len(late) <= 1, "after the thaw, %s delivered %v again", id, late))
	}
	tr.finish()
}

// ownerIsCutOff leaves an owner its sinks and a backlog that it can send from memory for longer than its lease.
func (c cluster) ownerIsCutOff(t *testing.T) {
	const id, count = "paced", 500 // less than a chunk, which it would have to load
	tr := c.traffic(t)
	c.fleet[0].subscribe(t, "{name: %s, source: %[1]s, sink: %q, delivery: {ratelimit: 10, concurrency: 1, retry: {backoff: 10ms}}}", id, tr.sink.url+id)
	c.fleet[0].publish(t, resource.DefaultBus, numbered(id, count, 0))
	tr.sink.awaitCount(t, id, 2)
	owner := tr.owner(id)

	owner.cutOff(true)
	timed(t, "failover", tr.recovery(time.Now()), failoverLimit)
	owner.awaitUnready(t, "NATS")
	_, err := owner.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("refused", 1, 0))))
	check(t, refusal(err, "NATS"))
	bySuccessor := func(a arrival) bool { return a.sender != owner.name }
	await(t, func() error {
		arrivals := tr.sink.received(id)
		takeover := slices.IndexFunc(arrivals, bySuccessor)
		if takeover < 0 || len(arrivals)-takeover < 10 {
			return fmt.Errorf("no other replica delivers for %s", id)
		}
		late := slices.DeleteFunc(slices.Clone(arrivals[takeover:]), bySuccessor)
		check(t, expect(len(late) == 0, "the cut-off owner sent %v after its successor had begun", idsOf(late)))
		return nil
	})

	owner.cutOff(false)
	owner.awaitReady(t)
	c.fleet.awaitEven(t, shards)
	tr.flow()
	_, err = owner.DeleteSubscription(t.Context(), id, 0)
	check(t, err)
	tr.finish()
}

func (c cluster) leaderIsKilled(t *testing.T) {
	tr := c.traffic(t)
	for range byForm(1, 5) {
		leader := c.nats.awaitWhole(t)
		leader.kill()
		timed(t, "recovery", tr.recovery(time.Now()), electionLimit)
		tr.flow()
		leader.start(t)
	}
	c.awaitReady(t)
	tr.finish()
}

// leaderIsCutOff puts the log's leader and one replica, which can reach no other server, on the small side.
func (c cluster) leaderIsCutOff(t *testing.T) {
	tr := c.traffic(t)
	for round := range byForm(1, 3) {
		leader, stranded := c.nats.awaitWhole(t), c.victim(tr, round)
		split := func(severed bool) {
			leader.isolate(severed)
			for _, r := range c.fleet {
				for n, door := range r.doors {
					if (r == stranded) != (c.nats[n] == leader) {
						door.sever(severed)
					}
				}
			}
		}
		split(true)
		began := time.Now()
		stranded.awaitUnready(t, "NATS")
		stranded.inService.Store(nil)
		timed(t, "recovery of the majority", tr.recovery(began), electionLimit)
		tr.flow()

		split(false)
		healed := time.Now()
		stranded.awaitReady(t)
		c.fleet.awaitEven(t, shards)
		timed(t, "the minority's return", time.Since(healed), electionLimit)
		tr.flow()
	}
	c.awaitReady(t) // a server that still lags may answer with fewer dead letters than there are
	tr.finish()
}

func (c cluster) rollingRestart(t *testing.T) {
	tr := c.traffic(t)
	var slowest time.Duration
	for range byForm(1, 3) {
		for n, server := range c.nats {
			stopped := time.Now()
			server.stop(t)
			server.start(t)
			slowest = max(slowest, tr.recovery(stopped))
			c.nats.awaitWhole(t)
			c.fleet[n].stop(t)
			c.fleet[n].start(t)
			tr.flow()
		}
	}
	timed(t, "slowest recovery", slowest, electionLimit)
	c.awaitReady(t)
	tr.finish()
}

func (c cluster) awaitReady(t *testing.T) {
	t.Helper()
	c.nats.awaitWhole(t)
	for _, r := range c.fleet {
		r.awaitReady(t)
	}
}
