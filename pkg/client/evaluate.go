package client

import (
	"context"
	"encoding/json"

	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// Evaluate tries a subscription, which needs no sink, on an event. Nothing is stored or delivered.
func (c *Client) Evaluate(ctx context.Context, s subscription.Subscription, e event.Event) (subscription.Evaluation, error) {
	return call[subscription.Evaluation](ctx, c, repeatablePost("/evaluate", struct {
		subscription.Subscription
		Event event.Event `json:"event"`
	}{s, e}))
}

// Sample tries a subscription, which needs no sink, on the last events of its bus. Nothing is stored or delivered.
func (c *Client) Sample(ctx context.Context, s subscription.Subscription, last int) (Sample, error) {
	return call[Sample](ctx, c, repeatablePost("/evaluate", struct {
		subscription.Subscription
		Last int `json:"last"`
	}{s, last}))
}

// Diagnose tries a stored subscription on the last events of its bus.
func (c *Client) Diagnose(ctx context.Context, id string, last int) (Sample, error) {
	return call[Sample](ctx, c, repeatablePost("/evaluate", storedDryRun{id, last}))
}

type storedDryRun struct {
	Subscription string `json:"subscription"`
	Last         int    `json:"last"`
}

// Backtest says what a stored subscription would do differently with the last events of its bus, if it had the source,
// types, filters and transformer of next.
func (c *Client) Backtest(ctx context.Context, id string, last int, next subscription.Subscription) (Backtest, error) {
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
	return call[Backtest](ctx, c, repeatablePost("/evaluate", body))
}
