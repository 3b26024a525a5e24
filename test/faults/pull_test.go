//go:build unix && !race

package faults

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// stopLimit is shorter than the round for which an owner waits on behalf of another replica's worker.
const stopLimit = 4 * time.Second

func beginPull(t *testing.T) {
	if testing.Short() {
		t.Skip("does not run with -short")
	}
	begin(t)
}

func TestWorkersOfOneNode(t *testing.T) {
	beginPull(t)
	node, step := startNode(t, t.TempDir(), "--shards", strconv.Itoa(shards)), steps(t)
	step("stopped", func(t *testing.T) {
		c := startCrew(t, node)
		for range byForm(1, 10) {
			c.restart(node)
		}
		c.finish()
	})
	// A request for events also has the lane saved, so here none comes between the two stops.
	step("only-extended", func(t *testing.T) {
		s := &standstill{id: "extended"}
		node.subscribe(t, "{name: %s, source: %[1]s, protocol: PULL}", s.id)
		node.publish(t, resource.DefaultBus, numbered(s.id, 2, 0))
		s.held = node.receiveOne(t, s.id, time.Hour)
		node.stop(t)
		node.start(t)
		s.extend(t, node)
		node.stop(t)
		node.start(t)
		s.resolve(t, node)
	})
	step("killed", func(t *testing.T) {
		c := startCrew(t, node)
		for range byForm(1, 10) {
			c.killAndStart(node)
		}
		c.finish()
	})
}

func TestWorkersOfReplicas(t *testing.T) {
	beginPull(t)
	server, step := newNATS(t, "nats", ""), steps(t)
	server.start(t)
	var replicas fleet
	for n := range 3 {
		replicas = append(replicas, newReplica(t, fmt.Sprint("bus-", n+1), "--nats-url", server.url(), "--shards", strconv.Itoa(shards)))
	}
	replicas.start(t)
	replicas.awaitEven(t, shards)

	step("stopped", func(t *testing.T) {
		c := startCrew(t, replicas...)
		for range byForm(1, 3) {
			for _, r := range replicas[:byForm(2, 3)] {
				c.restart(r)
			}
			c.restart(replicas...)
		}
		c.finish()
	})
	step("killed", func(t *testing.T) {
		c := startCrew(t, replicas...)
		for round := range byForm(1, 4) {
			c.killAndStart(replicas[dice(t.Name(), round).IntN(len(replicas))])
		}
		c.finish()
	})
}

// TestWorkersAtRandom draws its faults from the seed, and has three NATS servers.
func TestWorkersAtRandom(t *testing.T) {
	if !*long {
		t.Skip("part of the long form")
	}
	replicas, step := startCluster(t).fleet, steps(t)
	replicas.awaitEven(t, shards)
	rounds := func(t *testing.T, faults ...func(*crew, ...*replica)) {
		c, luck := startCrew(t, replicas...), dice(t.Name())
		for range 10 {
			victims := slices.Clone(replicas)
			luck.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
			faults[luck.IntN(len(faults))](c, victims[:1+luck.IntN(len(victims))]...)
		}
		c.finish()
	}
	step("clean", func(t *testing.T) { rounds(t, (*crew).restart) })
	step("crashes", func(t *testing.T) { rounds(t, (*crew).restart, (*crew).killAndStart, (*crew).freezeFirst) })
}

// restart stops the replicas at once and cleanly, and starts them again. That excuses nothing in the crew's history.
func (c *crew) restart(leaving ...*replica) {
	t := c.t
	t.Helper()
	standstills := c.holdUp()
	stopped := time.Now()
	fleet(leaving).stop(t)
	timed(t, "a stop with leases and waiting workers", time.Since(stopped), stopLimit)
	for _, s := range standstills {
		s.demandDismissed(t, leaving)
	}
	if len(leaving) < len(c.fleet) {
		c.flow()
	}
	fleet(leaving).start(t)
	c.fleet.awaitEven(t, shards)
	for _, s := range standstills {
		s.resolve(t, leaving[0])
		s.cancel()
		c.delete(leaving[0], s.id)
	}
	c.flow()
}

func (c *crew) killAndStart(victims ...*replica) {
	c.t.Helper()
	c.crash(func() {
		for _, r := range victims {
			r.kill()
		}
	})
	if len(victims) < len(c.fleet) {
		c.fleet.awaitEven(c.t, shards)
		c.flow()
	}
	fleet(victims).start(c.t)
	c.fleet.awaitEven(c.t, shards)
	c.flow()
}

// freezeFirst wakes an owner that remembers leases which its successor has ended meanwhile.
func (c *crew) freezeFirst(victims ...*replica) {
	c.t.Helper()
	// What it had not saved is lost from the start. The thaw gives no further excuse.
	c.crash(func() { victims[0].freeze(c.t) })
	c.fleet.awaitEven(c.t, shards)
	c.flow()
	victims[0].thaw(c.t)
	c.fleet.awaitEven(c.t, shards)
	c.flow()
}

// A standstill is an ordered subscription whose first event is leased for hours, while a worker on each replica waits for
// the second. Unlike in a crew's subscriptions, nothing happens there that would save a forgotten change after all.
type standstill struct {
	id      string
	held    client.Message
	fate    string // as the trace tells it, with the end of the lease
	waiting fleet
	answers chan waitersAnswer
	cancel  context.CancelFunc // sends the workers away that still wait
}

type waitersAnswer struct {
	client.Received
	from *replica
	err  error
}

// holdUp returns a standstill for each shard.
func (c *crew) holdUp() (standstills []*standstill) {
	t, serving := c.t, c.fleet.serving()
	t.Helper()
	const source = "standstill"
	for n := range shards {
		s := &standstill{id: fmt.Sprint(source, "-", n), waiting: slices.Clone(serving), answers: make(chan waitersAnswer, len(serving))}
		serving[0].subscribe(t, "{name: %s, source: %s, protocol: PULL, delivery: {orderby: '*'}}", s.id, source)
		standstills = append(standstills, s)
	}
	serving[0].publish(t, resource.DefaultBus, numbered(source, 2, 0))
	for n, s := range standstills {
		s.begin(t, serving[n%len(serving)])
	}
	return standstills
}

func (s *standstill) begin(t *testing.T, r *replica) {
	t.Helper()
	first, err := r.Receive(t.Context(), s.id, client.ReceiveOptions{Max: 2, Wait: resource.MaxWait, Lease: time.Hour})
	check(t, err)
	check(t, expect(len(first.Messages) == 1, "%s leased %d events of one key", s.id, len(first.Messages)))
	s.held = first.Messages[0]
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(t.Context())
	for _, r := range s.waiting {
		go func(connection *client.Client) {
			received, err := connection.Receive(ctx, s.id, client.ReceiveOptions{Wait: resource.MaxWait})
			s.answers <- waitersAnswer{received, r, err}
		}(r.Client)
	}
	r.awaitStatus(t, s.id, "have its workers waiting", func(status resource.Status) bool { return status.Pull.Waiting == len(s.waiting) })
	s.extend(t, r)
}

func (s *standstill) extend(t *testing.T, r *replica) {
	t.Helper()
	extended, err := r.Extend(t.Context(), s.id, []string{s.held.Receipt}, resource.MaxLease)
	check(t, err)
	check(t, expect(len(extended.Succeeded) == 1, "%s did not extend a lease: %+v", s.id, extended))
	s.fate = s.traceHeld(t, r)
}

func (s *standstill) traceHeld(t *testing.T, r *replica) string {
	t.Helper()
	trace := eventually(t, func() (resource.Trace, error) {
		return r.Trace(t.Context(), resource.DefaultBus, s.held.Position, s.id, 1)
	})
	return trace.Subscriptions[0].Summary
}

func (s *standstill) nextAnswer(t *testing.T) waitersAnswer {
	t.Helper()
	await(t, func() error { return expect(len(s.answers) > 0, "no waiting worker of %s is answered", s.id) })
	a := <-s.answers
	s.waiting = slices.DeleteFunc(s.waiting, func(r *replica) bool { return r == a.from })
	return a
}

// demandDismissed demands an empty answer for the workers of replicas that have stopped, and none yet for the others. A
// stop that had waited for its workers would have cut them off in the end.
func (s *standstill) demandDismissed(t *testing.T, stopped fleet) {
	t.Helper()
	for range stopped {
		a := s.nextAnswer(t)
		check(t, expect(slices.Contains(stopped, a.from) && a.err == nil && len(a.Messages) == 0,
			"during a stop, a worker that waited for %s on %s got %d events and the error %v", s.id, a.from.name, len(a.Messages), a.err))
	}
}

// resolve demands that the lease is as it was, that its receipt works, and that a worker who has waited through the
// handovers then gets the next event.
func (s *standstill) resolve(t *testing.T, r *replica) {
	t.Helper()
	sameJSON(t, "the trace of a leased event", s.traceHeld(t, r), s.fate)
	acked, err := r.Ack(t.Context(), s.id, []string{s.held.Receipt})
	check(t, err)
	check(t, expect(len(acked.Succeeded) == 1, "%s has forgotten a lease: %+v", s.id, acked))
	var next waitersAnswer
	if len(s.waiting) > 0 {
		next = s.nextAnswer(t)
	} else {
		next.Received, next.err = r.Receive(t.Context(), s.id, client.ReceiveOptions{Wait: resource.MaxWait})
	}
	check(t, next.err)
	check(t, expect(len(next.Messages) == 1 && next.Messages[0].Position > s.held.Position && next.Messages[0].Attempt == 1,
		"%s should go on with the first attempt at its second event, and gave %+v", s.id, next.Messages))
}
