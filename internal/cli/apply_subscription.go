package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

// A subscriptionDefinition is a subscription as a user wrote it.
type subscriptionDefinition struct {
	heading
	settings subscription.Subscription
	compiled *subscription.Compiled
}

func defineSubscription(v input.Value) (d subscriptionDefinition, err error) {
	members := maps.Collect(jsonscan.Members(string(v.JSON)))
	if listed := members["subscription"]; len(members) == 2 && members["status"] != "" && strings.HasPrefix(listed, "{") {
		v.JSON = []byte(listed) // as `subscriptions list -o json` prints it
		return defineSubscription(v)
	}
	if d.settings, err = subscription.Parse(v.JSON); err == nil {
		d.compiled, err = d.settings.CompileDryRun()
	}
	if err != nil {
		return d, v.Locate(err)
	}
	// One that was made without a name and then read back has only an id and a version.
	if members["version"] != "" && strings.HasPrefix(members["id"], `"`) {
		d.settings.ID = jsonscan.Unquote(members["id"])
	}
	d.settings.ID = cmp.Or(d.settings.Name, d.settings.ID)
	d.heading = heading{identity: identity{Resource: kindSubscription, Name: d.settings.ID}, origin: v, warnings: d.compiled.Warnings}
	return d, nil
}

func (d subscriptionDefinition) plan(ctx context.Context, c *client.Client, with planContext) (step, error) {
	stored, err := c.Subscription(ctx, d.Name)
	exists, err := found(err)
	var s step
	switch {
	case err != nil:
		return s, err
	case exists:
		s, err = d.planUpdate(stored)
		s.planWarnings = append(s.planWarnings, d.keptTenantWarnings(stored, with)...)
	default:
		s, err = d.planCreation(with)
	}
	if reply := d.settings.Reply; reply != nil && reply.Bus != "" {
		err = errors.Join(err, d.checkUsersBus("/reply/bus", reply.Bus, with))
	}
	return s, d.origin.Locate(err)
}

// body returns the subscription as it was written, so that the bus fills in its own defaults.
// An id that was read back may be of the one that this was copied from, and gives way to the name.
func (d subscriptionDefinition) body() []byte {
	return withFirstMember(withoutMembers(d.origin.JSON, "name", "id"), "name", d.Name)
}

func (d subscriptionDefinition) planCreation(with planContext) (step, error) {
	s := step{heading: d.heading, onBus: cmp.Or(d.settings.Bus, resource.DefaultBus), tenant: cmp.Or(d.settings.Tenant, with.caller.Tenant())}
	if err := d.checkBus("/bus", d.settings.Bus, with); err != nil {
		return s, err
	}
	if _, err := d.settings.Compile(); err != nil {
		return s, err
	}
	blank, err := subscription.Parse(fmt.Appendf(nil, `{"protocol":%q}`, d.settings.Protocol))
	if err != nil {
		return s, err
	}
	blank.Protocol = subscription.ProtocolHTTP
	s.write = func(ctx context.Context, c *client.Client) (writeResult, error) {
		written, err := c.CreateSubscriptionJSON(ctx, d.body())
		return writeResult{changed: true, warnings: written.Warnings}, err
	}
	err = s.compareSettings(false, shownSettings(blank), shownSettings(d.settings))
	return s, err
}

func (d subscriptionDefinition) planUpdate(stored subscription.Subscription) (s step, err error) {
	s = step{heading: d.heading, onBus: stored.Bus, tenant: stored.Tenant}
	if d.settings.Sink == "" && d.settings.Protocol != subscription.ProtocolPull {
		_, err := d.settings.Compile()
		return s, err
	}
	// A token without the admin scope is not shown the paths of URLs, so they count as secrets.
	masked := subscription.Subscription.Masked
	if hasMaskedURL(stored) {
		masked = subscription.Subscription.MaskedWithURLs
	}
	written, byFingerprint := d.settings, hasFingerprints(stored)
	if !byFingerprint {
		written.SigningSecrets = masksForFingerprints(written.SigningSecrets)
	}
	if s.next, err = written.Replacing(withStandIns(stored)); err != nil {
		return s, err
	}
	s.planWarnings = droppedSecretWarnings(written, stored, s.next)
	// Fingerprints let the plan compare the signing secrets, which it cannot do with any other.
	compared := masked(d.settings)
	compared.SigningKeys = nil
	if byFingerprint {
		compared.SigningSecrets = d.settings.SigningSecrets
	}
	s.SecretsUnchecked = !reflect.DeepEqual(d.settings, compared)
	s.write = func(ctx context.Context, c *client.Client) (writeResult, error) {
		// The bus keeps the version when a write changes nothing.
		written, err := c.UpdateSubscriptionJSON(ctx, d.Name, d.body(), stored.Version)
		return writeResult{changed: written.Version != stored.Version, warnings: written.Warnings}, err
	}
	before, after := shownSettings(stored), shownSettings(masked(s.next))
	before.SigningSecrets, after.SigningSecrets = shownSigningSecrets(stored, byFingerprint), shownSigningSecrets(s.next, byFingerprint)
	err = s.compareSettings(true, before, after)
	return s, err
}

// keptTenantWarnings is for a file that reads as if its subscription got the events of all.
func (d subscriptionDefinition) keptTenantWarnings(stored subscription.Subscription, with planContext) []dialects.Warning {
	if d.settings.Tenant != "" || stored.Tenant == with.caller.Tenant() {
		return nil
	}
	return []dialects.Warning{{Detail: fmt.Sprintf(
		"%s keeps its tenant, which cannot change, and so gets only that one's events; write tenant: %s, or make a new subscription", d.Name, stored.Tenant)}}
}

// shownSettings returns the part of a subscription that a user sets, with its secrets masked.
func shownSettings(s subscription.Subscription) subscription.Subscription {
	s = s.Masked()
	s.ID, s.Name, s.Version, s.SigningKeys, s.Warnings = "", "", 0, nil, nil
	return s
}

func hasMaskedURL(s subscription.Subscription) bool {
	parts := []string{s.Sink}
	if c := s.ProtocolSettings.Computed; c != nil {
		parts = slices.AppendSeq(append(parts, c.Path), maps.Values(c.Query))
	}
	return slices.ContainsFunc(parts, func(part string) bool { return strings.HasSuffix(part, webhook.Mask) })
}

// withStandIns puts some value in place of each mask, so that Replacing finds the secrets that the bus will. It
// finds signing secrets by their keys.
func withStandIns(stored subscription.Subscription) subscription.Subscription {
	const standIn = "stored"
	stored = stored.Masked() // a copy
	var secrets []*string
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
