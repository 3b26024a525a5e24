package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func (r *rig) subscribeWorkers(name string, lines ...string) {
	r.t.Helper()
	spec := must(subscription.Parse([]byte("protocol: PULL\nname: " + name + "\n" + strings.Join(lines, "\n"))))(r.t)
	must(r.CreateSubscription(r.ctx, spec))(r.t)
}

// A leased is a message as a worker keeps it.
type leased struct {
	receipt, id, event string
	attempt            int
}

func (r *rig) tryReceive(ctx context.Context, name string, want pull.Want) (all []leased, err error) {
	queue, err := r.Queue(r.ctx, name)
	if err != nil {
		return nil, err
	}
	handout, err := queue.Receive(ctx, want)
	defer handout.Release()
	for _, m := range handout.Messages {
		all = append(all, leased{string(pull.AppendReceipt(nil, m.Receipt)), gjson.GetBytes(m.Event, "id").Str, string(m.Event), m.Attempt})
	}
	return all, err
}

func (r *rig) receive(name string, count int, wait time.Duration) []leased {
	r.t.Helper()
	return must(r.tryReceive(r.ctx, name, pull.Want{Max: count, Wait: wait}))(r.t)
}

func (r *rig) tryAck(name string, messages ...leased) error {
	s := pull.Settlement{Action: pull.Ack}
	for _, m := range messages {
		s.Receipts = append(s.Receipts, m.receipt)
	}
	queue, err := r.Queue(r.ctx, name)
	if err != nil {
		return err
	}
	result, err := queue.Settle(r.ctx, s)
	if err == nil && len(result.Failed) > 0 {
		err = fmt.Errorf("receipts failed: %v", result.Failed)
	}
	return err
}

func (r *rig) awaitWorkers(name string, count int) {
	r.t.Helper()
	r.awaitStatus(name, "its workers", func(s resource.Status) bool { return s.Pull.Waiting == count })
}

// ownerAndOther returns two replicas, of which the first runs the only shard.
func ownerAndOther(t *testing.T) (owner, other *rig) {
	owner = newRig(t, onNATS)
	other = owner.replica()
	equal(t, "the other's shards", len(other.userShards()), 0)
	return owner, other
}

func TestAWorkerThatDoesNotWaitGetsAStoredBacklog(t *testing.T) {
	r := newRig(t)
	r.subscribeWorkers("s")
	var want, got []string
	for range 3 {
		want = append(want, idsOf(r.publish(r.events(1000, "t", "")...))...)
	}
	r.awaitStatus("s", "the matches", func(s resource.Status) bool { return s.Backlog == 3000 })
	r.await("the chunks to be stored", func() bool {
		backlog, _, err := r.config.Store.Usage(r.ctx)
		return err == nil && backlog.Messages >= 5
	})
	r.restart()
	for len(got) < len(want) {
		messages := r.receive("s", 1000, 0)
		equal(t, "messages", len(messages), 1000)
		equal(t, "messages beyond the concurrency", len(r.receive("s", 1, 0)), 0)
		check(t, r.tryAck("s", messages...))
		for _, m := range messages {
			got = append(got, m.id)
		}
	}
	equalIDs(t, "events", got, want)
}

func TestWorkersGetWhatTheTransformerMakes(t *testing.T) {
	r := newRig(t)
	r.subscribeWorkers("s", `transformer: {jq: 'if .data.n == 0 then empty elif .data.n == 1 then error("no") else .data.twice = .data.n * 2 end'}`)
	for _, n := range []int{0, 0, 1, 21} {
		r.publish(r.event("t", fmt.Sprintf(`"data": {"n": %d}`, n)))
	}
	messages := r.receive("s", 1, patience)
	equal(t, "data", gjson.Get(messages[0].event, "data.twice").Int(), 42)
	check(t, r.tryAck("s", messages...))
	status := r.settled("s")
	equal(t, "counts", [3]uint64{status.Dropped, status.DeadLettered, status.Delivered}, [3]uint64{2, 1, 1})
}

func TestALeaseCannotHoldAFullLog(t *testing.T) {
	r := newRig(t)
	_, _, err := r.PutBus(r.ctx, "small", resource.BusSettings{MaxBytes: 16 << 20})
	check(t, err)
	r.subscribeWorkers("s", "bus: small", "types: [mine]", "delivery: {timeout: 12h}")
	id := r.publishTo("small", r.event("mine", ""))[0].ID
	held := r.receive("s", 1, patience)
	for range 50 {
		r.publishTo("small", r.event("other", `"data": "`+strings.Repeat("x", 500_000)+`"`))
	}
	r.settled("s")
	equalIDs(t, "dead letters", r.deadIDs("s"), []string{id})
	equal(t, "the receipt is stale", r.tryAck("s", held...) != nil, true)
}

func TestAnotherReplicaServesWorkersAsTheOwnerDoes(t *testing.T) {
	owner, other := ownerAndOther(t)
	owner.subscribeWorkers("s")
	owner.subscribe("hook")
	// Each is larger than a message between replicas, and has white space that JSON would not keep.
	data := `[1,  "` + strings.Repeat("x", 900_000) + `"]`
	owner.publish(owner.events(3, "t", `"data": `+data)...)
	owner.awaitStatus("s", "the matches", func(s resource.Status) bool { return s.Backlog == 3 })
	messages := other.receive("s", 10, 0)
	equal(t, "messages", len(messages), 3)
	equal(t, "the data is whole", gjson.Get(messages[2].event, "data").Raw == data, true)
	check(t, other.tryAck("s", messages...))
	equal(t, "messages after the last", len(other.receive("s", 10, 0)), 0)
	_, err := other.tryReceive(other.ctx, "hook", pull.Want{Max: 1})
	refused(t, err, ErrConflict)
	refused(t, other.tryAck("hook", messages...), ErrConflict)

	// The owner does not know that this worker has gone until it has events for it.
	ctx, leave := context.WithCancel(other.ctx)
	var worker sync.WaitGroup
	worker.Go(func() {
		messages, err = other.tryReceive(ctx, "s", pull.Want{Max: 1, Wait: patience, Lease: time.Hour})
	})
	other.awaitWorkers("s", 1)
	leave()
	worker.Wait()
	check(t, err)
	equal(t, "messages for a worker that has gone", len(messages), 0)
	owner.publish(owner.event("t", ""))
	equal(t, "the next worker's attempt", other.receive("s", 1, patience)[0].attempt, 1)
	for _, r := range []*rig{owner, other} {
		r.await("the memory of the answers to be free", func() bool { used, _ := r.dispatcher.Memory.Usage(); return used == 0 })
	}
}

func TestLeasesAndWaitsOutlastAHandover(t *testing.T) {
	owner, other := ownerAndOther(t)
	owner.subscribeWorkers("s", "delivery: {timeout: 12h, orderby: '*'}")
	ids := idsOf(owner.publish(owner.events(2, "t", "")...))
	first := other.receive("s", 2, patience)
	var second []leased
	var err error
	var worker sync.WaitGroup
	worker.Go(func() { second, err = other.tryReceive(other.ctx, "s", pull.Want{Max: 2, Wait: patience}) })
	other.awaitWorkers("s", 1)
	check(t, owner.stop())
	check(t, other.tryAck("s", first...))
	worker.Wait()
	check(t, err)
	equal(t, "messages", len(first)+len(second), 2)
	equalIDs(t, "events", []string{first[0].id, second[0].id}, ids)
}

func TestWorkersGetEachEventOnceAndInOrderWhileShardsMove(t *testing.T) {
	first := newRig(t, onNATS, func(r *rig) { r.config.Shards = 4 })
	second := first.replica()
	const subscriptions = 6
	var mu sync.Mutex
	got := map[string][]string{}
	for i := range subscriptions {
		name := fmt.Sprint("s", i)
		first.subscribeWorkers(name, "delivery: {timeout: 12h, orderby: subject}")
		for _, r := range []*rig{first, second} {
			r.repeat(func() {
				messages, err := r.tryReceive(r.ctx, name, pull.Want{Max: 3, Wait: 100 * time.Millisecond})
				mu.Lock()
				for _, m := range messages {
					got[name] = append(got[name], m.id)
				}
				mu.Unlock()
				if err == nil {
					err = r.tryAck(name, messages...)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
	}
	var want []string
	publish := func() {
		for range 30 {
			want = append(want, idsOf(second.publish(first.keyedEvent()))...)
		}
	}
	for range 2 {
		publish()
		third := first.replica()
		third.await("a shard", func() bool { return len(third.userShards()) > 0 })
		publish()
		check(t, third.stop())
	}
	for i := range subscriptions {
		name := fmt.Sprint("s", i)
		first.settled(name)
		mu.Lock()
		its := slices.Clone(got[name])
		mu.Unlock()
		equalIDs(t, name, byKey(its), byKey(want))
	}
}

func TestWorkersReachTheirLeasesWhileNATSIsAway(t *testing.T) {
	server := newNATSServer(t)
	r := newRig(t, func(r *rig) {
		r.store = store.Config{URL: server.ClientURL(), MaxBytes: 1 << 30, Logger: r.config.Logger}
	})
	r.subscribeWorkers("s")
	r.publish(r.event("t", ""))
	messages := r.receive("s", 1, patience)
	server.Shutdown()
	server.WaitForShutdown()
	check(t, r.tryAck("s", messages...))
}

func TestAStopWaitsForAnAnswerThatMayComeBack(t *testing.T) {
	r := newRig(t)
	r.subscribeWorkers("s", "delivery: {timeout: 12h}")
	r.publish(r.event("t", ""), r.event("t", ""))
	sub, queue := r.catalog.KnownSubscription("s"), must(r.Queue(r.ctx, "s"))(t)
	handout := must(r.registry.shard(sub.Shard).Receive(r.ctx, sub.UID, pull.Want{Max: 1, Wait: patience, Forwarded: true}))(t)
	stopped := make(chan error)
	go func() { stopped <- r.stop() }()
	r.await("the stop to begin", func() bool { return r.Ready() != nil })
	// Without the answer, the shard would have turned workers away before these were through.
	for range 20 {
		other := must(queue.Receive(r.ctx, pull.Want{Max: 1, Wait: patience}))(t)
		equal(t, "the events for another worker meanwhile", len(other.Messages), 1)
		equal(t, "the events for a third", len(must(queue.Receive(r.ctx, pull.Want{Max: 1, Wait: time.Millisecond}))(t).Messages), 0)
		queue.Return(other.Messages)
		other.Release()
	}
	queue.Return(handout.Messages)
	handout.Release()
	check(t, <-stopped)
	r.start()
	equal(t, "the attempt after the restart", r.receive("s", 1, patience)[0].attempt, 1)
}
