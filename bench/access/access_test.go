// Package access measures what a token adds to a request.
package access

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/quota"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func startServer(b *testing.B, config api.Config) (*api.Server, *bus.Engine) {
	st, err := store.Open(b.Context(), store.Config{DataDir: b.TempDir(), SyncInterval: true, Logger: slog.New(slog.DiscardHandler)})
	check(b, err)
	b.Cleanup(func() { check(b, st.Close()) })
	sender := delivery.NewSender(delivery.Config{})
	b.Cleanup(sender.Close)
	engine, err := bus.Start(b.Context(), bus.Config{Store: st, Sender: sender})
	check(b, err)
	b.Cleanup(func() { check(b, engine.Stop(context.Background())) })
	server := api.New(config)
	server.Attach(engine)
	return server, engine
}

// BenchmarkToken serves a request that does next to nothing, without a connection: on a bus without tokens, and with
// each kind of token. The stored ones are each of 10,000 in turn, with a bus and an expiry, so that few are in a cache.
func BenchmarkToken(b *testing.B) {
	const stored, rounds, requests = 10_000, 15, 50_000
	var flags access.StaticTokens
	check(b, flags.Add("flag:1", "read:operator"))
	open, _ := startServer(b, api.Config{})
	closed, engine := startServer(b, api.Config{Tokens: flags, Quotas: quota.Limits{Requests: 1 << 30}})
	secrets := func(tenant func(int) string) (all []string) {
		for n := range stored {
			rights := resource.Rights{Scopes: []resource.Scope{resource.ScopeRead}, Buses: []string{resource.DefaultBus}, Tenant: tenant(n)}
			token, err := engine.CreateToken(b.Context(), resource.Token{Rights: rights, Expires: time.Now().Add(time.Hour)})
			check(b, err)
			all = append(all, "Bearer "+token.Secret)
		}
		return all
	}
	cases := []struct {
		name    string
		server  *api.Server
		headers []string
		times   []float64
	}{
		{name: "none", server: open, headers: []string{""}},
		{name: "flag", server: closed, headers: []string{"Bearer operator"}},
		{name: "stored", server: closed, headers: secrets(func(int) string { return "" })},
		{name: "tenant", server: closed, headers: secrets(func(n int) string { return fmt.Sprint("tenant", n) })},
	}
	request, answer := httptest.NewRequest(http.MethodOptions, "http://127.0.0.1/subscriptions", nil), httptest.NewRecorder()
	for range rounds {
		for i := range cases {
			c, began := &cases[i], time.Now()
			for n := range requests {
				request.Header["Authorization"] = c.headers[n%len(c.headers):][:1]
				c.server.ServeHTTP(answer, request)
			}
			c.times = append(c.times, float64(time.Since(began).Nanoseconds())/requests)
			if answer.Code != http.StatusOK {
				b.Fatalf("%s: %d %s", c.name, answer.Code, answer.Body)
			}
		}
	}
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(cases[0].times), "none-ns")
	for _, c := range cases[1:] {
		b.ReportMetric(median(c.times)-median(cases[0].times), c.name+"-added-ns")
	}
}
