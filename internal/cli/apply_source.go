package cli

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/client"
)

// A sourceDefinition is a source as a user wrote it.
type sourceDefinition struct {
	heading
	settings resource.SourceSettings
}

// parseSource reads a source that may still lack a secret.
func parseSource(v input.Value) (d sourceDefinition, err error) {
	d.heading = heading{identity: identity{Resource: kindSource, Name: gjson.GetBytes(v.JSON, "name").String()}, origin: v}
	d.settings, err = source.Parse(d.Name, string(v.JSON))
	return d, v.Locate(err)
}

func defineSource(v input.Value) (definition, error) {
	d, err := parseSource(v)
	// apply says that a name is missing in the same words for every kind.
	if err != nil || d.Name == "" {
		return d, err
	}
	compiled, err := source.Compile(d.Name, d.settings)
	if err != nil {
		return d, v.Locate(err)
	}
	d.warnings = asWarnings(compiled.Warnings)
	return d, nil
}

// plan leaves it to the bus to compare the secrets, and shows only how many there are. One may be so short that its
// fingerprint does not belong in the log of a CI job.
func (d sourceDefinition) plan(ctx context.Context, c *client.Client, with planContext) (step, error) {
	s := step{heading: d.heading, onBus: d.settings.Bus, tenant: d.settings.Tenant}
	stored, err := c.Source(ctx, d.Name)
	exists, err := found(err)
	if err != nil {
		return s, err
	}
	if !exists {
		stored.Bus = resource.DefaultBus
	}
	written := d.settings
	if len(stored.Fingerprints) < len(stored.Secrets) {
		written.Secrets = masksForFingerprints(written.Secrets)
	}
	next, err := source.Unmasked(written, withSourceStandIns(stored))
	if err := errors.Join(d.origin.Locate(err), d.checkUsersBus("/bus", d.settings.Bus, with)); err != nil {
		return s, err
	}
	s.SecretsUnchecked = exists && holdsSecret(d.settings)
	s.write = func(ctx context.Context, c *client.Client) (writeResult, error) {
		written, err := c.PutSource(ctx, d.Name, d.settings)
		return writeResult{changed: written.Version != stored.Version, warnings: asWarnings(written.Warnings)}, err
	}
	err = s.compareSettings(exists, stored.SourceSettings, source.Masked(next))
	return s, err
}

// holdsSecret reports whether settings have a secret that is not masked.
func holdsSecret(s resource.SourceSettings) bool {
	masked := source.Masked(s)
	return !slices.Equal(s.Secrets, masked.Secrets) || !reflect.DeepEqual(s.Credential, masked.Credential)
}

// withSourceStandIns puts a value of its own in place of each mask, so that Unmasked finds the secrets that the bus will.
func withSourceStandIns(s resource.Source) resource.SourceSettings {
	// No secret holds a control character, so none in a file can equal a stand-in.
	const standIn = "\x00"
	stored := source.Masked(s.SourceSettings) // This makes a copy.
	for i := range stored.Secrets {
		stored.Secrets[i] = standIn + strconv.Itoa(i)
	}
	copy(stored.Secrets, s.Fingerprints)
	if c := stored.Credential; c != nil {
		c.Secret, c.AccessToken = strings.Replace(c.Secret, webhook.Mask, standIn, 1), strings.Replace(c.AccessToken, webhook.Mask, standIn, 1)
	}
	return stored
}
