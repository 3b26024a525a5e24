// Package natssubject holds the rules for the subjects, URLs and credentials of NATS sinks and sources, so that what
// the API accepts and what a connection sends cannot drift apart. It does not speak to NATS, and its errors never quote
// a URL or a secret.
package natssubject

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/eventbus/eventbus/internal/webhook"
)

const (
	defaultPort = "4222"
	// maxURL has room for the longest name that DNS allows.
	maxURL = 512
)

// IsURL reports whether text has the scheme of a NATS server. The rest of it may be wrong.
func IsURL(text string) bool {
	scheme, _, _ := strings.Cut(text, "://")
	return strings.EqualFold(scheme, "nats") || strings.EqualFold(scheme, "tls")
}

// ParseURL returns the server that a sink's URL names.
func ParseURL(text string) (webhook.Origin, error) {
	return parseURL(text, "sinkcredential", "protocolsettings.subject")
}

// ParseSourceURL returns the server that a source's URL names.
func ParseSourceURL(text string) (webhook.Origin, error) {
	return parseURL(text, "credential", "the field subject")
}

// parseURL is told where a credential and a subject belong, for the errors about a URL that holds one.
func parseURL(text, credentialField, subjectField string) (webhook.Origin, error) {
	switch {
	case len(text) > maxURL:
		return webhook.Origin{}, fmt.Errorf("the URL of a NATS server has at most %d bytes", maxURL)
	case strings.Contains(text, "@"):
		return webhook.Origin{}, errors.New("a URL cannot hold a user name, password or token; put them in " + credentialField)
	case strings.Contains(text, ","):
		return webhook.Origin{}, errors.New("name one server; the others of its cluster are learned from it")
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Scheme != "nats" && parsed.Scheme != "tls" || parsed.Hostname() == "":
		return webhook.Origin{}, errors.New("this is not the URL of a NATS server, such as nats://example.com:4222 or tls://example.com:4222")
	case strings.TrimPrefix(parsed.Path, "/") != "" || strings.ContainsAny(text, "?#"):
		return webhook.Origin{}, errors.New("the URL of a NATS server ends with its port; put the subject in " + subjectField)
	}

	// The host and port are read as a webhook's are, so that the address policy sees a name in the same form.
	asWebhook := url.URL{Scheme: "http", Host: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort))}
	server, err := webhook.ParseURL(asWebhook.String())
	if err != nil {
		return webhook.Origin{}, err
	}
	server.Origin.TLS = parsed.Scheme == "tls"
	return server.Origin, nil
}
