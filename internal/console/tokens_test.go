package console_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestManagingTokensAndTenants(t *testing.T) {
	t.Parallel()
	bus := startForTenants(t)
	twoTenants(t, bus)
	bus.Do(http.MethodPut, "/sources/repo", `{"kind": "github", "secrets": ["s"], "tenant": "acme"}`).Want(http.StatusCreated)
	as := func(secret string) apptest.Response {
		return bus.Do(http.MethodGet, "/whoami", "", "Authorization", "Bearer "+secret)
	}
	b := openTab(t, bus, "token="+operator, http.StatusBadRequest)

	b.click("nav a", "Tokens")
	b.click("button", "New token")
	b.fill("[name=name]", "worker")
	b.fill("[name=subscriptions]", "billing, ledger")
	b.fill("[name=tenant]", "acme")
	b.fill("[name=buses]", "no/name")
	b.press(kb.Enter)
	b.see("dialog .problems", "Choose at least one scope")
	b.click("[value=consume]", "")
	b.click("dialog button", "Create the token")
	b.see(".field:has([name=buses]) .problems", "is no name")
	b.fill("[name=buses]", "default")
	b.press(kb.Enter)
	b.see(".made-up pre", "")
	secret := b.run(`return find('.made-up pre').textContent`)
	made := apptest.Decode[resource.Caller](as(secret).Want(http.StatusOK, `"name":"worker"`, `"scopes":["consume"]`, `"buses":["default"]`, `"tenant":"acme"`))
	if !slices.Equal(made.Subscriptions, []string{"billing", "ledger"}) || made.Expires.IsZero() {
		t.Errorf("the token is %+v", made)
	}
	b.click("[aria-label='Revoke worker']", "")
	b.click("dialog button", "Revoke the token")
	b.gone("tbody", "worker")
	b.gone(".made-up", "")
	as(secret).Want(http.StatusUnauthorized)

	b.visit("/events")
	b.see("[aria-label=Bus]", ".system")
	b.choose("[aria-label=Bus]", ".system")
	b.click("tbody a", "eventbus.token.deleted")
	b.see(".trace dl", "flag:1")

	b.visit("/sources/repo")
	b.click("button", "Edit")
	b.see("[name=tenant]", "acme")
	b.click("dialog button", "Save changes")
	b.see(".toast", "Saved")
	bus.Do(http.MethodGet, "/sources/repo", "").Want(http.StatusOK, `"tenant":"acme"`)

	b.visit("/tenants")
	b.click(".row-link", "acme")
	b.rows("Subscriptions", 1)
	b.click(".row-link", "of-acme")
	b.see(".purpose .tenant", "acme")
	b.click("[role=tab]", "Settings")
	b.fill("[name=description]", "Edited")
	b.click("button", "Save changes")
	b.see(".description", "Edited")
	bus.Do(http.MethodGet, "/subscriptions/of-acme", "").Want(http.StatusOK, `"tenant":"acme"`)

	b.visit("/tenants")
	b.click("[data-key=globex] button", "Delete")
	b.fill("dialog input", "acme")
	b.press(kb.Enter)
	b.see("dialog .problems", "Type globex")
	b.fill("dialog input", "globex")
	b.press(kb.Enter)
	b.rows("Tenants", 1)
	bus.Do(http.MethodGet, "/subscriptions/of-globex", "").Want(http.StatusNotFound)

	b.click("button", "Open the portal")
	b.click("dialog button", "Make the link")
	b.see("dialog a", "Open it")
	b.visit(b.run(`return find('dialog a').hash`))
	b.see(".entries", "of-acme")
}

// The tab expects no refusal, so any request that a page should not have made fails this test.
func TestNarrowedTokensGetPagesThatWork(t *testing.T) {
	t.Parallel()
	bus, sink := startForTenants(t), apptest.NewSink(t)
	bus.Do(http.MethodPut, "/buses/team", `{}`).Want(http.StatusCreated)
	bus.Do(http.MethodPut, "/sources/repo", `{"kind": "github", "secrets": ["s"], "bus": "team"}`).Want(http.StatusCreated)
	subscribe(bus, sink, "orders", `"bus": "team"`)
	bus.Do(http.MethodPost, "/buses/team/events", order("on-team", 1)).Want(http.StatusAccepted)
	b := openTab(t, bus, "token="+makeToken(bus, `"scopes": ["publish", "consume"]`).Secret)
	b.see(".barred", "may only publish and consume")

	type view struct{ route, selector, text, buttons string }
	const formats = "Format,Format,Format,Try on recent events"
	for _, c := range []struct {
		name, narrowing string
		views           []view
	}{
		{"of-a-bus", `"buses": ["team", ".system"]`, []view{
			{"/", ".buses", "team", ""},
			{"/types", "tbody", "order.paid", "Declare a type"},
			{"/types?bus=.system", "tbody", "eventbus.", ""},
			{"/events", "tbody", "on-team", "Pause"},
			{"/playground?bus=.system&type=eventbus.bus.created", ".editor-copy", "eventbus.bus.created", "Save as a subscription," + formats},
			{"/tokens", ".empty", "no narrowing", ""},
		}},
		{"of-a-subscription", `"buses": ["team"], "subscriptions": ["orders"]`, []view{
			{"/", ".totals", "that this token sees", ""},
			{"/subscriptions", "tbody", "orders", ""},
			{"/sources/repo", ".title .badge", "Waiting", ""},
			{"/types/order.paid", ".code", "on-team", ""},
			{"/playground", ".clause", "", "Send the event," + formats},
		}},
		{"of-nothing", `"buses": ["gone"]`, []view{{"/events", ".empty", "None of this token’s buses exists", ""}}},
	} {
		b.visit("token=" + makeToken(bus, `"name": "`+c.name+`", "scopes": ["admin"], `+c.narrowing).Secret)
		b.see(".caller", c.name)
		b.gone("nav a", "Tokens")
		for _, v := range c.views {
			b.visit(v.route)
			b.see(v.selector, v.text)
			if buttons := b.buttons(); buttons != v.buttons {
				t.Errorf("%s offers the token %s %q, want %q", v.route, c.name, buttons, v.buttons)
			}
		}
	}
}
