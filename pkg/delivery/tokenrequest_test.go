package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A reply is what a token endpoint answers.
type reply struct {
	status           int
	body, retryAfter string
}

// The token expires at once, so that each get asks for another.
var granted = reply{status: http.StatusOK, body: `{"access_token":"a","expires_in":-1}`}

func refusedWith(status int, code string) reply {
	return reply{status: status, body: fmt.Sprintf(`{"error":%q}`, code)}
}

// An issuer is a token endpoint whose answer depends on where the client's secret is.
type issuer struct {
	url   string
	asked atomic.Int32
}

func newIssuer(t *testing.T, toBasic, toForm reply, before func()) *issuer {
	i := &issuer{}
	i.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		i.asked.Add(1)
		before()
		answer := toForm
		if _, secret, _ := r.BasicAuth(); secret == "pw" {
			answer = toBasic
		} else if r.FormValue("client_secret") != "pw" {
			t.Error("a request has no secret")
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", answer.retryAfter)
		w.WriteHeader(answer.status)
		_, _ = io.WriteString(w, answer.body)
	})
	return i
}

func (i *issuer) source(s *Sender, grant CredentialType) *tokenSource {
	c := Credential{Type: grant, Identifier: "id", Secret: "pw", TokenEndpoint: i.url}
	if grant == RefreshToken {
		c.TokenEndpoint, c.RefreshTokenEndpoint, c.RefreshToken = "", i.url, "refresh-0"
	}
	return newTokenSource(c, nil, s.refreshes)
}

func (i *issuer) expectAsked(t *testing.T, want int32) {
	t.Helper()
	if got := i.asked.Load(); got != want {
		t.Errorf("the endpoint was asked %d times, want %d", got, want)
	}
}

func tokenError(ctx context.Context, s *tokenSource) error {
	_, err := s.get(ctx, time.Now().Add(patience))
	return err
}

func forEachGrant(t *testing.T, name string, test func(*testing.T, CredentialType)) {
	for _, grant := range []CredentialType{ClientCredentials, RefreshToken} {
		t.Run(name+"/"+string(grant), func(t *testing.T) { test(t, grant) })
	}
}

func TestTheRealRefusalOfATokenEndpointIsReported(t *testing.T) {
	unknown := refusedWith(401, "invalid_client")
	for _, c := range []struct {
		toBasic, toForm reply
		asked           int32
		want            string
	}{
		{refusedWith(400, "invalid_scope"), unknown, 1, "it answered 400 invalid_scope"},
		{unknown, refusedWith(400, "invalid_scope"), 2, "it answered 400 invalid_scope"},
		{refusedWith(400, "invalid_grant"), unknown, 2, "it answered 400 invalid_grant"},
		{unknown, refusedWith(400, "invalid_grant"), 2, "it answered 400 invalid_grant"},
		{refusedWith(401, "access_denied"), reply{status: 401}, 2, "it answered 401 access_denied"},
		{reply{status: 503}, unknown, 2, "it answered 503"},
		{reply{status: 429}, granted, 1, "it answered 429"},
		{reply{status: 400, retryAfter: "60"}, unknown, 2, "it answered 400"},
		{unknown, unknown, 2, "it answered 401 invalid_client"},
		{unknown, refusedWith(400, "invalid_request"), 2,
			"with the secret in HTTP Basic, it answered 401 invalid_client; in the form, it answered 400 invalid_request"},
		{reply{status: 500}, refusedWith(400, "invalid_grant"), 2,
			"with the secret in HTTP Basic, it answered 500; in the form, it answered 400 invalid_grant"},
	} {
		forEachGrant(t, c.want, func(t *testing.T, grant CredentialType) {
			i := newIssuer(t, c.toBasic, c.toForm, func() {})
			err := tokenError(t.Context(), i.source(localSender(t, Config{}), grant))
			if _, got, _ := strings.Cut(fmt.Sprint(err), ": "); got != c.want || tokenRetryAfter(err) != 0 {
				t.Errorf("got %v, with a wait of %s", err, tokenRetryAfter(err))
			}
			i.expectAsked(t, c.asked)
		})
	}
}

func TestAnEndpointThatWantsTheSecretInTheFormIsAskedTwiceOnlyOnce(t *testing.T) {
	for _, toBasic := range []reply{
		refusedWith(401, "invalid_client"), refusedWith(400, "invalid_request"), refusedWith(400, "invalid_grant"),
		refusedWith(200, "bad_credentials"), {status: 200, body: "{}"}, {status: 403}, {status: 500}, {status: 503},
	} {
		forEachGrant(t, fmt.Sprint(toBasic.status, toBasic.body), func(t *testing.T, grant CredentialType) {
			i := newIssuer(t, toBasic, granted, func() {})
			source := i.source(localSender(t, Config{}), grant)
			for range 3 {
				if err := tokenError(t.Context(), source); err != nil {
					t.Fatal(err)
				}
			}
			i.expectAsked(t, 4)
		})
	}
}

func TestATokenEndpointThatAsksForAWaitIsAskedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		reply
		want time.Duration
	}{
		"429":         {reply{status: 429, retryAfter: "3600"}, time.Hour},
		"503":         {reply{status: 503, retryAfter: "3600"}, time.Hour},
		"a date":      {reply{status: 429, retryAfter: time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}, time.Hour},
		"a year":      {reply{status: 429, retryAfter: "31536000"}, 24 * time.Hour},
		"a long page": {reply{status: 503, retryAfter: "3600", body: strings.Repeat("x", 2*maxAnswerBody)}, time.Hour},
	} {
		forEachGrant(t, name, func(t *testing.T, grant CredentialType) {
			release := make(chan struct{})
			i, sender := newIssuer(t, c.reply, granted, func() { <-release }), localSender(t, Config{})
			var waits [2][10]time.Duration
			var attempts sync.WaitGroup
			// The second source is that of an edit, made while the endpoint has yet to answer.
			for version := range waits {
				source := i.source(sender, grant)
				for n := range waits[version] {
					_, f := source.currentOrFlight()
					attempts.Go(func() {
						<-f.done
						err := source.errorOf(f)
						if refusal, ok := errors.AsType[*tokenRefusal](err); !ok || refusal.notBefore.IsZero() {
							t.Errorf("an attempt is not asked to wait: %v", err)
						}
						waits[version][n] = tokenRetryAfter(err)
					})
				}
			}
			close(release)
			attempts.Wait()
			i.expectAsked(t, 1)
			for _, ofVersion := range waits {
				told := 0
				for _, wait := range ofVersion {
					if wait > c.want-time.Minute && wait <= c.want {
						told++
					} else if wait > refreshPause {
						t.Errorf("an attempt is to wait for %s", wait)
					}
				}
				if told != 1 {
					t.Errorf("%d attempts were given the whole wait: %v", told, ofVersion)
				}
			}
		})
	}
}

func TestAWaitThatNoAttemptWasThereForIsKeptForTheNext(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	i := newIssuer(t, reply{status: 429, retryAfter: "3600"}, granted, func() {
		leave()
		<-left
	})
	source := i.source(localSender(t, Config{}), ClientCredentials)
	if err := tokenError(ctx, source); !strings.Contains(fmt.Sprint(err), "still waiting") {
		t.Fatal(err)
	}
	_, f := source.currentOrFlight()
	close(left)
	await(t, f.done)
	if kept := time.Until(source.retryAt); kept < 59*time.Minute {
		t.Errorf("the endpoint would be asked again in %s", kept)
	}
	err := tokenError(t.Context(), source)
	if tokenRetryAfter(err) < 59*time.Minute || !strings.HasSuffix(err.Error(), "it answered 429, and asked for a wait of 1h0m0s") {
		t.Errorf("got %v, with a wait of %s", err, tokenRetryAfter(err))
	}
	i.expectAsked(t, 1)
}
