package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A SubscriptionQuery selects subscriptions. Its zero value selects all.
type SubscriptionQuery struct {
	Bus    string
	Search string // a part of the id, in any case
}

// Subscriptions yields the subscriptions that q selects, in the order of their ids.
func (c *Client) Subscriptions(ctx context.Context, q SubscriptionQuery) iter.Seq2[subscription.Subscription, error] {
	return list[subscription.Subscription](ctx, c, "/subscriptions", values("bus", q.Bus, "q", q.Search))
}

// Statuses yields the statuses of the subscriptions that q selects and, unless it is empty, that are in the state.
func (c *Client) Statuses(ctx context.Context, q SubscriptionQuery, state resource.State) iter.Seq2[resource.Status, error] {
	return list[resource.Status](ctx, c, "/statuses", values("bus", q.Bus, "q", q.Search, "state", string(state)))
}

// Subscription returns one subscription, with its secrets masked.
func (c *Client) Subscription(ctx context.Context, id string) (subscription.Subscription, error) {
	return call[subscription.Subscription](ctx, c, get(route("subscriptions", id), nil))
}

// CreateSubscription stores the subscription whose JSON is given.
func (c *Client) CreateSubscription(ctx context.Context, body []byte) (subscription.Subscription, error) {
	return call[subscription.Subscription](ctx, c, post("/subscriptions", body))
}

// UpdateSubscription replaces a subscription, if it is still at that version.
func (c *Client) UpdateSubscription(ctx context.Context, id string, body []byte, version uint64) (subscription.Subscription, error) {
	r := request{method: http.MethodPut, path: route("subscriptions", id), header: ifMatch(version), body: body}
	return call[subscription.Subscription](ctx, c, r)
}

// DeleteSubscription deletes a subscription, if it is still at that version. Version 0 is any.
func (c *Client) DeleteSubscription(ctx context.Context, id string, version uint64) (subscription.Subscription, error) {
	r := request{method: http.MethodDelete, path: route("subscriptions", id), header: ifMatch(version)}
	return call[subscription.Subscription](ctx, c, r)
}

func ifMatch(version uint64) map[string]string {
	if version == 0 {
		return nil
	}
	return map[string]string{"If-Match": `"` + strconv.FormatUint(version, 10) + `"`}
}

// Status returns a subscription's progress and health.
func (c *Client) Status(ctx context.Context, id string) (resource.Status, error) {
	return call[resource.Status](ctx, c, get(route("subscriptions", id, "status"), nil))
}

// Diagnose tries a stored subscription on the last events of its bus.
func (c *Client) Diagnose(ctx context.Context, id string, last int) (resource.Sample, error) {
	return call[resource.Sample](ctx, c, post("/evaluate", storedDryRun{id, last}))
}

type storedDryRun struct {
	Subscription string `json:"subscription"`
	Last         int    `json:"last"`
}

// Backtest says what a stored subscription would do differently with the last events of its bus, if it had the source,
// types, filters and transformer of next.
func (c *Client) Backtest(ctx context.Context, id string, last int, next subscription.Subscription) (resource.Backtest, error) {
	// What next lacks is sent as null, which removes the stored field.
	body := struct {
		storedDryRun
		Source      *string         `json:"source"`
		Types       []string        `json:"types"`
		Filters     json.RawMessage `json:"filters"`
		Transformer json.RawMessage `json:"transformer"`
	}{storedDryRun: storedDryRun{id, last}, Types: next.Types, Filters: next.Filters, Transformer: next.Transformer}
	if next.Source != "" {
		body.Source = &next.Source
	}
	return call[resource.Backtest](ctx, c, post("/evaluate", body))
}

// Pause holds a subscription's deliveries.
func (c *Client) Pause(ctx context.Context, id string) (resource.Status, error) {
	return call[resource.Status](ctx, c, post(route("subscriptions", id, "pause"), nil))
}

// Resume ends a pause, or the wait that a sink asked for.
func (c *Client) Resume(ctx context.Context, id string) (resource.Status, error) {
	return call[resource.Status](ctx, c, post(route("subscriptions", id, "resume"), nil))
}

// Replay starts to deliver a range of the log again.
func (c *Client) Replay(ctx context.Context, id string, r resource.ReplayRange) (resource.Status, error) {
	return call[resource.Status](ctx, c, post(route("subscriptions", id, "replay"), r))
}

// Attempts returns a subscription's latest attempts, newest first.
func (c *Client) Attempts(ctx context.Context, id string, limit int) ([]resource.Attempt, error) {
	return call[[]resource.Attempt](ctx, c, get(route("subscriptions", id, "attempts"), values("limit", strconv.Itoa(limit))))
}

// DeadLetters yields a subscription's dead letters, oldest first.
func (c *Client) DeadLetters(ctx context.Context, id string) iter.Seq2[resource.DeadLetter, error] {
	return list[resource.DeadLetter](ctx, c, route("subscriptions", id, "deadletters"), values())
}

// Redrive queues the dead letters at these positions again, or all if positions is empty, and counts them.
// That may take as long as the sink does.
func (c *Client) Redrive(ctx context.Context, id string, positions []resource.Position) (resource.Redrive, error) {
	r := post(route("subscriptions", id, "deadletters", "redrive"), nil)
	if len(positions) > 0 {
		r.body = map[string][]resource.Position{"positions": positions}
	}
	return callPatiently[resource.Redrive](ctx, c, r)
}

// callPatiently is call without a limit on the wait for the answer. TCP's keep-alives still notice a server that is gone.
func callPatiently[T any](ctx context.Context, c *Client, r request) (T, error) {
	transport := c.http.Transport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 0
	patient := &Client{config: c.config, http: &http.Client{Transport: transport, CheckRedirect: c.http.CheckRedirect}}
	defer patient.Close()
	return call[T](ctx, patient, r)
}

// DeleteDeadLetters deletes the dead letters at these positions, or all if positions is empty, and counts them.
func (c *Client) DeleteDeadLetters(ctx context.Context, id string, positions []resource.Position) (int, error) {
	r := request{method: http.MethodDelete, path: route("subscriptions", id, "deadletters"), query: url.Values{}}
	for _, p := range positions {
		r.query.Add("position", p.String())
	}
	answer, err := callPatiently[struct{ Deleted int }](ctx, c, r)
	return answer.Deleted, err
}
