package delivery

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

const (
	// renewMargin renews a token early, so that it does not expire on its way to the sink.
	renewMargin = 10 * time.Second
	// refreshPause spares a failing token endpoint one request for every attempt.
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
		scheme = "Bearer" // some sinks take no other spelling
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

	mu       sync.Mutex // guards the next three
	current  *grant     // nil until the first refresh, and after a 401
	rejected string     // the access token that last met a 401
	flight   *flight    // the refresh under way, or the last one

	// Only the refresh under way touches these.
	latest  Token
	unsaved bool
}

type flight struct {
	done    chan struct{} // closed once the rest is set
	grant   *grant
	err     error
	retryAt time.Time
}

func newTokenSource(c Credential, store TokenStore, r *refreshes) *tokenSource {
	endpoint, _ := webhook.ParseURL(c.RefreshTokenEndpoint + c.TokenEndpoint) // at most one is set
	lineage := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", endpoint.Origin.Address(), c.Identifier, c.RefreshToken))
	s := &tokenSource{credential: c, refreshes: r, latest: Token{
		AccessToken: c.AccessToken, Type: c.AccessTokenType, RefreshToken: c.RefreshToken, Expiry: c.AccessTokenExpires,
		Lineage: fmt.Sprintf("%x", lineage[:16]),
	}}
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
		return f.grant, f.err
	case <-ctx.Done():
		return nil, errors.New("still waiting for the token endpoint")
	}
}

func (s *tokenSource) currentOrFlight() (*grant, *flight) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && s.current.fresh() {
		return s.current, nil
	}
	if f := s.flight; f != nil && (f.retryAt.IsZero() || time.Now().Before(f.retryAt)) {
		return nil, f
	}
	f, rejected := &flight{done: make(chan struct{})}, s.rejected
	s.flight = f
	// The refresh outlives the attempt that began it: dropping its answer could lose a rotated refresh token.
	s.refreshes.start(s.latest.Lineage, func(ctx context.Context) {
		renewed, err := s.renew(ctx, rejected)
		s.mu.Lock()
		defer s.mu.Unlock()
		f.grant, f.err, f.retryAt = renewed, err, time.Now().Add(refreshPause)
		s.current = renewed
		if err == nil {
			s.flight = nil
		}
		close(f.done)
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

func (s *tokenSource) renew(ctx context.Context, rejected string) (*grant, error) {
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
		fetched, err := s.refreshes.fetch(ctx, s.credential, t)
		if err != nil {
			return nil, err
		}
		s.latest, s.unsaved = fetched, s.store != nil
	}
	if s.unsaved {
		if err := s.store.Save(ctx, s.latest); err != nil {
			return nil, fmt.Errorf("saving the refreshed token: %w", err)
		}
		s.unsaved = false
	}
	return newGrant(s.latest), nil
}
