package api_test

import (
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/quota"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const acmeAdmin = `{"scopes": ["admin"], "tenant": "acme"}`

func TestWhatATenantMakesIsItsOwn(t *testing.T) {
	t.Parallel()
	b, sink := startWithTokens(t)
	acme, publisher := bearer(b, acmeAdmin), bearer(b, `{"scopes": ["admin", "publish"], "tenant": "acme"}`)
	plain, replying := `{"sink": "`+sink.URL+`"`, `{"types": ["none"], "sink": "`+sink.URL+`/r", "reply": {"bus": "default"}}`
	id := apptest.Decode[subscription.Subscription](b.Do("POST", "/subscriptions", plain+"}", acme...).Want(201, `"tenant":"acme"`)).ID
	b.Do("POST", "/subscriptions", plain+`, "name": "mine"}`, acme...).Want(403, "description")
	b.Do("POST", "/subscriptions", plain+`, "tenant": "globex"}`, acme...).Want(403, "cannot name another")
	b.Do("POST", "/subscriptions", plain+`, "config": {"a": "`+strings.Repeat("x", 32<<10)+`"}}`, acme...).Want(413, "32 KiB")
	for _, unset := range []string{`null`, `""`} {
		b.Do("POST", "/subscriptions", plain+`, "tenant": `+unset+`}`).Want(400, `"/tenant"`)
		b.Do("PUT", "/sources/repo", `{"kind": "github", "secrets": ["s"], "tenant": `+unset+`}`).Want(400, `"/tenant"`)
	}
	b.Do("GET", "/subscriptions?tenant=", "").Want(400, "no name for a tenant")

	b.Do("POST", "/events", order("1"), acme...).Want(403, "publish")
	b.Do("POST", "/subscriptions", replying, acme...).Want(403, "publish")
	path := b.Do("POST", "/subscriptions", replying, publisher...).Want(201).Header.Get("Location")
	b.Do("PUT", path, replying, acme...).Want(403, "publish")
	b.Do("POST", path+"/test", `{"event": `+order("t")+`}`, acme...).Want(403, "publish")
	b.Do("POST", "/events", order("1")+`{"id": "2", "source": "/", "type": "t", "tenant": "globex"}`, publisher...).Want(403, "cannot name another")

	b.Do("POST", "/events", order("1"), publisher...).Want(202)
	b.Do("POST", "/subscriptions/"+id+"/test", `{}`, acme...).Want(202)
	b.Do("PUT", "/sources/in", `{"kind": "generic", "verify": "none", "tenant": "acme"}`).Want(201)
	b.Do("GET", "/sources/in/status", "").Want(200, `"tenant":"acme"`)
	b.Do("POST", "/sources/in/events", `{"specversion": "1.0", "id": "3", "source": "/", "type": "t", "tenant": "globex"}`, "Content-Type", "application/cloudevents+json").Want(200)
	for _, got := range sink.Wait("/", 3) {
		if !strings.Contains(got.Body, `"tenant":"acme"`) {
			t.Errorf("the sink got %s", got.Body)
		}
	}

	b.Subscribe(plain + `, "tenant": "globex"}`)
	b.Do("DELETE", "/tenants/acme", "").Want(200, `{"name":"acme","subscriptions":2,"sources":1,"tokens":2}`)
	b.Do("GET", "/whoami", "", acme...).Want(401)
	b.Do("GET", "/tenants", "").Want(200, `[{"name":"globex","subscriptions":1,"sources":0,"tokens":0}`+"\n]")
}

func TestATenantsAddressesMustBePublic(t *testing.T) {
	t.Parallel()
	var dir string
	lenient, sink := startWithTokens(t, func(c *app.Config) { dir = c.Store.DataDir })
	lenient.Subscribe(`{"name": "earlier", "tenant": "acme", "sink": "` + sink.URL + `/tenant", "delivery": {"retry": {"attempts": 1}}}`)
	lenient.Stop()

	b, _ := startWithTokens(t, func(c *app.Config) { c.Store.DataDir, c.AllowSinks, c.AllowTenantSinks = dir, c.AllowTenantSinks, nil })
	nats := strings.Replace(sink.URL, "http", "nats", 1)
	b.Do("PUT", "/sources/in", `{"kind": "nats", "tenant": "acme", "stream": "S", "url": "`+nats+`"}`).Want(400, "--allow-tenant-sink")
	for _, settings := range []string{
		`"sink": "` + sink.URL + `"`,
		`"protocol": "NATS", "protocolsettings": {"subject": "s"}, "sink": "` + nats + `"`,
		`"types": ["none"], "sink": "https://sink.invalid", "sinkcredential": {"credentialtype": "CLIENTCREDENTIALS", "identifier": "a", "secret": "b", "tokenendpoint": "` + sink.URL + `"}`,
	} {
		b.Do("POST", "/subscriptions", `{"tenant": "acme", `+settings+`}`).Want(400, "--allow-tenant-sink")
	}

	// The operator's connection to the same host is idle by the time of the tenant's event.
	b.Settle(b.Subscribe(`{"sink": "`+sink.URL+`/operator"}`), b.Publish(order("1"))[0].Position)
	b.Settle("earlier", b.Publish(`{"id": "2", "source": "/", "type": "t", "tenant": "acme"}`)[0].Position)
	b.Do("GET", "/subscriptions/earlier/deadletters", "").Want(200, "--allow-tenant-sink")
	if got := sink.Got("/tenant"); len(got) > 0 {
		t.Errorf("the sink got %v", got)
	}
}

func TestATenantsCapsLeaveOthersAlone(t *testing.T) {
	t.Parallel()
	b, _ := startWithTokens(t, func(c *app.Config) {
		c.MaxTenantSubscriptions, c.TenantQuotas = 1, quota.Limits{Changes: 2, Waiting: 1}
	})
	acme, globex := bearer(b, acmeAdmin), bearer(b, `{"scopes": ["admin"], "tenant": "globex"}`)
	path := b.Do("POST", "/subscriptions", `{"protocol": "PULL"}`, acme...).Want(201).Header.Get("Location")
	b.Do("POST", "/subscriptions", `{"protocol": "PULL"}`, acme...).Want(409, "its limit")
	apptest.Eventually(t, "the cap on changes", func() bool { return b.Do("POST", path+"/resume", "", acme...).Status == 429 })
	b.Tail("/buses/default/events", acme...)
	b.Do("POST", path+"/receive", "", acme...).Want(429, "1 tails and waiting workers")
	b.Do("POST", path+"/ack", `{"receipts": []}`, acme...).Want(200)

	b.Do("POST", "/subscriptions", `{"protocol": "PULL"}`, globex...).Want(201)
	b.Tail("/buses/default/events", globex...)
	b.Do("GET", "/metrics", "").Want(200, `eventbus_tenant_refusals_total{cap="changes"} 1`, `eventbus_tenant_refusals_total{cap="waiting"} 1`, "eventbus_http_tails 2")
}

func TestSendingByHandReachesNothingHidden(t *testing.T) {
	t.Parallel()
	b, sink := startWithTokens(t)
	acme, team := bearer(b, acmeAdmin), bearer(b, `{"scopes": ["admin"], "buses": ["default"]}`)
	alerts := b.Do("POST", "/subscriptions", `{"bus": ".system", "protocol": "PULL"}`, acme...).Want(201).Header.Get("Location")
	for action, body := range map[string]string{"/test": "", "/resend": `{"position": "1-0"}`, "/deadletters/redrive": ""} {
		b.Do("POST", alerts+action, body, acme...).Want(403, "audit trail")
	}

	b.Do("PUT", "/buses/hidden", "").Want(201)
	b.Subscribe(`{"name": "bridge", "sink": "` + sink.URL + `", "reply": {"bus": "hidden"}}`)
	test := `{"event": {"id": "1", "source": "/", "type": "t", "tenant": "acme"}}`
	b.Do("POST", "/subscriptions/bridge/test", test, team...).Want(400, "there is no bus")
	at := apptest.Decode[resource.StoredEvent](b.Do("POST", "/subscriptions/bridge/test", test).Want(202)).Position
	b.Do("GET", "/buses/default/events/"+at.String(), "", acme...).Want(404)
}
