package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func TestChoosingAHeaderEncoding(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	subscribe(bus, apptest.NewSink(t), "orders", `"protocolsettings": {"mode": "binary"}`)
	b := openTab(t, bus, "/subscriptions/orders?tab=settings")
	b.until(`const e = find(%s); e?.focus(); return e?.value === 'percent' && e.options.length === 2`, "[name='protocolsettings/headerencoding']")
	b.press("n")
	b.click("button", "Save changes")
	b.see(".toast", "Saved")
	bus.Do(http.MethodGet, "/subscriptions/orders", "").Want(http.StatusOK, `"headerencoding":"none"`)
}

func signingSecret(letter string) string { return "whsec_" + strings.Repeat(letter, 32) }

func storedSubscription(bus *apptest.Bus, id string) subscription.Subscription {
	return apptest.Decode[subscription.Subscription](bus.Do(http.MethodGet, "/subscriptions/"+id, "").Want(http.StatusOK))
}

// addRow adds a row to the field of that name, and types the texts into its inputs.
func (b *tab) addRow(field string, texts ...string) {
	b.t.Helper()
	b.click("[data-name='"+field+"'] button", "Add a")
	b.press(strings.Join(texts, "\t"))
}

func TestANewSubscriptionStartsEmpty(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "other", `"labels": {"team": "billing", "value": "<img src=x>"}`)
	b := openTab(t, bus, "/playground")
	b.fill("[name=filters]", `{"sql": "id = 'draft'"}`)

	b.visit("/subscriptions")
	b.click("button", "New subscription")
	b.fill("dialog [name=name]", "orders")
	b.fill("dialog [name=sink]", sink.URL)
	b.click("dialog summary", "More settings")
	b.fill("dialog [name=description]", "Tells <b>the warehouse</b>")
	b.addRow("labels", "team", "a=b")
	b.click("dialog button", "Create the subscription")
	b.see(".purpose", "Tells <b>the warehouse</b>")
	if s := storedSubscription(bus, "orders"); s.Filters != nil || s.Transformer != nil {
		t.Errorf("it has the filters %s and the transformer %s", s.Filters, s.Transformer)
	}
	b.click("[role=tab]", "Settings")
	b.gone("main", "Version")

	b.click(".purpose a", "team=a=b")
	b.rows("Subscriptions", 1)
	b.see("tbody tr", "Tells <b>the warehouse</b>")
	b.click(".toolbar .chip", "team=a=b")
	b.click("tbody a", "team=billing")
	b.see(".toolbar .chip", "team=billing")
	b.click("tbody a", "value=<img src=x>")
	b.see(".toolbar .chip + .chip", "value=<img src=x>")
	b.rows("Subscriptions", 1)

	b.visit("/playground")
	b.see("[name=filters]", "draft")
}

func TestHeadersAndCredentialsHaveFields(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders", `"config": `+fragile, `"protocolsettings": {"headers": {"X-Api-Key": "k1", "X-Old": "1"}}`,
		`"sinkcredential": {"credentialtype": "PLAIN", "identifier": "bus", "secret": "s3"}`)
	b := openTab(t, bus, "/subscriptions/orders?tab=settings", http.StatusBadRequest)
	const headers = "protocolsettings/headers"
	sent := 0
	saveAndSend := func() http.Header {
		t.Helper()
		b.click("button", "Save changes")
		b.gone("footer", "Unsaved changes")
		bus.Publish(order("1", 1))
		sent++
		return sink.Wait("/orders", sent)[sent-1].Header
	}

	b.click(".row:has([value=X-Old]) button", "")
	b.see("footer", "Unsaved changes")
	b.addRow(headers, "X-Api-Key", "shop")
	b.click("button", "Save changes")
	b.see(".field:has(.row:last-child [aria-invalid=true]:focus)", "is there twice")
	b.fill(".row [aria-invalid=true]", "X/Team")
	b.click("button", "Save changes")
	b.see(".field:has(.row:last-child [aria-invalid=true]:focus)", "not a header name")
	b.fill(".row [aria-invalid=true]", "X-Team")
	b.fill("[name='sinkcredential/identifier']", "you")
	b.visit("/")
	b.visit("/subscriptions/orders?tab=settings")
	if h := saveAndSend(); h.Get("X-Api-Key") != "k1" || h.Get("X-Team") != "shop" || h.Get("X-Old") != "" || h.Get("Authorization") != "Basic eW91OnMz" {
		t.Errorf("the sink got %v", h)
	}

	b.choose("[name='sinkcredential/credentialtype']", "ACCESSTOKEN")
	b.click("button", "Save changes")
	b.see("[name='sinkcredential/accesstoken'][aria-invalid=true]:focus", "")
	b.fill("[name='sinkcredential/accesstoken']", "t0")
	if got := saveAndSend().Get("Authorization"); got != "Bearer t0" {
		t.Errorf("the sink got the credential %q", got)
	}
	b.choose("[name='sinkcredential/credentialtype']", "")
	if got := saveAndSend().Get("Authorization"); got != "" {
		t.Errorf("the sink still got the credential %q", got)
	}
	bus.Do(http.MethodGet, "/subscriptions/orders", "").Want(http.StatusOK, fragile)
}

func TestRotatingASigningSecret(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	subscribe(bus, apptest.NewSink(t), "orders", `"signingsecrets": ["`+signingSecret("A")+`"]`)
	old := storedSubscription(bus, "orders").SigningKeys[0].Fingerprint
	b := openTab(t, bus, "/subscriptions/orders?tab=settings", http.StatusBadRequest)

	b.fill("[name=description]", "typed before")
	b.addRow("signingsecrets")
	b.fill("[aria-label='New signing secret']", signingSecret("B"))
	b.click(".actions button", "Rotate the secret")
	b.fill("dialog [name=overlap]", "a while")
	b.click("dialog button", "Rotate")
	b.see("dialog .field .problems", "a while")
	b.click("dialog button", "A week")
	b.click("dialog button", "Rotate")
	b.see(".made-up pre", "whsec_")
	made := webhook.Fingerprint(b.run(`return find('.made-up pre').textContent`))
	b.see(".stored", made+"does not expire")
	b.see(".stored", old+"expires in 6d")
	b.click("[aria-label='Hide the secret']", "")
	b.gone("main", "whsec_")

	// Removing the first of the list is what masks cannot say.
	b.click("[aria-label='Remove the secret']", "")
	b.click("button", "Save changes")
	b.see(".toast", "Saved")
	s := storedSubscription(bus, "orders")
	if keys := s.SigningKeys; len(keys) != 2 || keys[0].Fingerprint != old || keys[0].Expires.IsZero() || keys[1].Fingerprint != webhook.Fingerprint(signingSecret("B")) {
		t.Errorf("the keys are %+v", keys)
	}
	if s.Description != "typed before" {
		t.Errorf("the description is %q", s.Description)
	}
}
