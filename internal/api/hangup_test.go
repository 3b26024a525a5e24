package api_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// halfClosed sends a request and closes the sending side, as netcat does. It returns the answer and its connection.
func halfClosed(t *testing.T, b *apptest.Bus, request, accept, body string) (*http.Response, net.Conn) {
	t.Helper()
	conn := b.Dial(fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nAccept: %s\r\nContent-Length: %d\r\n\r\n%s", request, accept, len(body), body))
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatalf("%s: %v", request, err)
	}
	return response, conn
}

func TestAClientThatHalfClosesIsAnswered(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	for _, c := range []struct {
		request, body string
		status        int
	}{
		{"POST /events", order("1"), 202},
		{"PUT /buses/shop", "", 201},
		{"POST /buses/shop/events", order("1"), 202},
		{"POST /subscriptions", "name: a\nsink: " + sink.URL, 201},
		{"POST /subscriptions/a/pause", "", 200},
		{"POST /subscriptions/a/replay", "from: earliest", 202},
		{"POST /subscriptions/a/deadletters/redrive", "", 202},
		{"DELETE /subscriptions/a/deadletters", "", 200},
		{"GET /buses/default/events", "", 200},
		{"POST /evaluate", "last: 1", 200},
		{"DELETE /subscriptions/a", "", 200},
	} {
		response, _ := halfClosed(t, b, c.request, "*/*", c.body)
		if response.Body.Close(); response.StatusCode != c.status {
			t.Errorf("%s: got %d, want %d", c.request, response.StatusCode, c.status)
		}
	}
}

func TestATailOutlivesAHalfCloseButNotItsClient(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	response, conn := halfClosed(t, b, "GET /buses/default/events", "text/event-stream", "") //nolint:bodyclose // Its connection is closed.
	lines := bufio.NewScanner(response.Body)
	await := func(text string) {
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("the stream ended before %q: %v", text, lines.Err())
	}
	await(":")
	await(":") // The second heartbeat comes after the bus has seen the half-close.
	b.Publish(order("1"))
	await("data: ")
	conn.Close()
	apptest.Eventually(t, "the tail to end", func() bool {
		return strings.Contains(b.Do("GET", "/metrics", "").Body, "eventbus_http_tails 0")
	})
}
