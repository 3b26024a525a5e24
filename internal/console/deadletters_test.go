package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestARedriveSaysWhatRemains(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	bus.Do(http.MethodPut, "/buses/default", `{"maxbytes": 1048576}`).Want(http.StatusOK)
	subscribe(bus, sink, "orders")
	sink.Answer(http.StatusBadRequest, "")
	for range 30 {
		bus.Settle("orders", bus.Publish(`{"id": "1", "source": "/s", "type": "t", "data": "` + strings.Repeat("x", 30<<10) + `"}`)[0].Position)
	}
	bus.Do(http.MethodPost, "/subscriptions/orders/pause", "").Want(http.StatusOK)
	b := openTab(t, bus, "/subscriptions/orders")
	b.click("[role=tab]", "Dead letters")
	b.click("button", "Redrive all")
	b.see(".toast.bad", "remaining")
	b.see(".toast.bad", fmt.Sprint(bus.Status("orders").DeadLetters, " remaining"))
}

func TestActingOnSomeDeadLetters(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders")
	refuse := func(status, n int) {
		sink.Answer(status, "")
		events := make([]string, n)
		for i := range events {
			events[i] = order(fmt.Sprint(status, "-", i), i)
		}
		bus.Settle("orders", bus.Publish(events...)[n-1].Position)
	}
	wantLeft := func(n uint64) {
		t.Helper()
		apptest.Eventually(t, fmt.Sprint(n, " dead letters"), func() bool { return bus.Status("orders").DeadLetters == n })
	}
	refuse(http.StatusBadRequest, 30)
	refuse(http.StatusUnprocessableEntity, 3)
	b := openTab(t, bus, "/subscriptions/orders?tab=deadletters", http.StatusBadRequest)

	b.see(".causes tr:first-child", "HTTP 40030")
	b.click(".causes button", "HTTP 422")
	b.rows("Dead letters", 3)
	b.load(chromedp.Reload())
	b.rows("Dead letters", 3)

	// One that comes while the question is open was not asked about.
	b.click(".causes [aria-current] button", "Delete")
	b.see("dialog", "Delete 3 dead letters?")
	refuse(http.StatusUnprocessableEntity, 1)
	b.click("dialog button", "Delete")
	b.see(".toast", "Deleted 3 dead letters.")
	b.rows("Dead letters", 1)
	wantLeft(31)

	sink.Answer(http.StatusOK, "")
	b.click(".causes [aria-current] button", "Redrive")
	b.click("dialog button", "Redrive")
	wantLeft(30)
	b.click(".chip", "HTTP 422")

	b.fill(".dead-letters [type=search]", "data.total >")
	b.see(".dead-letters .problems", "Column")
	b.gone("button", "Redrive")
	b.fill(".dead-letters [type=search]", "data.total > 27")
	b.rows("Dead letters", 2)
	b.click("button", "Delete all that fit")
	b.click("dialog button", "Delete")
	wantLeft(28)

	// These take two pages.
	b.fill(".dead-letters [type=search]", `{"cel": "data.total > 0"}`)
	b.rows("Dead letters", 25)
	b.click("button", "Redrive all that fit")
	b.see("dialog", "data.total > 0")
	b.click("dialog button", "Redrive")
	b.see(".toast", "Redriving 27 dead letters.")
	wantLeft(1)

	b.visit("/subscriptions/orders?tab=deadletters&to=" + time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
	b.see(".empty", "No dead letter fits")
	b.choose(".dead-letters [aria-label='Time range']", "15")
	b.rows("Dead letters", 1)
}
