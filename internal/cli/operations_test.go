package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestFromNothingToAFilteredEvent(t *testing.T) {
	sh, _ := online(t)
	sink := sh.start("listen", "0", "--count", "1")
	sh.ok("subscriptions", "create", "big", "--sql", "data.total > 100", "--prefix", "type=order.", "--sink", sink.await(anyURL)+"/big")
	sh.ok("send", "-t", "order.paid", "-d", `{"total": 5}`)
	sh.ok("trace").says("big filtered", "data.total is 5", "└─")
	sh.ok("send", "-t", "order.paid", "-d", `{"total": 250}`)
	sink.exits(0).says("POST /big → 204 order.paid", `{"total":250}`).omits(`"total":5`)
	sh.until("✓ big delivered", "trace")
	sh.start("subscriptions", "create", "bad", "--sql", "a = = 1", "--sink", sink.await(anyURL)).exits(1).says("a = = 1\n ^")
}

func TestPatternsAndCELFromFlags(t *testing.T) {
	sh, _ := online(t)
	create := []string{"subscriptions", "create", "both", "--sink", apptest.NewSink(t).URL}
	sh.start(append(create, "--pattern", `{"type": ["a"]`)...).exits(2).says("--pattern is not valid JSON")
	sh.start(append(create, "--cel", "type = 'a'")...).exits(1).says("type = 'a'\n ^")
	sh.ok(append(create, "--cel", "type.matches('^order')", "--pattern", `{"data": {"items": {"sku": ["A"], "qty": [2]}}}`)...)
	sh.ok("send", "-t", "order.paid", "-d", `{"items": [{"sku": "A", "qty": 1}, {"sku": "B", "qty": 2}]}`)
	sh.ok("trace").says("both filtered", "one element of data.items", "type.matches('^order') is true")
}

func TestListenVerifiesSignaturesAndFailsOnRequest(t *testing.T) {
	const secret, other = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3", "whsec_YWJjZGVmMDEyMzQ1Njc4OWFiY2RlZjAx"
	sh, bus := online(t)
	sink := sh.with("EVENTBUS_SIGNING_SECRETS", secret).start("listen", "0", "--fail-first", "2", "--fail", "500", "-v")
	url := sink.await(anyURL)
	bus.Subscribe("{name: a, sink: " + url + ", signingsecrets: [" + secret + "], delivery: {retry: {backoff: 10ms}}," +
		"protocolsettings: {mode: binary, headers: {X-Api-Key: hunter2}}}")
	bus.Publish(order(1, 7))
	sink.await(`→ 204 attempt 3 signed order.paid`)
	bus.Subscribe("{name: b, start: earliest, sink: " + url + "/b, signingsecrets: [" + other + "]}")
	sink.await(`/b → 401 the signature does not hold`)
	sink.interrupt().exits(0).says("→ 500 signed", `"total": 7`, "Webhook-Id: ").omits("hunter2")

	sink = sh.start("listen", "0", "--fail", "429", "--retry-after", "1500ms", "-o", "json")
	sh.start("listen", sink.await(anyURL)).exits(1).says("choose another port")
	response, err := http.Post(sink.await(anyURL), "text/plain", strings.NewReader("hello"))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if got := decoded[received](sink.interrupt().exits(0))[0]; got.Body != "hello" || response.Header.Get("Retry-After") != "2" {
		t.Errorf("got %+v, answered with %v", got, response.Header)
	}
}

func TestTraceAnswersWhyAnEventDidNotArrive(t *testing.T) {
	sh, bus := online(t)
	sh.start("trace").exits(1).says("has no events")
	good, refusing, broken := apptest.NewSink(t), apptest.NewSink(t), apptest.NewSink(t)
	refusing.Answer(422, "no such customer")
	broken.Answer(500, "database away")
	bus.Subscribe("name: good\nsink: " + good.URL)
	bus.Subscribe("name: picky\nfilter: {exact: {data.total: 9}}\nsink: " + good.URL)
	bus.Subscribe("name: refusing\nsink: " + refusing.URL)
	bus.Subscribe("name: broken\ndelivery: {retry: {backoff: 1h}}\nsink: " + broken.URL)
	position := bus.Publish(order(1, 7))[0].Position.String()
	bus.Subscribe("name: late\nsink: " + good.URL)
	for _, text := range []string{"good delivered", "broken retrying", "refusing deadlettered", "no such customer", "database away"} {
		sh.until(text, "trace", position)
	}
	sh.ok("trace", "--source", "/shop", "--id", "o1").
		says("picky filtered", "data.total is 7", "late earlier", " next ", "deadletters redrive refusing "+position, "3 of 5 subscriptions matched")
	sh.ok("trace", "o1", "--subscription", "late").says("eventbus resend late " + position).omits("picky")
	sh.ok("trace", "--limit", "2").says("3 subscriptions not listed")
	sh.start("trace", "o2").exits(1).says(`no event with id "o2"`, "never accepted")
	sh.start("trace", "--subscription", "pikcy").exits(1).says(`did you mean "picky"?`)
	bus.Publish(order(1, 8))
	if traces := decoded[[]resource.Trace](sh.ok("trace", "o1", "-o", "json"))[0]; len(traces) != 2 || traces[0].Position.String() != position {
		t.Errorf("got %+v", traces)
	}
}

func TestTraceFindsAnIDThatLooksLikeAPosition(t *testing.T) {
	sh, _ := online(t)
	sh.ok("send", "-t", "first", "--id", "2026-12")
	sh.ok("send", "-t", "second", "--id", "1-0")
	sh.ok("trace", "2026-12").says("1-0 first id 2026-12")
	sh.ok("trace", "1-0").says("1-0 first").omits("second")
	sh.start("trace", "2026-11").exits(1).says("no event at 2026-11")
}

func TestWhatIsCreatedFromFlagsCanBeListedAndApplied(t *testing.T) {
	sh, _ := online(t)
	create := []string{"subscriptions", "create", "odd", "--exact", `data["a=b"]['c\'=']=d=e`, "--sink", apptest.NewSink(t).URL}
	sh.ok(create...)
	sh.start(create...).exits(1).says("odd exists already", "eventbus apply").omits("PUT")
	listed := sh.file("all.json", sh.ok("subscriptions", "list", "-o", "json").stdout.String())
	sh.ok("test", "-f", listed, "-t", "a", "-d", `{"a=b": {"c'=": "d=e"}}`).says("odd matches")
	sh.ok("apply", "-f", listed).says("odd unchanged")
}

func TestSubscriptionsAndTheirDeadLetters(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	sink.Answer(400, "bad order")
	bus.Subscribe("name: billing\nsink: " + sink.URL)
	bus.Subscribe("name: idle\ntypes: [none]\nsink: " + sink.URL)
	sh.ok("subscriptions", "pause", "billing").says("billing is paused")
	receipts := bus.Publish(orders(3))
	sh.until("backlog 3", "subscriptions", "status", "billing").says("billing on bus default is paused")
	sh.ok("subscriptions", "list", "--state", "paused").says("billing default paused 0 3 0 " + sink.URL).omits("idle")
	sh.ok("subscriptions", "list", "--limit", "1").says("the first 1").omits("idle")
	if rows := decoded[[]listed](sh.ok("subscriptions", "list", "IDL", "-o", "json"))[0]; len(rows) != 1 || rows[0].Subscription.Types[0] != "none" {
		t.Errorf("got %+v", rows)
	}
	sh.ok("subscriptions", "resume", "billing").says("billing is active")
	sh.until("dead letters 3", "subscriptions", "status", "billing")
	sh.until("bad order", "subscriptions", "attempts", "billing").says(" 400 ")
	sh.ok("deadletters", "list", "billing").says("id o1 ", "id o3 ", "400", "(1 attempt)")
	sh.start("subscriptions", "delete", "billing").exits(1).says("3 dead letters", "--force")

	sink.Answer(204, "")
	sh.start("deadletters", "delete", "billing").exits(exitMisuse).says("--all")
	sh.ok("deadletters", "delete", "billing", receipts[0].Position.String()).says("1 dead letter of billing deleted")
	sh.ok("deadletters", "redrive", "billing", receipts[1].Position.String(), "-o", "json").says(`"redriven": 1`)
	sh.ok("deadletters", "redrive", "billing", "--all").says("1 dead letter of billing redriven")
	sh.until("delivered 2", "subscriptions", "status", "billing")
	sh.ok("deadletters", "list", "billing", "-o", "json").says("[]")
	sh.ok("subscriptions", "delete", "idle", "billing", "--force").says("idle deleted", "billing deleted")
	sh.start("subscriptions", "get", "billing").exits(1).says("subscriptions list")
}

func TestReplayWaitsUntilAllIsDelivered(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	bus.Publish(orders(30))
	bus.Subscribe("name: a\nfilter: {sql: data.total > 10}\nsink: " + sink.URL)
	sh.start("replay", "a").exits(exitMisuse).says("--from")
	sh.ok("replay", "a", "--from", "1h").says("replayed 20 events to a")
	if got := len(sink.Got("")); got != 20 {
		t.Errorf("the sink had %d events when the command ended", got)
	}
	sh.ok("subscriptions", "pause", "a")
	replay := sh.start("replay", "a", "--from", "earliest")
	replay.await("a is paused, so the replay waits")
	replay.interrupt().exits(exitInterrupted).says("the replay goes on")
	sh.ok("subscriptions", "resume", "a")
	sh.until("20 of 20 events done", "subscriptions", "status", "a")
}

func TestBuses(t *testing.T) {
	sh, _ := online(t)
	sh.ok("buses", "create", "audit", "--retention", "90d", "--max-bytes", "64MiB", "--dedup-window", "10m", "--shards", "2").says("bus audit created")
	sh.start("buses", "create", "audit").exits(1).says("exists already")
	sh.ok("buses", "update", "audit", "--max-bytes", "128MiB").says("128 MiB 90d 10m 2")
	sh.ok("buses", "create", "brief", "--retention", "1m", "--dedup-window", "10m").says("warning: dedupwindow (10m) is longer than retention (1m)")
	sh.ok("buses", "delete", "brief").omits("warning")
	sh.ok("buses", "update", "audit", "--dedup-window", "off").says("128 MiB 90d off 2")
	sh.ok("buses", "list").says("audit", "default")
	sh.with("EVENTBUS_BUS", "audit").ok("send", "-t", "a")
	sh.start("buses", "delete", "audit").exits(1).says("--force")
	sh.ok("buses", "delete", "audit", "--force")
	sh.start("buses", "get", "audit").exits(1).says("buses list")
}

// Every job checks its output for control characters; this gives them some to print.
func TestEventsAndSinksAreOnlyEverText(t *testing.T) {
	sh, bus := online(t)
	sink, listen := apptest.NewSink(t), sh.start("listen", "0", "--count", "1", "-v")
	sink.Answer(400, "\x1b]0;title\a\u202e\u009b")
	const filter = `{"filter": {"not": {"exact": {"data": "\u001b\u202e"}}}, "name": "a", "sink": "`
	bus.Subscribe(filter + sink.URL + `"}`)
	bus.Subscribe("name: b\nsink: " + listen.await(anyURL))
	const e = `{"id":"\u202e1","source":"/s","type":"t\u2066","datacontenttype":"text/plain","data":"\u001b[2J\r\n\u009b\u202e\u007f"}`
	sh.pipe(e, "send").exits(0).says(`\u202e1`)
	listen.exits(0)
	sh.until("dead letters 1", "subscriptions", "status", "a")
	sh.ok("tail", "--no-follow").says(`\x1b[2J\r\n\u009b\u202e\x7f`)
	for _, line := range []string{"tail --no-follow -v", "trace --explain", "deadletters list a", "subscriptions attempts a", "subscriptions get a"} {
		sh.ok(strings.Fields(line)...)
		sh.ok(append(strings.Fields(line), "-o", "json")...)
	}
	sh.pipe(e, "test", "-f", sh.file("a.json", filter+sink.URL+`"}`)).exits(0)
}
