//go:build unix && !race

package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// contents is what a store held when it was put away, to be found again in a backup or a fixture.
//
// It stays true at any later date. Whatever waits does so in a paused subscription, where maxage stands still, and
// each log's first event waits, which keeps retention off the whole log. Only dead letters and seen types age, and
// delays, leases and the overlap of a signing secret run out.
type contents struct {
	Made          time.Time
	Buses         []resource.Bus
	Logs          map[string][]resource.StoredEvent
	Subscriptions []subscription.Subscription // as the API shows them
	Secrets       map[string][]string         // what it does not show
	Statuses      []resource.Status
	DeadLetters   map[string][]resource.DeadLetter
	Waiting       map[string][]waiting

	// Format 1 has none of these, and only a fixture has the last.
	Pulled      *pulled
	AllowedRate int // the requests a minute that one sink's handshake has allowed
	Format2     *format2
}

// waiting is an event in a backlog.
type waiting struct {
	Event    cloudEvent
	Due      time.Time `json:",omitzero"` // it is ready to go by then
	Attempts int       `json:",omitempty"`
}

const (
	deadLetterAge = 30 * 24 * time.Hour
	backlogBytes  = `eventbus_store_bytes{store="backlog"}`
)

// stock fills an empty bus with something for every stream, and returns what it then holds.
func stock(t *testing.T, r *replica) contents {
	c := fill(t, r)
	c.record(t, r)
	return c
}

func fill(t *testing.T, r *replica) contents {
	const orders, signingSecret, retryAfter = "orders", "whsec_Zml4dHVyZS1zaWduaW5nLXNlY3JldC0zMi1ieXRlcyE=", 2 * time.Second
	c, sink := contents{Waiting: map[string][]waiting{}}, newSink(t)
	subscribe := func(id, fields string) { r.subscribe(t, "{name: %s, sink: %q, %s}", id, sink.url+id, fields) }
	pause := func(id string) { must(r.Pause(t.Context(), id)) }
	wait := func(id string, w waiting, events []cloudEvent) {
		for _, w.Event = range events {
			c.Waiting[id] = append(c.Waiting[id], w)
		}
	}
	must(r.PutBus(t.Context(), orders, resource.BusSettings{Shards: 2, DedupWindow: subscription.Duration(time.Hour)}))

	subscribe("ordered", `filters: {sql: "source = 'bulk'"}, delivery: {orderby: subject}, signingsecrets: [`+signingSecret+`],
		sinkcredential: {credentialtype: PLAIN, identifier: bus, secret: fixture-password}, protocolsettings: {headers: {X-Api-Key: fixture-key}}`)
	c.Secrets = map[string][]string{"ordered": {signingSecret, "fixture-password", "fixture-key"}}
	pause("ordered")
	bulk := numbered("bulk", 1100, 8) // two stored chunks, and a part of a third in the journal
	for n := range bulk {
		bulk[n].Subject = fmt.Sprint("key-", n%7)
	}
	r.publish(t, resource.DefaultBus, bulk)
	wait("ordered", waiting{}, bulk)

	subscribe("delayed", "bus: orders, filters: {prefix: {source: delayed}}")
	pause("delayed")
	for _, delay := range []time.Duration{29 * 24 * time.Hour, time.Second} {
		events, due := numbered(fmt.Sprint("delayed-", delay), 3, 8), time.Now().Add(delay)
		for n := range events {
			events[n].DeliverAt = due.Format(time.RFC3339Nano)
		}
		r.publish(t, orders, events)
		wait("delayed", waiting{Due: due}, events)
	}

	subscribe("rejected", "source: mixed, transformer: {pipeline: [{command: [create, $.seen, yes]}]}, config: {team: storage}")
	subscribe("mistyped", `filters: [{pattern: {source: [mixed]}}, {cel: "int(source) > 0"}]`)
	mixed := numbered("mixed", 8, 8)
	poisoned(mixed[:5])
	r.awaitStatus(t, "rejected", "settle", settledAt(r.publish(t, resource.DefaultBus, mixed)))
	r.awaitStatus(t, "mistyped", "count its filter errors", func(s resource.Status) bool {
		return s.FilterErrors != nil && s.FilterErrors.Count == uint64(len(mixed))
	})

	subscribe("replayed", "source: mixed, types: [plain]")
	pause("replayed")
	must(r.Replay(t.Context(), "replayed", resource.ReplayRange{From: "earliest"}))
	wait("replayed", waiting{}, mixed[5:])

	subscribe("allowed", "source: allowed, protocolsettings: {handshake: bus.example}")
	r.awaitStatus(t, "allowed", "settle", settledAt(r.publish(t, resource.DefaultBus, numbered("allowed", 1, 8))))
	c.AllowedRate = allowedRate

	sink.setDown(true)
	subscribe("redriven", "bus: orders, source: failing, delivery: {retry: {attempts: 1}}")
	subscribe("retrying", fmt.Sprintf("bus: orders, source: failing, delivery: {retry: {backoff: %s, maxbackoff: %[1]s}}", retryAfter))
	failing := numbered("failing", 3, 8)
	last := r.publish(t, orders, failing)
	r.awaitStatus(t, "retrying", "fail", func(s resource.Status) bool { return s.Failures >= len(failing) })
	pause("retrying")
	wait("retrying", waiting{Due: time.Now().Add(retryAfter), Attempts: 1}, failing)
	r.awaitStatus(t, "redriven", "settle", settledAt(last))
	pause("redriven")
	must(r.Redrive(t.Context(), "redriven", []resource.Position{last}))
	wait("redriven", waiting{}, failing[2:])

	c.stockTurnedLog(t, r, sink)

	must(r.PutBus(t.Context(), "deleted", resource.BusSettings{}))
	must(r.DeleteBus(t.Context(), "deleted"))
	subscribe("deleted", "source: nobody")
	must(r.DeleteSubscription(t.Context(), "deleted", 0))
	return c
}

// record adds the leases, which come last because they run out, and then writes down what the bus shows.
func (c *contents) record(t *testing.T, r *replica) {
	for id, events := range c.Waiting {
		r.awaitStatus(t, id, "hold its backlog", func(s resource.Status) bool { return s.Backlog == uint64(len(events)) })
	}
	await(t, func() error { return expect(r.metric(t, backlogBytes) > 0, "no chunk of the backlog is stored") })
	c.Pulled = stockPulled(t, r)
	c.Made, c.DeadLetters = time.Now(), map[string][]resource.DeadLetter{}
	c.Buses, c.Logs, c.Subscriptions = readCatalog(t, r)
	for _, s := range c.Subscriptions {
		// Each start may add system events, and so moves the position of a subscription to those. It also
		// notes a stand-in's damage anew.
		if s.ID != pulledID && s.Bus != resource.SystemBus && !strings.HasPrefix(s.ID, standInPrefix) {
			status := r.awaitStatus(t, s.ID, "have seen every event", func(s resource.Status) bool { return s.Lag == 0 })
			c.Statuses, c.DeadLetters[s.ID] = append(c.Statuses, status), r.deadLetters(t, s.ID)
		}
	}
}

// stockTurnedLog lets a log turn over beneath two paused subscriptions. They then share the dead letters of the events
// that were evicted, one of which has had an attempt, and one copy of the delayed event, which was carried to the log's end.
// The sink must be down.
func (c *contents) stockTurnedLog(t *testing.T, r *replica, sink *sink) {
	const small = "small"
	ids := []string{"evicted-a", "evicted-b"}
	must(r.PutBus(t.Context(), small, resource.BusSettings{MaxBytes: smallBus}))
	for _, id := range ids {
		r.subscribe(t, "{name: %s, bus: %s, sink: %q, delivery: {retry: {backoff: 1h}}}", id, small, sink.url+id)
	}
	bulky := numbered("bulky", 20, 50_000)
	r.publish(t, small, bulky[:1])
	for _, id := range ids {
		r.awaitStatus(t, id, "fail", func(s resource.Status) bool { return s.Failures > 0 })
		must(r.Pause(t.Context(), id))
	}
	carried, due := numbered("carried", 1, 8), time.Now().Add(29*24*time.Hour)
	carried[0].DeliverAt = due.Format(time.RFC3339Nano)
	for batch := range slices.Chunk(slices.Concat(carried, bulky[1:]), 3) {
		r.publish(t, small, batch)
	}
	r.awaitTrimmed(t, small)
	for _, id := range ids {
		c.Waiting[id] = []waiting{{Event: carried[0], Due: due}}
		for _, ev := range bulky[len(r.deadLetters(t, id)):] {
			c.Waiting[id] = append(c.Waiting[id], waiting{Event: ev})
		}
	}
}

func readCatalog(t *testing.T, r *replica) ([]resource.Bus, map[string][]resource.StoredEvent, []subscription.Subscription) {
	buses, logs := must(r.Buses(t.Context())), map[string][]resource.StoredEvent{}
	for n, b := range buses {
		logs[b.Name] = must(client.Collect(r.Events(t.Context(), b.Name, client.EventQuery{}), 0))
		buses[n].Bytes = 0 // the server's measure, which is not ours to keep
	}
	return buses, logs, must(client.Collect(r.Subscriptions(t.Context(), client.SubscriptionQuery{}), 0))
}

func sameJSON[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if g, w := must(json.Marshal(got)), must(json.Marshal(want)); !slices.Equal(g, w) {
		t.Fatalf("%s:\n%.3000s\nwant:\n%.3000s", what, g, w)
	}
}

// verify demands that a bus shows all of the contents, and then that it delivers all that waits.
func (c contents) verify(t *testing.T, r *replica) {
	t.Helper()
	if c.Pulled != nil {
		c.Pulled.verify(t, r)
	}
	buses, logs, subscriptions := readCatalog(t, r)
	sameJSON(t, "the buses", buses, c.Buses)
	sameJSON(t, "the logs", logs, c.Logs)
	c.Subscriptions = slices.Clone(c.Subscriptions)
	for n := range min(len(subscriptions), len(c.Subscriptions)) {
		// A signing secret that a rotation has replaced is shown until its overlap ends.
		c.Subscriptions[n] = c.Subscriptions[n].At(time.Now())
		// Fingerprints follow from the secrets, and the binary that made an older fixture showed none.
		if c.Subscriptions[n].SigningKeys == nil {
			subscriptions[n].SigningKeys = nil
		}
	}
	sameJSON(t, "the subscriptions", subscriptions, c.Subscriptions)
	for _, want := range c.Statuses {
		c.verifyStatus(t, r, want)
	}
	if c.Format2 != nil {
		c.Format2.verifyShown(t, r)
	}
	sink := newSink(t)
	for id, events := range c.Waiting {
		r.redirect(t, id, sink)
		must(r.Resume(t.Context(), id))
		verifyDelivery(t, r, sink, id, events)
	}
	if c.Format2 != nil {
		c.Format2.verifyInUse(t, r, sink)
	}
	r.subscribe(t, "{name: afterwards, source: afterwards, sink: %q}", sink.url+"afterwards")
	newest := c.Logs[resource.DefaultBus][len(c.Logs[resource.DefaultBus])-1].Position
	check(t, expect(r.publish(t, resource.DefaultBus, numbered("afterwards", 1, 0)) > newest, "a new event got an old position"))
	sink.awaitCount(t, "afterwards", 1)
}

func (c contents) verifyStatus(t *testing.T, r *replica, want resource.Status) {
	t.Helper()
	letters := c.DeadLetters[want.ID]
	switch age := time.Since(c.Made); {
	case age > deadLetterAge+2*time.Hour:
		letters, want.DeadLetters, want.Expired = letters[:0], 0, want.DeadLetters
	case age > deadLetterAge-time.Hour && len(letters) > 0:
		t.Logf("the dead letters of %s are about to expire, so its status is not compared", want.ID)
		return
	}
	got := r.awaitStatus(t, want.ID, "count its expired dead letters", func(s resource.Status) bool { return s.Expired == want.Expired })
	got.Failures, got.LastError = want.Failures, want.LastError // an attempt may have been in flight at the pause
	sameJSON(t, "a status", got, want)
	sameJSON(t, "the dead letters of "+want.ID, r.deadLetters(t, want.ID), withCauses(letters))
}

// withCauses adds what follows from the reasons, and is neither stored nor recorded in an older fixture.
func withCauses(letters []resource.DeadLetter) []resource.DeadLetter {
	letters = slices.Clone(letters)
	for n, letter := range letters {
		if letter.Cause == "" {
			letters[n].Cause, letters[n].Status = deadletters.Classify(letter.Reason)
		}
	}
	return letters
}

// redirect replaces a sink that is long gone. Stored secrets do not follow to another origin.
func (r *replica) redirect(t *testing.T, id string, to *sink) {
	s := must(r.Subscription(t.Context(), id))
	s.Sink, s.SigningSecrets, s.SinkCredential, s.ProtocolSettings.Headers = to.url+id, nil, nil, nil
	must(r.UpdateSubscriptionJSON(t.Context(), id, must(json.Marshal(s)), 0))
}

func verifyDelivery(t *testing.T, r *replica, sink *sink, id string, events []waiting) {
	t.Helper()
	arrivalOf := map[cloudEvent]int{}
	var arrivals []arrival
	await(t, func() error {
		arrivals = sink.received(id)
		for n, a := range arrivals {
			arrivalOf[a.cloudEvent] = n + 1
		}
		missing := slices.IndexFunc(events, func(w waiting) bool { return arrivalOf[w.Event] == 0 && time.Until(w.Due) < time.Minute })
		return expect(missing < 0, "%s has not delivered number %d of its backlog", id, missing)
	})
	check(t, expect(len(arrivals) == len(arrivalOf) && len(arrivals) <= len(events), "%s delivered more than waited: %v", id, idsOf(arrivals)))
	latest := map[string]int{}
	for _, w := range events {
		n := arrivalOf[w.Event]
		if n == 0 {
			continue
		}
		a := arrivals[n-1]
		check(t, expect(w.Event.DeliverAt == "" || !a.at.Before(w.Due), "%s delivered %s before its time", id, a.ID))
		check(t, expect(w.Attempts == 0 || a.header.Get("Eventbus-Attempt") != "1", "%s has forgotten the attempts at %s", id, a.ID))
		check(t, expect(a.Subject == "" || n > latest[a.Subject], "%s delivered %s out of order", id, a.ID))
		latest[a.Subject] = n
	}
	r.awaitStatus(t, id, "keep what is not due", func(s resource.Status) bool {
		return s.Backlog == uint64(len(events)-len(sink.received(id)))
	})
}
