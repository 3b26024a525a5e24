package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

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
