package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/eventbus/eventbus/internal/webhook"
)

// A tokenRefusal says why a token endpoint gave no token. It holds no secret.
type tokenRefusal struct {
	host, text string
	status     int    // 0 unless the endpoint answered with an error
	code       string // OAuth's name for the error
	// notBefore is zero unless the endpoint has asked for a wait.
	notBefore time.Time
}

func (r *tokenRefusal) Error() string {
	return fmt.Sprintf("no token from the token endpoint %s: %s", r.host, r.text)
}

// tokenRetryAfter returns what is left of the wait that a token endpoint has asked for, and 0 for any other error.
func tokenRetryAfter(err error) time.Duration {
	if refusal, ok := errors.AsType[*tokenRefusal](err); ok {
		return max(time.Until(refusal.notBefore), 0)
	}
	return 0
}

// final reports whether the refusal cannot be due to where the client's secret was.
func (r *tokenRefusal) final() bool {
	return r.status == http.StatusTooManyRequests || !r.notBefore.IsZero() || r.code == "invalid_scope"
}

// blamesClient reports whether this is how an endpoint answers that did not find the client's secret.
func (r *tokenRefusal) blamesClient() bool {
	return r.code == "invalid_client" || r.code == "" && r.status == http.StatusUnauthorized
}

// A tokenRequest asks a credential's token endpoint for the successor of a token.
type tokenRequest struct {
	client     *http.Client
	credential Credential
	old        Token
	// proxySecrets are masked too, because the answer may be a proxy's.
	proxySecrets secrets
}

// send puts the client's secret where the given style says, and then in the other place, since endpoints differ in
// which they take. It returns the style that worked. The library can try both as well, but it does so after any error,
// and reports only the second.
func (q tokenRequest) send(ctx context.Context, style oauth2.AuthStyle) (Token, oauth2.AuthStyle, *tokenRefusal) {
	token, first := q.sendAs(ctx, style)
	if first == nil || first.final() || q.credential.Secret == "" {
		return token, style, first
	}
	other, places := oauth2.AuthStyleInParams, "with the secret in HTTP Basic, %s; in the form, %s"
	if style == oauth2.AuthStyleInParams {
		other, places = oauth2.AuthStyleInHeader, "with the secret in the form, %s; in HTTP Basic, %s"
	}
	token, second := q.sendAs(ctx, other)
	switch {
	case second == nil:
		return token, other, nil
	case second.final(), first.blamesClient() && !second.blamesClient() && second.code != "invalid_request":
		return Token{}, style, second
	case second.text != first.text && (first.blamesClient() || !second.blamesClient()):
		first.text = fmt.Sprintf(places, first.text, second.text)
	}
	return Token{}, style, first
}

func (q tokenRequest) sendAs(ctx context.Context, style oauth2.AuthStyle) (Token, *tokenRefusal) {
	t, err := q.source(context.WithValue(ctx, oauth2.HTTPClient, q.client), style).Token()
	if err != nil {
		return Token{}, q.describe(err)
	}
	return Token{AccessToken: t.AccessToken, Type: t.TokenType, RefreshToken: t.RefreshToken, Expiry: t.Expiry, Lineage: q.old.Lineage}, nil
}

func (q tokenRequest) source(ctx context.Context, style oauth2.AuthStyle) oauth2.TokenSource {
	c := q.credential
	if c.Type == RefreshToken {
		endpoint := oauth2.Endpoint{TokenURL: c.RefreshTokenEndpoint, AuthStyle: style}
		config := oauth2.Config{ClientID: c.Identifier, ClientSecret: c.Secret, Endpoint: endpoint}
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: q.old.RefreshToken})
	}
	config := clientcredentials.Config{ClientID: c.Identifier, ClientSecret: c.Secret, TokenURL: c.TokenEndpoint, Scopes: c.Scopes, AuthStyle: style}
	if c.Audience != "" {
		config.EndpointParams = url.Values{"audience": {c.Audience}}
	}
	return config.TokenSource(ctx)
}

// describe rewrites the library's errors, which quote the endpoint's URL and its whole answer.
func (q tokenRequest) describe(err error) *tokenRefusal {
	c := q.credential
	endpoint, _ := webhook.ParseURL(c.RefreshTokenEndpoint + c.TokenEndpoint) // Exactly one is set, and it is valid.
	refusal, text := &tokenRefusal{host: endpoint.Host}, err.Error()
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		refusal.status, refusal.code = answer.Response.StatusCode, answer.ErrorCode
		text = strings.TrimSpace(fmt.Sprintf("it answered %d %s %s", refusal.status, answer.ErrorCode, answer.ErrorDescription))
		if wait := waitAskedFor(refusal.status, answer.Response.Header.Get("Retry-After")); wait > 0 {
			refusal.notBefore = time.Now().Add(wait)
			text += fmt.Sprintf(", and asked for a wait of %s", wait.Round(time.Second))
		}
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		text = failure.Err.Error()
	}
	hidden := q.proxySecrets.withURL(endpoint).withCredential(c).with(q.old.AccessToken, q.old.RefreshToken)
	refusal.text = hidden.excerpt([]byte(text), true)
	return refusal
}

// cappedTransport fails a token that is too long. A long error page is only cut, so that its status still counts.
type cappedTransport struct{ next http.RoundTripper }

func (t cappedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	switch {
	case err != nil:
	case response.StatusCode < http.StatusMultipleChoices:
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBody)
	default:
		response.Body = cutBody{io.LimitReader(response.Body, maxAnswerBody), response.Body}
	}
	return response, err
}

type cutBody struct {
	io.Reader
	io.Closer
}
