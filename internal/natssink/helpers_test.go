package natssink_test

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/natssink"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	patience = time.Minute
	// brief is the timeout of an attempt that is meant to run out of time.
	brief = 100 * time.Millisecond
)

var loopback = natssink.Config{Policy: delivery.Policy{AllowPrivate: true}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startServer runs a NATS server on loopback until the test ends.
func startServer(t *testing.T, options *server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port = cmp.Or(options.Host, "127.0.0.1"), cmp.Or(options.Port, server.RANDOM_PORT)
	options.NoLog, options.NoSigs = true, true
	if options.JetStream && options.StoreDir == "" {
		options.StoreDir = t.TempDir()
	}
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() { stopServer(s) })
	if !s.ReadyForConnections(patience) {
		t.Fatal("the NATS server did not start")
	}
	return s
}

func stopServer(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

func urlOf(s *server.Server) string { return "nats://" + s.Addr().String() }

func connect(t *testing.T, s *server.Server, options ...nats.Option) *nats.Conn {
	client := must(nats.Connect(urlOf(s), append(options, nats.Timeout(patience), nats.NoReconnect())...))
	t.Cleanup(client.Close)
	return client
}

// addStream makes the stream ORDERS, which takes orders.>.
func addStream(t *testing.T, s *server.Server, config nats.StreamConfig) nats.JetStreamContext {
	js := must(connect(t, s).JetStream(nats.MaxWait(patience)))
	config.Name, config.Subjects = "ORDERS", []string{"orders.>"}
	must(js.AddStream(&config))
	return js
}

func subscribe(client *nats.Conn, subject string) *nats.Subscription {
	return flushed(client, must(client.SubscribeSync(subject)))
}

func flushed(client *nats.Conn, s *nats.Subscription) *nats.Subscription {
	return must(s, client.FlushTimeout(patience))
}

func newPool(t *testing.T, config natssink.Config) *natssink.Pool {
	pool := natssink.NewPool(config)
	t.Cleanup(pool.Close)
	return pool
}

func publisher(pool *natssink.Pool, target natssink.Target) *natssink.Publisher {
	target.Timeout = cmp.Or(target.Timeout, patience)
	return must(pool.Publisher(target))
}

func password(user, secret string) *delivery.Credential {
	return &delivery.Credential{Type: delivery.Plain, Identifier: user, Secret: secret}
}

func messageOf(id, json string) delivery.Message {
	return delivery.Message{ID: id, Attempt: 1, Hops: 1, Events: []event.Event{must(event.Parse([]byte(json)))}}
}

// sized returns a message with so many bytes of data.
func sized(id string, size int) delivery.Message {
	return messageOf(id, `{"id": "1", "source": "/shop", "type": "order", "data": "`+strings.Repeat("x", size)+`"}`)
}

func send(p *natssink.Publisher, subject string) error {
	_, err := p.Publish(context.Background(), subject, sized(nats.NewInbox(), 1))
	return err
}

func wantSent(t *testing.T, p *natssink.Publisher, subject string) {
	t.Helper()
	if err := send(p, subject); err != nil {
		t.Fatalf("publishing on %s: %v", subject, err)
	}
}

// wantRetry expects an error that is worth another attempt, has these texts, and quotes no secret of the tests.
func wantRetry(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil || natssink.IsFinal(err) || strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("got %v, want a failed attempt with %q", err, texts)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error lacks %q: %v", text, err)
		}
	}
}

func waitForOpen(t *testing.T, pool *natssink.Pool, want int) {
	t.Helper()
	apptest.Eventually(t, "the number of connections", func() bool { return pool.Open() == want })
}

// A peer is the server's end of a connection to a mock.
type peer struct {
	net.Conn
	in *bufio.Reader
}

// startMock runs a script for each connection, which then stays open until the test ends. It returns the URL.
func startMock(t *testing.T, script func(peer)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			running.Go(func() { script(peer{conn, bufio.NewReader(conn)}) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return "nats://" + listener.Addr().String()
}

const greeting = `INFO {"proto": 1, "headers": true, "max_payload": 2000000}` + "\r\n"

func (p peer) say(text string) { _, _ = io.WriteString(p, text) }

// await reads up to a line with the prefix, and returns that line, or "" if the connection ends first.
func (p peer) await(prefix string) string {
	for {
		line, err := p.in.ReadString('\n')
		if err != nil || strings.HasPrefix(line, prefix) {
			return line
		}
	}
}

// admit takes a client through its sign-in and first flush.
func (p peer) admit() {
	p.say(greeting)
	for range 2 {
		p.await("PING")
		p.say("PONG\r\n")
	}
}
