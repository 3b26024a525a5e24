package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"

	"github.com/eventbus/eventbus/internal/webhook"
)

const (
	// renewMargin renews a token early, so that it does not expire on its way to the sink.
	renewMargin = 10 * time.Second
	// refreshPause spares a failing token endpoint one request for every attempt. A longer wait that the endpoint asks
	// for is passed on in Result.RetryAfter, and is the caller's to keep or to end, as a sink's is.
	refreshPause = time.Second
)

// Token is what a refresh obtained. It holds secrets.
type Token struct {
	AccessToken  string    `json:"accesstoken"`
	Type         string    `json:"type,omitempty"`
	RefreshToken string    `json:"refreshtoken,omitempty"`
	Expiry       time.Time `json:"expiry,omitzero"`
	// Lineage is a digest of the credential that the token descends from. A stored token of another is ignored.
	Lineage string `json:"lineage"`
}

func (t Token) fitsHeader() bool {
	return len(t.AccessToken) <= webhook.MaxHeaderValue && httpguts.ValidHeaderFieldValue(t.AccessToken) &&
		(t.Type == "" || httpguts.ValidHeaderFieldName(t.Type))
}

// TokenStore keeps one Token across restarts. A token endpoint may replace the refresh token at each use, after which
// the one in the Credential is worthless.
type TokenStore interface {
	Load(ctx context.Context) (token Token, found bool, err error)
	Save(ctx context.Context, token Token) error
}

// grant is a token in use. It is immutable.
type grant struct {
	Token
	header  string    // the value of Authorization
	renewAt time.Time // zero means never
}

func newGrant(t Token) *grant {
	scheme := t.Type
	if scheme == "" || strings.EqualFold(scheme, "bearer") {
		scheme = "Bearer" // Some sinks take no other spelling.
	}
	g := &grant{Token: t, header: scheme + " " + t.AccessToken}
	if !t.Expiry.IsZero() {
		g.renewAt = t.Expiry.Add(-min(renewMargin, max(time.Until(t.Expiry)/2, 0)))
	}
	return g
}

func (g *grant) fresh() bool { return g.renewAt.IsZero() || time.Now().Before(g.renewAt) }

// tokenSource gives attempts their access token, and runs one refresh at a time for all of them.
type tokenSource struct {
	credential Credential
	store      TokenStore // nil if nothing is kept
	refreshes  *refreshes

	mu       sync.Mutex // mu guards the next five fields.
	current  *grant     // nil until the first refresh, and after a 401
	rejected string     // the access token that last met a 401
	flight   *flight    // the refresh under way, or the last one if that failed
	retryAt  time.Time  // when the failed flight may be followed by another; zero while it is under way
	// waitUnreported is set until an attempt has returned the wait that the endpoint has asked for. The attempts that waited
	// for the refresh may all have timed out before it ended.
	waitUnreported bool

	// Only the refresh under way touches these.
	latest  Token
	unsaved bool
	style   oauth2.AuthStyle // where the endpoint last took the client's secret
}

func newTokenSource(c Credential, store TokenStore, r *refreshes) *tokenSource {
	endpoint, _ := webhook.ParseURL(c.RefreshTokenEndpoint + c.TokenEndpoint) // At most one is set.
	lineage := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", endpoint.Origin.Address(), c.Identifier, c.RefreshToken))
	s := &tokenSource{credential: c, refreshes: r, latest: Token{
		AccessToken: c.AccessToken, Type: c.AccessTokenType, RefreshToken: c.RefreshToken, Expiry: c.AccessTokenExpires,
		Lineage: fmt.Sprintf("%x", lineage[:16]),
	}}
	s.style = oauth2.AuthStyleInHeader
	if c.Secret == "" {
		s.style = oauth2.AuthStyleInParams
	}
	switch c.Type {
	case AccessToken:
		s.current = newGrant(s.latest)
	case RefreshToken:
		s.store = store
	}
	return s
}

// get returns a token that is fit to send.
func (s *tokenSource) get(ctx context.Context, deadline time.Time) (*grant, error) {
	if s.credential.Type == AccessToken {
		if expiry := s.current.Expiry; !expiry.IsZero() && time.Now().After(expiry) {
			return nil, fmt.Errorf("the access token expired at %s; update sinkcredential", expiry.UTC().Format(time.RFC3339))
		}
		return s.current, nil
	}
	current, f := s.currentOrFlight()
	if current != nil {
		return current, nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case <-f.done:
		return f.grant, s.errorOf(f)
	case <-ctx.Done():
		return nil, errors.New("still waiting for the token endpoint")
	}
}

// errorOf gives the first attempt that asks the whole wait that the endpoint wants. The rest only get what is left of
// refreshPause, so that a caller who has chosen to end the wait early is not held to it again.
func (s *tokenSource) errorOf(f *flight) error {
	refusal, refused := errors.AsType[*tokenRefusal](f.err)
	if !refused || refusal.notBefore.IsZero() {
		return f.err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flight == f && s.waitUnreported {
		s.waitUnreported, s.retryAt = false, time.Now().Add(min(refreshPause, tokenRetryAfter(refusal)))
		return refusal
	}
	brief := *refusal
	brief.notBefore = s.retryAt
	return &brief
}

func (s *tokenSource) currentOrFlight() (*grant, *flight) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && s.current.fresh() {
		return s.current, nil
	}
	if f := s.flight; f != nil && (s.retryAt.IsZero() || time.Now().Before(s.retryAt)) {
		return nil, f
	}
	f, rejected := &flight{credential: &s.credential, done: make(chan struct{})}, s.rejected
	s.flight, s.retryAt = f, time.Time{}
	// The refresh outlives the attempt that began it: dropping its answer could lose a rotated refresh token.
	s.refreshes.start(s.latest.Lineage, f, func(ctx context.Context, previous *flight) {
		renewed, err := s.renew(ctx, rejected, previous)
		s.mu.Lock()
		defer s.mu.Unlock()
		f.grant, f.err = renewed, err
		s.current, s.waitUnreported, s.retryAt = renewed, true, time.Now().Add(cmp.Or(tokenRetryAfter(err), refreshPause))
		if err == nil {
			s.flight = nil
		}
	})
	return nil, f
}

// reject makes the next attempt refresh the token, unless it has been replaced already.
func (s *tokenSource) reject(g *grant) {
	if s.credential.Type == AccessToken {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == g {
		s.current, s.rejected = nil, g.AccessToken
	}
}

func (s *tokenSource) renew(ctx context.Context, rejected string, previous *flight) (*grant, error) {
	if s.store != nil && !s.unsaved {
		// An earlier process, or the endpoint of an earlier version, may have moved on.
		stored, found, err := s.store.Load(ctx)
		if err != nil {
			return nil, fmt.Errorf("loading the stored token: %w", err)
		}
		if found && stored.Lineage == s.latest.Lineage {
			s.latest = stored
		}
	}
	t := s.latest
	expiring := !t.Expiry.IsZero() && time.Until(t.Expiry) <= renewMargin
	if t.AccessToken == "" || t.AccessToken == rejected || expiring {
		// An earlier version of the subscription may just have been told to wait, with the same credential.
		if previous != nil && tokenRetryAfter(previous.err) > 0 && reflect.DeepEqual(*previous.credential, s.credential) {
			return nil, previous.err
		}
		fetched, style, refusal := tokenRequest{s.refreshes.client, s.credential, t, s.refreshes.proxySecrets}.send(ctx, s.style)
		if refusal != nil {
			return nil, refusal
		}
		if !fetched.fitsHeader() {
			return nil, errors.New("the token endpoint gave a token that cannot stand in a header")
		}
		s.latest, s.unsaved, s.style = fetched, s.store != nil, style
	}
	if s.unsaved {
		if err := s.store.Save(ctx, s.latest); err != nil {
			return nil, fmt.Errorf("saving the refreshed token: %w", err)
		}
		s.unsaved = false
	}
	return newGrant(s.latest), nil
}
