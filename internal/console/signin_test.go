package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

func TestSigningIn(t *testing.T) {
	t.Parallel()
	const publisher, reader, admin = "the-publishers-test-secret", "the-readers-test-secret", "the-admins-test-secret"
	bus := apptest.Start(t, func(c *app.Config) { c.Tokens = []string{"publish:" + publisher, "read:" + reader, "admin:" + admin} })
	bus.Token = admin
	sink := apptest.NewSink(t)
	sink.Answer(http.StatusBadRequest, "")
	subscribe(bus, sink, "orders", `"signingsecrets": ["`+signingSecret("A")+`"]`)
	bus.Do(http.MethodPut, "/sources/repo", `{"kind": "github", "secrets": ["s"]}`).Want(http.StatusCreated)
	b := openTab(t, bus, "/events", http.StatusUnauthorized, http.StatusForbidden)
	signIn := func(token string) {
		b.fill("[name=token]", token)
		b.press(kb.Enter)
	}

	signIn("a-guess")
	b.see(".problems", "does not know this token")
	signIn("naïve’")
	b.see(".problems", "ASCII")
	signIn(publisher)
	b.see(".problems", "may only publish")

	signIn(reader)
	b.see("pre.command", "$EVENTBUS_TOKEN")
	if page := b.run(`return location.href + document.documentElement.outerHTML + JSON.stringify(localStorage)`); strings.Contains(page, reader) {
		t.Error("the token is in the page, its address or its lasting storage")
	}
	position := bus.Publish(order("through-the-tail", 1))[0].Position
	b.see("tbody tr", "through-the-tail")

	b.see(".topbar", "Read only")
	for _, page := range []struct{ route, selector, text, buttons string }{
		{"/", "tbody", "orders", ""},
		{"/types", "tbody", "order.paid", ""},
		{"/types/order.paid", ".code", "through-the-tail", ""},
		{"/sources", "tbody", "repo", ""},
		{"/sources/repo", ".title .badge", "Waiting", ""},
		{"/subscriptions", "tbody", "orders", ""},
		{"/subscriptions/orders?tab=deadletters", "[aria-label='Dead letters']", "through-the-tail", ""},
		{"/subscriptions/orders?tab=settings", "fieldset:disabled .stored", "Secret 1", ""},
		{"/events?position=" + position.String(), ".fate[open]", "Dead letter", "Pause"},
		{"/playground", ".clause", "", "Format,Format,Format,Try on recent events"},
	} {
		b.visit(page.route)
		b.see(page.selector, page.text)
		if buttons := b.buttons(); buttons != page.buttons {
			t.Errorf("%s offers a reader %q, want %q", page.route, buttons, page.buttons)
		}
	}

	b.visit("/subscriptions/orders")
	b.click("[aria-label='Sign out']", "")
	signIn(admin)
	b.click("button", "Pause")
	b.see(".title .badge", "Paused")
	b.visit("/")
	b.click("button", "Back up")
	b.see("dialog .command", "eventbus backup")
	b.see("dialog", "in clear, unless the bus has an encryption key")
	b.gone("dialog a", "Download")
}
