package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

// startWithTokens returns a bus whose requests carry an admin token, and whose tenants may have sinks on loopback.
func startWithTokens(t *testing.T, options ...func(*app.Config)) (*apptest.Bus, *apptest.Sink) {
	loopback := func(c *app.Config) { c.AllowTenantSinks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")} }
	b, sink := start(t, append([]func(*app.Config){withTokens, loopback}, options...)...)
	b.Token = "tok-admin"
	return b, sink
}

// bearer makes a token, and returns the header that sends it.
func bearer(b *apptest.Bus, settings string) []string {
	return []string{"Authorization", "Bearer " + apptest.Decode[resource.Token](b.Do("POST", "/tokens", settings).Want(201)).Secret}
}

func TestAStoredTokenLastsUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	var dir string
	b, _ := startWithTokens(t, func(c *app.Config) { dir = c.Store.DataDir })
	ci := bearer(b, "name: ci\nscopes: [read, consume]\nexpires: 90d")
	b.Do("POST", "/tokens", `{"name": "ci", "scopes": ["read"]}`).Want(409, "exists")
	b.Restart()
	b.Do("GET", "/whoami", "", ci...).Want(200, `"name":"ci","scopes":["read","consume"],"expires":"2`)
	b.Do("GET", "/whoami", "", "Authorization", "Bearer tok-both").Want(200, `{"name":"flag:4","scopes":["publish","read"]}`)

	b.Subscribe(`{"name": "w", "protocol": "PULL"}`)
	tail := b.Tail("/buses/default/events", ci...)
	worker := b.Dial("POST /subscriptions/w/receive HTTP/1.1\r\nHost: bus\r\nConnection: close\r\n" + strings.Join(ci, ": ") + "\r\nContent-Length: 14\r\n\r\n" + `{"wait": "2m"}`)
	awaitWaiting(t, b, "w", 1)
	// The bus asks for the body once the token has passed.
	slow := b.Dial("POST /evaluate HTTP/1.1\r\nHost: bus\r\nExpect: 100-continue\r\n" + strings.Join(ci, ": ") + "\r\nContent-Length: 11\r\n\r\n")
	answers := bufio.NewReader(slow)
	if r, err := http.ReadResponse(answers, nil); err != nil || r.Body.Close() != nil || r.StatusCode != http.StatusContinue {
		t.Fatalf("got %v, %v", r, err)
	}
	kept := b.Do("GET", "/tokens", "").Body + b.Do("DELETE", "/tokens/ci", "").Want(200).Body
	if _, data := tail(); !strings.Contains(data, "revoked") {
		t.Errorf("the tail ended with %q", data)
	}
	if answer, err := io.ReadAll(worker); err != nil || !strings.HasPrefix(string(answer), "HTTP/1.1 401") {
		t.Errorf("the worker got %q, %v", answer, err)
	}
	_, _ = io.WriteString(slow, `{"last": 1}`)
	if r, err := http.ReadResponse(answers, nil); err != nil || r.Body.Close() != nil || r.StatusCode != http.StatusUnauthorized {
		t.Errorf("a request that held its body back got %v, %v", r, err)
	}
	b.Do("GET", "/whoami", "", ci...).Want(401, "revoked")
	b.Do("DELETE", "/tokens/ci", "").Want(404)

	b.Stop()
	blocks, _ := filepath.Glob(filepath.Join(dir, "jetstream/*/streams/*/msgs/*.blk"))
	for _, block := range blocks {
		kept += readFile(t, block)
	}
	if !strings.Contains(kept, `"digest"`) || strings.Contains(kept+b.Log(), strings.TrimPrefix(ci[1], "Bearer ")) {
		t.Error("the secret was kept, or the store was not read")
	}
}

func TestATokenEndsItsTailWhenItExpires(t *testing.T) {
	t.Parallel()
	b, _ := startWithTokens(t)
	// On a busy machine the token may have expired before the tail begins.
	for lasts := 100; ; lasts *= 2 {
		brief := bearer(b, fmt.Sprintf(`{"name": "brief", "scopes": ["read"], "expires": "%dms"}`, lasts))
		if r := b.Do("GET", "/buses/default/events", "", append(brief, "Accept", "text/event-stream")...); r.Status != 401 {
			r.Want(200, "event: error", "has expired")
			b.Do("GET", "/whoami", "", brief...).Want(401, "has expired")
			b.Do("GET", "/tokens", "").Want(200, "[]")
			return
		}
	}
}

func TestStoredTokensNeedAFirstOneAndThenKeepTheBusClosed(t *testing.T) {
	t.Parallel()
	open, _ := start(t)
	open.Do("POST", "/tokens", `{"scopes": ["read"]}`).Want(403, "--tokens")
	open.Do("GET", "/whoami", "").Want(200, `"anonymous"`)

	var dir string
	first, _ := startWithTokens(t, func(c *app.Config) { dir = c.Store.DataDir })
	root := bearer(first, `{"name": "root", "scopes": ["admin"]}`)
	first.Stop()
	b, _ := start(t, func(c *app.Config) { c.Store.DataDir = dir })
	b.Do("GET", "/buses", "").Want(401)
	b.Do("DELETE", "/tokens/root", "", root...).Want(200)
	b.Restart()
	b.Do("GET", "/buses", "").Want(401)
}

func TestARouteWithoutARuleIsFound(t *testing.T) {
	router := api.New(api.Config{}).Routes().(*chi.Mux)
	router.Get("/forgotten", http.NotFound)
	if err := api.CheckRules(router); err == nil || !strings.Contains(err.Error(), "GET /forgotten") {
		t.Errorf("got %v", err)
	}
}

func TestTheEnginesMetricsWaitUntilItsTokensAreKnown(t *testing.T) {
	engineMetrics := prometheus.NewRegistry()
	engineMetrics.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "names_a_bus"}))
	w := httptest.NewRecorder()
	api.New(api.Config{EngineMetrics: engineMetrics}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/metrics", nil))
	if body := w.Body.String(); !strings.Contains(body, "eventbus_http_tails") || strings.Contains(body, "names_a_bus") {
		t.Errorf("during a start, got %d %s", w.Code, body)
	}
}
