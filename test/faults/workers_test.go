//go:build unix && !race

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

const (
	workersPerSubscription = 3

	// usualLease is also how long the events of an answer that was lost stay away.
	usualLease = 3 * time.Second
	briefLease = 150 * time.Millisecond
	// requestLimit is longer than a replica waits for a shard to have an owner.
	requestLimit = 20 * time.Second
)

// A habit is what a worker does about one request for events.
type habit int

const (
	settles        habit = iota
	acksWithNext         // in its next request for events
	settlesTwice         // the second time on any replica, and in any way
	releases             // with a delay
	takesLong            // having extended the lease
	stalls               // until about the end of the lease, a little before or after
	vanishes             // and sends its receipt only when another worker has the event
	crashesWaiting       // and so may never see an answer that is on its way
)

// habits are drawn from this list. Most must end an event, or the keys of an ordered subscription would fall behind.
var habits = slices.Concat(
	slices.Repeat([]habit{settles, acksWithNext}, 6),
	[]habit{settlesTwice, settlesTwice, releases, takesLong, stalls, vanishes, vanishes, crashesWaiting},
)

// A crew is a feed, a pull subscription for each shard, and unreliable workers. They send each request to any replica,
// and note all that they see.
type crew struct {
	*feed
	queues []*queue

	stopWorking context.CancelFunc
	working     sync.WaitGroup
	clients     sync.Map // by URL

	crashes crashes
}

// A queue is one subscription of a crew. The feed's mu guards it.
type queue struct {
	id      string
	ordered bool
	leases  map[string][]*lease // by the event's id
	// stale has the leases that their workers have given up, by the event's id.
	stale map[string]*lease

	// lastEnded is when the newest event that a worker has ended was sent.
	lastEnded time.Time
	// These count the spent receipts that got a verdict, and so show that the workers have put the bus to the test.
	sentStale, sentTwice int
}

// startCrew returns once every subscription is being worked on.
func startCrew(t *testing.T, replicas ...*replica) *crew {
	t.Helper()
	c := &crew{}
	for n := range shards {
		q := &queue{id: fmt.Sprintf("%s-%d", path.Base(t.Name()), n), ordered: ordered(n), leases: map[string][]*lease{}, stale: map[string]*lease{}}
		order := ""
		if q.ordered {
			order = "orderby: subject, "
		}
		replicas[0].subscribe(t, "{name: %s, source: %q, protocol: PULL, delivery: {%sretry: {backoff: 10ms, maxbackoff: 50ms}}}", q.id, t.Name(), order)
		c.queues = append(c.queues, q)
	}
	// The workers' habits cost time, and on a busy machine an ordered subscription would not keep up with much more.
	c.feed = startFeed(t, replicas, byForm(40, 80))
	var ctx context.Context
	ctx, c.stopWorking = context.WithCancel(t.Context())
	for _, q := range c.queues {
		for n := range workersPerSubscription {
			c.working.Go(func() { worker{c, q, dice(t.Name(), q.id, n)}.run(ctx) })
		}
	}
	t.Cleanup(func() {
		c.working.Wait()
		for _, connection := range c.clients.Range {
			connection.(*client.Client).Close()
		}
	})
	c.flow()
	return c
}

// crash runs a fault after which the bus may have forgotten what it did last.
func (c *crew) crash(fault func()) {
	from := time.Now()
	fault()
	c.crashes = append(c.crashes, crash{from, time.Now()})
}

// flow waits until the workers of every subscription have ended an event that is sent from now on.
func (c *crew) flow() {
	c.t.Helper()
	c.awaitAccepted(byForm(10, 80))
	since := time.Now()
	c.awaitQueues("ended nothing new", func(q *queue) bool { return q.lastEnded.After(since) })
}

func (c *crew) awaitQueues(complaint string, ok func(*queue) bool) {
	c.t.Helper()
	for _, q := range c.queues {
		await(c.t, func() error {
			c.mu.Lock()
			defer c.mu.Unlock()
			return expect(ok(q), "the workers of %s have %s", q.id, complaint)
		})
	}
}

// finish lets the workers drain the subscriptions, and judges all that they have seen.
func (c *crew) finish() {
	c.t.Helper()
	c.awaitQueues("not sent both a stale and a doubled receipt", func(q *queue) bool { return q.sentStale > 0 && q.sentTwice > 0 })
	c.stop()
	r := c.fleet.serving()[0]
	for _, q := range c.queues {
		r.awaitStatus(c.t, q.id, "settle", settledAt(c.last))
	}
	c.stopWorking()
	c.working.Wait()
	for _, q := range c.queues {
		h := history{q.leases, c.crashes}
		check(c.t, h.checkLeases())
		c.checkNothingIsLost(r, q.id, h)
		if q.ordered {
			check(c.t, h.checkOrder(c.sent))
		}
		c.t.Logf("%s: %d events, %d of them ended twice; %d leases reached no worker; %d stale and %d doubled receipts were sent",
			q.id, len(q.leases), h.repeats(), h.unseen(), q.sentStale, q.sentTwice)
		c.delete(r, q.id)
	}
}

// checkNothingIsLost demands that a worker has ended every event, and that the bus counts each once.
func (c *crew) checkNothingIsLost(r *replica, id string, h history) {
	c.t.Helper()
	letters := c.checkDeadLetters(r, id)
	for _, sent := range c.sent {
		if leases := h.leases[sent.ID]; sent.accepted || len(leases) > 0 {
			_, ended := h.endedAt(sent.ID)
			check(c.t, expect(ended, "%s lost the event %s, which no worker has ended:%s", id, sent.ID, leases))
			check(c.t, expect(letters[sent.ID] == (sent.Type == poison), "%s has no dead letter for %s:%s", id, sent.ID, leases))
		}
	}
	r.awaitStatus(c.t, id, fmt.Sprintf("count %d events, %d of them dead letters", len(h.leases), len(letters)), func(s resource.Status) bool {
		return s.Lost == nil && s.Pull.Leased == 0 && s.Matched == uint64(len(h.leases)) &&
			s.DeadLetters == uint64(len(letters)) && s.Delivered == s.Matched-s.DeadLetters
	})
}

// A worker belongs to one goroutine.
type worker struct {
	*crew
	queue *queue
	luck  *rand.Rand
}

func (w worker) run(ctx context.Context) {
	var done []*lease
	for ctx.Err() == nil {
		habit := habits[w.luck.IntN(len(habits))]
		leases := w.receive(ctx, habit, done)
		done = nil
		for _, l := range leases {
			if habit == acksWithNext && endOf(l) == ack {
				done = append(done, l)
				continue
			}
			handler := worker{w.crew, w.queue, dice(w.luck.Uint64())}
			w.working.Go(func() { handler.handle(ctx, habit, l) })
		}
	}
}

func endOf(l *lease) verb {
	if l.Event.Type() == poison {
		return reject
	}
	return ack
}

func (w worker) handle(ctx context.Context, habit habit, l *lease) {
	if earlier := w.takeStale(l); earlier != nil {
		w.settleInVain(ctx, earlier, &w.queue.sentStale)
	}
	switch habit {
	case settlesTwice:
		if w.settle(ctx, l, endOf(l), 0) == succeeded {
			w.settleInVain(ctx, l, &w.queue.sentTwice)
		}
	case releases:
		w.settle(ctx, l, release, w.upTo(200*time.Millisecond))
		w.giveUp(l)
	case takesLong:
		w.settle(ctx, l, extend, usualLease)
		time.Sleep(w.upTo(4 * briefLease))
		w.settle(ctx, l, endOf(l), 0)
	case stalls:
		time.Sleep(briefLease/2 + w.upTo(briefLease))
		w.settle(ctx, l, endOf(l), 0)
	case vanishes, crashesWaiting:
		w.giveUp(l)
	default:
		w.settle(ctx, l, endOf(l), 0)
	}
}

func (w worker) upTo(most time.Duration) time.Duration {
	return time.Duration(w.luck.Int64N(int64(most))).Truncate(time.Millisecond)
}

// giveUp leaves a receipt to the event's next holder, who sends it at the worst time: while its own lease runs.
func (w worker) giveUp(l *lease) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue.stale[l.Event.ID()] = l
}

func (w worker) takeStale(l *lease) *lease {
	w.mu.Lock()
	defer w.mu.Unlock()
	earlier := w.queue.stale[l.Event.ID()]
	delete(w.queue.stale, l.Event.ID())
	return earlier
}

// settleInVain sends a receipt that should no longer work. Since a crash may have revived it, it asks for nothing
// that would be wrong for the event.
func (w worker) settleInVain(ctx context.Context, l *lease, count *int) {
	if w.settle(ctx, l, []verb{endOf(l), release, extend}[w.luck.IntN(3)], resource.MinLease) != unknown {
		w.mu.Lock()
		defer w.mu.Unlock()
		*count++
	}
}

// anyReplica waits for one to be in service. It returns nil if ctx ends first.
func (w worker) anyReplica(ctx context.Context) *client.Client {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if url := w.fleet[w.luck.IntN(len(w.fleet))].inService.Load(); url != nil {
			connection, _ := w.clients.LoadOrStore(*url, must(client.New(client.Config{URL: *url, RetryFor: client.NoRetries})))
			return connection.(*client.Client)
		}
	}
	return nil
}

// receive first acknowledges the leases that are done.
func (w worker) receive(ctx context.Context, habit habit, done []*lease) (leases []*lease) {
	r := w.anyReplica(ctx)
	if r == nil {
		return nil
	}
	options, limit := client.ReceiveOptions{Max: 1 + w.luck.IntN(5), Wait: w.upTo(time.Second), Lease: briefLease}, requestLimit
	switch {
	case habit == crashesWaiting && len(done) == 0:
		limit = w.upTo(50 * time.Millisecond)
	case habit == settles, habit == acksWithNext, habit == settlesTwice, habit == releases:
		options.Lease = usualLease
	}
	for _, l := range done {
		options.Ack = append(options.Ack, l.Receipt)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	asked := time.Now()
	answer, err := r.Receive(ctx, w.queue.id, options)
	received := time.Now()
	for _, l := range done {
		w.note(l, settlement{verb: ack, sent: asked, answered: received, verdict: verdictOn(l, answer.Failed, err)})
	}
	if err != nil {
		w.backOff(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range answer.Messages {
		sent := w.sent[m.Event.ID()]
		if sent == nil || sent.cloudEvent != plain(m.Event) || len(answer.Messages) > options.Max || answer.Lease != options.Lease {
			w.t.Errorf("%s answered %+v with %d events for %s, one of them %s", w.queue.id, options, len(answer.Messages), answer.Lease, m.Event.AppendJSON(nil))
			continue
		}
		l := &lease{Message: m, length: answer.Lease, earliest: slices.MaxFunc([]time.Time{asked, sent.at}, time.Time.Compare), received: received}
		leases, w.queue.leases[sent.ID] = append(leases, l), append(w.queue.leases[sent.ID], l)
	}
	return leases
}

// settle asks until it has an answer.
func (w worker) settle(ctx context.Context, l *lease, v verb, after time.Duration) verdict {
	for r := w.anyReplica(ctx); r != nil; r = w.anyReplica(ctx) {
		s := settlement{verb: v, after: after, sent: time.Now()}
		answer, err := w.send(r, l.Receipt, s)
		s.answered, s.verdict = time.Now(), verdictOn(l, answer.Failed, err)
		if lost, ok := errors.AsType[*client.NoAnswerError](err); !ok || !lost.Unsent {
			w.note(l, s)
		}
		if err == nil {
			return s.verdict
		}
		w.backOff(err)
	}
	return unknown
}

// send outlasts the end of the work, so that the last settlements have their verdicts.
func (w worker) send(r *client.Client, receipt string, s settlement) (resource.Settlement, error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), requestLimit)
	defer cancel()
	id, receipts := w.queue.id, []string{receipt}
	switch s.verb {
	case reject:
		return r.Reject(ctx, id, receipts, poison)
	case release:
		return r.Release(ctx, id, receipts, client.ReleaseOptions{Delay: &s.after})
	case extend:
		return r.Extend(ctx, id, receipts, s.after)
	}
	return r.Ack(ctx, id, receipts)
}

func verdictOn(l *lease, refused []resource.FailedReceipt, err error) verdict {
	switch {
	case err != nil:
		return unknown
	case slices.ContainsFunc(refused, func(f resource.FailedReceipt) bool { return f.Receipt == l.Receipt }):
		return failed
	}
	return succeeded
}

func (w worker) note(l *lease, s settlement) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l.settlements = append(l.settlements, s)
	if at := w.sent[l.Event.ID()].at; s.verb.final() && s.verdict == succeeded && at.After(w.queue.lastEnded) {
		w.queue.lastEnded = at
	}
}

// backOff fails the test unless the error is one that a worker has to expect while replicas come and go.
func (w worker) backOff(err error) {
	_, lost := errors.AsType[*client.NoAnswerError](err)
	problem, refused := errors.AsType[*client.Problem](err)
	unavailable := refused && problem.Status == http.StatusServiceUnavailable && problem.RetryAfter > 0
	if !lost && !unavailable && !errors.Is(err, context.Canceled) {
		w.t.Errorf("a worker of %s was told: %v", w.queue.id, err)
	}
	time.Sleep(10 * time.Millisecond)
}
