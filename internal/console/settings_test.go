package console_test

import (
	"net/http"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestChoosingAHeaderEncoding(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	subscribe(bus, apptest.NewSink(t), "orders", `"protocolsettings": {"mode": "binary"}`)
	b := openTab(t, bus, "/subscriptions/orders?tab=settings")
	b.until(`const e = find(%s); e?.focus(); return e?.value === 'percent' && e.options.length === 2`, "[name='protocolsettings/headerencoding']")
	b.press("n")
	b.click("button", "Save changes")
	b.see(".toast", "Saved")
	bus.Do(http.MethodGet, "/subscriptions/orders", "").Want(http.StatusOK, `"headerencoding":"none"`)
}
