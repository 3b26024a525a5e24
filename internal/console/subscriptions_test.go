package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestSubscriptionList(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	for i := range 55 {
		subscribe(bus, sink, fmt.Sprintf("team-%02d", i))
	}
	bus.Do(http.MethodPost, "/subscriptions/team-07/pause", "").Want(http.StatusOK)
	b := openTab(t, bus, "/subscriptions")
	rows := func(n string) { b.until(`return document.querySelectorAll('tbody tr').length == %s`, n) }

	rows("50")
	b.click(".pager button", "Next")
	rows("5")
	b.click(".segments label", "Paused")
	rows("1")
	b.see("tbody tr", "team-07")
	b.click(".segments label", "All")
	rows("50")

	// This fetch ignores the abort and holds one search's answer back until a later one is on the page.
	b.run(`const realFetch = fetch;
		window.fetch = async (url, options) => {
			if (!url.endsWith('q=team-1&limit=50')) return realFetch(url, options);
			const response = await realFetch(url);
			const text = await response.text();
			response.text = () => new Promise((resolve) => { window.release = () => resolve(text); });
			return response;
		}`)
	b.fill("[type=search]", "team-1")
	b.until(`return !!window.release`)
	b.fill("[type=search]", "TEAM-54")
	rows("1")
	if n := b.run(`release(); await new Promise((done) => setTimeout(done)); return document.querySelectorAll('tbody tr').length`); n != "1" {
		t.Errorf("a stale answer put %s rows on the page", n)
	}

	b.run(`document.activeElement.blur()`)
	b.press("j" + kb.Enter)
	b.see("h1", "team-54")
	b.press("gs")
	b.see("h1", "Subscriptions")
	b.press("/")
	b.until(`return document.activeElement.type === 'search'`)
}

func TestEditing(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders", largeOrders, `"config": `+fragile, `"transformer": {"template": {"a":"<$.id>","b":`+fragile+`}}`,
		`"sinkcredential": {"credentialtype": "PLAIN", "identifier": "bus", "secret": "s3"}`)
	stored := func() string { return bus.Do(http.MethodGet, "/subscriptions/orders", "").Want(http.StatusOK).Body }
	b := openTab(t, bus, "/subscriptions/orders?tab=settings", http.StatusBadRequest, http.StatusPreconditionFailed)
	b.see("[name=transformer]", `"<$.id>"`)

	b.fill("[name='delivery/timeout']", "soon")
	b.click("button", "Save changes")
	b.see(".field:has([name='delivery/timeout'][aria-invalid=true]:focus) .problems", "soon")

	b.fill("[name='delivery/timeout']", "3s")
	b.fill("[name=filters]", "[\n  {\"sql\": \"type = \\\"x\\\" AND AND\"}\n]")
	b.click("button", "Save changes")
	b.see(".field:has([name=filters]) .problems", "Line 2, column 29")

	b.fill("[name=filters]", `[{"exact": {"data.price": 1.10}}]`)
	b.visit("/")
	b.see("h1", "Overview")
	bus.Do(http.MethodPut, "/subscriptions/orders", `{"source": "/theirs",`+stored()[1:]).Want(http.StatusOK)
	b.visit("/subscriptions/orders?tab=settings")
	b.see("footer", "Unsaved changes")
	b.click("button", "Save changes")
	b.click(".notice button", "Put my edits on the new version")
	b.see("[name=source]", "/theirs")
	b.click("button", "Save changes")
	b.see(".toast", "Saved")
	wantInOrder(t, stored(), `"/theirs"`, `{"data.price":1.10}`, fragile, `"timeout":"3s"`, `"config":`+fragile)

	bus.Publish(`{"id": "1", "source": "/theirs", "type": "t", "data": {"price": 1.10}}`)
	if got := sink.Wait("/orders", 1)[0].Header.Get("Authorization"); got != "Basic YnVzOnMz" {
		t.Errorf("after the edit the credential is %q", got)
	}
}

func TestOperatingASubscription(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders", `"delivery": {"concurrency": 1}`)
	sink.Answer(http.StatusUnprocessableEntity, "no such customer")
	bus.Settle("orders", bus.Publish(order("a", 1), order("b", 2), order("c", 3))[2].Position)
	b := openTab(t, bus, "/subscriptions/orders", http.StatusBadRequest, http.StatusNotFound)
	b.see("tbody tr", "HTTP 422")
	b.see("tbody tr", "no such customer")

	sink.Answer(http.StatusOK, "")
	b.click("[role=tab]", "Dead letters")
	b.click("tbody [type=checkbox]", "")
	b.click("button", "Delete selected")
	b.click("dialog button.danger", "Delete")
	b.see(".toast", "Deleted 1 dead letter.")
	b.until(`return document.querySelectorAll('[aria-label="Dead letters"] tbody tr').length === 2`)
	b.click("tbody [type=checkbox]", "")
	b.click("button", "Redrive selected")
	b.see(".toast", "Redriving 1 dead letter.")
	sink.Wait("/orders", 4)
	b.click("button", "Redrive all")
	b.see(".empty", "No dead letters")
	sink.Wait("/orders", 5)

	b.click("button", "Pause")
	b.see(".title .badge", "Paused")
	if state := bus.Status("orders").State; state != resource.Paused {
		t.Errorf("the state is %s", state)
	}
	b.click("button", "Replay")
	b.fill("[name=from]", "yesterday")
	b.click("dialog button", "Start the replay")
	b.see("dialog .field:has([name=from]) .problems", "yesterday")
	b.click("dialog button", "Everything")
	b.click("dialog button", "Start the replay")
	b.see(".replay", "0 of 3 events settled")
	b.click("button", "Resume")
	b.see(".replay", "3 of 3 events settled")
	sink.Wait("/orders", 8)

	b.click(".actions button", "Delete")
	b.click("dialog button", "Delete the subscription")
	b.see(".empty", "No subscriptions yet")
	b.visit("/subscriptions/orders")
	b.see(".empty", "There is no such subscription")
}

const failingTransformer = `"transformer": {"pipeline": [{"command": ["upper_case", "$.data.none"]}]}`

func TestWhatDoesNotDeliverIsNotGreen(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	sink.Answer(http.StatusBadRequest, "")
	subscribe(bus, sink, "a-idle", largeOrders)
	subscribe(bus, sink, "broken", failingTransformer)
	subscribe(bus, sink, "refused")
	position := bus.Publish(order("1", 1))[0].Position
	bus.Settle("broken", position)
	bus.Settle("refused", position)
	// Neither of these mends anything.
	bus.Do(http.MethodPost, "/subscriptions/refused/resume", "").Want(http.StatusOK)
	bus.Do(http.MethodDelete, "/subscriptions/refused/deadletters", "").Want(http.StatusOK)

	b := openTab(t, bus, "/")
	b.see("tbody tr:first-child", "brokenNot deliveringThe transformer failed")
	b.visit("/subscriptions")
	b.see("tr[data-key=refused] .badge.bad", "Not delivering")
	b.see("tr[data-key=a-idle] .badge.good", "Active")
	b.click(".row-link", "broken")
	b.see(".title .badge.bad", "Not delivering")
	b.see(".notice.bad", "data.none")

	got := b.run(`const {healthBadge} = await import('./console/ui/health.js');
		const fine = {state: 'active', delivered: 5, dropped: 0, deadlettered: 0, deadletters: 0, failures: 0};
		return [
			{deadlettered: 3, deadletters: 3}, {deadlettered: 3}, {failures: 1}, {lost: {count: 1}}, {delivered: 0, lost: {count: 1}},
			{delivered: 0, dropped: 5}, {state: 'paused', deadletters: 3},
		].map((status) => healthBadge({...fine, ...status}).textContent)`)
	if want := "Dead letters,Active,Failing,Lost events,Not delivering,Active,Paused"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
