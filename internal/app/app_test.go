package app_test

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/store"
)

const anEvent = `{"id":"1","source":"/shop","type":"order.paid"}`

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadConfiguration(t *testing.T) {
	t.Parallel()
	var dir string
	running := apptest.Start(t, func(c *app.Config) { dir = c.Store.DataDir })
	for _, c := range []struct {
		config   app.Config
		mentions string
	}{
		{app.Config{Listen: "0.0.0.0:0"}, "--insecure"},
		{app.Config{Listen: ":0"}, "--insecure"},
		{app.Config{Listen: "8080"}, "a host and a port"},
		{app.Config{Listen: strings.TrimPrefix(running.URL, "http://")}, "another address"},
		{app.Config{Store: store.Config{DataDir: dir}}, dir},
		{app.Config{Tokens: []string{"hush"}}, "scope:secret"},
		{app.Config{Tokens: []string{"admin:"}}, "scope:secret"},
		{app.Config{FrameAncestors: []string{"https://a.example; script-src *"}}, "--frame-ancestors"},
		{app.Config{FrameAncestors: []string{"*"}}, "is no origin"},
		{app.Config{Tokens: []string{"hush:admin"}}, "publish, read, consume or admin"},
		{app.Config{Tokens: []string{"read:a", "admn:hush"}}, `number 2: before the colon, the scope is unknown; did you mean "admin"`},
		{app.Config{TokenFile: writeFile(t, "read:a\n\nadmin:hush # mine")}, "line 3"},
		{app.Config{TokenFile: writeFile(t, "read:a\r\r\nadmin:hush # mine")}, "line 3"},
		{app.Config{TokenFile: writeFile(t, "# none yet\n")}, "no token"},
		{app.Config{TokenFile: filepath.Join(dir, "missing")}, "--token-file"},
		{app.Config{TLSCertFile: writeFile(t, "")}, "give both"},
		{app.Config{TLSCertFile: writeFile(t, ""), TLSKeyFile: writeFile(t, "hush")}, "--tls-key"},
		{app.Config{SinkKeyFile: writeFile(t, "")}, "--sink-cert"},
		{app.Config{SinkCAFile: writeFile(t, "text")}, "no certificate"},
		{app.Config{OTLPEndpoint: "collector"}, "--otlp-endpoint"},
	} {
		if c.config.Listen == "" {
			c.config.Listen = "127.0.0.1:0"
		}
		c.config.Store.DataDir = dir // locked, so nothing here can start by mistake
		_, err := app.Start(t.Context(), c.config)
		if err == nil || !strings.Contains(err.Error(), c.mentions) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want a mention of %q and of no secret", err, c.mentions)
		}
	}
	running.Publish(anEvent)
}

func TestTokenFileAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	const text = "# the shop\r\n  Publish : a:b \r\n\r\nread:c"
	for _, content := range []string{"\uFEFF" + strings.ReplaceAll(text, "\n", ""), "\xFF\xFE" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"} {
		b := apptest.Start(t, func(c *app.Config) { c.TokenFile, c.Tokens = writeFile(t, content), []string{"admin:d"} })
		b.Do("POST", "/events", anEvent).Want(401)
		b.Do("POST", "/events", anEvent, "Authorization", "Bearer a:b").Want(202)
		b.Do("GET", "/stats", "", "Authorization", "Bearer c").Want(200)
		b.Do("PUT", "/buses/shop", "", "Authorization", "Bearer d").Want(201)
	}
}

func TestPrivateSinksNeedAFlagBeyondLoopback(t *testing.T) {
	t.Parallel()
	sink := apptest.NewSink(t)
	open := func(allowed ...netip.Prefix) *apptest.Bus {
		b := apptest.Start(t, func(c *app.Config) { c.Listen, c.Tokens, c.AllowSinks = ":0", []string{"admin:sesame"}, allowed })
		b.Token = "sesame"
		return b
	}
	subscription := `{"sink": "` + sink.URL + `"}`
	open().Do("POST", "/subscriptions", subscription).Want(400, "--allow-sink", `"pointer":"/sink"`)

	b := open(netip.MustParsePrefix("127.0.0.1/32"))
	b.Subscribe(subscription)
	b.Publish(anEvent)
	if agent := sink.Wait("", 1)[0].Header.Get("User-Agent"); agent != "eventbus/test" {
		t.Errorf("the User-Agent is %q", agent)
	}
}

func TestRestartKeepsSubscriptionsAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	sink := apptest.NewSink(t)
	b := apptest.Start(t)
	id := b.Subscribe(`{"sink": "` + sink.URL + `"}`)
	b.Publish(anEvent, anEvent, anEvent)
	b.Restart()
	if b.Settle(id, b.Publish(anEvent)[0].Position); len(sink.Got("")) != 4 {
		t.Errorf("%d deliveries, want 4", len(sink.Got("")))
	}
}

func TestStopFinishesARequestInFlight(t *testing.T) {
	t.Parallel()
	b := apptest.Start(t)
	unused := b.Dial("")
	conn := b.Dial("POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Length: " + strconv.Itoa(len(anEvent)) + "\r\n\r\n{")
	apptest.Eventually(t, "the request to begin", func() bool {
		return !strings.Contains(b.Do("GET", "/metrics", "").Body, "eventbus_http_body_bytes 0")
	})
	answer := make(chan []byte)
	go func() {
		_, _ = io.ReadAll(unused) // it closes when the stop has begun
		_, _ = io.WriteString(conn, anEvent[1:])
		text, _ := io.ReadAll(conn)
		answer <- text
	}()
	b.Restart()
	if text := <-answer; !strings.HasPrefix(string(text), "HTTP/1.1 202") {
		t.Errorf("the answer is %q", text)
	}
	b.Do("GET", "/buses/default/events", "").Want(200, "order.paid")
}

// urlLog passes on the URL from the record that says where the bus listens.
type urlLog struct {
	slog.Handler
	url chan string
}

func (l urlLog) Enabled(context.Context, slog.Level) bool { return true }

func (l urlLog) Handle(_ context.Context, r slog.Record) error {
	if r.Message == "listening" {
		r.Attrs(func(a slog.Attr) bool { l.url <- a.Value.String(); return false })
	}
	return nil
}

// lateNATS returns the URL of a NATS server that hangs up on everyone until up is set.
func lateNATS(t *testing.T, up *atomic.Bool) string {
	server, err := natsserver.NewServer(&natsserver.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	server.Start()
	t.Cleanup(func() { server.Shutdown(); server.WaitForShutdown() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || !server.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start: ", err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) { _, _ = io.Copy(to, from); to.Close() }
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if !up.Load() {
				client.Close()
			} else if inside, err := server.InProcessConn(); err == nil {
				go relay(inside, client)
				go relay(client, inside)
			}
		}
	}()
	return "nats://" + listener.Addr().String()
}

func TestAnswersWhileWaitingForNATS(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	log := urlLog{slog.DiscardHandler, make(chan string, 1)}
	config := app.Config{Listen: "127.0.0.1:0", Store: store.Config{URL: lateNATS(t, &up)}, Logger: slog.New(log)}
	start := func(ctx context.Context) (url string, done chan error) {
		done = make(chan error, 1)
		go func() {
			a, err := app.Start(ctx, config)
			if done <- err; err == nil {
				<-ctx.Done()
				done <- a.Stop(context.Background())
			}
		}()
		return <-log.url, done
	}
	want := func(url string, status int) {
		t.Helper()
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != status || (status == 503) != (response.Header.Get("Retry-After") != "") {
			t.Errorf("%s: %s, %v", url, response.Status, response.Header)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	_, done := start(ctx)
	if cancel(); !errors.Is(<-done, context.Canceled) {
		t.Error("cancelling did not end the wait")
	}

	ctx, cancel = context.WithCancel(t.Context())
	url, done := start(ctx)
	want(url+"/healthz", 200)
	want(url+"/metrics", 200)
	want(url+"/readyz", 503)
	want(url+"/subscriptions", 503)
	up.Store(true)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	want(url+"/readyz", 200)
	want(url+"/subscriptions", 200)
	if cancel(); <-done != nil {
		t.Error("the stop failed")
	}
}

func TestSpansReachTheCollector(t *testing.T) {
	t.Parallel()
	const traceID, producerSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	sink, collector := apptest.NewSink(t), apptest.NewSink(t)
	collector.Answer(200, "")
	b := apptest.Start(t, func(c *app.Config) { c.OTLPEndpoint = collector.URL })
	b.Subscribe(`{"sink": "` + sink.URL + `/hush"}`)
	b.Do("POST", "/events", anEvent, "traceparent", "00-"+traceID+"-"+producerSpan+"-01").Want(202)
	parent := strings.Split(sink.Wait("", 1)[0].Header.Get("traceparent"), "-")
	if len(parent) != 4 || parent[1] != traceID || parent[2] == producerSpan {
		t.Fatalf("the sink's traceparent is %q", parent)
	}
	b.Stop()

	var exported string
	for _, d := range collector.Got("/v1/traces") {
		exported += d.Body
	}
	// Protocol buffers hold ids and names as they are.
	for _, id := range []string{traceID, producerSpan, parent[2]} {
		if raw, _ := hex.DecodeString(id); !strings.Contains(exported, string(raw)) {
			t.Errorf("no exported span has the id %s", id)
		}
	}
	if !strings.Contains(exported, "publish") || !strings.Contains(exported, "service.name") || strings.Contains(exported, "hush") {
		t.Errorf("the export is %q", exported)
	}
}

func TestARefusingCollectorIsOnlyLogged(t *testing.T) {
	t.Parallel()
	collector := apptest.NewSink(t)
	collector.Answer(404, "")
	b := apptest.Start(t, func(c *app.Config) { c.OTLPEndpoint = collector.URL + "/custom" })
	b.Publish(anEvent)
	if b.Stop(); len(collector.Got("/custom")) == 0 || !strings.Contains(b.Log(), "spans are being dropped") {
		t.Error("the failed export was not logged")
	}
}
