package app_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

func readToEnd(t *testing.T, conn net.Conn) string {
	t.Helper()
	text, err := io.ReadAll(conn)
	if os.IsTimeout(err) {
		t.Fatal("the bus kept the connection open")
	}
	return string(text)
}

func TestSlowClientsAreDroppedButNotTails(t *testing.T) {
	t.Parallel()
	b := apptest.Start(t, func(c *app.Config) { c.ShortenTimeouts(2 * time.Second) })
	next := b.Tail("/buses/default/events")
	const request = "POST /events HTTP/1.1\r\nHost: localhost\r\n"
	silent, headers, body := b.Dial(""), b.Dial(request), b.Dial(request+"Content-Length: 9\r\n\r\n{")
	if readToEnd(t, silent); !strings.HasPrefix(readToEnd(t, body), "HTTP/1.1 408") || strings.Contains(readToEnd(t, headers), " 202 ") {
		t.Error("a slow body did not get a 408")
	}
	// By the time that this one has idled out, the tail has outlived every timeout.
	readToEnd(t, b.Dial("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	b.Publish(anEvent)
	if _, data := next(); !strings.Contains(data, "order.paid") {
		t.Errorf("the tail gave %q", data)
	}
}

func TestARedriveOutlastsTheTimeLimits(t *testing.T) {
	t.Parallel()
	b, sink := apptest.Start(t, func(c *app.Config) { c.ShortenTimeouts(2 * time.Second) }), apptest.NewSink(t)
	b.Do("PUT", "/buses/default", `{"maxbytes": 1048576}`).Want(200)
	b.Subscribe(`{"name": "s", "sink": "` + sink.URL + `"}`)
	sink.Answer(400, "")
	for range 40 {
		b.Settle("s", b.Publish(`{"id": "1", "source": "/s", "type": "t", "data": "` + strings.Repeat("x", 30<<10) + `"}`)[0].Position)
	}
	sink.Answer(200, "")
	// At this rate, and with a log that has no room for them, the redrive takes longer than any of the limits.
	b.Do("PUT", "/subscriptions/s", `{"sink": "`+sink.URL+`", "delivery": {"ratelimit": 7}}`).Want(200)
	b.Do("POST", "/subscriptions/s/deadletters/redrive", "").Want(202, `{"redriven":40}`)
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	const limit = 4
	b := apptest.Start(t, func(c *app.Config) { c.MaxConnections = limit })
	var held []net.Conn
	hold := func(n int) {
		for range n {
			held = append(held, b.Dial(""))
		}
	}
	hold(limit)
	if r := b.Do("POST", "/events", anEvent).Want(503, "4 connections"); r.Header.Get("Retry-After") == "" {
		t.Error("a 503 without Retry-After")
	}
	b.Do("GET", "/healthz", "").Want(200)
	hold(app.SpareConnections + 2) // the last two requests' connections may not be counted out yet
	if text := readToEnd(t, b.Dial("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")); text != "" {
		t.Errorf("past the spare connections: %q", text)
	}

	for _, conn := range held {
		conn.Close()
	}
	apptest.Eventually(t, "room", func() bool {
		return strings.Contains(readToEnd(t, b.Dial("GET /readyz HTTP/1.0\r\n\r\n")), " 200 ")
	})
}

// An identity is a self-signed certificate for 127.0.0.1.
type identity struct {
	cert, key string // PEM
	pair      tls.Certificate
	pool      *x509.CertPool
}

func newIdentity(t *testing.T) identity {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	id := identity{
		cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		pair: tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: private},
		pool: x509.NewCertPool(),
	}
	id.pool.AppendCertsFromPEM([]byte(id.cert))
	return id
}

func TestTLSAndRenewal(t *testing.T) {
	t.Parallel()
	first, second := newIdentity(t), newIdentity(t)
	certFile, keyFile := writeFile(t, "\uFEFF"+first.cert), writeFile(t, first.key)
	b := apptest.Start(t, func(c *app.Config) { c.TLSCertFile, c.TLSKeyFile = certFile, keyFile })
	trust := func(id identity) {
		b.Client.CloseIdleConnections()
		b.Client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: id.pool}, ForceAttemptHTTP2: true}
	}
	replace := func(path, content string) {
		later := time.Now().Add(time.Minute) // whatever the file system's resolution
		if os.WriteFile(path, []byte(content), 0o600) != nil || os.Chtimes(path, later, later) != nil {
			t.Fatal("cannot replace ", path)
		}
	}

	trust(first)
	next := b.Tail("/buses/default/events")
	b.Publish(anEvent)
	if _, data := next(); !strings.HasPrefix(b.URL, "https://") || !strings.Contains(data, "order.paid") {
		t.Errorf("the tail at %s gave %q", b.URL, data)
	}
	replace(certFile, second.cert)
	trust(first) // half a renewal changes nothing
	b.Publish(anEvent)
	replace(keyFile, second.key)
	trust(second)
	b.Publish(anEvent)

	readToEnd(t, b.Dial("GET / HTTP/1.1\r\n\r\n"))
	if b.Stop(); strings.Contains(b.Log(), "level=ERROR") {
		t.Error("a client's mistake was logged as an error")
	}
}

func TestSinkWithAPrivateCAAndAClientCertificate(t *testing.T) {
	t.Parallel()
	theirs, ours := newIdentity(t), newIdentity(t)
	sink := apptest.NewSink(t)
	server := httptest.NewUnstartedServer(sink)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{theirs.pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ours.pool}
	server.StartTLS()
	t.Cleanup(server.Close)
	b := apptest.Start(t, func(c *app.Config) {
		c.SinkCAFile, c.SinkCertFile, c.SinkKeyFile = writeFile(t, theirs.cert), writeFile(t, ours.cert), writeFile(t, ours.key)
		c.AllowTenantSinks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	})
	b.Subscribe(`{"sink": "` + server.URL + `"}`)
	b.Publish(anEvent)
	sink.Wait("", 1)

	// A tenant gets neither the certificate nor the connection that has shown it.
	id := b.Subscribe(`{"tenant": "acme", "sink": "` + server.URL + `/tenant", "delivery": {"retry": {"attempts": 1}}}`)
	if status := b.Settle(id, b.Publish(`{"id": "2", "source": "/", "type": "t", "tenant": "acme"}`)[0].Position); status.DeadLettered != 1 || len(sink.Got("/tenant")) > 0 {
		t.Errorf("the tenant's status is %+v", status)
	}
}
