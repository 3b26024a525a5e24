// Package client is the Go client of an eventbus. It publishes and reads events, manages buses, subscriptions and
// tokens, and consumes pull subscriptions.
//
// To consume, give [Client.Consume] a handler. [Client.Protocol] does the same for the CloudEvents SDK, and
// [Client.Receive] leaves the leases to the caller.
//
// # Errors and retries
//
// A refusal is a [*Problem], and a request that got no answer is a [*NoAnswerError].
//
// A request is made again after a 429 or a 503, no sooner than its Retry-After says, for as long as Config.RetryFor and
// the context allow. A 503 leaves open whether the request took effect. So it is returned at once where a repeat could
// act twice, or be refused because of the first: for creating a subscription or a token, updating a subscription at a
// version, a rotation, a replay, a resend, a test, a retry, a redrive and every deletion. Publishing is repeated, since a
// duplicate is better than a loss. A request that got no answer is not repeated.
package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// answerTimeout ends the wait for a server that took a request and went silent.
	answerTimeout = time.Minute
	// dialTimeout is for making a connection, and again for its TLS handshake.
	dialTimeout = 30 * time.Second
	// maxIdleConnections lets that many goroutines share a client, and each find a connection open.
	maxIdleConnections = 1024
	// idleTimeout is shorter than the bus's, so that no request meets a connection that the bus is closing.
	idleTimeout = 90 * time.Second

	defaultRetryFor = 30 * time.Second
)

// NoRetries, as Config.RetryFor, returns every refusal at once.
const NoRetries time.Duration = -1

// Config says how to reach a bus. Only URL is required.
type Config struct {
	URL       string      // without a scheme, http is meant
	Token     string      // sent as a bearer token, unless empty
	TLS       *tls.Config // nil trusts the system's authorities
	UserAgent string      // "" means eventbus-go
	// RetryFor is how long after a request's first try another may begin. 0 means 30 seconds.
	RetryFor time.Duration
}

// A Client calls one server, or the replicas behind one address. Goroutines should share it, and so its connections.
type Client struct {
	config Config
	// These differ in how long they wait for an answer to begin. Even without a limit, TCP's keep-alives notice a server
	// that is gone.
	standard, polling, unlimited *http.Client
}

// New returns a client. It sends nothing yet.
func New(config Config) (*Client, error) {
	if !strings.Contains(config.URL, "://") {
		config.URL = "http://" + config.URL
	}
	base, err := url.Parse(config.URL)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the bus's URL must look like http://127.0.0.1:8080 or https://bus.example.com")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("the bus's URL takes no user, password or query; give a token in EVENTBUS_TOKEN, or from Go in Config.Token")
	}
	config.URL = strings.TrimRight(base.String(), "/")
	config.Token = strings.TrimSpace(config.Token)
	config.UserAgent = cmp.Or(config.UserAgent, "eventbus-go")
	config.RetryFor = cmp.Or(config.RetryFor, defaultRetryFor)
	return &Client{
		config:    config,
		standard:  newHTTPClient(config.TLS, answerTimeout),
		polling:   newHTTPClient(config.TLS, resource.MaxWait+answerTimeout),
		unlimited: newHTTPClient(config.TLS, 0),
	}, nil
}

func newHTTPClient(tlsConfig *tls.Config, answerTimeout time.Duration) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:       tlsConfig.Clone(),
			TLSHandshakeTimeout:   dialTimeout,
			ForceAttemptHTTP2:     true,
			MaxIdleConnsPerHost:   maxIdleConnections,
			IdleConnTimeout:       idleTimeout,
			ResponseHeaderTimeout: answerTimeout,
		},
		// Following a redirect would turn a POST into a GET, and could carry the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// URL returns the bus's address, with no slash at the end.
func (c *Client) URL() string { return c.config.URL }

// Close drops the idle connections.
func (c *Client) Close() {
	c.standard.CloseIdleConnections()
	c.polling.CloseIdleConnections()
	c.unlimited.CloseIdleConnections()
}

// withoutRetries returns a client on the same connections, for a caller that tries again by its own rules.
func (c *Client) withoutRetries() *Client {
	once := *c
	once.config.RetryFor = NoRetries
	return &once
}
