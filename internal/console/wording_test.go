package console_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

// The portal knows most refusals by their text, so a reworded error would otherwise reach a customer unnoticed.
func TestThePortalKnowsTheRefusalsOfARealBus(t *testing.T) {
	t.Parallel()
	bus := startForTenants(t, func(c *app.Config) { c.MaxTenantSubscriptions = 2 })
	sink := apptest.NewSink(t).URL
	endpoint := "subscriptions/" + bus.Subscribe(`{"tenant": "acme", "types": ["a"], "sink": "`+sink+`", "protocolsettings": {"headers": {"X-Api-Key": "k"}}}`)
	replying := "subscriptions/" + bus.Subscribe(`{"tenant": "acme", "types": ["none"], "sink": "`+sink+`", "reply": {"bus": "default"}}`)
	bus.Do(http.MethodPost, "/"+endpoint+"/pause", "").Want(http.StatusOK)
	events := bus.Publish(`{"id": "1", "source": "/", "type": "a", "tenant": "acme"}`, `{"id": "2", "source": "/", "type": "b", "tenant": "acme"}`)
	waiting, filtered := `{"position": "`+events[0].Position.String()+`"}`, `{"position": "`+events[1].Position.String()+`"}`
	apptest.Eventually(t, "the event to wait", func() bool { return bus.Status(strings.TrimPrefix(endpoint, "subscriptions/")).Backlog == 1 })
	apptest.Eventually(t, "the limit on signing secrets", func() bool {
		return bus.Do(http.MethodPost, "/"+endpoint+"/signingsecrets/rotate", "").Status == http.StatusConflict
	})

	token := makeToken(bus, acmeAdmin).Secret
	b := openTab(t, bus, "token="+token)
	b.see("h1", "Endpoints")
	// A test's scripts have modules of their own, which the page has not signed in.
	b.run(`(await import('./console/lib/session.js')).beginSession({caller: {scopes: ['admin']}})`)
	for _, c := range []struct{ method, path, body, want string }{
		{"PUT", endpoint, `{"sink": "http://127.0.0.2/"}`, "This address is private"},
		{"PUT", endpoint, `{"sink": "nowhere"}`, "Enter a whole URL"},
		{"PUT", endpoint, `{"sink": "` + strings.Replace(sink, "//", "//ada:pw@", 1) + `"}`, "Verify each request’s signature instead"},
		{"PUT", endpoint, `{"sink": "` + apptest.NewSink(t).URL + `", "protocolsettings": {"headers": {"X-Api-Key": "********"}}}`, "cannot move to another host"},
		{"POST", "subscriptions", `{"sink": "` + sink + `"}`, "the limit on endpoints, which is 2"},
		{"POST", endpoint + "/signingsecrets/rotate", `{}`, "Too many old secrets"},
		{"POST", endpoint + "/resend", filtered, "no longer takes such events"},
		{"POST", endpoint + "/resend", waiting, "already waits"},
		{"POST", replying + "/retry", waiting, "no longer waits for a retry"},
		{"POST", replying + "/test", `{"event": {"id": "3", "source": "/", "type": "a"}}`, "answers become events"},
	} {
		refusal := bus.Do(c.method, "/"+c.path, c.body, "Authorization", "Bearer "+token)
		if refusal.Status < http.StatusBadRequest {
			t.Errorf("%s %s was not refused: %s", c.method, c.path, refusal.Body)
			continue
		}
		got := b.run(`const {plainRefusal} = await import('./console/portal/wording.js');
			const {status, detail, errors = []} = JSON.parse(%s);
			return plainRefusal({status, message: detail, errors}, %s)`, refusal.Body, c.path)
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %s: the portal makes %q of %s", c.method, c.path, got, refusal.Body)
		}
	}
}

func TestTheConsoleAndTheCommandLineAgreeOnWhatDeliversNothing(t *testing.T) {
	t.Parallel()
	b := openTab(t, apptest.Start(t), "/nowhere")
	b.see(".empty", "no such page")
	for bits := range uint64(32) {
		status := resource.Status{Delivered: bits & 1, Dropped: bits & 2, DeadLettered: bits & 4, DeadLetters: bits & 8}
		if bits&16 != 0 {
			status.Lost = &resource.Loss{Count: 1}
		}
		text, err := json.Marshal(status)
		if err != nil {
			t.Fatal(err)
		}
		got := b.run(`return (await import('./console/ui/health.js')).deliversNothing(JSON.parse(%s))`, string(text))
		if got != strconv.FormatBool(resource.DeliversNothing(status)) {
			t.Errorf("the console says %s of %s", got, text)
		}
	}
}
