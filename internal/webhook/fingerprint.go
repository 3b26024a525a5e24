package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	// The colon keeps a fingerprint from being base64, and so from being a signing secret.
	fingerprintPrefix = "sha256:"
	// fingerprintDigits tell a handful of secrets apart, and are few enough to compare by eye.
	fingerprintDigits = 12
)

// Fingerprint names a secret by the start of the SHA-256 of its text. It confirms a guess at a weak secret, so it is
// shown only to those who may replace the secret.
func Fingerprint(secret string) string {
	digest := sha256.Sum256([]byte(secret))
	return fingerprintPrefix + hex.EncodeToString(digest[:fingerprintDigits/2])
}

// IsFingerprint reports whether text has the form of what Fingerprint returns.
func IsFingerprint(text string) bool {
	digits, ok := strings.CutPrefix(text, fingerprintPrefix)
	return ok && len(digits) == fingerprintDigits && strings.Trim(digits, "0123456789abcdef") == ""
}

// IsReference reports whether an element of a list of secrets stands for a stored one, as a mask or a fingerprint does.
func IsReference(text string) bool { return text == Mask || IsFingerprint(text) }

// SameSecret reports whether a and b are one secret, either of which may be given by its fingerprint.
func SameSecret(a, b string) bool { return a == b || a == Fingerprint(b) || Fingerprint(a) == b }
