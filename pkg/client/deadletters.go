package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// DeadLetters yields a subscription's dead letters, oldest first.
func (c *Client) DeadLetters(ctx context.Context, id string) iter.Seq2[DeadLetter, error] {
	return list[DeadLetter](ctx, c, route("subscriptions", id, "deadletters"), values())
}

// Redrive queues the dead letters at up to 1,000 positions again, and counts them. If the bus's log has little room,
// that takes as long as their delivery does, and only ctx limits the wait.
func (c *Client) Redrive(ctx context.Context, id string, positions []Position) (Redrive, error) {
	// To the bus, null means all.
	return c.redrive(ctx, id, map[string][]Position{"positions": append([]Position{}, positions...)})
}

// RedriveAll is Redrive for all of a subscription's dead letters.
func (c *Client) RedriveAll(ctx context.Context, id string) (Redrive, error) {
	return c.redrive(ctx, id, nil)
}

func (c *Client) redrive(ctx context.Context, id string, body any) (Redrive, error) {
	r := post(route("subscriptions", id, "deadletters", "redrive"), body)
	r.via = c.patient
	return call[Redrive](ctx, c, r)
}

// DeleteDeadLetters deletes the dead letters at up to 1,000 positions, and counts them.
func (c *Client) DeleteDeadLetters(ctx context.Context, id string, positions []Position) (int, error) {
	if len(positions) == 0 {
		return 0, nil // To the bus, no position means all.
	}
	query := url.Values{}
	for _, p := range positions {
		query.Add("position", p.String())
	}
	return c.deleteDeadLetters(ctx, id, query)
}

// DeleteAllDeadLetters deletes all of a subscription's dead letters, and counts them.
func (c *Client) DeleteAllDeadLetters(ctx context.Context, id string) (int, error) {
	return c.deleteDeadLetters(ctx, id, nil)
}

func (c *Client) deleteDeadLetters(ctx context.Context, id string, query url.Values) (int, error) {
	r := request{method: http.MethodDelete, path: route("subscriptions", id, "deadletters"), query: query, via: c.patient}
	answer, err := call[struct{ Deleted int }](ctx, c, r)
	return answer.Deleted, err
}
