// Package webhook holds the rules for a sink's URL, method, headers and signing secrets, so that what a subscription
// accepts and what a delivery sends cannot drift apart. Its errors never quote a value that may be a secret.
package webhook

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Mask stands for a secret wherever one would be shown.
const Mask = "********"

const (
	// maxHeaderName and MaxHeaderValue stay within the 8 KiB header line that common servers accept.
	maxHeaderName  = 128
	MaxHeaderValue = 8000

	maxDNSName = 253

	// A shorter signing key could be guessed from one signed request; a longer one adds nothing.
	minSigningKey = 16
	maxSigningKey = 256
)

// OriginHeader names the sender to a sink that uses the abuse protection of CloudEvents.
const OriginHeader = "WebHook-Request-Origin"

var dnsName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*$`)

// CheckRequestOrigin refuses a value of OriginHeader that is no DNS name.
func CheckRequestOrigin(origin string) error {
	// A Boolean would pass for a name, and is what one writes who takes the setting for a switch.
	isBoolean := strings.EqualFold(origin, "true") || strings.EqualFold(origin, "false")
	if len(origin) > maxDNSName || !dnsName.MatchString(origin) || isBoolean {
		return errors.New("the handshake takes the DNS name by which the sink knows this bus, such as bus.example.com, without a scheme or a port")
	}
	return nil
}

// Status writes an answer's code with its name, such as 404 Not Found. A code without one stands alone.
func Status(code int) string { return strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code))) }

var methods = []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet}

// CheckMethod refuses a method that cannot carry an event.
func CheckMethod(method string) error {
	if !slices.Contains(methods, method) {
		return fmt.Errorf("the method %.32q cannot carry an event; use one of %s", method, strings.Join(methods, ", "))
	}
	return nil
}

// CheckHeader refuses a custom header that is malformed, or that would clash with one that a delivery sets.
func CheckHeader(name, value string, hasCredential bool) error {
	switch {
	case len(name) > maxHeaderName:
		return fmt.Errorf("a header name has at most %d bytes", maxHeaderName)
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("this is not a header name; use letters, digits and hyphens, without a colon or spaces")
	case len(value) > MaxHeaderValue:
		return fmt.Errorf("a header value has at most %d bytes", MaxHeaderValue)
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("a header value cannot hold a line break or another control character; remove it")
	}
	if reason := reserved(strings.ToLower(name), hasCredential); reason != "" {
		return fmt.Errorf("the header %s cannot be set: %s", name, reason)
	}
	return nil
}

func reserved(name string, hasCredential bool) (reason string) {
	switch name {
	case "host":
		return "it comes from the sink's URL"
	case "content-type":
		return "it follows from the mode; with mode binary it is the event's datacontenttype"
	case "content-length", "content-encoding", "transfer-encoding", "connection", "keep-alive", "proxy-connection",
		"upgrade", "te", "trailer", "expect":
		return "it governs the HTTP connection or the body's framing; remove it"
	case "webhook-id", "webhook-timestamp", "webhook-signature", "traceparent", "tracestate",
		"eventbus-attempt", "eventbus-hops":
		return "the bus sets it on each request; remove it"
	case "authorization":
		if hasCredential {
			return "sinkcredential sets it; remove one of the two"
		}
	}
	if strings.HasPrefix(name, "ce-") {
		return "ce- headers carry the event's attributes; set the attribute with a transformer"
	}
	return ""
}

var secretWords = []string{
	"auth", "token", "secret", "key", "pass", "pwd", "credential", "cookie", "session", "signature", "jwt", "bearer",
}

// SecretHeader reports whether a header's name suggests that its value is a secret.
func SecretHeader(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

// SigningKey decodes a Standard Webhooks secret. After whsec_, the base64 may lack its padding. Without that prefix it
// may not, or most passwords would pass for base64.
func SigningKey(secret string) ([]byte, error) {
	encoding := base64.StdEncoding
	encoded, prefixed := strings.CutPrefix(secret, "whsec_")
	if prefixed && !strings.Contains(encoded, "=") {
		encoding = base64.RawStdEncoding
	}
	key, err := encoding.DecodeString(encoded)
	if err != nil || len(key) < minSigningKey || len(key) > maxSigningKey {
		return nil, fmt.Errorf("a signing secret is whsec_ followed by %d to %d bytes in base64; "+
			"make them with: openssl rand -base64 32", minSigningKey, maxSigningKey)
	}
	return key, nil
}
