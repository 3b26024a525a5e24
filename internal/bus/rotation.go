package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxOverlap is long enough for any receiver's release cycle, and catches a wrong unit.
const maxOverlap = subscription.Duration(90 * 24 * time.Hour)

// RotateSigningSecret gives a subscription a new signing secret, if it still has the given version; 0 is any. It returns
// the subscription with its secrets in clear, and the new one first. The old ones sign until overlap has passed.
func (e *Engine) RotateSigningSecret(ctx context.Context, id string, overlap subscription.Duration, version uint64) (subscription.Subscription, error) {
	if overlap < 0 || overlap > maxOverlap {
		return subscription.Subscription{}, refusal.BadInput("/overlap", "overlap is %s, and must be from 0s to %s", overlap, maxOverlap)
	}
	return e.editSubscription(ctx, id, version, func(old subscription.Subscription, unreadable error) (subscription.Subscription, error) {
		if unreadable != nil {
			return old, refusal.New(ErrConflict, "this eventbus cannot read all of the stored subscription (%v): replace it first", unreadable)
		}
		next, err := old.Rotated(time.Now(), time.Duration(overlap))
		if err != nil {
			return old, refusal.New(ErrConflict, "%v", err)
		}
		return next, nil
	})
}

// maxRetired covers two full lists of signing secrets.
const maxRetired = 8

// retire adds to a list of fingerprints those of the signing secrets that a change drops, and removes those that it keeps.
func retire(retired []string, before, after subscription.Subscription) []string {
	retired = slices.Concat(retired, fingerprints(before))
	kept := fingerprints(after)
	retired = slices.DeleteFunc(retired, func(fingerprint string) bool { return slices.Contains(kept, fingerprint) })
	return retired[max(len(retired)-maxRetired, 0):]
}

func fingerprints(s subscription.Subscription) (all []string) {
	for _, secret := range s.SigningSecrets {
		all = append(all, webhook.Fingerprint(secret))
	}
	return all
}

// reuseWarnings warns of an update that brings back a secret which was replaced, perhaps because it had leaked. It is no
// refusal, since going back may be the cure for a receiver that missed a rotation.
func reuseWarnings(retired []string, next subscription.Subscription) (warnings []dialects.Warning) {
	for _, fingerprint := range fingerprints(next) {
		if slices.Contains(retired, fingerprint) {
			warnings = append(warnings, dialects.Warning{Pointer: "/signingsecrets", Detail: fmt.Sprintf(
				"the secret %s had been replaced, and now signs again, as the newest; if that was not meant, write the fingerprints of the others as the whole list", fingerprint)})
		}
	}
	return warnings
}

// maskWarnings tells the author of an update which secrets its masks did not keep, because the list itself does not
// show that. The warning is about one write, and so is not stored.
func maskWarnings(written, old, next subscription.Subscription) []dialects.Warning {
	var dropped []string
	for _, secret := range old.SigningSecrets {
		if !slices.Contains(next.SigningSecrets, secret) {
			dropped = append(dropped, webhook.Fingerprint(secret))
		}
	}
	if len(dropped) == 0 || !slices.Contains(written.SigningSecrets, webhook.Mask) {
		return nil
	}
	return []dialects.Warning{{Pointer: "/signingsecrets", Detail: fmt.Sprintf(
		"******** keeps the newest stored secret, so this update drops %s; to choose which secret stays, write its fingerprint in place of the mask",
		strings.Join(dropped, " and "))}}
}
