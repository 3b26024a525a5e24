package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

func TestDamageIsShown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	bus, sink := apptest.Start(t, func(c *app.Config) { c.Store.DataDir = dir }), apptest.NewSink(t)
	subscribe(bus, sink, "orders")
	bus.Do(http.MethodPost, "/subscriptions/orders/pause", "").Want(http.StatusOK)
	bus.Publish(order("kept", 1))
	apptest.Eventually(t, "a backlog", func() bool { return bus.Status("orders").Backlog == 1 })
	bus.Stop()
	for _, stream := range []string{"KV_eventbus_catalog", "EVENTBUS_CATALOG_COPY"} {
		if err := os.RemoveAll(filepath.Join(dir, "jetstream", "$G", "streams", stream)); err != nil {
			t.Fatal(err)
		}
	}
	bus.Restart()

	b := openTab(t, bus, "/")
	b.see(".damage", "The record of a subscription is gone")
	b.see("tbody tr", "Damaged")
	b.click(".damage a", "recovered-")
	b.see(".notice", "this one stands in for it")
}
