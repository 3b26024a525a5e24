package client

import (
	"cmp"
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

// An AttemptQuery selects attempts of a subscription. Its zero value selects the latest 100.
type AttemptQuery struct {
	Outcome Outcome // OutcomeDelivered, OutcomeFailed or OutcomeDropped
	Limit   int     // up to 1,000
}

// Attempts returns the latest of a subscription's attempts that q selects, newest first.
func (c *Client) Attempts(ctx context.Context, id string, q AttemptQuery) ([]Attempt, error) {
	query := values("outcome", string(q.Outcome), "limit", strconv.Itoa(cmp.Or(q.Limit, pageSize)))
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

// Status returns a subscription's progress and health.
func (c *Client) Status(ctx context.Context, id string) (Status, error) {
	return call[Status](ctx, c, get(route("subscriptions", id, "status"), nil))
}

// Pause holds a subscription's deliveries.
func (c *Client) Pause(ctx context.Context, id string) (Status, error) {
	return call[Status](ctx, c, repeatablePost(route("subscriptions", id, "pause"), nil))
}

// Resume ends a pause, or the wait that a sink asked for.
func (c *Client) Resume(ctx context.Context, id string) (Status, error) {
	return call[Status](ctx, c, repeatablePost(route("subscriptions", id, "resume"), nil))
}

// Replay starts to deliver a range of the log again.
func (c *Client) Replay(ctx context.Context, id string, r ReplayRange) (Status, error) {
	return call[Status](ctx, c, post(route("subscriptions", id, "replay"), r))
}
