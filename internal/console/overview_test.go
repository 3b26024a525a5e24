package console_test

import (
	"net/http"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestOverview(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	b := openTab(t, bus, "/")
	b.see("pre.command", "curl '"+bus.URL+"/subscriptions'")

	// The suggested commands must work as they stand, so their bodies are sent. Only the sink is swapped for the test's.
	body := `return [...document.querySelectorAll('pre.command')][%s].textContent.match(/-d '(.*)'/)[1].replace(/http:[^"]*/, %s)`
	subscription, event := b.run(body, "0", sink.URL), b.run(body, "1", "")
	const curlsType = "application/x-www-form-urlencoded"
	bus.Do(http.MethodPost, "/subscriptions", subscription, "Content-Type", curlsType).Want(http.StatusCreated)
	b.see(".chart.accepted .readout", "0events/s")
	bus.Do(http.MethodPost, "/buses/default/events", event, "Content-Type", curlsType).Want(http.StatusAccepted)
	sink.Wait("", 1)

	b.see(".chart.accepted header", "1 since start")
	b.see(".chart.delivered header", "1 since start")
	b.until(`return !find('.chart.accepted .plot').ariaLabel.includes('peak of 0 ') && !!document.querySelector('.chart.accepted .line')`)
	b.click(".row-link", "orders")
	b.see("h1", "orders")
}

func TestPollingStops(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	b := openTab(t, bus, "/")
	b.see(".tiles", "Backlog")
	b.run(`window.calls = [];
		const realFetch = fetch;
		window.fetch = (url, options) => { calls.push({url, signal: options.signal}); return realFetch(url, options); };
		window.hide = (hidden) => {
			Object.defineProperty(document, 'hidden', {value: hidden, configurable: true});
			document.dispatchEvent(new Event('visibilitychange'));
		}`)

	b.visit("/events")
	b.see(".live", "Live")
	b.run(`window.stream = calls.findLast(({url}) => url.includes('from=earliest')); calls.length = 0; hide(true)`)
	b.until(`return stream.signal.aborted`)
	// Longer than the overview's interval and the tail's wait to reconnect.
	if urls := b.run(`await new Promise((done) => setTimeout(done, 2200)); return calls.map(({url}) => url).join()`); urls != "" {
		t.Errorf("a page that was left or hidden asked for %s", urls)
	}

	bus.Publish(order("while-hidden", 1))
	b.run(`hide(false)`)
	b.see("tbody tr", "while-hidden")
}
