package api_test

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

type message struct {
	Receipt  string
	Position resource.Position
	Attempt  int
	Event    json.RawMessage
}

func receive(b *apptest.Bus, id, body string) []message {
	return apptest.Decode[struct{ Messages []message }](b.Do("POST", "/subscriptions/"+id+"/receive", body).Want(200)).Messages
}

// receiveOne waits for a message, and ends the test unless it is that attempt at the event with that id.
func receiveOne(t *testing.T, b *apptest.Bus, id, event string, attempt int) message {
	t.Helper()
	got := receive(b, id, `{"wait": "50s"}`)
	if len(got) != 1 || got[0].Attempt != attempt || !strings.Contains(string(got[0].Event), `"id":"`+event+`"`) {
		t.Fatalf("got %+v, want attempt %d at %s", got, attempt, event)
	}
	return got[0]
}

func settle(b *apptest.Bus, id, action string, m message, more string) apptest.Response {
	return b.Do("POST", "/subscriptions/"+id+"/"+action, `{"receipts": ["`+m.Receipt+`"]`+more+`}`)
}

func awaitWaiting(t *testing.T, b *apptest.Bus, id string, count int) {
	t.Helper()
	apptest.Eventually(t, fmt.Sprint(count, " workers to wait"), func() bool { return b.Status(id).Pull.Waiting == count })
}

// waitingWorker begins a receive on a connection of its own.
func waitingWorker(b *apptest.Bus, id string) net.Conn {
	const body = `{"wait": "2m"}`
	return b.Dial(fmt.Sprintf("POST /subscriptions/%s/receive HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", id, len(body), body))
}

func TestAWorkerSettlesInEveryWay(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("POST", "/subscriptions", `{"name": "w", "protocol": "PULL", "delivery": {"retry": {"backoff": "1ms"}}}`).
		Want(201, `"timeout":"1m"`, `"concurrency":1000`)
	b.Do("POST", "/subscriptions/w/receive", "").Want(200, `{"messages":[]}`)
	// The data keeps its bytes, and a worker that does not wait finds what has just been accepted.
	const data = `{"b": 1.50,  "a": "<\u0041>"}`
	at := b.Publish(`{"specversion": "1.0", "id": "1", "source": "/shop", "type": "t", "data": ` + data + `}`)[0].Position
	trace := "/buses/default/events/" + at.String() + "/trace"
	first := apptest.Decode[struct{ Messages []message }](b.Do("POST", "/subscriptions/w/receive", "").Want(200, data, `"lease":"1m"`)).Messages[0]
	if pull := b.Status("w").Pull; first.Position != at || pull.Leased != 1 || pull.LastReceive.IsZero() {
		t.Errorf("got %+v, with the status %+v", first, pull)
	}
	b.Do("GET", trace, "").Want(200, "A worker holds it. Its lease runs until")
	b.Do("GET", "/metrics", "").Want(200, `eventbus_leased_events{bus="default"} 1`)

	settle(b, "w", "release", first, `, "reason": "no database"`).Want(200, `"succeeded":["`+first.Receipt+`"],"failed":[]`)
	second := receiveOne(t, b, "w", "1", 2)
	settle(b, "w", "ack", first, "").Want(200, `"succeeded":[]`, "no lease runs under this receipt")
	settle(b, "w", "extend", second, `, "lease": "100ms"`).Want(200, `"failed":[]`)
	third := receiveOne(t, b, "w", "1", 3)
	b.Do("GET", "/metrics", "").Want(200, `eventbus_leases_expired_total{bus="default"} 1`)
	settle(b, "w", "reject", third, `, "reason": "not an order"`).Want(200, `"failed":[]`)
	b.Settle("w", at)
	b.Do("GET", "/subscriptions/w/deadletters", "").Want(200, "a worker rejected it: not an order", `"attempts":3`)

	b.Do("POST", "/subscriptions/w/deadletters/redrive", "").Want(202, `"redriven":1`)
	last := receiveOne(t, b, "w", "1", 1)
	ack := `{"ack": ["` + last.Receipt + `"]}`
	b.Do("POST", "/subscriptions/w/receive", ack).Want(200, `{"messages":[]}`)
	b.Do("POST", "/subscriptions/w/receive", ack).Want(200, `"failed":[{"receipt":"`+last.Receipt)
	b.Do("GET", trace, "").Want(200, "a worker released it: no database", "its lease ran out after", "Delivered at attempt 1: a worker acknowledged it.")
	if status := b.Status("w"); status.Delivered != 1 || status.Backlog != 0 || status.State != resource.Active {
		t.Errorf("the status is %+v", status)
	}
}

func TestAWholeNumberMayHaveAPointOrAnExponent(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Subscribe("name: w\nprotocol: PULL")
	b.Do("PUT", "/buses/other", `{"shards": 2.0, "maxbytes": 1e8}`).Want(201, `"shards":2`, `"maxbytes":100000000`)
	b.Publish(order("1"), order("2"), order("3"))
	apptest.Eventually(t, "the backlog", func() bool { return b.Status("w").Backlog == 3 })
	if got := receive(b, "w", `{"max": 2.0, "wait": "50s"}`); len(got) != 2 {
		t.Errorf("got %d messages, want 2", len(got))
	}
}

func TestBadRequestsOfWorkersLoseNothing(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe("name: w\nprotocol: PULL")
	b.Subscribe("name: other\nprotocol: PULL")
	b.Subscribe("name: hook\nsink: " + sink.URL)
	b.Publish(order("1"))
	m := receiveOne(t, b, "w", "1", 1)
	receipts, many := `"receipts": ["`+m.Receipt+`"]`, `["`+m.Receipt+`"`+strings.Repeat(`, "x"`, resource.MaxMessages)+`]`
	for _, c := range []struct {
		route, body string
		status      int
		says        string
	}{
		{"w/receive", `{"max": 0}`, 400, "max is 0, and must be from 1 to 1000"},
		{"w/receive", `{"max": 1001, "ack": ["` + m.Receipt + `"]}`, 400, "from 1 to 1000"},
		{"w/receive", `{"max": 1.5}`, 400, "a whole number"},
		{"w/receive", `{"wait": "3m"}`, 400, "must be from 0s to 2m"},
		{"w/receive", `{"wait": 30}`, 400, "a duration with its unit"},
		{"w/receive", `{"lease": "99ms"}`, 400, "must be from 100ms to 12h"},
		{"w/receive", `{"lease": "0s"}`, 400, "must be from 100ms to 12h"},
		{"w/receive", `{"ack": ` + many + `}`, 400, "the limit is 1000"},
		{"w/receive", `{"maximum": 1}`, 400, `the field \"maximum\" is unknown`},
		{"w/receive?max=1", "", 400, "unknown"},
		{"w/ack", "", 400, "receipts is required"},
		{"w/ack", `{"receipts": "` + m.Receipt + `"}`, 400, "a list of the receipts"},
		{"w/ack", `{"receipts": ` + many + `}`, 400, "the limit is 1000"},
		{"w/ack", `{` + receipts + `, "delay": "1s"}`, 400, "unknown"},
		{"w/release", `{` + receipts + `, "delay": "25h"}`, 400, "must be from 0s to 24h"},
		{"w/release", `{` + receipts + `, "delay": "-1s"}`, 400, "delay"},
		{"w/extend", `{` + receipts + `, "lease": "13h"}`, 400, "must be from 100ms to 12h"},
		{"w/ack", `{"receipts": ["", "` + m.Receipt[1:] + `"]}`, 200, "this is not a receipt"},
		{"w/ack", `{"receipts": []}`, 200, `{"succeeded":[],"failed":[]}`},
		{"other/ack", `{` + receipts + `}`, 200, "of another subscription"},
		{"hook/ack", `{` + receipts + `}`, 409, "its protocol must be PULL"},
		{"hook/receive", "", 409, "its protocol must be PULL"},
		{"nobody/receive", "", 404, "there is no subscription"},
	} {
		b.Do("POST", "/subscriptions/"+c.route, c.body).Want(c.status, c.says)
	}
	b.Do("POST", "/subscriptions/w/ack", `{"receipts": ["junk", "`+m.Receipt+`", "`+m.Receipt+`"]}`).
		Want(200, `"succeeded":["`+m.Receipt+`"],"failed":[{"receipt":"junk"`)
	if status := b.Status("w"); status.Delivered != 1 || status.Failures != 0 {
		t.Errorf("the status is %+v", status)
	}
}

func TestAWorkerThatHasGoneTakesNoEvents(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Subscribe("name: w\nprotocol: PULL")
	conn := waitingWorker(b, "w")
	awaitWaiting(t, b, "w", 1)
	conn.Close()
	awaitWaiting(t, b, "w", 0)
	b.Publish(order("1"))
	receiveOne(t, b, "w", "1", 1)
}

func TestAnAnswerIsBoundedAndGoesBackIfItIsNotRead(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Subscribe("name: w\nprotocol: PULL\ndelivery: {timeout: 12h}")
	for i := range 9 {
		b.Publish(fmt.Sprintf(`{"specversion": "1.0", "id": "%d", "source": "/s", "type": "t", "data": "%s"}`, i, strings.Repeat("x", 1_000_000)))
	}
	apptest.Eventually(t, "the matches", func() bool { return b.Status("w").Backlog == 9 })
	conn := b.Dial("").(*net.TCPConn)
	if err := conn.SetReadBuffer(4096); err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(conn, "POST /subscriptions/w/receive HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{\"max\":9}")
	apptest.Eventually(t, "the leases", func() bool { return b.Status("w").Pull.Leased == 7 })
	conn.Close()
	apptest.Eventually(t, "the events to go back", func() bool { return b.Status("w").Pull.Leased == 0 })

	r := b.Do("POST", "/subscriptions/w/receive", `{"max": 9}`).Want(200)
	got := apptest.Decode[struct{ Messages []message }](r).Messages
	if len(got) != 7 || got[0].Attempt != 1 || len(r.Body) > resource.MaxAnswerBytes {
		t.Errorf("got %d messages in %d bytes", len(got), len(r.Body))
	}
}

func TestWaitingWorkersAreBoundedAndLeaveRoom(t *testing.T) {
	t.Parallel()
	b, _ := start(t, func(c *app.Config) { c.MaxConnections = 64 })
	b.Subscribe("name: crowd\nprotocol: PULL")
	b.Subscribe("name: w\nprotocol: PULL")
	for range 57 {
		waitingWorker(b, "crowd")
	}
	awaitWaiting(t, b, "crowd", 57)
	b.Do("POST", "/subscriptions/crowd/receive", "").Want(429, "too many workers wait: 57 for this subscription")
	b.Do("GET", "/metrics", "").Want(200, `eventbus_shared_used{resource="workers"} 57`, `eventbus_shared_limit{resource="workers"} 60`)
	b.Publish(order("1"))
	receiveOne(t, b, "w", "1", 1)
}

func TestWaitsEndWithTheirSubscriptionOrTheirReplica(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	answers := map[string]string{"deleted": "404", "changed": "409", "stopped": "200"}
	conns := map[string]net.Conn{}
	for name := range answers {
		b.Subscribe("protocol: PULL\nname: " + name)
		conns[name] = waitingWorker(b, name)
		awaitWaiting(t, b, name, 1)
	}
	b.Do("DELETE", "/subscriptions/deleted", "").Want(200)
	b.Do("PUT", "/subscriptions/changed", "sink: "+sink.URL).Want(200)
	b.Stop()
	for name, status := range answers {
		var version, got string
		if _, err := fmt.Fscan(conns[name], &version, &got); err != nil || got != status {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, status)
		}
	}
}

func TestLeasesSurviveARestart(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Subscribe("name: w\nprotocol: PULL\ndelivery: {timeout: 12h, orderby: '*'}")
	b.Publish(order("1"), order("2"))
	m := receiveOne(t, b, "w", "1", 1)
	before := *b.Status("w").Pull
	b.Restart()
	if after := *b.Status("w").Pull; after != before {
		t.Errorf("the status went from %+v to %+v", before, after)
	}
	b.Do("POST", "/subscriptions/w/receive", "").Want(200, `{"messages":[]}`)
	settle(b, "w", "ack", m, "").Want(200, `"failed":[]`)
	receiveOne(t, b, "w", "2", 1)
}
