package natssink_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	cenats "github.com/cloudevents/sdk-go/protocol/nats_jetstream/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestTheSDKReadsWhatABusPublishes(t *testing.T) {
	t.Parallel()
	s, bus := startServer(t, &server.Options{JetStream: true}), apptest.Start(t)
	js := addStream(t, s, nats.StreamConfig{})
	const data, trace = `{"total": 1.50,  "id": 7}`, "0af7651916cd43dd8448eb211c80319c"
	modes := map[string]binding.Encoding{"structured": binding.EncodingStructured, "binary": binding.EncodingBinary}
	for mode := range modes {
		bus.Subscribe(fmt.Sprintf(`{protocol: NATS, sink: "%s", protocolsettings: {mode: %s, subject: "orders.%[2]s.<$.type>"}}`, urlOf(s), mode))
	}
	bus.Do(http.MethodPost, "/events", `{"id": "a1", "source": "/shop", "type": "order.paid", "region": "eu", "time": "2026-01-02T03:04:05Z",
		"datacontenttype": "application/json", "data": `+data+`}`, "traceparent", "00-"+trace+"-b7ad6b7169203331-01").Want(http.StatusAccepted)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for mode, encoding := range modes {
		subject := "orders." + mode + ".order.paid"
		consumer := must(cenats.NewConsumerFromConn(connect(t, s), "ORDERS", subject, nil, nil))
		go consumer.OpenInbound(ctx) //nolint:errcheck // Receive fails if this does.
		message := must(consumer.Receive(ctx))
		ev := must(binding.ToEvent(ctx, message))
		if message.ReadEncoding() != encoding || ev.Validate() != nil || ev.ID() != "a1" || ev.Source() != "/shop" || ev.Type() != "order.paid" ||
			ev.Extensions()["region"] != "eu" || ev.Time().Day() != 2 || ev.DataContentType() != "application/json" || string(ev.Data()) != data {
			t.Errorf("in %s mode the SDK read %s", mode, ev)
		}
		header := must(js.GetLastMsg("ORDERS", subject)).Header
		if !strings.HasPrefix(header.Get("Nats-Msg-Id"), "msg_") || header.Get("Eventbus-Hops") != "1" || !strings.Contains(header.Get("traceparent"), trace) {
			t.Errorf("in %s mode the headers are %v", mode, header)
		}
	}
	if metrics := bus.Do(http.MethodGet, "/metrics", "").Want(http.StatusOK, "\neventbus_nats_sink_connections ").Body; strings.Contains(metrics, "sink_connections 0") {
		t.Error("the metrics count no connection")
	}
}

func TestWhatCannotBePublishedIsADeadLetter(t *testing.T) {
	t.Parallel()
	s, bus := startServer(t, &server.Options{MaxPayload: 1000}), apptest.Start(t)
	received := subscribe(connect(t, s), ">")
	id := bus.Subscribe(`{protocol: NATS, sink: "` + urlOf(s) + `", protocolsettings: {subject: "<$.data.to>", jetstream: false},
		transformer: {template: '{"note": "<$.data.note>"}'}}`)
	var events []string
	for i, data := range []string{
		`{"to": "orders.*"}`, `{"to": "$JS.API.STREAM.PURGE.ORDERS"}`, `{}`,
		`{"to": "orders", "note": "` + strings.Repeat("x", 1000) + `"}`, `{"to": "orders.good", "note": "fine"}`,
	} {
		events = append(events, fmt.Sprintf(`{"id": "%d", "source": "/shop", "type": "order", "data": %s}`, i, data))
	}
	if status := bus.Settle(id, bus.Publish(events...)[len(events)-1].Position); status.Delivered != 1 {
		t.Errorf("the status is %+v", status)
	}
	bus.Do(http.MethodGet, "/subscriptions/"+id+"/deadletters", "").Want(http.StatusOK,
		"cannot hold the wildcards", "begin with $ or _", "the event has no value for", "max_payload of 1000 bytes")
	// The subject comes from the event as it was accepted, and the data from the transformer.
	if got := must(received.NextMsg(patience)); got.Subject != "orders.good" || !strings.Contains(string(got.Data), `"data":{"note": "fine"}`) {
		t.Errorf("got %s on %s", got.Data, got.Subject)
	}
}

func TestOrderSurvivesARestartOfTheServer(t *testing.T) {
	t.Parallel()
	const total = 300
	dir := t.TempDir()
	s, bus := startServer(t, &server.Options{JetStream: true, StoreDir: dir}), apptest.Start(t)
	addStream(t, s, nats.StreamConfig{})
	port := s.Addr().(*net.TCPAddr).Port
	id := bus.Subscribe(`{protocol: NATS, sink: "` + urlOf(s) + `", protocolsettings: {subject: "orders.<$.subject>", mode: binary},
		delivery: {orderby: subject, retry: {backoff: 10ms, maxbackoff: 50ms}}}`)
	var events []string
	for i := range total {
		events = append(events, fmt.Sprintf(`{"id": "%03d", "source": "/shop", "type": "order", "subject": "k%d"}`, i, i%6))
	}
	bus.Publish(events[:total/2]...)
	apptest.Eventually(t, "a delivery", func() bool { return bus.Status(id).Delivered > 0 })
	stopServer(s)
	last := bus.Publish(events[total/2:]...)[total/2-1].Position
	apptest.Eventually(t, "a failed attempt", func() bool {
		return strings.Contains(bus.Do(http.MethodGet, "/subscriptions/"+id+"/status", "").Body, "refused")
	})
	s = startServer(t, &server.Options{JetStream: true, StoreDir: dir, Port: port})
	bus.Settle(id, last)

	js := must(connect(t, s).JetStream(nats.MaxWait(patience)))
	if stored := must(js.StreamInfo("ORDERS")).State.Msgs; stored != total {
		t.Fatalf("the stream has %d messages", stored)
	}
	latest := map[string]string{}
	for sequence := range uint64(total) {
		m := must(js.GetMsg("ORDERS", sequence+1))
		if m.Header.Get("ce-id") <= latest[m.Subject] {
			t.Fatalf("on %s, %s came after %s", m.Subject, m.Header.Get("ce-id"), latest[m.Subject])
		}
		latest[m.Subject] = m.Header.Get("ce-id")
	}
}
