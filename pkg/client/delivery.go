package client

import (
	"context"
	"iter"
	"strconv"

	"github.com/eventbus/eventbus/pkg/event"
)

// Backlog yields the events that wait for a subscription, about in the order in which they will go. If the queue moves
// meanwhile, some are missed or repeated.
func (c *Client) Backlog(ctx context.Context, id string) iter.Seq2[WaitingEvent, error] {
	return list[WaitingEvent](ctx, c, route("subscriptions", id, "backlog"), values())
}

// AttemptsWhere is Attempts for only those with an outcome, such as OutcomeFailed. An empty one is any.
func (c *Client) AttemptsWhere(ctx context.Context, id string, outcome Outcome, limit int) ([]Attempt, error) {
	query := values("outcome", string(outcome), "limit", strconv.Itoa(limit))
	return call[[]Attempt](ctx, c, get(route("subscriptions", id, "attempts"), query))
}

// Resend queues an event of the log for one subscription once more, and returns the event. Without force, it is refused
// if the subscription's present filter turns it away.
func (c *Client) Resend(ctx context.Context, id string, p Position, force bool) (StoredEvent, error) {
	body := struct {
		Position Position `json:"position"`
		Force    bool     `json:"force"`
	}{p, force}
	return call[StoredEvent](ctx, c, post(route("subscriptions", id, "resend"), body))
}

// Retry tries an event now that waits for a retry.
func (c *Client) Retry(ctx context.Context, id string, p Position) (Status, error) {
	return call[Status](ctx, c, post(route("subscriptions", id, "retry"), map[string]Position{"position": p}))
}

// RetryAll is Retry for all of a subscription's retries.
func (c *Client) RetryAll(ctx context.Context, id string) (Status, error) {
	return call[Status](ctx, c, post(route("subscriptions", id, "retry"), nil))
}

// SendTest queues an event for one subscription, whatever its filter says. With nil the bus makes one, of the type
// eventbus.test. Trace says what becomes of it.
func (c *Client) SendTest(ctx context.Context, id string, e *event.Event) (StoredEvent, error) {
	return call[StoredEvent](ctx, c, post(route("subscriptions", id, "test"), map[string]*event.Event{"event": e}))
}
