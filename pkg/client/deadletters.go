package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// A DeadLetterQuery selects dead letters of a subscription. Its zero value selects all.
type DeadLetterQuery struct {
	Cause  DeadLetterCause
	Status int // the sink's last HTTP status
	// From and To are about when events became dead letters, and are included.
	From, To time.Time
	// Filter is JSON, as in a subscription's filters, such as {"sql": "data.total > 100"}.
	Filter string
}

func (q DeadLetterQuery) values() url.Values {
	query := values("cause", string(q.Cause), "filter", q.Filter)
	if q.Status != 0 {
		query.Set("status", strconv.Itoa(q.Status))
	}
	for name, t := range map[string]time.Time{"from": q.From, "to": q.To} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	return query
}

// DeadLetters yields those of a subscription's dead letters that q selects, oldest first.
func (c *Client) DeadLetters(ctx context.Context, id string, q DeadLetterQuery) iter.Seq2[DeadLetter, error] {
	return list[DeadLetter](ctx, c, route("subscriptions", id, "deadletters"), q.values())
}

// DeadLetterCauses counts the dead letters that q selects by cause and status, largest group first. It takes no Filter.
func (c *Client) DeadLetterCauses(ctx context.Context, id string, q DeadLetterQuery) ([]DeadLetterGroup, error) {
	return call[[]DeadLetterGroup](ctx, c, get(route("subscriptions", id, "deadletters", "causes"), q.values()))
}

// Redrive queues the dead letters at up to 1,000 positions again, and counts them. If the bus's log has little room,
// that takes as long as their delivery does, and only ctx limits the wait.
func (c *Client) Redrive(ctx context.Context, id string, positions []Position) (Redrive, error) {
	// To the bus, null means all.
	return c.redrive(ctx, id, map[string][]Position{"positions": append([]Position{}, positions...)})
}

// RedriveWhere is Redrive for those that q selects, which are all if q is the zero value.
func (c *Client) RedriveWhere(ctx context.Context, id string, q DeadLetterQuery) (Redrive, error) {
	return c.redrive(ctx, id, struct {
		Cause  DeadLetterCause `json:"cause,omitempty"`
		Status int             `json:"status,omitempty"`
		From   time.Time       `json:"from,omitzero"`
		To     time.Time       `json:"to,omitzero"`
		Filter json.RawMessage `json:"filter,omitempty"`
	}{q.Cause, q.Status, q.From, q.To, json.RawMessage(q.Filter)})
}

func (c *Client) redrive(ctx context.Context, id string, body any) (Redrive, error) {
	r := post(route("subscriptions", id, "deadletters", "redrive"), body)
	r.via = c.unlimited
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

// DeleteDeadLettersWhere is DeleteDeadLetters for those that q selects, which are all if q is the zero value.
func (c *Client) DeleteDeadLettersWhere(ctx context.Context, id string, q DeadLetterQuery) (int, error) {
	return c.deleteDeadLetters(ctx, id, q.values())
}

func (c *Client) deleteDeadLetters(ctx context.Context, id string, query url.Values) (int, error) {
	r := request{method: http.MethodDelete, path: route("subscriptions", id, "deadletters"), query: query, via: c.unlimited}
	answer, err := call[struct{ Deleted int }](ctx, c, r)
	return answer.Deleted, err
}
