// Package dispatch carries out the attempts that lanes offer: it loads their events, transforms them, and sends them
// to a sink. It also shares out the sockets, memory and goroutines that this takes. It decides nothing about what is sent next.
package dispatch

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/natssink"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Sink is a destination of events. It is safe for concurrent use.
type Sink interface {
	// Send makes one request, and says what came of it. It returns early if ctx ends.
	Send(ctx context.Context, r Request) Response
}

// An addresser is a Sink that takes a part of its address from each event. It takes no batches.
type addresser interface {
	// Address fills that part in from the event as it was accepted. An error makes the event a dead letter.
	Address(r *Request, accepted event.Event) error
}

// A Response is an answer for the lane, with what the attempt log keeps besides.
type Response struct {
	lane.Answer
	Duration time.Duration
	// Error says why the sink gave no answer, and Excerpt is the start of the one that it gave.
	Error, Excerpt string
}

// An Egress is a way to sinks, with its address policy, its client certificate and its connections.
type Egress struct {
	Sender *delivery.Sender
	NATS   *natssink.Pool
}

// Egresses keeps tenants apart, so that none of their requests goes over a connection that only the operator's may open.
type Egresses struct{ Operator, Tenants Egress }

// Of returns the tenants' Egress, or the operator's if tenant is empty.
func (e Egresses) Of(tenant string) Egress {
	if tenant == "" {
		return e.Operator
	}
	return e.Tenants
}

// Config is what a Dispatcher needs.
type Config struct {
	Egress Egresses
	Tokens *Tokens
	// Reply stores the events that a sink has answered with.
	Reply  func(ctx context.Context, bus string, events []event.Event, via store.Via) error
	Logger *limitlog.Logger
	// Tracer may be nil, which makes no spans.
	Tracer trace.Tracer
	// Answered is told how long each request to a sink took.
	Answered func(time.Duration)
}

// A Dispatcher serves all shards of a replica. It is safe for concurrent use.
type Dispatcher struct {
	// Memory is shared out among the events in flight.
	Memory *fair.Pool

	config  Config
	workers workerPool
}

// New returns a Dispatcher that has no goroutines yet.
func New(config Config) *Dispatcher {
	return &Dispatcher{Memory: fair.NewPool(memoryBudget), config: config}
}

// Go runs work on one of the dispatcher's goroutines. The caller's socket is what bounds those.
func (d *Dispatcher) Go(work Work) { d.workers.start(work) }

// Close ends the goroutines. It comes after every shard has stopped.
func (d *Dispatcher) Close() { d.workers.stop() }
