package delivery

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/eventbus/eventbus/internal/webhook"
)

// Proxy is a forward proxy for sinks and token endpoints. The Policy does not apply to its own address, and cannot
// apply to the names that it resolves.
type Proxy struct {
	URL *url.URL // http or https, with the user name and password that the proxy wants
	// NoProxy lists the hosts that are dialled directly, as NO_PROXY does: names with their subdomains, addresses and
	// ranges. Localhost and loopback addresses always are, since to the proxy they would mean its own machine.
	NoProxy []string
}

// A proxyRoute sends requests through a Proxy, by net/http. carries and secrets take nil for no proxy.
type proxyRoute struct {
	policy    Policy
	choose    func(*url.URL) (*url.URL, error)
	transport *http.Transport
	hidden    secrets
}

func newProxyRoute(proxy Proxy, policy Policy, config *tls.Config, maxIdle int) *proxyRoute {
	// Only the list is asked of httpproxy, so it need not have the password.
	choice := httpproxy.Config{HTTPProxy: proxy.URL.Host, HTTPSProxy: proxy.URL.Host, NoProxy: strings.Join(proxy.NoProxy, ",")}
	password, _ := proxy.URL.User.Password()
	return &proxyRoute{
		policy: policy, choose: choice.ProxyFunc(),
		hidden: secrets(nil).withCredential(Credential{Identifier: proxy.URL.User.Username(), Secret: password}),
		transport: &http.Transport{
			Proxy:                  http.ProxyURL(proxy.URL),
			OnProxyConnectResponse: tunnelAnswered,
			DialContext:            dialProxy,
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    proxyDialTimeout,
			DisableCompression:     true,
			MaxIdleConns:           maxIdle,
			MaxIdleConnsPerHost:    maxIdle,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: maxAnswerHead,
		},
	}
}

// A tunnelRefusal is the status with which a proxy has answered CONNECT.
type tunnelRefusal int

func (r tunnelRefusal) Error() string {
	text := "the proxy answered CONNECT with " + webhook.Status(int(r))
	if r == http.StatusProxyAuthRequired {
		text += "; check the user name and the password in --sink-proxy"
	}
	return text
}

func tunnelAnswered(ctx context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return tunnelRefusal(response.StatusCode)
	}
	if setup := setupOf(ctx); setup != nil {
		setup.tunnelled.Store(true)
	}
	return nil
}

// carries reports whether requests to an origin go through the proxy.
func (p *proxyRoute) carries(origin webhook.Origin) bool {
	if p == nil || origin.IsLocalhost() {
		return false
	}
	host := net.JoinHostPort(strings.TrimSuffix(origin.Name, "."), origin.Port)
	proxy, err := p.choose(&url.URL{Scheme: origin.Scheme(), Host: host})
	return proxy != nil || err != nil
}

func (p *proxyRoute) secrets() secrets {
	if p == nil {
		return nil
	}
	return p.hidden
}

// endsInANumber finds hosts such as 127.1 and 0x7f000001, which many resolvers take for IPv4 addresses.
var endsInANumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)\.?$`)

// check applies as much of the policy as can be without resolving a name.
func (p *proxyRoute) check(origin webhook.Origin) error {
	if addr, ok := origin.Addr(); ok {
		return p.policy.Check(addr)
	}
	if endsInANumber.MatchString(origin.Name) {
		return fmt.Errorf("the proxy may take %.60s for an address, which could not be checked; write it as four decimal numbers", origin.Name)
	}
	return nil
}

// roundTrip returns errors that may quote a malformed answer, and so need masking.
func (p *proxyRoute) roundTrip(origin webhook.Origin, request *http.Request) (*http.Response, error) {
	if err := p.check(origin); err != nil {
		return nil, err
	}
	response, err := p.transport.RoundTrip(request.WithContext(limitSetup(request.Context(), origin.TLS)))
	if err != nil {
		return nil, fmt.Errorf("through the proxy: %w", err)
	}
	return response, nil
}

// exchange sends a request that was rendered for a direct connection, so that a sink gets the same by either route.
// net/http may go on reading those bytes after the answer.
func (p *proxyRoute) exchange(ctx context.Context, origin webhook.Origin, rendered []byte, deadline time.Time, a *answer) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(rendered)))
	if err != nil {
		return errors.New("net/http cannot send this URL and these headers to a proxy") // Its own error would quote them.
	}
	request.RequestURI, request.URL.Scheme, request.URL.Host = "", origin.Scheme(), request.Host
	if body := rendered[len(rendered)-int(request.ContentLength):]; len(body) > 0 {
		// This lets net/http replace a kept-alive connection that turns out to be closed.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	response, err := p.roundTrip(origin, request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()

	a.body.Reset()
	a.noteHead(response)
	switch {
	case a.status == http.StatusSwitchingProtocols:
		// Its body is the connection itself, which no context ends.
	case a.reply.isIn(response):
		a.whole = a.reply.read(response)
	default:
		defer time.AfterFunc(bodyWait, cancel).Stop()
		n, err := a.body.ReadFrom(io.LimitReader(response.Body, maxAnswerBody))
		a.whole = err == nil && n < maxAnswerBody
	}
	return nil
}
