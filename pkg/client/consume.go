package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// pollWait is short enough for the proxies that end a silent request after 30 seconds.
	pollWait = 20 * time.Second
	// leaseRequestTimeout leaves time for another try within a lease of the usual length.
	leaseRequestTimeout = 10 * time.Second

	defaultStopTimeout = 30 * time.Second
)

// ErrLeaseLost is the cause of a handler's context when its message can no longer be settled, and so may go to another
// worker.
var ErrLeaseLost = errors.New("the lease is lost")

var errStopTimeout = errors.New("the consumer has stopped, and its StopTimeout has passed")

// A Handler does the work for one message. What it returns settles the message:
//
//   - nil acknowledges it;
//   - an error releases it, with its text as the reason, and it comes again after the subscription's backoff;
//   - an error from [RetryAfter] releases it for that long;
//   - an error from [Reject] makes it a dead letter.
//
// A panic counts as an error. A handler should return soon once its context ends, and context.Cause says why that did.
type Handler func(ctx context.Context, m Message) error

// ConsumeOptions shape a call of Consume. The zero value handles one message at a time, until the context ends.
type ConsumeOptions struct {
	// Concurrency is how many handlers may run at once, up to 10,000. No more messages than that are held. 0 means 1.
	Concurrency int
	// Lease is how long the messages of a worker that has died stay with it. It does not limit a handler, since leases
	// are extended. 0 means the subscription's delivery.timeout.
	Lease time.Duration
	// Limit stops the consumer after so many messages, however they are settled. 0 means no limit.
	Limit int
	// StopTimeout is how long handlers may go on after a stop, before their contexts end. 0 means 30 seconds.
	StopTimeout time.Duration
	// OnError is told of each error that the consumer outlives: those of handlers, lost leases, and failed requests.
	// Its calls do not overlap, and must return quickly. Nil logs them with log/slog.
	OnError func(error)
}

// Consume receives the messages of a pull subscription, and calls handle for each, in a goroutine of its own. It extends
// a message's lease until that is settled, and keeps trying while the bus is busy or away.
//
// When ctx ends it takes no more messages, waits for the running handlers, settles their messages and returns nil.
// It stops in the same way, but returns the error, if the bus refuses it for good, as for a revoked token or a deleted
// subscription. It also returns an error if a message could not be settled during the stop.
//
// Its token needs only ScopeConsume.
func (c *Client) Consume(ctx context.Context, id string, o ConsumeOptions, handle Handler) error {
	switch {
	case handle == nil:
		return errors.New("the consumer has no handler; give it one")
	case o.Concurrency < 0 || o.Concurrency > resource.MaxLeased:
		return fmt.Errorf("the concurrency is %d, and must be from 1 to %d", o.Concurrency, resource.MaxLeased)
	case o.Limit < 0 || o.StopTimeout < 0:
		return errors.New("the consumer's Limit and StopTimeout cannot be negative; 0 means the default")
	}
	o.Concurrency, o.StopTimeout = cmp.Or(o.Concurrency, 1), cmp.Or(o.StopTimeout, defaultStopTimeout)
	if o.OnError == nil {
		o.OnError = func(err error) { slog.WarnContext(ctx, "eventbus consumer", "subscription", id, "error", err) }
	}
	consumer := &consumer{
		client: c.withoutRetries(), id: id, options: o, handle: handle,
		slots: make(chan struct{}, o.Concurrency),
		acks:  make(chan pendingAck, o.Concurrency),
	}
	return consumer.run(ctx)
}

// A consumer is one call of Consume. It has a goroutine that receives, one that sends acknowledgements, one for each
// message that it holds, and one that extends the leases of each answer.
type consumer struct {
	client  *Client
	id      string
	options ConsumeOptions
	handle  Handler

	// Both contexts have the caller's values. running ends at a stop, and lasting never does.
	running, lasting context.Context
	// slots has an element for each message that is held or asked for.
	slots chan struct{}
	acks  chan pendingAck
	// holding counts the goroutines of messages and of leases.
	holding sync.WaitGroup

	mu sync.Mutex // guards what follows, and the calls of OnError
	// draining says that no more messages will be received, and unsettled is the first failure to settle one since then.
	draining  bool
	unsettled error
}

func (c *consumer) run(ctx context.Context) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	c.running, c.lasting = running, context.WithoutCancel(ctx)
	handlers, cancelHandlers := outlive(running, c.options.StopTimeout, errStopTimeout)
	defer cancelHandlers()
	acking, stopAcking := context.WithCancel(c.lasting)
	var acker sync.WaitGroup
	acker.Go(func() { c.sendAcks(acking) })

	err := c.receive(handlers)
	if err != nil {
		stop()
	}
	c.holding.Wait()
	stopAcking()
	acker.Wait()
	return errors.Join(err, c.unsettled)
}

// outlive returns a context with the values of parent, which ends that long after parent does.
func outlive(parent context.Context, d time.Duration, cause error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	unwatch := context.AfterFunc(parent, func() {
		sleep(ctx, d)
		cancel(cause)
	})
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}

// receive asks for as many messages as there are free slots, until the stop, the limit or a refusal for good.
func (c *consumer) receive(handlers context.Context) error {
	defer c.startDraining()
	for taken, failures := 0, 0; c.options.Limit == 0 || taken < c.options.Limit; {
		most := resource.MaxMessages
		if c.options.Limit > 0 {
			most = min(most, c.options.Limit-taken)
		}
		free := c.takeSlots(most)
		if free == 0 {
			return nil
		}
		asked := time.Now()
		received, err := c.client.Receive(c.running, c.id, ReceiveOptions{Max: free, Wait: pollWait, Lease: c.options.Lease})
		if len(received.Messages) > free {
			return c.client.notABus(errors.New("it gives more messages than were asked for"))
		}
		for range free - len(received.Messages) {
			<-c.slots
		}
		retryAfter, retryable := Retryable(err)
		switch {
		case len(received.Messages) > 0:
			// These are handled even if the stop has just come, because giving them back would cost each an attempt.
			taken, failures = taken+len(received.Messages), 0
			if taken == c.options.Limit {
				c.startDraining()
			}
			c.start(handlers, received)
		case c.running.Err() != nil:
			return nil
		case err == nil:
			// A replica that is stopping answers at once, and must not be asked in a tight loop.
			failures = 0
			sleep(c.running, retryDelay(1)-time.Since(asked))
		case !retryable:
			return err
		default:
			failures++
			c.report(fmt.Errorf("receiving failed, and will be tried again: %w", err))
			sleep(c.running, max(retryAfter, retryDelay(failures)))
		}
	}
	return nil
}

// takeSlots waits for a free slot, and takes as many as are free, up to most. After a stop it returns 0.
func (c *consumer) takeSlots(most int) int {
	select {
	case c.slots <- struct{}{}:
	case <-c.running.Done():
	}
	if c.running.Err() != nil {
		return 0
	}
	for taken := 1; taken < most; taken++ {
		select {
		case c.slots <- struct{}{}:
		default:
			return taken
		}
	}
	return most
}

// start runs a handler for each message of an answer, and keeps their leases alive.
func (c *consumer) start(handlers context.Context, received Received) {
	group := newLeaseGroup(c.lasting, received)
	c.holding.Go(func() { c.keepAlive(group) })
	for _, l := range group.leases {
		c.holding.Go(func() { c.process(handlers, l) })
	}
}

// process calls the handler and settles its message, in whichever way the handler ends.
func (c *consumer) process(handlers context.Context, l *lease) {
	ctx, cancel := context.WithCancelCause(handlers)
	unwatch := context.AfterFunc(l.held, func() { cancel(context.Cause(l.held)) })
	result := errors.New("the handler ended its goroutine")
	defer func() {
		if value := recover(); value != nil {
			result = &panicError{value, debug.Stack()}
		}
		unwatch()
		cancel(nil)
		c.settle(l, result)
		l.end(nil)
		<-c.slots
	}()
	result = c.handle(ctx, l.message)
}

func (c *consumer) report(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.OnError(err)
}

func (c *consumer) startDraining() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = true
}

// reportUnsettled keeps the first such error of a stop for Consume to return, and reports any other.
func (c *consumer) reportUnsettled(m Message, cause error) {
	err := fmt.Errorf("event %s was not settled, and may come again: %w", m.Position, cause)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsettled == nil && (c.draining || c.running.Err() != nil) {
		c.unsettled = err
	} else {
		c.options.OnError(err)
	}
}
