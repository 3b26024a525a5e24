package app_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestComputedRequests(t *testing.T) {
	t.Parallel()
	b, sink := apptest.Start(t), apptest.NewSink(t)
	id := b.Subscribe(`
sink: ` + sink.URL + `/v1
transformer: {template: {hidden: true}}
protocolsettings:
  computed: {path: "/users/<$.data.user>", headers: {X-Type: "<$.type>"}}`)
	receipts := b.Publish(
		`{"id":"1","source":"/s","type":"a","data":{"user":"ann b"}}`,
		`{"id":"2","source":"/s","type":"a","data":{"user":".."}}`,
		`{"id":"3","source":"/s","type":"a","data":{}}`)
	b.Settle(id, receipts[2].Position)
	if got := sink.Got(""); len(got) != 1 || got[0].Path != "/v1/users/ann b" || got[0].Header.Get("X-Type") != "a" || strings.Contains(got[0].Body, "ann") {
		t.Errorf("the sink got %+v", got)
	}
	b.Do(http.MethodGet, "/subscriptions/"+id+"/deadletters", "").Want(http.StatusOK, ". or .. as a segment", "the event has no value for")
}

// startSDKReceiver runs the receiver of the CloudEvents SDK. It allows one origin ten requests a second, and replies
// to each event.
func startSDKReceiver(t *testing.T, origin string, received *atomic.Int32) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	client, err := cloudevents.NewClientHTTP(cehttp.WithListener(listener),
		cehttp.WithDefaultOptionsHandlerFunc([]string{http.MethodPost}, 600, []string{origin}, false))
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() {
		ended <- client.StartReceiver(t.Context(), func(_ context.Context, in cloudevents.Event) (*cloudevents.Event, error) {
			received.Add(1)
			out := in.Clone()
			out.SetType("order.shipped")
			return &out, out.SetData(cloudevents.ApplicationJSON, map[string]string{"after": in.Type()})
		})
	}()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return "http://" + listener.Addr().String()
}

func TestHandshakeAndReplyWithTheSDK(t *testing.T) {
	t.Parallel()
	var received atomic.Int32
	receiver, b := startSDKReceiver(t, "bus.example.com", &received), apptest.Start(t)
	b.Do(http.MethodPut, "/buses/replies", "{}").Want(http.StatusCreated)
	spec := func(origin string) string {
		return fmt.Sprintf("{name: sdk, sink: %q, reply: {bus: replies}, protocolsettings: {handshake: %s}}", receiver, origin)
	}
	b.Subscribe(spec("stranger.example.com"))
	last := b.Publish(anEvent)[0].Position

	// The SDK refuses with a 400, which would be final as an answer to the event.
	apptest.Eventually(t, "the refusal", func() bool { return b.Status("sdk").Failures > 0 })
	status := b.Status("sdk")
	if !strings.Contains(status.LastError.Detail, "the handshake was refused") || status.Backlog != 1 || received.Load() != 0 {
		t.Fatalf("the sink got %d events, and the status is %+v, with %+v", received.Load(), status, status.LastError)
	}

	b.Do(http.MethodPut, "/subscriptions/sdk", spec("bus.example.com")).Want(http.StatusOK)
	b.Do(http.MethodPost, "/subscriptions/sdk/resume", "").Want(http.StatusOK)
	if status := b.Settle("sdk", last); status.Delivered != 1 || received.Load() != 1 {
		t.Fatalf("the sink got %d events, and the status is %+v", received.Load(), status)
	}
	b.Do(http.MethodGet, "/buses/replies/events", "").Want(http.StatusOK, "order.shipped", `"after"`)

	began := time.Now()
	b.Settle("sdk", b.Publish(anEvent, anEvent, anEvent, anEvent)[3].Position)
	if took := time.Since(began); took < 250*time.Millisecond || received.Load() != 5 {
		t.Errorf("the sink has got %d events, the last four within %s", received.Load(), took)
	}
}
