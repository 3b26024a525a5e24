package console_test

import (
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// The address changes a moment before the browser announces it, and the old page may record its state in between.
func TestAPageThatIsBeingLeftDoesNotTakeTheAddressBack(t *testing.T) {
	t.Parallel()
	bus := apptest.Start(t)
	subscribe(bus, apptest.NewSink(t), "orders")
	position := bus.Publish(order("1", 1))[0].Position
	b := openTab(t, bus, "/")

	for _, page := range []struct{ route, control, text, recorded string }{
		{"/subscriptions/orders", "[role=tab]", "Settings", "#/subscriptions/orders?tab=settings"},
		{"/subscriptions", ".segments label", "Paused", "#/subscriptions?state=paused"},
		{"/events", ".row-link", "order.paid", "#/events?bus=default&position=" + position.String()},
	} {
		for _, c := range []struct{ first, want string }{{"", page.recorded}, {"location.hash = '/';", "#/"}} {
			b.visit(page.route)
			b.see(page.control, page.text)
			if got := b.run(c.first+`find(%s, %s).click(); return location.hash`, page.control, page.text); got != c.want {
				t.Fatalf("a click on %s after %q left the address at %s, want %s", page.text, c.first, got, c.want)
			}
			b.visit("/")
			b.see("h1", "Overview")
		}
	}
}
