package api_test

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	cenats "github.com/cloudevents/sdk-go/protocol/nats_jetstream/v2"
	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/bus/intake"
	"github.com/eventbus/eventbus/internal/resource"
)

// An upstream is a NATS server on loopback, with the streams ORDERS and RETURNS.
type upstream struct {
	t       *testing.T
	options server.Options
	server  *server.Server
	conn    *nats.Conn
	js      nats.JetStreamContext
}

// startUpstream asks for the token, unless it is empty.
func startUpstream(t *testing.T, token string) *upstream {
	u := &upstream{t: t, options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir(), MaxPayload: 8 << 20, Authorization: token,
	}}
	u.start()
	t.Cleanup(u.stop)
	for _, name := range []string{"ORDERS", "RETURNS"} {
		_, err := u.js.AddStream(&nats.StreamConfig{Name: name, Subjects: []string{strings.ToLower(name) + ".>"}})
		u.check(err)
	}
	return u
}

func (u *upstream) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *upstream) start() {
	var err error
	u.server, err = server.NewServer(u.options.Clone())
	u.check(err)
	u.server.Start()
	if !u.server.ReadyForConnections(time.Minute) {
		u.t.Fatal("the NATS server did not start")
	}
	u.options.Port = u.server.Addr().(*net.TCPAddr).Port
	u.conn, err = nats.Connect(u.server.ClientURL(), nats.Token(u.options.Authorization), nats.Timeout(time.Minute), nats.NoReconnect())
	u.check(err)
	u.js, err = u.conn.JetStream(nats.MaxWait(time.Minute))
	u.check(err)
}

func (u *upstream) stop() {
	u.conn.Close()
	u.server.Shutdown()
	u.server.WaitForShutdown()
}

// source returns the settings of a source that reads a stream, with more members after them.
func (u *upstream) source(stream, more string) string {
	return fmt.Sprintf(`{"kind": "nats", "url": "nats://127.0.0.1:%d", "stream": %q%s}`, u.options.Port, stream, more)
}

// publish takes the names and values of headers in turn.
func (u *upstream) publish(subject, body string, headers ...string) {
	u.t.Helper()
	m := nats.NewMsg(subject)
	m.Data = []byte(body)
	for pair := range slices.Chunk(headers, 2) {
		m.Header.Add(pair[0], pair[1])
	}
	_, err := u.js.PublishMsg(m)
	u.check(err)
}

// publishNumbers publishes each number from first to last as a plain message.
func (u *upstream) publishNumbers(first, last int) {
	for n := first; n <= last; n++ {
		u.publish("orders.eu", fmt.Sprint(n))
	}
}

func (u *upstream) consumers(stream string) int {
	info, err := u.js.StreamInfo(stream)
	u.check(err)
	return info.State.Consumers
}

func awaitSource(t *testing.T, b *apptest.Bus, what string, ok func(resource.SourceStatus) bool) (status resource.SourceStatus) {
	t.Helper()
	apptest.Eventually(t, "the source "+what, func() bool {
		status = sourceStatus(b, "orders")
		return ok(status)
	})
	return status
}

func awaitReader(t *testing.T, b *apptest.Bus, state resource.ReaderState, text string) resource.SourceStatus {
	t.Helper()
	return awaitSource(t, b, "to be "+string(state)+" "+text, func(s resource.SourceStatus) bool {
		return s.Reader.State == state && strings.Contains(s.Reader.Error, text)
	})
}

// awaitLog returns the events of the bus "default", oldest first, once there are at least so many.
func awaitLog(t *testing.T, b *apptest.Bus, count int) (events []resource.StoredEvent) {
	t.Helper()
	apptest.Eventually(t, fmt.Sprint(count, " events"), func() bool {
		events = apptest.Decode[[]resource.StoredEvent](b.Do("GET", "/buses/default/events?limit=1000", "").Want(200))
		return len(events) >= count
	})
	slices.SortFunc(events, func(a, b resource.StoredEvent) int { return cmp.Compare(a.Position, b.Position) })
	return events
}

// wantNumbers demands that the log has the data 1 to last, each once and in order.
func wantNumbers(t *testing.T, b *apptest.Bus, last int) {
	t.Helper()
	for i, stored := range awaitLog(t, b, last) {
		if got := stored.Event.BinaryBody(); got != fmt.Sprint(i+1) || i >= last {
			t.Fatalf("event %d of %d has the data %s", i+1, last, got)
		}
	}
}

func TestCloudEventsPassThroughANATSSourceUnchanged(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, "")
	b, sink := start(t)
	b.Subscribe(`{"sink": "` + sink.URL + `"}`)
	const (
		sent = `{"specversion": "1.0", "id": "a1", "source": "/shop", "type": "order.paid", "region": "eu", "time": "2026-01-02T03:04:05Z",
			"datacontenttype": "application/json", "data": {"total":1.50}}`
		trace = "0af7651916cd43dd8448eb211c80319c"
	)
	var ev cloudevents.Event
	u.check(ev.UnmarshalJSON([]byte(sent)))
	sender, err := cenats.NewSenderFromConn(u.conn, "ORDERS", "orders.eu", nil)
	u.check(err)
	for _, mode := range []func(context.Context) context.Context{binding.WithForceBinary, binding.WithForceStructured} {
		u.check(sender.Send(mode(t.Context()), binding.ToMessage(&ev)))
	}
	u.publish("orders.eu", sent, "Content-Type", "application/cloudevents+json", "traceparent", "00-"+trace+"-b7ad6b7169203331-01")
	b.Do("PUT", "/sources/orders", u.source("ORDERS", `, "attributes": {"type": "other"}`)).Want(201)

	for i, stored := range awaitLog(t, b, 3) {
		var got cloudevents.Event
		if u.check(got.UnmarshalJSON(stored.Event.AppendJSON(nil))); got.String() != ev.String() {
			t.Errorf("message %d became %s", i+1, got)
		}
	}
	if !slices.ContainsFunc(sink.Wait("", 3), func(d apptest.Delivery) bool { return strings.Contains(d.Header.Get("traceparent"), trace) }) {
		t.Error("no delivery continues the message's trace")
	}
	b.Do("POST", "/sources/orders/events", "{}").Want(404, "reads from NATS")
}

func TestPlainMessagesGoThroughAttributesAndKeepTheirIDs(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, "")
	b, _ := start(t)
	b.Do("PUT", "/buses/default", `{"dedupwindow": "1h"}`).Want(200)
	u.publish("orders.eu", `{"lines": [{"state": "paid"}, {"state": "sent"}]}`, "tenant", "acme")
	u.publish("orders.us", `{"lines": [{"state": "left out"}]}`)
	u.publish("orders.eu", "not JSON")
	settings := u.source("ORDERS", `, "subject": "orders.eu", "split": "$.data.lines", "attributes": {"type": "order.<$.data.state>", "tenant": "<$.headers.tenant>"}`)
	b.Do("PUT", "/sources/orders", settings).Want(201)
	var types []string
	for _, stored := range awaitLog(t, b, 3) {
		types = append(types, stored.Event.Type())
	}
	if fmt.Sprint(types) != "[order.paid order.sent nats.message]" {
		t.Errorf("the types are %v", types)
	}
	b.Do("GET", "/buses/default/events", "").Want(200, `"source":"/sources/orders"`, `"subject":"orders.eu"`, `"tenant":"acme"`, `"id":"ORDERS-3-`)
	awaitSource(t, b, "to count a fallback", func(s resource.SourceStatus) bool { return s.Accepted == 3 && s.Fallbacks == 1 })

	// A new source has a new consumer, which gives all the messages again.
	b.Do("DELETE", "/sources/orders", "").Want(200)
	b.Do("PUT", "/sources/orders", settings).Want(201)
	awaitSource(t, b, "to find only duplicates", func(s resource.SourceStatus) bool { return s.Duplicates == 3 && s.Accepted == 0 })
}

func TestAMessageThatCanBeNoEventHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, "")
	b, _ := start(t)
	b.Do("PUT", "/buses/default/types/order.paid", `{"validation": "reject", "schema": {"properties": {"total": {"type": "number"}}}}`).Want(201)
	poisons := []struct {
		body    string
		headers []string
		cause   resource.RefusalCause
		detail  string
	}{
		{`{"specversion": "1.0", "id": "1", "source": "/"}`, nil, resource.RefusedInvalid, "/type"},
		{`{"id": `, []string{"Content-Type", "application/cloudevents+json"}, resource.RefusedInvalid, "not valid JSON"},
		{`{"specversion": "1.0", "id": "1", "source": "/", "type": "t", "deliverat": "2999-01-01T00:00:00Z"}`, nil, resource.RefusedInvalid, "30 days"},
		{`{"specversion": "1.0", "id": "1", "source": "/", "type": "order.paid", "data": {"total": "9"}}`, nil, resource.RefusedInvalid, "/data/total: by the schema"},
		{"looped", []string{"Eventbus-Hops", "8"}, resource.RefusedInvalid, "limit of 8 hops"},
		{"odd", []string{"Eventbus-Hops", "-1"}, resource.RefusedInvalid, "must be a count"},
		{strings.Repeat("x", 1<<20+1), nil, resource.RefusedTooLarge, "limit"},
		{strings.Repeat("x", 3<<20), nil, resource.RefusedTooLarge, "limit of 2 MiB"},
	}
	for i, p := range poisons {
		u.publishNumbers(i+1, i+1)
		u.publish("orders.eu", p.body, p.headers...)
	}
	u.publishNumbers(len(poisons)+1, len(poisons)+1)
	b.Do("PUT", "/sources/orders", u.source("ORDERS", "")).Want(201)
	wantNumbers(t, b, len(poisons)+1)
	status := awaitSource(t, b, "to catch up", func(s resource.SourceStatus) bool { return s.Reader.Pending == 0 })
	if len(status.Refusals) != len(poisons) || status.Accepted != uint64(len(poisons)+1) {
		t.Fatalf("the status is %+v", status)
	}
	for i, p := range poisons {
		if got := status.Refusals[len(poisons)-1-i]; got.Cause != p.cause || got.Delivery != fmt.Sprint(2*i+2) || !strings.Contains(got.Detail, p.detail) {
			t.Errorf("message %d was refused as %+v", 2*i+2, got)
		}
	}
	b.Do("GET", "/buses/default/types/order.paid", "").Want(200, `"violations":1`)
	b.Do("GET", "/metrics", "").Want(200, `eventbus_source_refusals_total{cause="toolarge",source="orders"} 2`,
		`eventbus_source_reader_state{source="orders",state="reading"} 1`, `eventbus_source_pending_messages{source="orders"} 0`)
}

func TestALoopThroughANATSSinkEnds(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, "")
	b, _ := start(t)
	b.Do("PUT", "/sources/orders", u.source("ORDERS", "")).Want(201)
	b.Subscribe(`{protocol: NATS, sink: "` + u.server.ClientURL() + `", protocolsettings: {subject: orders.eu, mode: binary}}`)
	b.Publish(`{"id": "a 1", "source": "/shop", "type": "order.paid", "data": {"total":1.50}}`)
	status := awaitSource(t, b, "to refuse the event", func(s resource.SourceStatus) bool { return s.Refused == 1 })
	events := awaitLog(t, b, bus.MaxHops)
	if last := events[len(events)-1].Event; len(events) != bus.MaxHops || last.ID() != "a 1" || last.BinaryBody() != `{"total":1.50}` {
		t.Errorf("the log has %d events, up to %s, and the status is %+v", len(events), last.AppendJSON(nil), status)
	}
}

func TestANATSSourceOutlastsOutagesAndRestarts(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, "s3cret")
	b, _ := start(t)
	withToken := func(token string) string {
		return u.source("ORDERS", `, "start": "latest", "credential": {"credentialtype": "ACCESSTOKEN", "accesstoken": "`+token+`"}`)
	}
	u.publish("orders.eu", "before the source")
	b.Do("PUT", "/sources/orders", withToken("s3cret2")).Want(201, `"accesstoken":"********"`)
	awaitReader(t, b, resource.ReaderFailing, "check credential")
	b.Do("GET", "/metrics", "").Want(200, `eventbus_source_reader_state{source="orders",state="failing"} 1`)

	// "latest" is when the source was made, and not when it first reached its stream.
	u.publishNumbers(1, 3)
	b.Do("PUT", "/sources/orders", withToken("s3cret")).Want(200)
	wantNumbers(t, b, 3)

	u.stop()
	awaitReader(t, b, resource.ReaderFailing, "")
	u.start()
	u.publishNumbers(4, 6)
	wantNumbers(t, b, 6)

	b.Restart()
	u.publishNumbers(7, 9)
	wantNumbers(t, b, 9)

	u.stop()
	b.Do("DELETE", "/sources/orders", "").Want(200)
	apptest.Eventually(t, "a warning", func() bool { return strings.Contains(b.Log(), "could not be deleted") })
	if strings.Contains(b.Log(), "s3cret") {
		t.Error("the log has the token")
	}
}

func TestASourcesConsumerGoesWithIt(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, "")
	b, _ := start(t)
	u.publishNumbers(1, 2)
	u.publish("returns.eu", "3")
	b.Do("PUT", "/sources/orders", u.source("ORDERS", "")).Want(201)
	wantNumbers(t, b, 2)
	b.Do("PUT", "/sources/orders", u.source("RETURNS", "")).Want(200)
	wantNumbers(t, b, 3)
	_, err := u.js.ConsumerInfo("RETURNS", awaitReader(t, b, resource.ReaderReading, "").Reader.Consumer)
	u.check(err)
	b.Do("DELETE", "/sources/orders", "").Want(200)
	b.Stop()
	if left := u.consumers("ORDERS") + u.consumers("RETURNS"); left != 0 {
		t.Errorf("%d consumers are left", left)
	}
}

func TestOneReplicaReadsANATSSource(t *testing.T) {
	t.Parallel()
	u, onNATS := startUpstream(t, ""), sharedStore(t)
	one, _ := start(t, onNATS)
	other, _ := start(t, onNATS)
	other.Do("PUT", "/sources/orders", u.source("ORDERS", "")).Want(201)
	u.publishNumbers(1, 50)
	wantNumbers(t, other, 50)
	reads := func(b *apptest.Bus) bool {
		return strings.Contains(b.Do("GET", "/metrics", "").Want(200).Body, "eventbus_source_reader_state{")
	}
	apptest.Eventually(t, "one replica to read", func() bool { return reads(one) != reads(other) })
	if reads(other) {
		one, other = other, one
	}
	awaitReader(t, other, resource.ReaderReading, "")

	u.publishNumbers(51, 100)
	one.Stop()
	u.publishNumbers(101, 150)
	wantNumbers(t, other, 150)
}

func TestTheNumberOfNATSSourcesIsLimited(t *testing.T) {
	t.Parallel()
	u := startUpstream(t, "")
	b, _ := start(t)
	u.publishNumbers(1, 1)
	for n := range intake.MaxReaders {
		b.Do("PUT", fmt.Sprint("/sources/s.", n), u.source("ORDERS", "")).Want(201)
	}
	awaitLog(t, b, intake.MaxReaders)
	b.Do("PUT", "/sources/orders", u.source("ORDERS", "")).Want(409, "64 NATS sources")
	b.Do("PUT", "/sources/orders", githubSource).Want(201)
	b.Do("PUT", "/sources/orders", u.source("ORDERS", "")).Want(409)
	b.Do("PUT", "/sources/s.0", u.source("RETURNS", "")).Want(200)
}
