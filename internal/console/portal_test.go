package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

const (
	operator  = "the-operators-test-secret"
	acmeAdmin = `"tenant": "acme", "scopes": ["admin"], "buses": ["default"]`
	hostile   = `<img id=made src=x onerror="document.title='ran'">&amp;`
)

// startForTenants starts a bus that has the operator's token, and lets tenants deliver to the tests' sinks.
func startForTenants(t *testing.T, options ...func(*app.Config)) *apptest.Bus {
	t.Helper()
	bus := apptest.Start(t, append(options, func(c *app.Config) {
		c.Tokens, c.AllowTenantSinks = []string{"admin:" + operator}, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	})...)
	bus.Token = operator
	return bus
}

// makeToken takes the members of a request for a token.
func makeToken(bus *apptest.Bus, members string) resource.Token {
	return apptest.Decode[resource.Token](bus.Do(http.MethodPost, "/tokens", "{"+members+"}").Want(http.StatusCreated))
}

func wantSigned(t *testing.T, got apptest.Delivery, secret string, want bool) {
	t.Helper()
	if err := delivery.Verify([]string{secret}, got.Header, []byte(got.Body)); (err == nil) != want {
		t.Errorf("verifying %s with %s: %v; want it to pass: %t", got.Body, secret, err, want)
	}
}

// takeSecret returns the signing secret that the portal shows, and puts it away.
func (b *tab) takeSecret() string {
	b.t.Helper()
	b.see(".fresh-secret pre", "whsec_")
	secret := b.run(`return find('.fresh-secret pre').textContent`)
	b.click("button", "I have saved it")
	return secret
}

// seeAsText waits for the hostile text, and fails the test if the page has made markup of it.
func (b *tab) seeAsText(selector string) {
	b.t.Helper()
	b.see(selector, hostile)
	if b.run(`return !!document.getElementById('made')`) != "false" {
		b.t.Errorf("%s has made an element of a text", selector)
	}
	b.wantUsable(selector)
}

func TestACustomerAddsAnEndpointAndRetriesItsFailures(t *testing.T) {
	t.Parallel()
	bus, sink := startForTenants(t), apptest.NewSink(t)
	quoted, _ := json.Marshal(hostile)
	bus.Do(http.MethodPut, "/buses/default/types/invoice.paid", `{"description": `+string(quoted)+`, "schema": {"examples": [`+fragile+`]}}`).Want(http.StatusCreated)
	bus.Do(http.MethodPut, "/buses/default/types/invoice.sent", `{}`).Want(http.StatusCreated)
	publish := func(id, tenant, eventType string) resource.Position {
		return bus.Publish(fmt.Sprintf(`{"id": %q, "source": "/billing", "tenant": %q, "type": %q}`, id, tenant, eventType))[0].Position
	}
	publish("early", "acme", hostile)
	b := openTab(t, bus, "token="+makeToken(bus, acmeAdmin).Secret, http.StatusBadRequest)
	b.do(chromedp.EmulateViewport(360, 740))

	b.click("a", "Add an endpoint")
	b.seeAsText(".type-list .muted")
	b.seeAsText(".type-list code")
	b.gone("select", "")
	b.click("[aria-label='Example of invoice.paid']", "")
	b.see(".type-list pre", "9007199254740993")
	b.fill("[name=description]", hostile)
	b.fill("[name=sink]", strings.Replace(sink.URL, "127.0.0.1", "127.0.0.2", 1))
	b.press(kb.Enter)
	b.see(".problems", "Choose at least one event type")
	b.click("[value='invoice.paid']", "")
	b.click(".type-list label", hostile)
	b.click("button", "Add the endpoint")
	b.see(".problems", "This address is private")
	b.fill("[name=sink]", sink.URL+"/hook")
	b.press(kb.Enter)
	secret := b.takeSecret()
	b.seeAsText(".description")
	id := apptest.Decode[[]resource.Status](bus.Do(http.MethodGet, "/statuses?tenant=acme", ""))[0].ID
	if types := storedSubscription(bus, id).Types; !slices.Equal(types, []string{"invoice.paid", hostile}) {
		t.Errorf("the endpoint takes %q", types)
	}

	b.click("button", "Send a test")
	b.choose("dialog select", "invoice.paid")
	b.click("dialog button", "Send it")
	b.see(".test", "Your endpoint accepted it")
	first := sink.Wait("/hook", 1)[0]
	wantInOrder(t, first.Body, `"id":"test-`, `"type":"invoice.paid"`, fragile)
	wantSigned(t, first, secret, true)

	sink.Answer(http.StatusUnprocessableEntity, hostile)
	publish("not-chosen", "acme", "invoice.sent")
	publish("not-theirs", "globex", "invoice.paid")
	for _, name := range []string{"one", "two", "three"} {
		bus.Settle(id, publish(name, "acme", hostile))
	}
	b.click(".segments label", "Failures")
	b.rows("Attempts", 3)
	b.click("[aria-label=Attempts] .row-link", hostile)
	b.seeAsText("dialog .answer")
	b.see("dialog pre", `"three"`)
	sink.Answer(http.StatusOK, "")
	b.click("dialog button", "Retry")
	wantInOrder(t, sink.Wait("/hook", 5)[4].Body, `"id":"three"`)
	b.press(kb.Escape)

	b.click("[role=tab]", "Signing secret")
	b.click("button", "Rotate the secret")
	b.click("dialog button", "Rotate")
	rotated := b.takeSecret()
	b.see(".terms", "Still signs")
	b.click("[role=tab]", "Failed deliveries")
	b.rows("Failed deliveries", 2)
	b.seeAsText("[aria-label='Failed deliveries']")
	b.click("button", "Retry all")
	b.click("dialog button", "Retry all")
	for _, got := range sink.Wait("/hook", 7)[5:] {
		wantSigned(t, got, secret, true)
		wantSigned(t, got, rotated, true)
	}

	b.click("[role=tab]", "Signing secret")
	b.click("button", "Retire the old secrets")
	b.click("dialog button", "Retire")
	b.gone(".terms", "Still signs")
	b.click("nav a", "Events")
	b.rows("Events", 5)
	b.gone("main", "not-theirs")
	b.click("[aria-label=Events] .row-link", hostile)
	b.click("dialog button", "Send again")
	last := sink.Wait("/hook", 8)[7]
	wantSigned(t, last, secret, false)
	wantSigned(t, last, rotated, true)
}

func TestACustomerEditsAnEndpoint(t *testing.T) {
	t.Parallel()
	bus := startForTenants(t, func(c *app.Config) { c.MaxTenantSubscriptions = 1 })
	sink, moved := apptest.NewSink(t), apptest.NewSink(t)
	bus.Do(http.MethodPut, "/buses/sandbox", `{}`).Want(http.StatusCreated)
	subscribe(bus, sink, "hook", `"tenant": "acme"`, `"types": ["unlisted"]`, largeOrders, `"config": `+fragile, `"labels": {"plan": "gold"}`,
		`"signingsecrets": ["`+signingSecret("A")+`"]`, `"protocolsettings": {"headers": {"X-Team": "shop"}}`, `"delivery": {"orderby": "subject"}`)
	stored := func() string {
		_, rest, _ := strings.Cut(bus.Do(http.MethodGet, "/subscriptions/hook", "").Want(http.StatusOK).Body, `"bus"`)
		return rest
	}
	b := openTab(t, bus, "token="+makeToken(bus, `"tenant": "acme", "scopes": ["admin"]`).Secret, http.StatusConflict)

	b.click("a", "Add an endpoint")
	b.until(`return [...find('[name=bus]').options].map((o) => o.value) == 'default,sandbox'`)
	b.click("[value=all]", "")
	b.fill("[name=sink]", sink.URL)
	b.press(kb.Enter)
	b.see(".notice", "You have reached the limit on endpoints, which is 1.")

	// The rotation is someone else's change while the form is open.
	b.visit("/edit-endpoint/hook")
	b.see(".type-list li:has(:checked)", "unlisted")
	bus.Do(http.MethodPost, "/subscriptions/hook/signingsecrets/rotate", `{}`).Want(http.StatusOK)
	before := stored()
	b.fill("[name=description]", "Edited")
	b.click("button", "Save changes")
	b.see(".description", "Edited")
	if after := stored(); strings.Replace(after, `"description":"Edited",`, "", 1) != before {
		t.Errorf("a new description has changed\n%s into\n%s", before, after)
	}

	b.click("a", "Edit")
	b.fill("[name=sink]", moved.URL)
	b.see(".notice", "new signing secret")
	b.click("[value=all]", "")
	b.click("button", "Save changes")
	secret := b.takeSecret()
	b.click("button", "Pause")
	b.see(".title .badge", "Paused")
	bus.Publish(`{"id": "1", "source": "/shop", "type": "other", "tenant": "acme", "data": {"total": 500}}`)
	b.click("button", "Resume")
	wantSigned(t, moved.Wait("", 1)[0], secret, true)

	b.visit("token=" + makeToken(bus, `"tenant": "acme", "scopes": ["read"]`).Secret)
	b.see(".topbar", "Read only")
	b.see("[aria-label=Attempts]", "other")
	if buttons := b.buttons(); buttons != "" {
		t.Errorf("a reader is offered %s", buttons)
	}
	b.visit("/edit-endpoint/hook")
	b.see(".notice", "lets you look, but not make changes")

	b.visit("token=" + makeToken(bus, acmeAdmin).Secret)
	b.click("a", "Cancel")
	b.click("button", "Delete")
	b.click("dialog button", "Delete the endpoint")
	b.see(".empty", "No endpoints yet")
}
