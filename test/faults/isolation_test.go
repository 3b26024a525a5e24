//go:build unix && !race

package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// A stallingSink counts the requests to each path. It never answers those that its rule picks.
type stallingSink struct {
	url string

	mu             sync.Mutex
	open, answered map[string]int
}

func newStallingSink(t *testing.T, stalls func(path string, e cloudEvent) bool) *stallingSink {
	s := &stallingSink{open: map[string]int{}, answered: map[string]int{}}
	count := func(counts map[string]int, path string, change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		counts[path] += change
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var e cloudEvent
		body, _ := io.ReadAll(r.Body)
		path := r.URL.Path[1:]
		if json.Unmarshal(body, &e) == nil && !stalls(path, e) {
			count(s.answered, path, 1)
			return
		}
		count(s.open, path, 1)
		<-r.Context().Done()
		count(s.open, path, -1)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/"
	return s
}

func (s *stallingSink) await(t *testing.T, counts map[string]int, path string, n int) {
	t.Helper()
	await(t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return expect(counts[path] >= n, "%s has %d such requests, want %d", path, counts[path], n)
	})
}

// startWithSockets runs a bus whose file limit gives it so many sockets for sinks.
func startWithSockets(t *testing.T, sockets int) *replica {
	node := newReplica(t, "bus", "--data-dir", t.TempDir(), "--sync", "interval", "--max-store", "1GiB")
	node.wrapper = []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, sockets*10/3), "sh"}
	node.start(t)
	return node
}

func typed(kind string, events []cloudEvent) []cloudEvent {
	for n := range events {
		events[n].Type = kind
	}
	return events
}

// The timeouts of these tests are longer than their patience, so what arrives has not waited for one.

func TestSinksThatHoldTheirSocketsLeaveAnotherItsConcurrency(t *testing.T) {
	begin(t)
	sink := newStallingSink(t, func(_ string, e cloudEvent) bool { return e.Source != "warm" })
	node := startWithSockets(t, 600)
	for range 2 {
		node.subscribe(t, "{types: [hog], sink: %q, delivery: {concurrency: 1000, timeout: 5m}}", sink.url+"hog")
	}
	node.subscribe(t, "{types: [other], sink: %q, delivery: {concurrency: 16, timeout: 5m}}", sink.url+"other")
	// All three have answered alike, so nothing but their shares tells them apart.
	node.publish(t, resource.DefaultBus, append(typed("hog", numbered("warm", 1, 0)), typed("other", numbered("warm", 1, 0))...))
	sink.await(t, sink.answered, "hog", 2)
	sink.await(t, sink.answered, "other", 1)

	node.publish(t, resource.DefaultBus, typed("hog", numbered("held", 2000, 0)))
	await(t, func() error {
		return expect(node.metric(t, `eventbus_shared_waiting{resource="sockets"}`) == 2, "both should wait for sockets")
	})
	node.publish(t, resource.DefaultBus, typed("other", numbered("held", 100, 0)))
	sink.await(t, sink.open, "other", 8)
}

func TestOneTimeoutDoesNotPutASinkBehindThoseThatHang(t *testing.T) {
	begin(t)
	hanging := byForm(60, 3000)
	sink := newStallingSink(t, func(path string, e cloudEvent) bool { return path == "hanging" || e.Source == "unlucky" })
	node := startWithSockets(t, hanging)
	const spec = "{name: h%d, types: [hang], sink: %q, delivery: {timeout: %s, retry: {backoff: 100ms, maxbackoff: 100ms}}}"
	for n := range hanging {
		node.subscribe(t, spec, n, sink.url+"hanging", "300ms")
	}
	node.publish(t, resource.DefaultBus, typed("hang", numbered("hang", 1, 0)))
	for n := range hanging {
		node.awaitStatus(t, fmt.Sprint("h", n), "time out twice", func(s resource.Status) bool { return s.Failures >= 2 })
	}
	for n := range hanging {
		_, err := node.UpdateSubscriptionJSON(t.Context(), fmt.Sprint("h", n), fmt.Appendf(nil, spec, n, sink.url+"hanging", "5m"), 0)
		check(t, err)
	}
	sink.await(t, sink.open, "hanging", hanging/2)

	node.subscribe(t, "{name: healthy, types: [plain], sink: %q, delivery: {timeout: 1s, retry: {attempts: 1}}}", sink.url+"healthy")
	node.publish(t, resource.DefaultBus, numbered("first", 1, 0))
	sink.await(t, sink.answered, "healthy", 1)
	node.publish(t, resource.DefaultBus, numbered("unlucky", 1, 0))
	node.awaitStatus(t, "healthy", "time out", func(s resource.Status) bool { return s.DeadLettered > 0 })
	began := time.Now()
	node.publish(t, resource.DefaultBus, numbered("next", 1, 0))
	sink.await(t, sink.answered, "healthy", 2)
	timed(t, "the next event", time.Since(began), time.Second)
}

// produce publishes batches of 1 KiB events at a rate, and demands that none is refused. It goes on until it has made
// at least so many and done is closed, and returns how many it made. The types go round through so many kinds.
func (r *replica) produce(t *testing.T, bus string, rate, least, kinds int, done <-chan struct{}) (made int) {
	t.Helper()
	const batch = 20
	ended := func() bool {
		select {
		case <-done:
			return true
		default:
			return done == nil
		}
	}
	pace := time.NewTicker(time.Second * batch / time.Duration(rate))
	defer pace.Stop()
	for ; made < least || !ended(); made += batch {
		<-pace.C
		events := numbered(fmt.Sprint("p", made), batch, 1000)
		for n := range events {
			events[n].Type = fmt.Sprint("k", (made+n)%kinds)
		}
		r.publish(t, bus, events)
	}
	return made
}

func (r *replica) putBus(t *testing.T, name string, maxBytes int64) {
	t.Helper()
	_, err := r.PutBus(t.Context(), name, resource.BusSettings{MaxBytes: maxBytes})
	check(t, err)
}

func TestBackfillsOnAFullLogRefuseNoEvent(t *testing.T) {
	begin(t)
	subscriptions, size := byForm(100, 2000), byForm(4<<20, 64<<20)
	sink := newStallingSink(t, func(string, cloudEvent) bool { return false })
	node := startNode(t, t.TempDir(), "--max-store", "1GiB")
	node.putBus(t, "full", int64(size))
	node.produce(t, "full", 20_000, size/1000, subscriptions, nil)

	made := make(chan struct{})
	go func() {
		defer close(made)
		for n := range subscriptions {
			spec := fmt.Appendf(nil, "{name: s%d, bus: full, start: earliest, types: [k%[1]d], sink: %q}", n, sink.url+"all")
			if _, err := node.CreateSubscriptionJSON(t.Context(), spec); err != nil {
				t.Error(err)
			}
		}
	}()
	defer func() { <-made }()
	live := node.produce(t, "full", 2000, size/2000, subscriptions, made)
	var dead uint64
	for n := range subscriptions {
		s := node.awaitStatus(t, fmt.Sprint("s", n), "catch up", func(s resource.Status) bool { return s.Lag == 0 && s.Backlog == 0 })
		// The log always holds more than half of its maxbytes.
		check(t, expect(s.Lost == nil && int(s.Matched) >= size/2200/subscriptions, "the status is %+v", s))
		dead += s.DeadLettered
	}
	t.Logf("%d events were accepted meanwhile, and %d of the oldest matches became dead letters", live, dead)
}

// No sink keeps up with so many matches, so the log turns over only as fast as they are found and evicted. That may
// slow the producer down.
func TestBackfillsThatMatchEverythingRefuseNoEvent(t *testing.T) {
	begin(t)
	subscriptions, size := byForm(50, 2000), byForm(4<<20, 64<<20)
	sink := newStallingSink(t, func(string, cloudEvent) bool { return true })
	node := startNode(t, t.TempDir(), "--max-store", "2GiB")
	node.putBus(t, "full", int64(size))
	node.produce(t, "full", 20_000, size/1000, 1, nil)

	made := make(chan struct{})
	go func() {
		defer close(made)
		for n := range subscriptions {
			spec := fmt.Appendf(nil, "{name: s%d, bus: full, start: earliest, sink: %q, delivery: {concurrency: 1, timeout: 5m}}", n, sink.url+"all")
			if _, err := node.CreateSubscriptionJSON(t.Context(), spec); err != nil {
				t.Error(err)
			}
		}
	}()
	defer func() { <-made }()
	began := time.Now()
	live := node.produce(t, "full", 2000, size/1000, 1, made)
	t.Logf("%d events were accepted in %v", live, time.Since(began))
	for n := range subscriptions {
		s := node.status(t, fmt.Sprint("s", n))
		check(t, expect(s.Lost == nil && s.Matched == s.Backlog+s.DeadLettered, "the status is %+v", s))
	}
}

func TestADelayedEventOutlivesTheLog(t *testing.T) {
	begin(t)
	sink := newSink(t)
	node := startNode(t, t.TempDir(), "--max-store", "1GiB", "--shards", "2")
	node.putBus(t, resource.DefaultBus, 1<<20)
	names := []string{"a", "b", "c", "d"}
	for _, name := range names {
		node.subscribe(t, "{name: %s, types: [plain], sink: %q}", name, sink.url+name)
	}
	due := time.Now().Add(byForm(5*time.Second, 15*time.Second))
	events := numbered("delayed", 3, 20_000)
	for n := range events {
		events[n].DeliverAt = due.Format(time.RFC3339Nano)
	}
	node.publish(t, resource.DefaultBus, events)

	// The log turns over for the whole wait, and a kill comes in between.
	node.produce(t, resource.DefaultBus, 3000, 3000, 1, nil)
	node.kill()
	node.start(t)
	passed := make(chan struct{})
	time.AfterFunc(time.Until(due), func() { close(passed) })
	node.produce(t, resource.DefaultBus, 1000, 0, 1, passed)
	for _, name := range names {
		status := node.awaitStatus(t, name, "deliver", func(s resource.Status) bool { return s.Lag == 0 && s.Backlog == 0 })
		check(t, expect(status.Delivered >= 3 && status.Delivered == status.Matched, "the status is %+v", status))
		for _, a := range sink.received(name) {
			check(t, expect(!a.at.Before(due), "%s arrived early", a.ID))
			timed(t, "late by", a.at.Sub(due), time.Second)
		}
	}
}

func TestCostlyFiltersAndTransformersHoldUpNobodyElse(t *testing.T) {
	begin(t)
	sink := newSink(t)
	node := startNode(t, t.TempDir(), "--max-store", "1GiB")
	costly := map[string]string{
		"like":  fmt.Sprintf(`filters: [{sql: "data LIKE '%%%sb%%'"}]`, strings.Repeat("x_", 2000)),
		"terms": fmt.Sprintf(`filters: [{sql: "%sLENGTH(type) = 0"}]`, strings.Repeat("LOWER(data) LIKE '%x_b%' OR ", 1000)),
		"regex": `transformer: {pipeline: [{command: [replace_with_regex, "$.data", "(x?){400}b", "y"]}]}`,
	}
	for name, settings := range costly {
		node.subscribe(t, "{name: %s, types: [large], sink: %q, %s}", name, sink.url+name, settings)
	}
	node.subscribe(t, "{name: healthy, types: [plain], sink: %q}", sink.url+"healthy")
	const rounds = 40
	var slowest time.Duration
	for n := range rounds {
		node.publish(t, resource.DefaultBus, typed("large", numbered(fmt.Sprint("large", n), 1, 1_000_000)))
		began := time.Now()
		node.publish(t, resource.DefaultBus, numbered(fmt.Sprint("small", n), 1, 0))
		slowest = max(slowest, sink.awaitCount(t, "healthy", n+1)[n].at.Sub(began))
	}
	node.subscribe(t, "{name: later, sink: %q}", sink.url+"later")
	timed(t, "the slowest delivery beside them", slowest, 100*time.Millisecond)
	terms, regex := node.status(t, "terms"), node.status(t, "regex")
	check(t, expect(terms.Lag > rounds && regex.Backlog > rounds/2, "the others waited for the costly ones: %+v, %+v", terms, regex))
	check(t, expect(node.metric(t, `eventbus_shared_limit{resource="cpu"}`) > 0, "the turns at the processor have no metric"))
	node.stop(t)
}
