package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// A lease is a message that a consumer holds.
type lease struct {
	message Message
	// held ends when the message is settled, or with ErrLeaseLost as its cause.
	held context.Context
	end  context.CancelCauseFunc
	// settling says that the handler has returned. A refusal to extend may then only mean that the settlement came first.
	settling atomic.Bool
}

// A leaseGroup holds the leases of one answer, which run out together and so are extended in one request.
type leaseGroup struct {
	leases []*lease
	length time.Duration
	// anyHeld ends when all the leases have.
	anyHeld  context.Context
	allEnded context.CancelFunc
}

func newLeaseGroup(lasting context.Context, received Received) *leaseGroup {
	g := &leaseGroup{length: received.Lease}
	g.anyHeld, g.allEnded = context.WithCancel(lasting)
	var ended atomic.Int64
	for _, m := range received.Messages {
		l := &lease{message: m}
		l.held, l.end = context.WithCancelCause(lasting)
		context.AfterFunc(l.held, func() {
			if ended.Add(1) == int64(len(received.Messages)) {
				g.allEnded()
			}
		})
		g.leases = append(g.leases, l)
	}
	return g
}

func (g *leaseGroup) receipts() (held []string) {
	for _, l := range g.leases {
		if l.held.Err() == nil {
			held = append(held, l.message.Receipt)
		}
	}
	return held
}

// lose ends the leases that the bus has refused to extend.
func (g *leaseGroup) lose(failed []FailedReceipt) {
	details := map[string]string{}
	for _, f := range failed {
		details[f.Receipt] = f.Detail
	}
	for _, l := range g.leases {
		if detail, refused := details[l.message.Receipt]; refused && !l.settling.Load() {
			l.end(fmt.Errorf("%w: %s", ErrLeaseLost, detail))
		}
	}
}

func (g *leaseGroup) loseAll(cause error) {
	for _, l := range g.leases {
		l.end(fmt.Errorf("%w, because it could not be extended: %w", ErrLeaseLost, cause))
	}
}

// keepAlive extends a group's leases whenever a third of their length has passed, until all have ended. It counts from
// the moment at which it asked, and so gives an extended lease up no later than the bus does.
func (c *consumer) keepAlive(g *leaseGroup) {
	expiry, wait, failures := time.Now().Add(g.length), g.length/3, 0
	var lastError error
	for sleep(g.anyHeld, wait) {
		asked := time.Now()
		if !asked.Before(expiry) {
			g.loseAll(cmp.Or(lastError, errStalled))
			return
		}
		ctx, cancel := context.WithTimeout(g.anyHeld, min(expiry.Sub(asked), leaseRequestTimeout))
		extended, err := c.client.Extend(ctx, c.id, g.receipts(), g.length)
		cancel()
		retryAfter, retryable := Retryable(err)
		lastError = err
		switch {
		case g.anyHeld.Err() != nil:
			return
		case err == nil:
			g.lose(extended.Failed)
			expiry, wait, failures = asked.Add(g.length), g.length/3-time.Since(asked), 0
		case !retryable:
			g.loseAll(err)
			return
		default:
			failures++
			c.report(fmt.Errorf("extending leases failed, and will be tried again while they last: %w", err))
			// A short lease cannot wait as long as the bus asks.
			wait = min(max(retryAfter, retryDelay(failures)), g.length/6, time.Until(expiry))
		}
	}
}

var errStalled = errors.New("this process was held up for longer than it lasted; ask for a longer lease")
