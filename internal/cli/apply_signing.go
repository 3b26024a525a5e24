package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// shownSigningSecrets returns the signing secrets of s as a plan lists them, so that a change to any of them shows.
func shownSigningSecrets(s subscription.Subscription, byFingerprint bool) (shown []string) {
	for _, key := range s.Masked().SigningKeys {
		text := webhook.Mask
		if byFingerprint {
			text = key.Fingerprint
		}
		if !key.Expires.IsZero() {
			text += " until " + key.Expires.Format(time.RFC3339)
		}
		shown = append(shown, text)
	}
	return shown
}

// droppedSecretWarnings is for a file that was not told of a rotation, and would take it back. The bus itself warns of
// what a list with masks drops.
func droppedSecretWarnings(written, stored, next subscription.Subscription) []dialects.Warning {
	if slices.ContainsFunc(written.SigningSecrets, webhook.IsReference) || !hasFingerprints(stored) {
		return nil
	}
	var dropped []string
	kept := next.Masked().SigningKeys
	for _, key := range stored.SigningKeys {
		if !slices.ContainsFunc(kept, func(k subscription.SigningKey) bool { return k.Fingerprint == key.Fingerprint }) {
			dropped = append(dropped, key.Fingerprint)
		}
	}
	if dropped == nil {
		return nil
	}
	return []dialects.Warning{{Pointer: "/signingsecrets", Detail: fmt.Sprintf(
		`the bus signs with %s, which this file drops; if a rotation made that secret, this undoes it, and signingsecrets: ["********"] would not`,
		strings.Join(dropped, " and "))}}
}

// masksForFingerprints lets a plan go ahead where the bus shows no fingerprints to compare the written ones with.
func masksForFingerprints(secrets []string) []string {
	secrets = slices.Clone(secrets)
	for i, secret := range secrets {
		if webhook.IsFingerprint(secret) {
			secrets[i] = webhook.Mask
		}
	}
	return secrets
}
