package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// settleTimeout is how long a consumer that has been stopped goes on trying to settle a message.
const settleTimeout = 5 * time.Second

// maxSettleWait keeps a retry within the few seconds that the bus adds to a lease after it was away.
const maxSettleWait = time.Second

// RetryAfter returns an error with which a Handler releases its message for that long, at most 24 hours, in place of
// the subscription's backoff. The cause is the reason, and may be nil.
func RetryAfter(delay time.Duration, cause error) error {
	return &retryError{cmp.Or(cause, errors.New("the handler asked for a delay")), min(max(delay, 0), resource.MaxReleaseDelay)}
}

// Reject returns an error with which a Handler makes its message a dead letter. The cause is the reason, and may be nil.
func Reject(cause error) error {
	return &rejectError{cmp.Or(cause, errors.New("the handler rejected the event"))}
}

type retryError struct {
	error
	delay time.Duration
}

func (e *retryError) Unwrap() error { return e.error }

type rejectError struct{ error }

func (e *rejectError) Unwrap() error { return e.error }

// A panicError keeps the stack out of its text, which the bus shows to everyone who may read the subscription.
type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprintf("the handler panicked: %v", e.value) }

// settle tells the bus of a handler's result, and tries again until that answers. A bus that was away may still hold a
// lease that has run out by this clock, so only a failure is given up then: it costs the same as the lease's end.
func (c *consumer) settle(l *lease, result error) {
	l.settling.Store(true)
	if panicked, ok := errors.AsType[*panicError](result); ok {
		c.report(fmt.Errorf("event %s: %w\n%s", l.message.Position, result, panicked.stack))
	} else if result != nil {
		c.report(fmt.Errorf("event %s: %w", l.message.Position, result))
	}
	ctx, cancel := outlive(c.running, settleTimeout, errors.New("the consumer has stopped, and the bus did not take the settlement in time"))
	defer cancel()
	wanted := ctx
	if _, rejected := errors.AsType[*rejectError](result); result != nil && !rejected {
		wanted = l.held
		defer context.AfterFunc(l.held, cancel)()
	}

	for failures := 1; wanted.Err() == nil && ctx.Err() == nil; failures++ {
		err := c.settleOnce(ctx, l.message.Receipt, result)
		retryAfter, retryable := Retryable(err)
		switch {
		case err == nil:
			return
		case ctx.Err() != nil:
		case !retryable:
			c.reportUnsettled(l.message, err)
			return
		default:
			c.report(fmt.Errorf("settling event %s failed, and will be tried again: %w", l.message.Position, err))
			sleep(ctx, min(max(retryAfter, retryDelay(failures)), maxSettleWait))
		}
	}
	c.reportUnsettled(l.message, cmp.Or(context.Cause(l.held), context.Cause(ctx)))
}

func (c *consumer) settleOnce(ctx context.Context, receipt string, result error) error {
	if result == nil {
		return c.ack(ctx, receipt)
	}
	ctx, cancel := context.WithTimeout(ctx, leaseRequestTimeout)
	defer cancel()
	// The bus keeps only the start of a reason, and would refuse a huge one.
	reason := resource.Clip(result.Error())
	var settlement Settlement
	var err error
	if _, rejected := errors.AsType[*rejectError](result); rejected {
		settlement, err = c.client.Reject(ctx, c.id, []string{receipt}, reason)
	} else {
		options := ReleaseOptions{Reason: reason}
		if retry, ok := errors.AsType[*retryError](result); ok {
			options.Delay = &retry.delay
		}
		settlement, err = c.client.Release(ctx, c.id, []string{receipt}, options)
	}
	return cmp.Or(err, failureOf(settlement, receipt))
}

// failureOf returns an error if the receipt is among those that changed nothing.
func failureOf(s Settlement, receipt string) error {
	for _, failed := range s.Failed {
		if failed.Receipt == receipt {
			return fmt.Errorf("%w: %s", ErrLeaseLost, failed.Detail)
		}
	}
	return nil
}

// A pendingAck is a receipt on its way to the bus.
type pendingAck struct {
	receipt string
	done    chan<- error // has room for the one result
}

func (c *consumer) ack(ctx context.Context, receipt string) error {
	done := make(chan error, 1)
	select {
	case c.acks <- pendingAck{receipt, done}:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendAcks puts the acknowledgements that come during one request into the next, so that no timer delays any. It ends
// with ctx.
func (c *consumer) sendAcks(ctx context.Context) {
	for {
		var batch []pendingAck
		select {
		case first := <-c.acks:
			batch = append(batch, first)
		case <-ctx.Done():
			return
		}
		for len(c.acks) > 0 && len(batch) < resource.MaxMessages {
			batch = append(batch, <-c.acks)
		}
		receipts := make([]string, len(batch))
		for i, ack := range batch {
			receipts[i] = ack.receipt
		}
		request, cancel := context.WithTimeout(ctx, leaseRequestTimeout)
		settlement, err := c.client.Ack(request, c.id, receipts)
		cancel()
		for _, ack := range batch {
			ack.done <- cmp.Or(err, failureOf(settlement, ack.receipt))
		}
	}
}
