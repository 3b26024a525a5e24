package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestWhyAnEventDidNotArrive(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "everything")
	subscribe(bus, sink, "large", largeOrders, `"types": ["order.paid"]`)
	b := openTab(t, bus, "/")

	b.click("nav a", "Events")
	b.see(".empty", "No events yet")
	bus.Publish(order("small", 42))
	b.click(".row-link", "order.paid")
	b.see(".fate[data-key=everything]", "Delivered")
	b.see(".fate[data-key=large] summary", "Filtered out")
	b.see(".fate[data-key=large] summary", "data.total is 42")

	b.press(kb.Escape)
	b.gone(".trace", "")
	b.press(kb.Enter)
	b.see(".fate:not([open])", "large")
	b.fill(".trace [type=search]", "lar")
	b.gone(".fate", "everything")
	b.see(".clause.bad", "data.total > 100")

	b.click(".fate a", "Try both in the playground")
	b.see("[name=event]", `"small"`)
	b.see(".mark.good", `"order.paid"`)
	b.see(".mark.bad", "data.total > 100")
}

func TestLiveListStaysBounded(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	bus.Publish(order("the-needle", 1))
	b := openTab(t, bus, "/events")
	b.see("tbody tr", "the-needle")
	rows := func(n string) { b.until(`return document.querySelectorAll('tbody tr').length == %s`, n) }

	for batch := range 3 {
		events := make([]string, 1000)
		for i := range events {
			events[i] = order(fmt.Sprint("e-", 1000*batch+i), i)
		}
		bus.Publish(events...)
	}
	b.see("tbody tr:first-child", "e-2999")
	rows("100")

	b.press("j")
	bus.Publish(order("while-held", 1))
	b.see(".live", "Held · 1 new")
	b.see("tbody tr:first-child", "e-2999")
	b.click("button", "Show older events")
	b.see(".live", "Paused")
	b.until(`return [...document.querySelectorAll('td .mono')].map((e) => e.textContent.slice(2)).every((n, i, all) => i < 2 || n == all[i - 1] - 1)
		&& !!find('tbody tr', 'e-2801')`)

	b.fill("[type=search]", "NEEDLE")
	b.click("button", "Search further back")
	b.see("tbody tr", "the-needle")
	rows("1")

	b.visit("/events?field=id&q=e-7")
	b.see("tbody tr", "e-7")
	bus.Publish(order("e-70", 1), order("e-7", 2))
	rows("2")
}

func TestAnEventThatIsLargeOnceLaidOut(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	// The indentation alone takes this past the limit on an event's size.
	data := strings.Repeat("[", 200) + strings.Repeat("0,", 3000) + "0" + strings.Repeat("]", 200)
	position := bus.Publish(`{"id": "1", "source": "/s", "type": "deep", "data": ` + data + "}")[0].Position
	b := openTab(t, bus, "/events?position="+position.String())

	b.click(".trace [role=tab]", "Event")
	b.see(".trace pre", "more characters. Copy it to get all.")
	b.click(".trace a", "Try it in the playground")
	b.see(".editor-sheet.plain [name=event]", `"deep"`)
	b.see(".reason", `type is "deep"`)
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img id=made src=x onerror="document.title='ran'"></td><script>document.title='ran'</script>&amp;`
	quoted, err := json.Marshal(markup)
	if err != nil {
		t.Fatal(err)
	}
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	sink.Answer(http.StatusBadRequest, markup)
	subscribe(bus, sink, "refusing")
	subscribe(bus, sink, "picky", `"filters": [{"exact": {"type": "<img id=made>"}}]`)
	position := bus.Publish(fmt.Sprintf(`{"id": %s, "source": "/s", "type": %[1]s, "data": {"<img id=made>": %s}}`, quoted, fragile))[0].Position
	bus.Settle("refusing", position)

	b := openTab(t, bus, "/events")
	shown := func(selector, text string) {
		t.Helper()
		b.see(selector, text)
		if b.run(`return !!document.querySelector('#made, body script') || document.title === 'ran'`) != "false" {
			t.Fatalf("the text in %s became markup", selector)
		}
	}
	b.click(".row-link", markup)
	shown(".trace h2", markup)
	shown(".fate[data-key=picky]", "<img id=made>")
	shown(".fate[data-key=refusing]", markup)
	b.click(".trace [role=tab]", "Event")
	shown(".trace pre", `"<img id=made>"`)
	wantInOrder(t, b.run(`return find('.trace pre').textContent`), `"z": 1.10`, `"2": 9007199254740993`, `"1": 1e3`)

	b.visit("/subscriptions/refusing")
	shown("td .answer", markup)
	shown("td .row-link", markup)
	b.click("[role=tab]", "Dead letters")
	shown(".causes", markup)
	b.click(".row-link", markup)
	shown("dialog pre", "<img id=made>")

	b.visit("/playground?subscription=picky")
	shown(".explanation", "<img id=made>")
}
