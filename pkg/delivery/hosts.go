package delivery

import (
	"net/http"
	"net/url"

	"github.com/eventbus/eventbus/internal/webhook"
)

// sinkHosts makes net/http read a URL's host as that of a sink is read, and reach it by the same route. Left to itself,
// it maps an international name in one way for the dial and in another for the Host header.
type sinkHosts struct {
	direct http.RoundTripper
	proxy  *proxyRoute // nil without a proxy
}

func (t sinkHosts) RoundTrip(request *http.Request) (*http.Response, error) {
	origin := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host}
	parsed, err := webhook.ParseURL(origin.String())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = parsed.Host, parsed.Host
	if t.proxy.carries(parsed.Origin) {
		return t.proxy.roundTrip(parsed.Origin, request)
	}
	return t.direct.RoundTrip(request)
}
