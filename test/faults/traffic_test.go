//go:build unix && !race

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

const (
	producers       = 8
	keysPerProducer = 4
	// subscriptions is enough for every shard to have some. Every second one is ordered.
	subscriptions = 8
	concurrency   = 8
)

// traffic is a feed, subscriptions that take all its events, and a flaky sink.
type traffic struct {
	*feed
	sink *sink
	ids  []string // of the subscriptions
}

// A feed is seeded producers, and what they know of their events. Those have the test's name as their source.
type feed struct {
	t     *testing.T
	fleet fleet
	http  *http.Client

	stopProducing context.CancelFunc
	producing     sync.WaitGroup

	mu       sync.Mutex
	sent     map[string]*record // by id
	accepted int
	last     resource.Position
}

// A record is what the producer knows of an event.
type record struct {
	cloudEvent
	number   int // grows within its key
	at       time.Time
	accepted bool // one that was not may still have been stored
}

// startTraffic returns once every subscription delivers.
func startTraffic(t *testing.T, replicas ...*replica) *traffic {
	t.Helper()
	tr := &traffic{sink: newSink(t)}
	tr.sink.flaky = true
	for n := range subscriptions {
		id, order := fmt.Sprintf("%s-%d", path.Base(t.Name()), n), ""
		if ordered(n) {
			order = "orderby: subject, "
		}
		fleet(replicas).serving()[0].subscribe(t, "{name: %s, source: %q, sink: %q, delivery: {%sconcurrency: %d, timeout: 1m, retry: {backoff: 10ms, maxbackoff: 200ms}}}",
			id, t.Name(), tr.sink.url+id, order, concurrency)
		tr.ids = append(tr.ids, id)
	}
	tr.feed = startFeed(t, replicas, byForm(40, 200))
	tr.flow()
	return tr
}

func startFeed(t *testing.T, replicas fleet, perSecond int) *feed {
	f := &feed{t: t, fleet: replicas, sent: map[string]*record{}}
	f.http = &http.Client{Timeout: 8 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: producers}}
	var ctx context.Context
	ctx, f.stopProducing = context.WithCancel(t.Context())
	for n := range producers {
		f.producing.Go(func() { f.produce(ctx, n, producers*time.Second/time.Duration(perSecond)) })
	}
	t.Cleanup(f.producing.Wait)
	return f
}

func (f *feed) stop() {
	f.stopProducing()
	f.producing.Wait()
	f.http.CloseIdleConnections()
}

func ordered(subscription int) bool { return subscription%2 == 0 }

// produce sends one event at a time, so that those of a key are accepted in order. It sends none twice, so every
// repeat at the sink is the bus's.
func (f *feed) produce(ctx context.Context, producer int, interval time.Duration) {
	luck := dice(f.t.Name(), producer)
	pace := time.NewTicker(interval)
	defer pace.Stop()
	for number := 0; ctx.Err() == nil; number++ {
		<-pace.C
		r := &record{number: number, at: time.Now(), cloudEvent: cloudEvent{
			SpecVersion: "1.0", ID: fmt.Sprintf("%d-%d", producer, number), Source: f.t.Name(), Type: "plain",
			Subject: fmt.Sprintf("%d.%d", producer, luck.IntN(keysPerProducer)),
			Data:    strings.Repeat(fmt.Sprintf("%016x", luck.Uint64()), 1+luck.IntN(100)),
		}}
		if luck.IntN(50) == 0 {
			r.Type = poison
		}
		if url := f.fleet[luck.IntN(len(f.fleet))].inService.Load(); url != nil {
			f.publish(*url, r)
		}
	}
}

func (f *feed) publish(url string, r *record) {
	f.mu.Lock()
	f.sent[r.ID] = r
	f.mu.Unlock()
	response, err := f.http.Post(url+"/events", "application/cloudevents+json", bytes.NewReader(must(json.Marshal(r.cloudEvent))))
	if err != nil {
		return
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // the status is the promise, whether or not the rest arrives
	if response.StatusCode != http.StatusAccepted {
		if !backsOff(response) {
			f.t.Errorf("an event was answered with %s: %s", response.Status, body)
		}
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	r.accepted = true
	f.accepted++
	var answer resource.Accepted
	if json.Unmarshal(body, &answer) == nil {
		f.last = max(f.last, answer.Events[0].Position)
	}
}

// backsOff reports whether a refusal tells the producer to come back later.
func backsOff(r *http.Response) bool {
	return (r.StatusCode == http.StatusServiceUnavailable || r.StatusCode == http.StatusTooManyRequests) && r.Header.Get("Retry-After") != ""
}

// awaitAccepted waits until n more events are accepted.
func (f *feed) awaitAccepted(n int) {
	f.t.Helper()
	count := func() int {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.accepted
	}
	goal := count() + n
	await(f.t, func() error { return expect(count() >= goal, "no events are accepted") })
}

// flow lets the bus work for a while.
func (tr *traffic) flow() {
	tr.t.Helper()
	tr.awaitAccepted(byForm(10, 300) + dice(tr.t.Name(), len(tr.sink.received(tr.ids[0]))).IntN(10))
	tr.recovery(time.Now())
}

// recovery waits until every subscription has delivered an event that was sent after since, and returns how long
// after since the last one did.
func (tr *traffic) recovery(since time.Time) (took time.Duration) {
	tr.t.Helper()
	for _, id := range tr.ids {
		await(tr.t, func() error {
			tr.mu.Lock()
			defer tr.mu.Unlock()
			arrivals := tr.sink.received(id)
			from, _ := slices.BinarySearchFunc(arrivals, since, func(a arrival, t time.Time) int { return a.at.Compare(t) })
			for _, a := range arrivals[from:] {
				if r := tr.sent[a.ID]; r != nil && r.at.After(since) {
					took = max(took, a.at.Sub(since))
					return nil
				}
			}
			return fmt.Errorf("%s delivers nothing new", id)
		})
	}
	return took
}

// owner returns the replica that last delivered for a subscription.
func (tr *traffic) owner(subscription string) *replica {
	arrivals := tr.sink.received(subscription)
	return tr.fleet.named(arrivals[len(arrivals)-1].sender)
}

// settle stops the producers, and waits until every subscription has dealt with every accepted event.
func (tr *traffic) settle() {
	tr.t.Helper()
	tr.stop()
	for _, id := range tr.ids {
		tr.fleet.serving()[0].awaitStatus(tr.t, id, "settle", settledAt(tr.last))
	}
}

func settledAt(last resource.Position) func(resource.Status) bool {
	return func(s resource.Status) bool { return s.Position >= last && s.Lag == 0 && s.Backlog == 0 }
}

// finish checks that accepted = delivered + dead-lettered and the order per key, and returns the number of duplicates.
func (tr *traffic) finish() (duplicates int) {
	tr.t.Helper()
	tr.settle()
	r := tr.fleet.serving()[0]
	delivered, dead := 0, 0
	for n, id := range tr.ids {
		first, repeats := tr.checkArrivals(id, ordered(n))
		letters := tr.checkDeadLetters(r, id)
		for _, sent := range tr.sent {
			if _, arrived := first[sent.ID]; sent.accepted && !arrived && !letters[sent.ID] {
				tr.t.Fatalf("%s lost the accepted event %s", id, sent.ID)
			}
		}
		r.awaitStatus(tr.t, id, fmt.Sprintf("count %d deliveries and %d dead letters", len(first), len(letters)), func(s resource.Status) bool {
			return s.Lost == nil && s.Delivered == uint64(len(first)) && s.DeadLetters == uint64(len(letters)) && s.Matched == s.Delivered+s.DeadLetters
		})
		delivered, dead, duplicates = delivered+len(first), dead+len(letters), duplicates+repeats
		tr.delete(r, id)
	}
	tr.t.Logf("accepted %d of %d events; %d subscriptions delivered %d, dead-lettered %d, lost 0, and repeated %d",
		tr.accepted, len(tr.sent), len(tr.ids), delivered, dead, duplicates)
	return duplicates
}

// delete asks again after a 503, since a server that has just come back can cause one more election.
func (f *feed) delete(r *replica, id string) {
	f.t.Helper()
	_, err := r.DeleteSubscription(f.t.Context(), id, 0)
	if client.HasStatus(err, http.StatusServiceUnavailable) {
		await(f.t, func() error {
			_, err := r.DeleteSubscription(f.t.Context(), id, 0)
			return expect(err == nil || client.HasStatus(err, http.StatusNotFound), "deleting %s: %v", id, err)
		})
		return
	}
	check(f.t, err)
}

// finishExactlyOnce is finish for faults that give no excuse for a repeat.
func (tr *traffic) finishExactlyOnce() {
	tr.t.Helper()
	if duplicates := tr.finish(); duplicates > 0 {
		tr.t.Errorf("%d deliveries were repeated", duplicates)
	}
}

// checkArrivals judges the order by each event's first arrival: a repeat after a crash is a duplicate, not disorder.
func (tr *traffic) checkArrivals(id string, ordered bool) (first map[string]arrival, repeats int) {
	tr.t.Helper()
	first, latest := map[string]arrival{}, map[string]int{}
	for _, a := range tr.sink.received(id) {
		sent := tr.sent[a.ID]
		if sent == nil || sent.cloudEvent != a.cloudEvent {
			tr.t.Fatalf("%s delivered what was not sent: %s", id, a.body)
		}
		if earlier, seen := first[a.ID]; seen {
			repeats++
			check(tr.t, expect(earlier.header.Get("Webhook-Id") == a.header.Get("Webhook-Id"), "%s repeated %s under another webhook-id", id, a.ID))
			continue
		}
		first[a.ID] = a
		if ordered && sent.accepted {
			check(tr.t, expect(sent.number >= latest[a.Subject], "%s delivered %s after number %d of the same key", id, a.ID, latest[a.Subject]))
			latest[a.Subject] = sent.number
		}
	}
	return first, repeats
}

func (f *feed) checkDeadLetters(r *replica, id string) map[string]bool {
	f.t.Helper()
	letters := map[string]bool{}
	for _, letter := range r.deadLetters(f.t, id) {
		e := plain(letter.Event)
		sent := f.sent[e.ID]
		check(f.t, expect(sent != nil && sent.cloudEvent == e && e.Type == poison && !letters[e.ID],
			"%s has a wrong or doubled dead letter for %s: %s", id, e.ID, letter.Reason))
		letters[e.ID] = true
	}
	return letters
}

func plain(stored json.Marshaler) (e cloudEvent) {
	_ = json.Unmarshal(must(stored.MarshalJSON()), &e) // what does not fit fails the comparison
	return e
}
