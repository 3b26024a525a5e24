package api_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
)

func gzipped(s string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return b.String()
}

func TestIngestAnswers(t *testing.T) {
	t.Parallel()
	b, _ := start(t)

	r := b.Do("POST", "/events", order(`\"é\\`)+order("2"))
	if again, _ := json.Marshal(apptest.Decode[resource.Accepted](r.Want(202, `"accepted":2`))); string(again)+"\n" != r.Body {
		t.Errorf("the answer is %s, and a resource.Accepted is %s", r.Body, again)
	}
	b.Do("POST", "/events", "[]").Want(202, `{"accepted":0,"events":[]}`)
	b.Do("POST", "/events?unrelated=1", order("1")).Want(202)
	for _, body := range []string{"[]", order("1")} {
		b.Do("POST", "/buses/nowhere/events", body).Want(404, "nowhere")
	}
	b.Do("POST", "/events", order("1")+`{"id":"2","source":"/s","type":"t","deliverat":"soon"}`).Want(400, `"pointer":"/1/deliverat"`)

	b.Do("POST", "/events", gzipped(order("1"))+gzipped(order("2")), "Content-Encoding", "GZIP").Want(202, `"accepted":2`)
	b.Do("POST", "/events", "", "Content-Encoding", "gzip", "ce-id", "1", "ce-source", "/s", "ce-type", "t").Want(202)
	b.Do("POST", "/events", order("1"), "Content-Encoding", "gzip").Want(400, "not gzip")
	b.Do("POST", "/events", gzipped(order("1"))[:40], "Content-Encoding", "gzip").Want(400, "cut short")
	b.Do("POST", "/events", gzipped(order("1"))).Want(400, "Content-Encoding")
	b.Do("POST", "/events", order("1"), "Content-Encoding", "br").Want(415, "gzip")
	for _, format := range []string{"cloudevents+avro", "CloudEvents+Protobuf; v=1", "cloudevents+xml", "cloudevents-batch+protobuf"} {
		b.Do("POST", "/events", "x", "Content-Type", "application/"+format).Want(415, "application/cloudevents+json")
	}
	b.Do("POST", "/events", "x", "Content-Type", "application/cloudevents+avro", "ce-id", "1", "ce-source", "/s", "ce-type", "t").Want(202)

	h := b.Do("OPTIONS", "/events", "", "WebHook-Request-Origin", "sender.test", "WebHook-Request-Rate", "120").Want(200).Header
	if h.Get("WebHook-Allowed-Origin") != "sender.test" || h.Get("WebHook-Allowed-Rate") != "*" || !strings.Contains(h.Get("Allow"), "POST") {
		t.Errorf("the handshake gave %v", h)
	}
	b.Do("OPTIONS", "/buses/nowhere/events", "", "WebHook-Request-Origin", "sender.test").Want(404)

	if allow := b.Do("GET", "/events", "").Want(405, "POST").Header.Get("Allow"); allow != "POST,OPTIONS" {
		t.Errorf("Allow is %q", allow)
	}
	b.Do("GET", "/nothing", "").Want(404, "/openapi.yaml")
	b.Do("HEAD", "/healthz", "").Want(200)
}

func TestSDKClientAndReceiver(t *testing.T) {
	t.Parallel()
	received := make(chan cloudevents.Event, 64)
	// A receiver for each request: sdk-go's pairs requests with goroutines through one channel, and can strand
	// one of two that arrive together.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protocol, _ := cehttp.New()
		receiver, err := cloudevents.NewHTTPReceiveHandler(r.Context(), protocol, func(e cloudevents.Event) { received <- e })
		if err != nil {
			t.Error(err)
			return
		}
		receiver.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	b, _ := start(t)
	for _, mode := range []string{"structured", "binary"} {
		b.Subscribe(`{"sink": "` + server.URL + `", "protocolsettings": {"mode": "` + mode + `"}}`)
	}
	client, err := cloudevents.NewClientHTTP(cehttp.WithTarget(b.URL + "/events"))
	if err != nil {
		t.Fatal(err)
	}

	for _, encoding := range []func(context.Context) context.Context{cloudevents.WithEncodingBinary, cloudevents.WithEncodingStructured} {
		for contentType, data := range map[string]any{"application/json": map[string]int{"n": 3}, "text/plain": "a\nb", "image/png": []byte{0, 0xFF}} {
			e := cloudevents.NewEvent()
			e.SetID("1")
			e.SetSource("https://shop.test/orders?a=b")
			e.SetType("order.paid")
			e.SetTime(time.Date(2026, 3, 1, 9, 30, 0, 190e6, time.UTC))
			e.SetDataSchema("https://shop.test/schema")
			e.SetExtension("region", "eu")
			if err := e.SetData(contentType, data); err != nil {
				t.Fatal(err)
			}
			if result := client.Send(encoding(t.Context()), e); !cloudevents.IsACK(result) {
				t.Fatal(result)
			}
			apptest.Eventually(t, "the receiver", func() bool { return len(received) == 2 })
			for range 2 {
				if got := <-received; got.Context.String() != e.Context.String() || !reflect.DeepEqual(got.Data(), e.Data()) {
					t.Errorf("sent\n%v\nreceived\n%v", e, got)
				}
			}
		}
	}
}

func TestALoopEndsInADeadLetter(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	id := b.Subscribe(`{"sink": "` + b.URL + `/events"}`)
	b.Publish(order("1"))
	apptest.Eventually(t, "the dead letter", func() bool { return b.Status(id).DeadLetters == 1 })
	if log := apptest.Decode[[]resource.StoredEvent](b.Do("GET", "/buses/default/events", "").Want(200)); len(log) != bus.MaxHops {
		t.Errorf("the log has %d events, want %d", len(log), bus.MaxHops)
	}
	b.Do("POST", "/events", order("1"), "Eventbus-Hops", "99").Want(422, "its own events")
	b.Do("POST", "/events", order("1"), "Eventbus-Hops", "-1").Want(400, "Eventbus-Hops")
}

func TestTraceContextReachesTheSink(t *testing.T) {
	t.Parallel()
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	b, sink := start(t)
	b.Subscribe(`{"sink": "` + sink.URL + `", "delivery": {"orderby": "*"}}`)
	b.Do("POST", "/events", order("1"), "traceparent", parent, "tracestate", "shop=1").Want(202)
	b.Do("POST", "/events", order("2"), "traceparent", "nonsense").Want(202)
	got := sink.Wait("", 2)
	if h := got[0].Header; h.Get("traceparent") != parent || h.Get("tracestate") != "shop=1" || got[1].Header.Get("traceparent") != "" {
		t.Errorf("the sink got %v and %v", h, got[1].Header)
	}
}
