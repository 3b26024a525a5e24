// Package apptest starts a real bus and real sinks on loopback, for tests.
package apptest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/resource"
)

// patience is how long a test waits for anything, on a machine that may be busy.
const patience = time.Minute

// A Bus is a running app, which stops when its test ends.
type Bus struct {
	URL    string
	Token  string       // sent with every request, if set
	Client *http.Client // sends the requests

	t      testing.TB
	config app.Config
	app    *app.App
	log    lockedBuffer
}

// Start runs a bus on a free port with its data in a temporary directory, and
// without syncing. Each option may change that configuration.
func Start(t testing.TB, options ...func(*app.Config)) *Bus {
	t.Helper()
	b := &Bus{t: t, Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: patience}}
	b.config = app.Config{
		Listen:  "127.0.0.1:0",
		Logger:  slog.New(slog.NewTextHandler(&b.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Version: "test",
	}
	b.config.Store.DataDir, b.config.Store.SyncInterval = t.TempDir(), true
	for _, option := range options {
		option(&b.config)
	}
	b.start()
	t.Cleanup(func() {
		b.Stop()
		if t.Failed() {
			t.Logf("the bus's log:\n%s", b.Log())
		}
	})
	return b
}

func (b *Bus) start() {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var err error
	if b.app, err = app.Start(ctx, b.config); err != nil {
		b.t.Fatalf("starting the bus: %v", err)
	}
	b.URL = b.app.URL()
}

// Stop stops the bus cleanly, ahead of the end of the test.
func (b *Bus) Stop() {
	b.t.Helper()
	b.Client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := b.app.Stop(ctx); err != nil {
		b.t.Errorf("stopping the bus: %v", err)
	}
}

// Restart stops the bus and starts it on the same data. Its URL changes.
func (b *Bus) Restart() {
	b.t.Helper()
	b.Stop()
	b.start()
}

// Log returns all that the bus has logged, at every level.
func (b *Bus) Log() string { return b.log.String() }

// A Response is an answer of the bus, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string

	t       testing.TB
	request string
}

// Do sends a request. The headers are names and values in turn. A body is JSON
// unless they say otherwise, and an empty value removes a header.
func (b *Bus) Do(method, path, body string, headers ...string) Response {
	b.t.Helper()
	response, err := b.Client.Do(b.request(method, path, body, headers))
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		b.t.Fatal(err)
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(content), t: b.t, request: method + " " + path}
}

func (b *Bus) request(method, path, body string, headers []string) *http.Request {
	b.t.Helper()
	request, err := http.NewRequest(method, b.URL+path, strings.NewReader(body))
	if err != nil {
		b.t.Fatal(err)
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if b.Token != "" {
		request.Header.Set("Authorization", "Bearer "+b.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request
}

// Tail opens a live tail, and returns a function that waits for its next
// message. That gives empty strings once the bus has ended the stream.
func (b *Bus) Tail(path string, headers ...string) (next func() (id, data string)) {
	b.t.Helper()
	response, err := b.Client.Do(b.request(http.MethodGet, path, "", append(headers, "Accept", "text/event-stream")))
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("tailing %s: %s", path, response.Status)
	}
	lines := bufio.NewScanner(response.Body)
	return func() (id, data string) {
		b.t.Helper()
		for lines.Scan() && (lines.Text() != "" || data == "") {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "id":
				id = value
			case "data":
				data = value
			}
		}
		if err := lines.Err(); err != nil {
			b.t.Fatalf("tailing %s: %v", path, err)
		}
		return id, data
	}
}

// Dial opens a connection to the bus and writes text to it, for requests that
// a proper client would not send. The connection closes with the test.
func (b *Bus) Dial(text string) net.Conn {
	b.t.Helper()
	_, address, _ := strings.Cut(b.URL, "://")
	conn, err := net.Dial("tcp", address)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, text) // the bus may refuse before it has read all
	return conn
}

// Want ends the test unless the answer has this status, and these texts in its body.
func (r Response) Want(status int, texts ...string) Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%.200s: got %d, want %d: %.2000s", r.request, r.Status, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Fatalf("%.200s: the answer lacks %s: %.2000s", r.request, text, r.Body)
		}
	}
	return r
}

// Decode returns the JSON body of an answer.
func Decode[T any](r Response) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.t.Fatalf("%s: %v: %.2000s", r.request, err, r.Body)
	}
	return value
}

// Subscribe creates a subscription from its JSON or YAML, and returns its id.
func (b *Bus) Subscribe(subscription string) string {
	b.t.Helper()
	return Decode[struct{ ID string }](b.Do(http.MethodPost, "/subscriptions", subscription).Want(http.StatusCreated)).ID
}

// Publish posts JSON events to the bus "default", in one request.
func (b *Bus) Publish(events ...string) []resource.Receipt {
	b.t.Helper()
	return Decode[resource.Accepted](b.Do(http.MethodPost, "/events", strings.Join(events, "\n")).Want(http.StatusAccepted)).Events
}

// Status returns a subscription's status.
func (b *Bus) Status(id string) resource.Status {
	b.t.Helper()
	return Decode[resource.Status](b.Do(http.MethodGet, "/subscriptions/"+id+"/status", "").Want(http.StatusOK))
}

// Settle waits until a subscription has seen the event at last, and every match
// so far is delivered, dropped or dead-lettered.
func (b *Bus) Settle(id string, last resource.Position) (status resource.Status) {
	b.t.Helper()
	Eventually(b.t, "subscription "+id+" to settle", func() bool {
		status = b.Status(id)
		return status.Position >= last && status.Backlog == 0
	})
	return status
}

// Eventually polls until the condition holds, and ends the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
