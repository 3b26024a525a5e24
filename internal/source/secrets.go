package source

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/webhook"
)

const (
	// maxSecrets bounds the passes over a body that has a wrong signature.
	maxSecrets  = 5
	maxSecret   = 1024
	shortSecret = 16
)

// Masked returns a copy with ******** in place of each secret.
func Masked(s resource.SourceSettings) resource.SourceSettings {
	s.Secrets = slices.Repeat([]string{webhook.Mask}, len(s.Secrets))
	if s.Credential != nil {
		c := *s.Credential
		for _, secret := range []*string{&c.Secret, &c.AccessToken} {
			if *secret != "" {
				*secret = webhook.Mask
			}
		}
		s.Credential = &c
	}
	return s
}

// Fingerprints returns one for each secret.
func Fingerprints(s resource.SourceSettings) (fingerprints []string) {
	for _, secret := range s.Secrets {
		fingerprints = append(fingerprints, webhook.Fingerprint(secret))
	}
	return fingerprints
}

// Unmasked puts the secrets of stored, which is zero for a new source, in place of the masks and fingerprints in s.
func Unmasked(s, stored resource.SourceSettings) (resource.SourceSettings, error) {
	var p strictjson.Problems
	s.Secrets = keepSecrets(&p, s.Secrets, stored.Secrets)
	if s.Credential == nil {
		return s, p.Err()
	}
	c := *s.Credential
	// A stored credential never goes to another server.
	if kept := stored.Credential; kept != nil && kept.Type == c.Type && natssubject.SameServer(s.URL, stored.URL) {
		if c.Secret == webhook.Mask {
			c.Secret = kept.Secret
		}
		if c.AccessToken == webhook.Mask {
			c.AccessToken = kept.AccessToken
		}
	}
	if c.Secret == webhook.Mask || c.AccessToken == webhook.Mask {
		p.Addf("/credential", "nothing is stored for this server that ******** could keep; write the secret itself")
	}
	s.Credential = &c
	return s, p.Err()
}

// keepSecrets returns the secrets newest first, however they were written. A mask then has one meaning wherever it
// stands: it keeps the newest stored secret that is not kept already.
func keepSecrets(p *strictjson.Problems, written, stored []string) []string {
	var fresh []string
	keep := make([]bool, len(stored))
	for i, secret := range written {
		switch from := slices.IndexFunc(stored, func(kept string) bool { return webhook.SameSecret(kept, secret) }); {
		case from >= 0:
			keep[from] = true
		case webhook.IsFingerprint(secret):
			p.Addf("/secrets/"+strconv.Itoa(i), "no stored secret has the fingerprint %s; take one from fingerprints, or write the secret itself", secret)
		case secret != webhook.Mask && !slices.Contains(fresh, secret):
			fresh = append(fresh, secret)
		}
	}
	masks := 0
	for i, secret := range written {
		if secret != webhook.Mask {
			continue
		}
		masks++
		if masks > len(stored) {
			p.Addf("/secrets/"+strconv.Itoa(i), "no stored secret is left for ******** to keep; write the secret itself")
		} else if newest := slices.Index(keep, false); newest >= 0 {
			keep[newest] = true
		}
	}
	for i, secret := range stored {
		if keep[i] {
			fresh = append(fresh, secret)
		}
	}
	return fresh
}

func (s *Source) checkSecrets(p *strictjson.Problems, secrets []string) {
	switch {
	case len(secrets) == 0:
		p.Addf("/secrets", `secrets is required: %s. To keep the one that is stored, write ["********"]`, s.preset.secretAdvice)
	case len(secrets) > maxSecrets:
		p.Addf("/secrets", "at most %d secrets can be in force at once; drop the oldest", maxSecrets)
	}
	for i, secret := range secrets {
		switch pointer := "/secrets/" + strconv.Itoa(i); {
		case secret == "" || len(secret) > maxSecret:
			p.Addf(pointer, "a secret has 1 to %d bytes", maxSecret)
		case strings.ContainsFunc(secret, unicode.IsControl):
			p.Addf(pointer, "this secret holds a line break or another control character, which was probably copied with it; remove that")
		case strings.TrimSpace(secret) != secret:
			s.warn(pointer, "this secret begins or ends with a space, which the sender's probably does not")
		case len(secret) < shortSecret && secret != webhook.Mask:
			s.warn(pointer, "this secret is short enough to be guessed; make one with: openssl rand -hex 24")
		}
	}
}
