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
	subscribe(bus, apptest.NewSink(t), "orders")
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
	bus.Publish(order("through-the-tail", 1))
	b.see("tbody tr", "through-the-tail")

	b.visit("/types/order.paid")
	b.see(".code", "through-the-tail")
	b.visit("/sources/repo")
	b.see(".title .badge", "Waiting")
	b.click("button", "Edit")
	b.click("dialog button", "Save changes")
	b.see("dialog .notice", "lacks the scope admin")

	b.visit("/subscriptions/orders")
	b.click("button", "Pause")
	b.see(".toast.bad", "lacks the scope admin")

	b.click("[aria-label='Sign out']", "")
	signIn(admin)
	b.click("button", "Pause")
	b.see(".title .badge", "Paused")
}
