package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// An effect is what apply does to one subscription.
type effect string

const (
	created   effect = "created"
	updated   effect = "updated"
	unchanged effect = "unchanged"
	pruned    effect = "pruned"
)

// A step is the work on one subscription, and an element of `apply -o json`.
type step struct {
	Name    string   `json:"name"`
	Effect  effect   `json:"effect"`
	Changes []change `json:"changes,omitempty"`
	// SecretsUnchecked says that the file holds secrets which only the bus can compare, and that it has not.
	SecretsUnchecked bool `json:"secretsunchecked,omitempty"`
	// Backtest is set by a dry run, for an update that changes which events the sink gets, or their shape.
	Backtest *resource.Backtest `json:"backtest,omitempty"`

	next    subscription.Subscription // as an update leaves it
	origin  input.Value
	body    []byte
	version uint64 // of the stored subscription that the step was planned against
	// warnings are those that the file shows by itself, and lateWarnings those that the bus adds about masked secrets.
	warnings, lateWarnings []dialects.Warning
}

// plan finds the steps, and all that can be known to be wrong without writing.
func plan(ctx context.Context, c *client.Client, definitions []definition, prune bool) ([]step, error) {
	buses, err := busNames(ctx, c, nil, "")
	if err != nil {
		return nil, err
	}
	var steps []step
	var errs []error
	named, used := map[string]bool{}, map[string]bool{}
	for _, d := range definitions {
		var s step
		bus := cmp.Or(d.Bus, resource.DefaultBus)
		switch stored, err := c.Subscription(ctx, d.ID); {
		case client.HasStatus(err, http.StatusNotFound):
			s, err = planCreation(d, buses)
			errs = append(errs, d.origin.Locate(err))
		case err != nil:
			return nil, err
		default:
			s, err = planUpdate(d, stored)
			errs, bus = append(errs, d.origin.Locate(err)), stored.Bus
		}
		if d.Reply != nil {
			errs = append(errs, d.checkBus("/reply/bus", d.Reply.Bus, buses))
		}
		steps, named[d.ID], used[bus] = append(steps, s), true, true
	}
	if err := errors.Join(errs...); err != nil || !prune {
		return steps, err
	}
	for stored, err := range c.Subscriptions(ctx, client.SubscriptionQuery{}) {
		if err != nil {
			return nil, err
		}
		if used[stored.Bus] && !named[stored.ID] {
			steps = append(steps, step{Name: stored.ID, Effect: pruned, version: stored.Version})
		}
	}
	return steps, nil
}

// body returns the subscription as it was written, so that the bus fills in its own defaults.
// An id that was read back may be of the one that this was copied from, and gives way to the name.
func (d definition) body() []byte {
	body := jsonscan.AppendString([]byte(`{"name":`), d.ID)
	for key, member := range jsonscan.Members(string(d.origin.JSON)) {
		if key != "name" && key != "id" {
			body = append(jsonscan.AppendString(append(body, ','), key), ":"+member...)
		}
	}
	return append(body, '}')
}

// checkBus refuses the name of a bus that does not exist.
func (d definition) checkBus(pointer, name string, buses []string) error {
	if name == "" || slices.Contains(buses, name) {
		return nil
	}
	return d.origin.At(pointer, 0, fmt.Sprintf("there is no bus %q, and `eventbus buses create` makes one%s", name, didYouMean(name, buses)))
}

func planCreation(d definition, buses []string) (step, error) {
	s := step{Name: d.ID, Effect: created, origin: d.origin, warnings: d.compiled.Warnings, body: d.body()}
	if err := d.checkBus("/bus", d.Bus, buses); err != nil {
		return s, err
	}
	if _, err := d.Compile(); err != nil {
		return s, err
	}
	// Against a subscription of nothing but defaults, only what the file says is a change.
	blank, err := subscription.Parse(fmt.Appendf(nil, `{"protocol":%q}`, d.Protocol))
	if err != nil {
		return s, err
	}
	blank.Protocol = subscription.ProtocolHTTP
	s.Changes, err = difference(blank, d.Subscription)
	for i := range s.Changes {
		s.Changes[i].From = nil
	}
	return s, err
}

func planUpdate(d definition, stored subscription.Subscription) (step, error) {
	s := step{Name: d.ID, Effect: unchanged, origin: d.origin, warnings: d.compiled.Warnings, body: d.body(), version: stored.Version}
	if d.Sink == "" && d.Protocol != subscription.ProtocolPull {
		_, err := d.Compile()
		return s, err
	}
	// A token without the admin scope is not shown the paths of URLs, so they count as secrets.
	masked := subscription.Subscription.Masked
	if hasMaskedURL(stored) {
		masked = subscription.Subscription.MaskedWithURLs
	}
	next, err := d.Replacing(withStandIns(stored))
	if err != nil {
		return s, err
	}
	if s.Changes, err = difference(stored, masked(next)); len(s.Changes) > 0 {
		s.Effect, s.next = updated, next
	}
	s.SecretsUnchecked = !reflect.DeepEqual(d.Subscription, masked(d.Subscription))
	return s, err
}

func hasMaskedURL(s subscription.Subscription) bool {
	parts := []string{s.Sink}
	if c := s.ProtocolSettings.Computed; c != nil {
		parts = slices.AppendSeq(append(parts, c.Path), maps.Values(c.Query))
	}
	return slices.ContainsFunc(parts, func(part string) bool { return strings.HasSuffix(part, webhook.Mask) })
}

// withStandIns puts some value in place of each mask, so that Replacing finds the secrets that the bus will.
func withStandIns(stored subscription.Subscription) subscription.Subscription {
	const standIn = "stored"
	stored = stored.Masked() // a copy
	var secrets []*string
	for i := range stored.SigningSecrets {
		secrets = append(secrets, &stored.SigningSecrets[i])
	}
	if c := stored.SinkCredential; c != nil {
		secrets = append(secrets, &c.Secret, &c.AccessToken, &c.RefreshToken, &c.TokenEndpoint, &c.RefreshTokenEndpoint)
	}
	named := []map[string]string{stored.ProtocolSettings.Headers}
	if c := stored.ProtocolSettings.Computed; c != nil {
		secrets, named = append(secrets, &c.Path), append(named, c.Query, c.Headers)
	}
	for _, secret := range append(secrets, &stored.Sink) {
		if prefix, masked := strings.CutSuffix(*secret, webhook.Mask); masked {
			*secret = prefix + standIn
		}
	}
	for _, values := range named {
		for name, value := range values {
			if value == webhook.Mask {
				values[name] = standIn
			}
		}
	}
	return stored
}

// take writes the step, unless that would change nothing.
func (s *step) take(ctx context.Context, c *client.Client) error {
	var written subscription.Subscription
	var err error
	switch {
	case s.Effect == created:
		written, err = c.CreateSubscriptionJSON(ctx, s.body)
	case s.Effect == pruned:
		if _, err = c.DeleteSubscription(ctx, s.Name, s.version); client.HasStatus(err, http.StatusNotFound) {
			err = nil
		}
	case s.Effect == updated || s.SecretsUnchecked:
		// The bus keeps the version when a write changes nothing.
		if written, err = c.UpdateSubscriptionJSON(ctx, s.Name, s.body, s.version); written.Version == s.version {
			s.Effect, s.Changes = unchanged, nil
		} else {
			s.Effect = updated
		}
		s.SecretsUnchecked = false
	}
	s.lateWarnings = slices.DeleteFunc(written.Warnings, func(w dialects.Warning) bool { return slices.Contains(s.warnings, w) })
	return refusal(s.origin, err)
}
