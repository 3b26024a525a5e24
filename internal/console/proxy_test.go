package console_test

import (
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestBehindAProxyThatAddsAPrefixAndRewritesTags(t *testing.T) {
	t.Parallel()
	bus, sink := apptest.Start(t), apptest.NewSink(t)
	subscribe(bus, sink, "orders")
	want := bus.Do("GET", "/subscriptions/orders", "").Want(200).Header.Get("ETag")
	bus.BehindProxy("/team/bus")
	bus.URL += "/team/bus"
	b := openTab(t, bus, "/subscriptions/orders?tab=settings")
	b.run(`const realFetch = fetch;
		window.fetch = (url, options) => {
			window.ifMatch ??= options.headers['If-Match'];
			return realFetch(url, options);
		}`)
	b.fill("[name='delivery/timeout']", "3s")
	b.click("button", "Save changes")
	b.see(".toast", "Saved")
	if tag := b.run(`return ifMatch`); tag != want {
		t.Errorf("If-Match was %s, want %s", tag, want)
	}

	b.visit("/events")
	bus.Publish(order("through-the-proxy", 1))
	b.see("main", "through-the-proxy")
}
