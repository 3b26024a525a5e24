package cli

import (
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestTailSearchesWithFilters(t *testing.T) {
	sh, bus := online(t)
	bus.Publish(order(1, 7), order(2, 250), order(3, 300))
	sh.ok("tail", "--sql", "data.total > 100", "--no-follow").says("id o2", "id o3").omits("id o1")
	sh.ok("tail", "--cel", "data.total > 100", "--exact", "id=o2", "--from", "1h", "--no-follow").says("id o2").omits("id o3")
	sh.ok("tail", "--sql", "data.total > 999", "--no-follow").says("has no such events")
	sh.start("tail", "--sql", "a = = 1").exits(1).says("a = = 1\n ^")
	following := sh.start("tail", "--sql", "data.total = 5", "--count", "1")
	following.await("waiting for events")
	bus.Publish(order(4, 4), order(5, 5))
	following.exits(0).says("id o5").omits("id o4")
}

func TestTraceLooksForAnIDInEveryBus(t *testing.T) {
	sh, _ := online(t)
	sh.ok("buses", "create", "shop")
	sh.ok("send", "--bus", "shop", "-t", "first", "--id", "a")
	sh.ok("trace", "a").says("1-0 on bus shop first", "Bus shop has no subscriptions")
	sh.start("trace", "a", "--bus", "default").exits(1).says(`bus default has no event with id "a"`)
	sh.start("trace", "b").exits(1).says(`none of the 2 buses has an event with id "b"`)
	sh.ok("send", "-t", "second", "--id", "a")
	if traces := decoded[[]resource.Trace](sh.ok("trace", "--id", "a", "-o", "json"))[0]; len(traces) != 2 || traces[0].Bus != "shop" || traces[1].Bus != "default" {
		t.Errorf("got %+v", traces)
	}
}

func TestAnIncidentFromItsCausesToItsEnd(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	bus.Subscribe("name: billing\nfilter: {sql: data.total > 0}\ndelivery: {retry: {backoff: 1h}}\nsink: " + sink.URL)
	sink.Answer(400, "bad \x1b[31morder")
	dead := bus.Publish(order(1, 10), order(2, 20), order(3, 30))
	bus.Settle("billing", dead[2].Position)
	sink.Answer(422, "no such customer")
	bus.Settle("billing", bus.Publish(order(4, 40))[0].Position)
	sink.Answer(500, "database away")
	later := bus.Publish(order(5, 50), order(6, 60), order(7, 0))
	apptest.Eventually(t, "the failures", func() bool { return bus.Status("billing").Failures == 6 })

	sh.ok("deadletters", "causes", "billing").says("3 response 400", "1 response 422", "no such customer").omits("\x1b")
	sh.ok("deadletters", "list", "billing", "--status", "400", "--sql", "data.total > 15", "--from", "1h").says("id o2", "id o3").omits("id o1", "id o4")
	sh.ok("deadletters", "list", "billing", "--cause", "timeout").says("no dead letter of billing is like that")
	for _, flags := range [][]string{{"--cause", ""}, {"--status", "0"}, {"--from", "42-0"}, {"--status", "400", "1-0"}} {
		sh.start(append([]string{"deadletters", "delete", "billing"}, flags...)...).exits(2)
	}
	sh.start("deadletters", "delete", "billing", "--sql", "").exits(1)
	sh.ok("subscriptions", "backlog", "billing").says("order.paid o5 1 in ", "the sink answered 500")
	sh.ok("trace", "o5").says("eventbus retry billing " + later[0].Position.String())
	sh.start("resend", "billing", later[2].Position.String()).exits(1).says("data.total is 0", "--force")

	sink.Answer(204, "")
	sh.ok("subscriptions", "test", "billing").says("eventbus.test", "✓ billing 204")
	sh.ok("subscriptions", "test", "billing", sh.file("event.json", order(8, 0))).says("id o8", "✓ billing 204")
	sh.start("subscriptions", "test", "billing", sh.file("two.json", orders(2))).exits(1).says("exactly one event")
	sh.ok("retry", "billing", later[0].Position.String()).says("is due now")
	sh.until("billing delivered", "trace", "o5")
	sh.ok("retry", "billing")
	sh.ok("resend", "billing", dead[0].Position.String()).says("id o1", "✓ billing 204")
	sh.ok("deadletters", "redrive", "billing", "--status", "400").says("2 dead letters of billing redriven")
	sh.ok("deadletters", "delete", "billing", "--cause", "response").says("1 dead letter of billing deleted")
	sh.until("nothing waits", "subscriptions", "backlog", "billing")
	sh.ok("subscriptions", "attempts", "billing", "--failed").says("order.paid o4 1 422").omits(" 204 ")

	sink.Answer(503, "away again")
	sh.start("subscriptions", "test", "billing", "-t", "order.paid").exits(1).says("✗ billing 503", "away again", "eventbus trace")
	sh.ok("subscriptions", "pause", "billing")
	sh.ok("resend", "billing", dead[0].Position.String()).says("queued for billing, which is paused")
}
