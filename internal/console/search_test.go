package console_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/apptest"
)

func signup(id, email string) string {
	return fmt.Sprintf(`{"id": %q, "source": "/s", "type": "signup", "data": {"email": %q}}`, id, email)
}

func TestSearchingWithAFilter(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	bus.Publish(signup("three", "u3@example.com"), signup("four", "u4@example.com"), signup("odd", "plan=pro"))
	b := openTab(t, bus, "/events", http.StatusBadRequest)
	const box = "[aria-label='Search events']"

	b.fill(box, "data.email = 'u3@example.com'")
	b.rows("Events", 1)
	b.see(".live", "Live")
	bus.Publish(signup("five", "u5@example.com"), signup("again", "u3@example.com"))
	b.see("tbody tr", "again")
	b.rows("Events", 2)

	b.fill(box, "data.email = AND")
	b.see(".toolbar:has([aria-invalid=true]) .problems", "Column 14")
	b.gone("tbody", "")
	b.fill(box, `{"cel": "data.email.startsWith('u4')"}`)
	b.rows("Events", 1)
	b.gone(".problems li", "")

	b.fill(box, "plan=pro")
	b.see(".empty", "No event fits")
	b.click("button", "Search for it as text")
	b.see("tbody tr", "odd")

	hence := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339) }
	b.visit("/events?from=" + hence(time.Hour))
	b.see(".empty", "The whole time range was searched")
	b.choose("[aria-label='Time range']", "15")
	b.rows("Events", 5)
	b.see(".live", "Live")
	b.choose("[name=from]", "2020-01-01T00:00")
	b.choose("[name=to]", "2020-01-02T00:00")
	b.see(".empty", "The whole time range was searched")
	b.gone(".live", "Live")
}

func TestALongSearchCanBeStoppedAndGoOn(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	sink.Answer(http.StatusBadRequest, "")
	subscribe(bus, sink, "refusing")
	bus.Settle("refusing", bus.Publish(signup("oldest", "u3@example.com"), signup("older", "u3@example.com"), signup("newest", "u3@example.com"))[2].Position)
	b := openTab(t, bus, "/events")
	b.rows("Events", 3)
	// A log that takes the bus seconds to search would take longer to fill. This fetch has it answer one event at a time, and
	// holds back each request after the first.
	b.run(`const realFetch = fetch;
		window.held = [];
		window.fetch = async (url, options) => {
			if (!url.includes('filter=')) return realFetch(url, options);
			if (url.includes('after=') && held) await new Promise((release) => held.push({release, signal: options.signal}));
			return realFetch(url.replace(/limit=\d+/, 'limit=1'), options);
		}`)

	b.fill("[type=search]", "data.email LIKE 'u3%'")
	b.see(".searching", "searched")
	b.rows("Events", 1)
	b.click("button", "Stop")
	b.gone(".searching", "")
	b.until(`return held.length === 1 && held[0].signal.aborted`)
	b.run(`held[0].release(); held = null`)
	b.click("button", "Search further back")
	b.rows("Events", 3)
	b.see("tbody tr:last-child", "oldest")
	b.gone("button", "Search further back")

	b.visit("/subscriptions/refusing?tab=deadletters")
	b.rows("Dead letters", 3)
	b.run(`held = []`)
	b.fill("[type=search]", "data.email LIKE 'u3%'")
	b.click("button", "Stop")
	b.rows("Dead letters", 1)
	b.run(`held.forEach(({release}) => release()); held = null`)
	b.click(".pager button", "Next")
	b.rows("Dead letters", 2)
}
