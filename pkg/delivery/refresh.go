package delivery

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/eventbus/eventbus/internal/webhook"
)

const (
	// refreshTimeout bounds a refresh with its load and save, since no attempt's context does.
	refreshTimeout = 30 * time.Second
	// closeGrace is how long Close waits before it abandons a refresh.
	closeGrace = 2 * time.Second
)

// refreshes owns a Sender's token refreshes. They are rare, so they go through net/http, under the same address policy
// and limits as deliveries.
type refreshes struct {
	client *http.Client
	ctx    context.Context
	cancel context.CancelFunc

	mu   sync.Mutex
	last map[string]chan struct{} // by lineage; closed when its latest refresh has ended
}

func newRefreshes(dialer *net.Dialer, config *tls.Config) *refreshes {
	r := &refreshes{last: map[string]chan struct{}{}, client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: cappedTransport{&http.Transport{
			DialContext:            dialer.DialContext,
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    refreshTimeout,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxAnswerHead,
		}},
	}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// start runs a refresh after those of the same lineage, so that the endpoints of two versions of a subscription do not
// both spend one refresh token.
func (r *refreshes) start(lineage string, refresh func(context.Context)) {
	done := make(chan struct{})
	r.mu.Lock()
	previous := r.last[lineage]
	r.last[lineage] = done
	r.mu.Unlock()
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		ctx, cancel := context.WithTimeout(r.ctx, refreshTimeout)
		defer cancel()
		refresh(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.last[lineage] == done {
			delete(r.last, lineage)
		}
	}()
}

func (r *refreshes) close() {
	defer r.cancel()
	defer time.AfterFunc(closeGrace, r.cancel).Stop()
	r.mu.Lock()
	var running []chan struct{}
	for _, done := range r.last {
		running = append(running, done)
	}
	r.mu.Unlock()
	for _, done := range running {
		<-done
	}
}

// fetch asks the credential's token endpoint for the successor of a token.
func (r *refreshes) fetch(ctx context.Context, c Credential, old Token) (Token, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, r.client)
	var source oauth2.TokenSource
	if c.Type == RefreshToken {
		config := oauth2.Config{ClientID: c.Identifier, ClientSecret: c.Secret, Endpoint: oauth2.Endpoint{TokenURL: c.RefreshTokenEndpoint}}
		if c.Secret == "" {
			config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
		}
		source = config.TokenSource(ctx, &oauth2.Token{RefreshToken: old.RefreshToken})
	} else {
		config := clientcredentials.Config{ClientID: c.Identifier, ClientSecret: c.Secret, TokenURL: c.TokenEndpoint, Scopes: c.Scopes}
		if c.Audience != "" {
			config.EndpointParams = url.Values{"audience": {c.Audience}}
		}
		source = config.TokenSource(ctx)
	}
	t, err := source.Token()
	if err != nil {
		return Token{}, describeRefusal(err, c, old)
	}
	if len(t.AccessToken) > webhook.MaxHeaderValue || !httpguts.ValidHeaderFieldValue(t.AccessToken) ||
		!httpguts.ValidHeaderFieldName(t.Type()) {
		return Token{}, errors.New("the token endpoint gave a token that cannot stand in a header")
	}
	return Token{AccessToken: t.AccessToken, Type: t.TokenType, RefreshToken: t.RefreshToken, Expiry: t.Expiry, Lineage: old.Lineage}, nil
}

// describeRefusal rewrites the library's errors, which quote the endpoint's URL and its whole answer.
func describeRefusal(err error, c Credential, old Token) error {
	var text string
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text = fmt.Sprintf("it answered %d %s %s", refusal.Response.StatusCode, refusal.ErrorCode, refusal.ErrorDescription)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		text = failure.Err.Error()
	} else {
		text = err.Error()
	}
	endpoint, _ := webhook.ParseURL(c.RefreshTokenEndpoint + c.TokenEndpoint) // exactly one is set, and valid
	hidden := secrets(nil).withURL(endpoint).withCredential(c).with(old.AccessToken, old.RefreshToken)
	return fmt.Errorf("no token from the token endpoint %s: %s", endpoint.Host, hidden.excerpt([]byte(text), true))
}

type cappedTransport struct{ *http.Transport }

func (t cappedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBody)
	}
	return response, err
}
