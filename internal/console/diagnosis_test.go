package console_test

import (
	"net/http"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestDiagnosisAndBacktest(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders", `"filter": {"sql": "data.total > 100"}`)
	b := openTab(t, bus, "/subscriptions/orders?tab=diagnosis", http.StatusBadRequest)
	b.see(".diagnosis", "This bus has no events")

	bus.Publish(order("small", 5), order("large", 500), `{"id": "text", "source": "/s", "type": "t", "data": {"total": "<b>1,250</b>"}}`)
	b.click("button", "Try again")
	b.see(".diagnosis", "1 of 3 events matched")
	b.see(".reasons li", "<b>1,250</b>")

	b.click("[role=tab]", "Settings")
	b.fill("[name=filters]", `[{"sql": "data.total < 100"}]`)
	b.see(".backtest", "1 gained 1 lost 0 reshaped")
	b.click(".backtest summary", "On the newest 3 events")
	b.see(".backtest li", "data.total is 500, which is not less than 100")
	b.fill("[name=filters]", `[{"sql": "data.totl < 100"}]`)
	b.see(".backtest .notice", "the nearest path in use is data.total")
	b.fill("[name=filters]", `[{"sql": `)
	b.see(".backtest", "as soon as it is valid JSON")
	b.fill("[name=filters]", `[{"sql": "AND"}]`)
	b.see(".backtest", "was not tried")
	b.fill("[name=filters]", " ")
	b.fill("[name=transformer]", `{"template": {"id": "<$.id>"}}`)
	b.see(".backtest", "2 gained 0 lost 1 reshaped")
	b.click("button", "Discard")
	b.gone(".backtest", "gained")

	b.click("a", "Try in the playground")
	b.see("[name=event]", "1,250")
	b.click("button", "Try on recent events")
	b.see(".recent .reasons li", "data.total > 100")
	b.click(".reasons a", "For example")
	b.see(".trace", "text")
}

func TestAnActiveSubscriptionWithFilterErrorsStandsOut(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders", `"filter": {"sql": "data.total > 100"}`)
	b := openTab(t, bus, "/subscriptions")
	b.see("tbody .badge", "Active")

	bus.Publish(`{"id": "text", "source": "/s", "type": "t", "data": {"total": "<b>1,250</b>"}}`)
	b.see("tbody .badge", "Filter errors")
	b.see("tbody .aside", `data.total: "<b>1,250</b>" cannot be read as a Number`)
	b.visit("/subscriptions/orders")
	b.see(".title .badge", "Filter errors")
	b.see(".notice", "The filter failed on 1 event")
	b.click("button", "Clear the filter errors")
	b.see(".title .badge", "Active")
}
