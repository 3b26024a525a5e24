package delivery

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/eventbus/eventbus/internal/webhook"
)

type signingKey struct {
	bytes   []byte
	expires time.Time // It is zero for a key that signs for good.
}

func signingKeysOf(t Target) (keys []signingKey, _ error) {
	if n := len(t.SigningExpiries); n > 0 && (n != len(t.SigningSecrets) || !slices.ContainsFunc(t.SigningExpiries, time.Time.IsZero)) {
		return nil, errors.New("SigningExpiries needs a time for each signing secret, and the zero time for at least one")
	}
	for i, secret := range t.SigningSecrets {
		key, err := webhook.SigningKey(secret)
		if err != nil {
			return nil, err
		}
		keys = append(keys, signingKey{bytes: key})
		if len(t.SigningExpiries) > 0 {
			keys[i].expires = t.SigningExpiries[i]
		}
	}
	return keys, nil
}

// appendSignatures adds the Standard Webhooks headers. That project's own signer copies the body several times per key.
func appendSignatures(dst []byte, keys []signingKey, id string, now time.Time, body []byte) []byte {
	dst = appendNumber(dst, "Webhook-Timestamp", now.Unix())
	prefix := []byte(id + "." + strconv.FormatInt(now.Unix(), 10) + ".")
	dst = append(dst, "Webhook-Signature:"...)
	for _, key := range keys {
		if !key.expires.IsZero() && !now.Before(key.expires) {
			continue
		}
		mac := hmac.New(sha256.New, key.bytes)
		mac.Write(prefix)
		mac.Write(body)
		dst = base64.StdEncoding.AppendEncode(append(dst, " v1,"...), mac.Sum(nil))
	}
	return append(dst, "\r\n"...)
}

// Verify is for receivers. It returns nil if a request was signed with one of the secrets in the last five minutes.
func Verify(secrets []string, header http.Header, body []byte) error {
	failure := errors.New("no signing secret was given")
	for _, secret := range secrets {
		key, err := webhook.SigningKey(secret)
		if err != nil {
			return err
		}
		verifier, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return err
		}
		if failure = verifier.Verify(body, header); failure == nil {
			return nil
		}
	}
	return fmt.Errorf("the signature does not hold: %w", failure)
}
