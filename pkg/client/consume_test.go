package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/pkg/client"
)

func start(t *testing.T, options ...func(*app.Config)) (*client.Client, *apptest.Bus) {
	t.Parallel()
	bus := apptest.Start(t, options...)
	c := must(client.New(client.Config{URL: bus.URL}))
	t.Cleanup(c.Close)
	return c, bus
}

// reported collects what a consumer reports.
type reported struct {
	mu   sync.Mutex
	text string
}

func (r *reported) add(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text += err.Error() + "\n"
}

func (r *reported) has(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.text, text)
}

// awaitFate waits until the event with this id has the outcome in the subscription jobs, for a reason with this text.
func awaitFate(t *testing.T, c *client.Client, id string, outcome client.Outcome, reason string) (fate client.Fate) {
	t.Helper()
	stored := must(client.Collect(c.Events(t.Context(), client.DefaultBus, client.EventQuery{ID: id}), 1))[0]
	apptest.Eventually(t, fmt.Sprintf("%s to be %s with %q", id, outcome, reason), func() bool {
		fate = must(c.Trace(t.Context(), client.DefaultBus, stored.Position, "jobs", 1)).Subscriptions[0]
		return fate.Outcome == outcome && strings.Contains(fmt.Sprint(fate.Summary, fate.Attempts), reason)
	})
	return fate
}

// slowRetries keeps a released event from coming again during a test.
func slowRetries(bus *apptest.Bus) {
	bus.Do(http.MethodPut, "/subscriptions/jobs", `{"protocol":"PULL","types":["jobs"],"delivery":{"retry":{"backoff":"10m"}}}`).Want(http.StatusOK)
}

func TestAHandlersResultSettlesItsMessage(t *testing.T) {
	c, bus := start(t)
	fill(c, "jobs", "good", "failing", "later", "bad", "panicking", "exiting")
	slowRetries(bus)
	var errs reported
	err := c.Consume(t.Context(), "jobs", client.ConsumeOptions{Concurrency: 3, Limit: 6, OnError: errs.add}, func(_ context.Context, m client.Message) error {
		switch m.Event.ID() {
		case "failing":
			return errors.New("the database is away\xff" + strings.Repeat("!", 4<<20))
		case "later":
			return fmt.Errorf("wrapped: %w", client.RetryAfter(1000*time.Hour, nil))
		case "bad":
			return fmt.Errorf("wrapped: %w", client.Reject(errors.New("no such customer")))
		case "panicking":
			panic("out of range")
		case "exiting":
			runtime.Goexit()
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	awaitFate(t, c, "good", client.OutcomeDelivered, "")
	awaitFate(t, c, "failing", client.OutcomeRetrying, "the database is away")
	awaitFate(t, c, "bad", client.OutcomeDeadLettered, "wrapped: no such customer")
	awaitFate(t, c, "panicking", client.OutcomeRetrying, "the handler panicked: out of range")
	awaitFate(t, c, "exiting", client.OutcomeRetrying, "ended its goroutine")
	if next := awaitFate(t, c, "later", client.OutcomeRetrying, "asked for a delay").NextAttempt; time.Until(next) < 23*time.Hour {
		t.Errorf("the delayed event comes again at %s", next)
	}
	for _, text := range []string{"the database is away", "no such customer", "out of range\ngoroutine"} {
		if !errs.has(text) {
			t.Errorf("%q was not reported", text)
		}
	}
}

func TestWorkersShareASubscriptionAndHoldNoMoreThanTheyHandle(t *testing.T) {
	c, bus := start(t)
	var ids []string
	for i := range 500 {
		ids = append(ids, fmt.Sprint(i))
	}
	fill(c, "jobs", ids...)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	gate := make(chan struct{})
	var handled atomic.Int64
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			err := c.Consume(ctx, "jobs", client.ConsumeOptions{Concurrency: 8, OnError: func(err error) { t.Error(err) }}, func(context.Context, client.Message) error {
				handled.Add(1)
				<-gate
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	apptest.Eventually(t, "every handler to run", func() bool { return handled.Load() >= 16 })
	if pull := bus.Status("jobs").Pull; pull.Leased != 16 || pull.Waiting != 0 {
		t.Errorf("with 16 handlers at work, the status is %+v", pull)
	}
	close(gate)
	apptest.Eventually(t, "all to be delivered", func() bool { return bus.Status("jobs").Delivered == 500 })
	stop()
	workers.Wait()
	if handled.Load() != 500 {
		t.Errorf("500 events were handled %d times", handled.Load())
	}
}

func TestAConsumerRidesOutARestart(t *testing.T) {
	var config *app.Config
	c, bus := start(t, func(c *app.Config) { config = c })
	config.Listen = strings.TrimPrefix(bus.URL, "http://")
	fill(c, "jobs", "before")
	var errs reported
	handling, stopped, done := make(chan string, 3), make(chan struct{}), make(chan error)
	go func() {
		done <- c.Consume(t.Context(), "jobs", client.ConsumeOptions{Concurrency: 2, Limit: 2, OnError: errs.add}, func(_ context.Context, m client.Message) error {
			handling <- m.Event.ID()
			<-stopped
			return nil
		})
	}()
	<-handling
	bus.Stop()
	close(stopped)
	apptest.Eventually(t, "the outage to be reported", func() bool { return errs.has("settling event") && errs.has("receiving failed") })
	bus.Restart()
	bus.Publish(`{"id":"after","source":"/","type":"jobs"}`)
	if err := <-done; err != nil || <-handling != "after" {
		t.Fatalf("got %v, or an event twice", err)
	}
	if status := bus.Status("jobs"); status.Delivered != 2 {
		t.Errorf("the status is %+v", status)
	}
}

func TestARefusalForGoodEndsAConsumer(t *testing.T) {
	c, bus := start(t)
	fill(c, "jobs")
	bus.Subscribe("name: pushed\nsink: " + apptest.NewSink(t).URL)
	idle := func(context.Context, client.Message) error { return nil }
	for id, status := range map[string]int{"missing": http.StatusNotFound, "pushed": http.StatusConflict, "jobs": http.StatusBadRequest} {
		options := client.ConsumeOptions{}
		if id == "jobs" {
			options.Lease = time.Millisecond
		}
		if err := c.Consume(t.Context(), id, options, idle); !client.HasStatus(err, status) {
			t.Errorf("%s: got %v, want a %d", id, err, status)
		}
	}
	if err := c.Consume(t.Context(), "jobs", client.ConsumeOptions{Concurrency: -1}, idle); err == nil {
		t.Error("a negative concurrency was taken")
	}
	if err := c.Consume(t.Context(), "", client.ConsumeOptions{}, idle); err == nil || !strings.Contains(err.Error(), "is empty") {
		t.Errorf("got %v", err)
	}
}

func TestTheSDKsResultsSettle(t *testing.T) {
	c, bus := start(t)
	fill(c, "jobs", "ack", "nil", "nack", "reason", "reject", "panic")
	slowRetries(bus)
	options := client.ProtocolOptions{Subscription: "jobs", Consume: client.ConsumeOptions{Concurrency: 2, OnError: func(error) {}}}
	sdk := must(cloudevents.NewClient(c.Protocol(options)))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error)
	go func() {
		done <- sdk.StartReceiver(ctx, func(e cloudevents.Event) cloudevents.Result {
			if e.ID() == "panic" {
				panic("on purpose")
			}
			return map[string]error{
				"ack": cloudevents.ResultACK, "nack": cloudevents.ResultNACK, "reason": cloudevents.NewReceipt(false, "too busy"),
				"reject": cloudevents.NewReceipt(false, "%w", client.Reject(errors.New("never"))),
			}[e.ID()]
		})
	}()
	awaitFate(t, c, "ack", client.OutcomeDelivered, "")
	awaitFate(t, c, "nil", client.OutcomeDelivered, "")
	awaitFate(t, c, "nack", client.OutcomeRetrying, "with a NACK")
	awaitFate(t, c, "reason", client.OutcomeRetrying, "too busy")
	awaitFate(t, c, "reject", client.OutcomeDeadLettered, "never")
	awaitFate(t, c, "panic", client.OutcomeRetrying, "on purpose")
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestTheSDKHearsOfRefusalsAndLostLeases(t *testing.T) {
	c, _ := start(t)
	fill(c, "jobs", "held")
	e := cloudevents.NewEvent()
	e.SetID("1")
	e.SetSource("/")
	e.SetType("t")
	result := must(cloudevents.NewClient(c.Protocol(client.ProtocolOptions{Bus: "missing"}))).Send(t.Context(), e)
	if !cloudevents.IsNACK(result) || !client.HasStatus(result, http.StatusNotFound) {
		t.Errorf("got %v", result)
	}

	options := client.ProtocolOptions{Subscription: "jobs", Consume: client.ConsumeOptions{Lease: 300 * time.Millisecond, OnError: func(error) {}}}
	var cause error
	err := must(cloudevents.NewClient(c.Protocol(options))).StartReceiver(t.Context(), func(ctx context.Context) {
		if _, err := c.DeleteSubscription(t.Context(), "jobs", 0); err != nil {
			t.Error(err)
		}
		<-ctx.Done()
		cause = context.Cause(ctx)
	})
	if !client.HasStatus(err, http.StatusNotFound) || !errors.Is(cause, client.ErrLeaseLost) {
		t.Errorf("the receiver ended with %v, and its context with %v", err, cause)
	}
}
