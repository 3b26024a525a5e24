package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/eventbus/eventbus/pkg/subscription"
)

// A SubscriptionQuery selects subscriptions. Its zero value selects all.
type SubscriptionQuery struct {
	Bus    string
	Search string // a part of the id, in any case
	// Labels has terms of the forms KEY=VALUE and KEY, all of which must hold.
	Labels []string
	Tenant string
}

func (q SubscriptionQuery) values(state State) url.Values {
	query := values("bus", q.Bus, "tenant", q.Tenant, "q", q.Search, "state", string(state))
	query["label"] = q.Labels
	return query
}

// Subscriptions yields the subscriptions that q selects, in the order of their ids.
func (c *Client) Subscriptions(ctx context.Context, q SubscriptionQuery) iter.Seq2[subscription.Subscription, error] {
	return list[subscription.Subscription](ctx, c, "/subscriptions", q.values(""))
}

// Statuses yields the statuses of the subscriptions that q selects and, unless it is empty, that are in the state.
func (c *Client) Statuses(ctx context.Context, q SubscriptionQuery, state State) iter.Seq2[Status, error] {
	return list[Status](ctx, c, "/statuses", q.values(state))
}

// Subscription returns one subscription, with its secrets masked.
func (c *Client) Subscription(ctx context.Context, id string) (subscription.Subscription, error) {
	return call[subscription.Subscription](ctx, c, get(route("subscriptions", id), nil))
}

// CreateSubscription stores a subscription, and returns it with its id, defaults and warnings.
func (c *Client) CreateSubscription(ctx context.Context, s subscription.Subscription) (subscription.Subscription, error) {
	return call[subscription.Subscription](ctx, c, post("/subscriptions", s))
}

// CreateSubscriptionJSON is CreateSubscription for a subscription as it was written, which the faults of a Problem
// then point into.
func (c *Client) CreateSubscriptionJSON(ctx context.Context, body []byte) (subscription.Subscription, error) {
	return call[subscription.Subscription](ctx, c, post("/subscriptions", body))
}

// UpdateSubscription replaces the subscription s.ID, if it is still at s.Version. Version 0 is any. A masked secret
// keeps the stored one, so what Subscription returned can be changed and written back.
func (c *Client) UpdateSubscription(ctx context.Context, s subscription.Subscription) (subscription.Subscription, error) {
	return call[subscription.Subscription](ctx, c, update(s.ID, s, s.Version))
}

// UpdateSubscriptionJSON is UpdateSubscription for a subscription as it was written.
func (c *Client) UpdateSubscriptionJSON(ctx context.Context, id string, body []byte, version uint64) (subscription.Subscription, error) {
	return call[subscription.Subscription](ctx, c, update(id, body, version))
}

func update(id string, body any, version uint64) request {
	// If a write on condition took effect, its repeat would be refused as if someone else had written.
	return request{method: http.MethodPut, path: route("subscriptions", id), header: ifMatch(version), body: body, repeatable: version == 0}
}

// DeleteSubscription deletes a subscription, if it is still at that version. Version 0 is any.
func (c *Client) DeleteSubscription(ctx context.Context, id string, version uint64) (subscription.Subscription, error) {
	r := request{method: http.MethodDelete, path: route("subscriptions", id), header: ifMatch(version)}
	return call[subscription.Subscription](ctx, c, r)
}

// RotateSigningSecret gives a subscription a new signing secret, if it is still at that version. Version 0 is any. The old
// secrets go on signing for overlap, or stop at once if that is 0. Nothing shows the new secret again.
func (c *Client) RotateSigningSecret(ctx context.Context, id string, overlap time.Duration, version uint64) (subscription.Rotation, error) {
	r := post(route("subscriptions", id, "signingsecrets", "rotate"), map[string]subscription.Duration{"overlap": subscription.Duration(overlap)})
	r.header = ifMatch(version)
	return call[subscription.Rotation](ctx, c, r)
}

func ifMatch(version uint64) map[string]string {
	if version == 0 {
		return nil
	}
	return map[string]string{"If-Match": `"` + strconv.FormatUint(version, 10) + `"`}
}
