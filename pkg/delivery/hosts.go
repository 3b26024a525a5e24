package delivery

import (
	"net/http"
	"net/url"

	"github.com/eventbus/eventbus/internal/webhook"
)

// sinkHosts makes net/http read a URL's host as that of a sink is read. Left to itself, it maps an international name
// in one way for the dial and in another for the Host header.
type sinkHosts struct{ next http.RoundTripper }

func (t sinkHosts) RoundTrip(request *http.Request) (*http.Response, error) {
	origin := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host}
	parsed, err := webhook.ParseURL(origin.String())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = parsed.Host, parsed.Host
	return t.next.RoundTrip(request)
}
