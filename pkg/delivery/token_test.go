package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// authority is a token endpoint that rotates refresh tokens, a sink that takes only the newest access token, and a store.
type authority struct {
	tokenURL, sinkURL string
	hold              func() // runs before each token is issued

	mu       sync.Mutex
	issued   int
	revoked  bool
	lifetime int
	form     string
	stored   *Token
	saveErr  error
}

func newAuthority(t *testing.T) *authority {
	a := &authority{lifetime: 3600, hold: func() {}}
	a.tokenURL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		a.hold()
		a.mu.Lock()
		defer a.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if given := r.FormValue("refresh_token"); given != "" && given != fmt.Sprint("refresh-", a.issued) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"error":"invalid_grant","error_description":"%s is spent"}`, given)
			return
		}
		user, password, _ := r.BasicAuth()
		a.form, a.revoked = user+":"+password+" "+r.Form.Encode(), false
		a.issued++
		fmt.Fprintf(w, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","token_type":"bearer","expires_in":%d}`, a.issued, a.lifetime)
	})
	a.sinkURL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.revoked || r.Header.Get("Authorization") != fmt.Sprint("Bearer access-", a.issued) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	})
	return a
}

func (a *authority) Load(context.Context) (Token, bool, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stored == nil {
		return Token{}, false, nil
	}
	return *a.stored, true, nil
}

func (a *authority) Save(_ context.Context, token Token) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.saveErr == nil {
		a.stored = &token
	}
	return a.saveErr
}

func (a *authority) with(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *authority) expectIssued(t *testing.T, want int) {
	t.Helper()
	a.with(func() {
		if a.issued != want {
			t.Errorf("%d tokens were issued, want %d", a.issued, want)
		}
	})
}

func (a *authority) endpoint(s *Sender, c Credential) *Endpoint {
	return must(s.Endpoint(Target{URL: a.sinkURL, Credential: &c}, a))
}

func (a *authority) refreshable(token string) Credential {
	return Credential{Type: RefreshToken, RefreshToken: token, RefreshTokenEndpoint: a.tokenURL}
}

func TestFixedAccessToken(t *testing.T) {
	a, s := newAuthority(t), localSender(t, Config{})
	c := Credential{Type: AccessToken, AccessToken: "access-0", AccessTokenType: "bearer", AccessTokenExpires: time.Now().Add(time.Hour)}
	mustSend(t, a.endpoint(s, c), message())
	c.AccessTokenExpires = time.Now().Add(-time.Second)
	if result := a.endpoint(s, c).Send(t.Context(), message()); !strings.Contains(fmt.Sprint(result.Err), "expired") {
		t.Errorf("got %+v", result)
	}
}

func TestClientCredentials(t *testing.T) {
	a := newAuthority(t)
	e := a.endpoint(localSender(t, Config{}), Credential{
		Type: ClientCredentials, Identifier: "id", Secret: "pw", TokenEndpoint: a.tokenURL, Scopes: []string{"a", "b"}, Audience: "api",
	})
	if got := mustSend(t, e, message()).Excerpt; got != "Bearer ********" {
		t.Errorf("the excerpt is %q", got)
	}
	mustSend(t, e, message())
	a.expectIssued(t, 1)
	if a.form != "id:pw audience=api&grant_type=client_credentials&scope=a+b" {
		t.Errorf("the token request was %s", a.form)
	}
}

func TestOneRefreshServesAllAttemptsAndVersions(t *testing.T) {
	a, s := newAuthority(t), localSender(t, Config{})
	var attempts sync.WaitGroup
	for range 2 {
		e := a.endpoint(s, a.refreshable("refresh-0"))
		for range 20 {
			attempts.Go(func() { mustSend(t, e, message()) })
		}
	}
	attempts.Wait()
	a.expectIssued(t, 1)
}

func TestRefreshAfter401SurvivesARestart(t *testing.T) {
	a := newAuthority(t)
	c := a.refreshable("refresh-0")
	c.AccessToken = "access-0"
	for restarts := range 3 {
		e := a.endpoint(localSender(t, Config{}), c)
		mustSend(t, e, message())
		a.expectIssued(t, restarts)
		a.with(func() { a.revoked = true })
		if result := e.Send(t.Context(), message()); result.Status != http.StatusUnauthorized {
			t.Fatalf("got %+v", result)
		}
		mustSend(t, e, message())
	}
}

func TestExpiredTokenIsRenewedBeforeUse(t *testing.T) {
	a := newAuthority(t)
	a.lifetime = -1
	e := a.endpoint(localSender(t, Config{}), a.refreshable("refresh-0"))
	mustSend(t, e, message())
	mustSend(t, e, message())
	a.expectIssued(t, 2)
}

func TestNewCredentialOverridesTheStoredToken(t *testing.T) {
	a, s := newAuthority(t), localSender(t, Config{})
	mustSend(t, a.endpoint(s, a.refreshable("refresh-0")), message())
	a.with(func() { a.issued = 10 })
	mustSend(t, a.endpoint(s, a.refreshable("refresh-10")), message())
}

func TestTokenIsSavedBeforeUseAndKeptUntilThen(t *testing.T) {
	a := newAuthority(t)
	a.saveErr = errors.New("the store is away")
	e := a.endpoint(localSender(t, Config{}), a.refreshable("refresh-0"))
	if result := e.Send(t.Context(), message()); !errors.Is(result.Err, a.saveErr) {
		t.Fatalf("got %+v", result)
	}
	a.with(func() { a.saveErr = nil })
	for deadline := time.Now().Add(patience); !e.Send(t.Context(), message()).OK(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never recovered")
		}
	}
	a.expectIssued(t, 1)
	if a.stored.RefreshToken != "refresh-1" {
		t.Errorf("stored %+v", a.stored)
	}
}

func TestCancelledAttemptDoesNotLoseTheRotatedToken(t *testing.T) {
	a, s := newAuthority(t), localSender(t, Config{})
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan bool)
	a.hold = func() {
		cancel()
		<-returned
	}
	e := a.endpoint(s, a.refreshable("refresh-0"))
	if result := e.Send(ctx, message()); !errors.Is(result.Err, context.Canceled) {
		t.Errorf("got %+v", result)
	}
	close(returned)
	mustSend(t, e, message())
	a.expectIssued(t, 1)
}

func TestTokenEndpointFailures(t *testing.T) {
	a := newAuthority(t)
	ok := func(body string) string {
		return answering(t, fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
	}
	for want, url := range map[string]string{
		"400 invalid_grant ******** is spent": a.tokenURL,
		"answered 307":                        answering(t, "HTTP/1.1 307 Moved\r\nContent-Length: 0\r\nLocation: "+a.tokenURL+"\r\n\r\n"),
		"too large":                           ok(`{"access_token":"a","pad":"` + strings.Repeat("x", maxAnswerBody) + `"}`),
		"cannot stand in a header":            ok(`{"access_token":"a\r\nb"}`),
		"missing access_token":                ok(`{}`),
		"no token from the token endpoint":    rawSink(t, func(p peer) { _, _ = io.Copy(p, p) }),
	} {
		c := Credential{Type: RefreshToken, RefreshToken: "s3cret", RefreshTokenEndpoint: url + "/hidden?hidden"}
		err := fmt.Sprint(a.endpoint(localSender(t, Config{}), c).Send(t.Context(), message()).Err)
		if !strings.Contains(err, want) || strings.Contains(err, "s3cret") || strings.Contains(err, "hidden") {
			t.Errorf("got %q, want %q", err, want)
		}
	}
	a.expectIssued(t, 0)
}
