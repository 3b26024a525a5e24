package console_test

import (
	"net/http"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestRetryingAndResending(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders", largeOrders, `"delivery": {"retry": {"backoff": "1h"}}`)
	small := bus.Publish(order("small", 1))[0].Position
	bus.Settle("orders", bus.Publish(order("fine", 500))[0].Position)
	sink.Answer(http.StatusInternalServerError, "")
	bus.Publish(order("a", 500), order("b", 500), order("c", 500))
	sink.Wait("/orders", 4)
	b := openTab(t, bus, "/subscriptions/orders", http.StatusConflict)

	b.rows("Attempts", 4)
	b.see("tbody tr:has(.badge.good)", "order.paidfine")
	b.click(".segments label", "Failures")
	b.rows("Attempts", 3)

	sink.Answer(http.StatusOK, "")
	b.click("[role=tab]", "Backlog")
	b.rows("Backlog", 3)
	b.see("[aria-label=Backlog] tbody tr", "500")
	b.click("tbody button", "Retry now")
	b.rows("Backlog", 2)
	b.click("[aria-label=Backlog] .row-link", "order.paid")
	b.click(".fate button", "Retry now")
	b.see(".fate summary", "Delivered")
	b.click(".fate button", "Resend")
	got := sink.Wait("/orders", 7)
	if got[6].Body != got[5].Body {
		t.Errorf("%s was resent as %s", got[5].Body, got[6].Body)
	}
	b.visit("/subscriptions/orders?tab=backlog")
	b.click("button", "Retry all now")
	b.see(".empty", "Nothing waits")

	b.visit("/events?position=" + small.String())
	b.click(".fate button", "Resend")
	b.see("dialog", "data.total is 1")
	if n := len(sink.Got("/orders")); n != 8 {
		t.Errorf("before the confirmation the sink has %d requests", n)
	}
	b.click("dialog button", "Send it anyway")
	wantInOrder(t, sink.Wait("/orders", 9)[8].Body, `"small"`)
	b.see(".fate summary", "Delivered")
}

func TestSendingATestEvent(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders", largeOrders)
	bus.Publish(`{"id": "newest", "source": "/s", "type": "t", "data": ` + fragile + `}`)
	b := openTab(t, bus, "/subscriptions/orders", http.StatusBadRequest)

	b.click("button", "Send a test event")
	b.click("dialog button", "Send it")
	b.see(".outcome", "Delivered")
	wantInOrder(t, sink.Wait("/orders", 1)[0].Body, "eventbus.test")

	sink.Answer(http.StatusUnprocessableEntity, "no such customer")
	b.click("button", "Send a test event")
	b.fill("dialog [name=event]", `{"id": "1", "source": "/s"}`)
	b.click("dialog button", "Send it")
	b.see("dialog .problems", "type")
	b.click("dialog button", "newest event")
	b.see("dialog [name=event]", "newest")
	b.click("dialog button", "Send it")
	b.see(".outcome", "Dead letter")
	b.see(".timeline", "no such customer")
	wantInOrder(t, sink.Wait("/orders", 2)[1].Body, fragile)
	b.click(".outcome a", "See its trace")
	b.see(".fate", "Dead letter")
}
