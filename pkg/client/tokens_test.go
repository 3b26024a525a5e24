package client_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/pkg/client"
)

func TestAWorkerNeedsOnlyConsumeAndEndsWithItsToken(t *testing.T) {
	const secret = "a-secret-that-is-long-enough"
	_, bus := start(t, func(c *app.Config) { c.Tokens = []string{"admin:" + secret} })
	ctx := t.Context()
	admin := must(client.New(client.Config{URL: bus.URL, Token: secret}))
	defer admin.Close()
	fill(admin, "jobs", "a")

	rights := client.Rights{Scopes: []client.Scope{client.ScopeConsume}, Subscriptions: []string{}}
	if _, err := admin.CreateToken(ctx, client.TokenSettings{Rights: rights}); !client.HasStatus(err, http.StatusBadRequest) {
		t.Errorf("a list that was filtered down to nothing gave %v", err)
	}
	rights.Subscriptions = []string{"jobs"}
	token := must(admin.CreateToken(ctx, client.TokenSettings{Rights: rights, Expires: "1h"}))
	worker := must(client.New(client.Config{URL: bus.URL, Token: token.Secret}))
	defer worker.Close()
	if caller := must(worker.Whoami(ctx)); caller.Name != token.Name || !caller.Expires.Equal(token.Expires) {
		t.Errorf("the token %+v is described as %+v", token, caller)
	}

	var errs reported
	ended := make(chan error, 1)
	go func() {
		ended <- worker.Consume(ctx, "jobs", client.ConsumeOptions{OnError: errs.add}, func(context.Context, client.Message) error { return nil })
	}()
	apptest.Eventually(t, "the worker to settle the event and wait for more", func() bool {
		status := must(admin.Status(ctx, "jobs"))
		return status.Delivered == 1 && status.Pull.Waiting == 1
	})
	must(admin.DeleteToken(ctx, token.Name))
	apptest.Eventually(t, "the worker to end", func() bool { return len(ended) > 0 })
	if err := <-ended; !client.HasStatus(err, http.StatusUnauthorized) || !strings.Contains(err.Error(), "revoked") || errs.has("tried again") {
		t.Errorf("the worker ended with %v, after %q", err, errs.text)
	}
}
