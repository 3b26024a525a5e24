package console_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// choose picks an option of a drop-down list by its value.
func (b *tab) choose(selector, value string) {
	b.t.Helper()
	b.until(`const e = find(%s);
		if (!e) return false;
		e.value = %s;
		return ['input', 'change'].every((type) => e.dispatchEvent(new Event(type, {bubbles: true})))`, selector, value)
}

func TestChangingTheProtocol(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	subscribe(bus, apptest.NewSink(t), "orders", `"config": `+fragile, `"reply": {"bus": "default"}`,
		`"signingsecrets": ["whsec_`+strings.Repeat("A", 32)+`"]`, `"sinkcredential": {"credentialtype": "PLAIN", "identifier": "bus", "secret": "s3"}`,
		`"protocolsettings": {"mode": "batch", "method": "PUT", "headers": {"X-Team": "shop"}, "handshake": "bus.example"}`,
		`"delivery": {"orderby": "subject", "batch": {"size": 7}, "retry": {"final": []}}`)
	stored := func() string { return bus.Do(http.MethodGet, "/subscriptions/orders", "").Want(http.StatusOK).Body }
	b := openTab(t, bus, "/subscriptions/orders?tab=settings", http.StatusBadRequest)
	save := func() {
		t.Helper()
		b.click("button", "Save changes")
		b.gone("footer", "Unsaved changes")
	}
	wantWithout := func(words ...string) {
		t.Helper()
		body := stored()
		wantInOrder(t, body, `"orderby":"subject"`, fragile)
		for _, word := range words {
			if strings.Contains(body, word) {
				t.Errorf("%s is left in %s", word, body)
			}
		}
	}

	// A look at another protocol costs nothing.
	before := stored()
	b.see(".facts", "replies to default")
	b.choose("[name=protocol]", "NATS")
	b.see(".notice", "Credential, Signing secrets")
	b.fill("[name='protocolsettings/subject']", "unwanted")
	b.choose("[name=protocol]", "HTTP")
	b.gone("footer", "Unsaved changes")
	b.fill("[name='delivery/ratelimit']", "7")
	save()
	changing := regexp.MustCompile(`"version":\d+|"ratelimit":\d+`)
	if after := stored(); changing.ReplaceAllString(after, "") != changing.ReplaceAllString(before, "") {
		t.Errorf("the subscription went from %s to %s", before, after)
	}

	b.choose("[name=protocol]", "PULL")
	b.gone("[name=sink]", "")
	b.gone("h2", "Credentials")
	b.fill("[name='delivery/timeout']", "13h")
	b.visit("/")
	b.see("h1", "Overview")
	b.visit("/subscriptions/orders?tab=settings")
	b.click("button", "Save changes")
	b.see(".field:has([aria-invalid=true]:focus)", "LeaseTimeout must be")
	b.run(`document.activeElement.value = ''`)
	save()
	b.see(".facts", "workers that pull")
	wantInOrder(t, stored(), `"protocol":"PULL"`, `"timeout":"1m"`, `"concurrency":1000`, `"ratelimit":7`)
	wantWithout("sink", "protocolsettings", "reply", "signingsecrets", "batch", "final")

	b.choose("[name=protocol]", "NATS")
	b.fill("[name=sink]", "nats://127.0.0.1:1")
	b.click("button", "Save changes")
	b.see(".field:has([name='protocolsettings/subject']:focus) .problems", "required")
	b.fill("[name='protocolsettings/subject']", "orders.<$.type>")
	b.choose("[name='protocolsettings/jetstream']", "false")
	save()
	b.see(".facts", "nats://127.0.0.1:1, subject orders.<$.type>")
	b.gone(".workers", "")
	wantInOrder(t, stored(), `"protocol":"NATS"`, `"jetstream":false`, `"timeout":"15s"`, `"concurrency":32`)

	b.choose("[name=protocol]", "HTTP")
	b.fill("[name=sink]", "http://127.0.0.1:1/")
	b.fill("[name='protocolsettings/computed']", `{"path": "/users/<$.data.id>"}`)
	b.fill("[name='delivery/retry/final']", "400, 404")
	b.fill("[name=reply]", "not a bus")
	b.click("button", "Save changes")
	b.see("[name=reply][aria-invalid=true]", "")
	b.fill("[name=reply]", "default")
	save()
	b.see(".facts", "path /users/<$.data.id>, replies to default")
	wantInOrder(t, stored(), `"final":[400,404]`)
	wantWithout("jetstream", "sinkcredential", "X-Team")
}

func TestAPullSubscription(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	bus.Publish(order("a", 500), order("b", 600), order("c", 700))
	b := openTab(t, bus, "/playground", http.StatusBadRequest)

	b.fill("[name=filters]", "[]")
	b.click("button", "Save as a subscription")
	b.fill("dialog [name=name]", "jobs")
	b.fill("dialog [name=sink]", "https://example.com/unwanted")
	b.choose("dialog [name=start]", "earliest")
	b.click("dialog summary", "More settings")
	b.fill("dialog [name='delivery/batch']", "{")
	b.click("dialog summary", "More settings")
	b.click("dialog button", "Create the subscription")
	b.see("dialog .field:has([name='delivery/batch']:focus) .problems", "Expected")
	b.choose("dialog [name=protocol]", "PULL")
	b.fill("dialog [name='delivery/concurrency']", "many")
	b.click("dialog button", "Create the subscription")
	b.see("dialog .field:has([aria-invalid=true]:focus)", "Events leased at once")
	b.fill("dialog [name='delivery/concurrency']", "5")
	b.click("dialog button", "Create the subscription")

	b.see(".title .badge", "Unattended")
	b.see(".notice", "No worker is asking for 3 events")
	b.see(".workers .command", "eventbus receive 'jobs' --url '"+bus.URL+"'")
	b.visit("/subscriptions")
	b.see("tbody tr", "UnattendedPull: no worker has ever asked")
	b.visit("/subscriptions/jobs")

	// The worker sends what the page's commands would.
	send := func(route, receipt string) apptest.Response {
		b.see(".command", bus.URL+route)
		_, body, _ := strings.Cut(b.run(`return find('.command', %s).textContent`, route), "-d ")
		return bus.Do(http.MethodPost, route, strings.Replace(strings.Trim(body, "'"), "RECEIPT", receipt, 1)).Want(http.StatusOK)
	}
	type message struct{ Receipt, Position string }
	var held []message
	for len(held) < 3 {
		held = append(held, apptest.Decode[struct{ Messages []message }](send("/subscriptions/jobs/receive", "")).Messages...)
	}
	send("/subscriptions/jobs/ack", held[0].Receipt)
	const markup = "<img src=x> is no order"
	bus.Do(http.MethodPost, "/subscriptions/jobs/reject", fmt.Sprintf(`{"receipts": [%q], "reason": %q}`, held[1].Receipt, markup)).Want(http.StatusOK)
	b.see(".workers", "Leased1events")
	b.gone(".notice", "No worker")
	b.see("tbody .badge.good", "Delivered")
	b.see("tbody tr:has(.badge.bad)", markup)
	b.visit("/events?position=" + held[0].Position)
	b.see(".fate", "a worker acknowledged it")
	b.see(".timeline .badge.good", "Delivered")

	got := b.run(`const {attemptParts} = await import('./console/ui/health.js');
		return attemptParts({outcome: 'failed', status: 200, durationms: 1, error: 'the reply is no event', excerpt: '{}'}).answer.textContent`)
	wantInOrder(t, got, "the reply is no event", "{}")

	got = b.run(`const {unattended} = await import('./console/ui/health.js');
		const ago = (seconds) => new Date(Date.now() - 1000 * seconds).toISOString();
		return [
			['active', 0, 0, 3600], ['active', 1, 0, 3600], ['active', 0, 0, 5], ['active', 0, 1, 3600], ['active', 2, 0, 3600], ['paused', 0, 0, 3600],
		].map(([state, leased, waiting, seconds]) => unattended({state, backlog: 2, pull: {leased, waiting, lastreceive: ago(seconds)}}))`)
	if want := "true,true,false,false,false,false"; got != want {
		t.Errorf("unattended: got %s, want %s", got, want)
	}
}
