package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// patience is generous: a test that passes never waits for it.
const patience = 90 * time.Second

// A rig is an engine on a real embedded JetStream, with a sink on loopback.
type rig struct {
	*Engine
	t      *testing.T
	ctx    context.Context
	sink   *sink
	logs   syncBuffer
	store  store.Config
	config Config
	count  int // of the events made so far
}

func newRig(t *testing.T, options ...func(*rig)) *rig {
	t.Parallel()
	r := &rig{t: t, ctx: context.Background(), sink: newSink(t)}
	r.config.Logger = slog.New(slog.NewTextHandler(&r.logs, nil))
	r.store = store.Config{DataDir: t.TempDir(), SyncInterval: true, MaxBytes: 1 << 30, Logger: r.config.Logger}
	for _, option := range options {
		option(r)
	}
	r.start()
	t.Cleanup(func() {
		r.crash()
		if t.Failed() {
			t.Log(r.logs.tail(4000))
		}
	})
	return r
}

func (r *rig) start() {
	r.t.Helper()
	r.config.Store = must(store.Open(r.ctx, r.store))(r.t)
	r.config.Sender = delivery.NewSender(delivery.Config{Policy: delivery.Policy{AllowPrivate: true}})
	r.config.TenantSender = r.config.Sender
	r.Engine = must(Start(r.ctx, r.config))(r.t)
}

func (r *rig) stop() error {
	err := r.Stop(r.ctx)
	r.config.Sender.Close()
	check(r.t, r.config.Store.Close())
	return err
}

// stopRouters leaves the shards without an owner until the next start, so that events gather unrouted.
func (r *rig) stopRouters() { check(r.t, r.cluster.Leave(r.ctx)) }

func (r *rig) restart() {
	r.t.Helper()
	check(r.t, r.stop())
	r.start()
}

// crash ends the engine without letting it save anything.
func (r *rig) crash() {
	r.cancel()
	_ = r.stop()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func equalIDs(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d: %.400s\nwant %d: %.400s", what, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	for began := time.Now(); !condition(); time.Sleep(min(time.Millisecond+time.Since(began)/4, 100*time.Millisecond)) {
		if time.Since(began) > patience {
			r.t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// spec makes a subscription to the sink's path of the same name, from YAML lines.
func (r *rig) spec(name string, lines ...string) subscription.Subscription {
	r.t.Helper()
	text := fmt.Sprintf("name: %s\nsink: %s/%s\n%s", name, r.sink.url, name, strings.Join(lines, "\n"))
	return must(subscription.Parse([]byte(text)))(r.t)
}

func (r *rig) subscribe(name string, lines ...string) subscription.Subscription {
	r.t.Helper()
	return must(r.CreateSubscription(r.ctx, r.spec(name, lines...)))(r.t)
}

func (r *rig) update(name string, lines ...string) subscription.Subscription {
	r.t.Helper()
	return must(r.UpdateSubscription(r.ctx, name, r.spec(name, lines...), 0))(r.t)
}

func (r *rig) pause(name string)  { r.t.Helper(); must(r.Pause(r.ctx, name))(r.t) }
func (r *rig) resume(name string) { r.t.Helper(); must(r.Resume(r.ctx, name))(r.t) }

// event makes the next event, whose id sorts after all before it. members is JSON text to add.
func (r *rig) event(kind, members string) event.Event {
	r.t.Helper()
	r.count++
	if members != "" {
		members = "," + members
	}
	return must(event.Parse(fmt.Appendf(nil, `{"id":"%07d","source":"/test","type":%q%s}`, r.count, kind, members)))(r.t)
}

func (r *rig) events(n int, kind, members string) []event.Event {
	events := make([]event.Event, n)
	for i := range events {
		events[i] = r.event(kind, members)
	}
	return events
}

func (r *rig) publishTo(bus string, events ...event.Event) (receipts []resource.Receipt) {
	r.t.Helper()
	for batch := range slices.Chunk(events, event.MaxBatchEvents) {
		receipts = append(receipts, must(r.Publish(r.ctx, bus, batch, Origin{}))(r.t)...)
	}
	return receipts
}

func (r *rig) publish(events ...event.Event) []resource.Receipt {
	r.t.Helper()
	return r.publishTo(resource.DefaultBus, events...)
}

func idsOf(receipts []resource.Receipt) (ids []string) {
	for _, receipt := range receipts {
		ids = append(ids, receipt.ID)
	}
	return ids
}

func (r *rig) status(name string) resource.Status {
	r.t.Helper()
	return must(r.Status(r.ctx, name))(r.t)
}

func (r *rig) awaitStatus(name, what string, condition func(resource.Status) bool) (status resource.Status) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("%s: %s", name, codec.JSON(status))
		}
	}()
	r.await(name+": "+what, func() bool {
		status = r.status(name)
		return condition(status)
	})
	return status
}

// settled waits until nothing is left to do for a subscription, and checks that its counts add up.
func (r *rig) settled(name string) resource.Status {
	r.t.Helper()
	done := func(s resource.Status) bool {
		return s.Lag == 0 && s.Backlog == 0 && (s.Replay == nil || s.Replay.State == resource.ReplayDone)
	}
	s := r.awaitStatus(name, "an empty backlog", done)
	ended := s.Delivered + s.Dropped + s.DeadLettered
	if s.Lost != nil {
		ended += s.Lost.Count
	}
	equal(r.t, name+": matches that ended", ended, s.Matched)
	return s
}

func (r *rig) deadLetters(name string) (all []resource.DeadLetter) {
	r.t.Helper()
	for after := ""; ; {
		page, next, err := r.DeadLetters(r.ctx, name, DeadLetterChoice{}, after, 70)
		check(r.t, err)
		all, after = append(all, page...), next
		if next == "" {
			return all
		}
	}
}

func (r *rig) deadIDs(name string) (ids []string) {
	for _, letter := range r.deadLetters(name) {
		ids = append(ids, letter.Event.ID())
	}
	return sorted(ids)
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

// A request is what the sink received.
type request struct {
	events    []event.Event
	header    http.Header
	attempt   int
	webhookID string
	at        time.Time
	status    int // 0 until it is answered

	reply http.Header
	ctx   context.Context
}

func (q *request) id() string { return q.events[0].ID() }

// A sink records requests by path, and answers each path as it is told; by default with 200.
type sink struct {
	url      string
	mu       sync.Mutex
	requests map[string][]*request
	answers  map[string]func(*request) int
}

func newSink(t *testing.T) *sink {
	s := &sink{requests: map[string][]*request{}, answers: map[string]func(*request) int{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	events, err := event.ReadHTTP(r.Header, body, event.MaxSize)
	if err != nil {
		http.Error(w, err.Error(), http.StatusTeapot)
		return
	}
	q := &request{events: events, header: r.Header, webhookID: r.Header.Get("webhook-id"), at: time.Now(), reply: w.Header(), ctx: r.Context()}
	q.attempt, _ = strconv.Atoi(r.Header.Get(delivery.AttemptHeader))
	name, status := r.URL.Path[1:], http.StatusOK
	s.mu.Lock()
	s.requests[name] = append(s.requests[name], q)
	answer := s.answers[name]
	s.mu.Unlock()
	if answer != nil {
		status = answer(q)
	}
	s.mu.Lock()
	q.status = status
	s.mu.Unlock()
	w.WriteHeader(status)
}

func (s *sink) answer(name string, answer func(*request) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[name] = answer
}

func always(status int) func(*request) int { return func(*request) int { return status } }

// until answers 200 once a channel is closed.
func until(released <-chan struct{}) func(*request) int {
	return func(q *request) int {
		select {
		case <-released:
		case <-q.ctx.Done():
		}
		return http.StatusOK
	}
}

func hang(q *request) int {
	<-q.ctx.Done()
	return http.StatusGatewayTimeout
}

func (s *sink) received(name string) (requests []request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.requests[name] {
		requests = append(requests, *q)
	}
	return requests
}

// accepted returns the ids of the events that got a 200, in the order in which they arrived.
func (s *sink) accepted(name string) (ids []string) {
	for _, q := range s.received(name) {
		for _, e := range q.events {
			if q.status == http.StatusOK {
				ids = append(ids, e.ID())
			}
		}
	}
	return ids
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func (b *syncBuffer) tail(size int) string {
	text := b.String()
	return text[max(len(text)-size, 0):]
}

// newIssuer starts a token endpoint whose tokens expire at once, and whose refresh tokens work once.
func newIssuer(t *testing.T) string {
	var issued atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("refresh_token") != fmt.Sprint("r", issued.Load()) {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		n := issued.Add(1)
		fmt.Fprintf(w, `{"access_token":"a%d","token_type":"Bearer","refresh_token":"r%d","expires_in":-1}`, n, n)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func pointerOf(t *testing.T, err error) string {
	t.Helper()
	problem, ok := errors.AsType[*event.InputError](err)
	if !ok {
		t.Fatalf("got %v, want a refusal of the input", err)
	}
	return problem.Pointer
}

func refused(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

func (r *rig) logged(message string) {
	r.t.Helper()
	r.await("the log to say: "+message, func() bool { return strings.Contains(r.logs.String(), message) })
}

func (r *rig) fate(name string, p resource.Position) resource.Fate {
	r.t.Helper()
	return must(r.Trace(r.ctx, r.status(name).Bus, p, name, 0))(r.t).Subscriptions[0]
}

func lettersAt(positions ...resource.Position) DeadLetterChoice {
	return DeadLetterChoice{Positions: positions}
}
