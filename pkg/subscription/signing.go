package subscription

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

// A SigningKey describes the signing secret at the same place in SigningSecrets.
type SigningKey struct {
	// Fingerprint is "sha256:" and the first 12 hex digits of the SHA-256 of the secret's text. In an update it stands for
	// that secret. It is empty below the admin scope.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Expires is when the secret stops signing. It is zero unless a rotation has replaced the secret.
	Expires time.Time `json:"expires,omitzero"`
	// Rank is 1 for the newest secret, 2 for the one before, and so on. It is 0 in a list that has that order itself.
	Rank int `json:"rank,omitempty"`
}

// A Rotation is the answer to a request for a new signing secret, and the only place where that secret is shown.
type Rotation struct {
	Secret      string       `json:"secret"`
	SigningKeys []SigningKey `json:"signingkeys"`
}

// A signer is a signing secret with what is known about it.
type signer struct {
	// secret is a mask in a subscription that was read from the API.
	secret      string
	fingerprint string
	expires     time.Time
	// age is lower for a newer secret. Of two that are equally old, the one that is listed first counts as newer.
	age int
}

// newAge is the age of a secret that is not stored yet.
const newAge = -1

func (s signer) expiring() bool { return !s.expires.IsZero() }

func (s *Subscription) signers() []signer {
	signers := make([]signer, len(s.SigningSecrets))
	for i, secret := range s.SigningSecrets {
		var key SigningKey
		if len(s.SigningKeys) == len(s.SigningSecrets) {
			key = s.SigningKeys[i]
		}
		if webhook.IsFingerprint(secret) {
			key.Fingerprint = secret
		} else if secret != webhook.Mask {
			key.Fingerprint = webhook.Fingerprint(secret)
		}
		signers[i] = signer{secret, key.Fingerprint, key.Expires, cmp.Or(key.Rank, i+1)}
	}
	return signers
}

// newestFirst returns the indexes of signers in that order.
func newestFirst(signers []signer) []int {
	order := make([]int, len(signers))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(signers[a].age, signers[b].age) })
	return order
}

func keysOf(signers []signer) (keys []SigningKey) {
	for _, s := range signers {
		keys = append(keys, SigningKey{Fingerprint: s.fingerprint, Expires: s.expires})
	}
	if order := newestFirst(signers); !slices.IsSorted(order) {
		for rank, i := range order {
			keys[i].Rank = rank + 1
		}
	}
	return keys
}

// setSigners leaves out the keys where they follow from the secrets, so that most subscriptions store none.
func (s *Subscription) setSigners(signers []signer) {
	s.SigningSecrets, s.SigningKeys = nil, keysOf(signers)
	for _, each := range signers {
		s.SigningSecrets = append(s.SigningSecrets, each.secret)
	}
	saysMore := func(k SigningKey) bool { return k.Rank != 0 || !k.Expires.IsZero() }
	if !slices.ContainsFunc(s.SigningKeys, saysMore) && !slices.Contains(s.SigningSecrets, webhook.Mask) {
		s.SigningKeys = nil
	}
}

// signingExpiries returns nil unless a secret expires.
func (s *Subscription) signingExpiries() (expiries []time.Time) {
	if !slices.ContainsFunc(s.SigningKeys, func(k SigningKey) bool { return !k.Expires.IsZero() }) {
		return nil
	}
	for _, each := range s.signers() {
		expiries = append(expiries, each.expires)
	}
	return expiries
}

// At returns a copy without the signing secrets that have expired by now.
func (s Subscription) At(now time.Time) Subscription {
	if s.signingExpiries() != nil {
		s.setSigners(slices.DeleteFunc(s.signers(), func(each signer) bool { return each.expiring() && !now.Before(each.expires) }))
	}
	return s
}

// Rotated returns a copy whose first signing secret is new and random. The others expire once overlap has passed,
// except that one which an earlier rotation replaced keeps the time that it was given then. If the new secret has no
// room beside them, the error says so.
func (s Subscription) Rotated(now time.Time, overlap time.Duration) (Subscription, error) {
	if protocol := cmp.Or(s.Protocol, ProtocolHTTP); protocol != ProtocolHTTP {
		return Subscription{}, fmt.Errorf("only requests to a webhook are signed, and the protocol of this subscription is %s", protocol)
	}
	key := make([]byte, 32)
	rand.Read(key)
	secret := "whsec_" + base64.StdEncoding.EncodeToString(key)
	signers := []signer{{secret: secret, fingerprint: webhook.Fingerprint(secret), age: newAge}}
	for _, old := range s.signers() {
		if !old.expiring() {
			old.expires = now.Add(overlap).UTC().Truncate(time.Millisecond)
		}
		if now.Before(old.expires) {
			signers = append(signers, old)
		}
	}
	if len(signers) > maxSigningSecrets {
		return Subscription{}, fmt.Errorf("%d signing secrets are in force, which is the limit, and a rotation cuts no overlap short: "+
			"wait until one expires, rotate with an overlap of 0s, or set signingsecrets to the fingerprints of those to keep", maxSigningSecrets)
	}
	s.setSigners(signers)
	return s, nil
}
