package app_test

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

// A forwardProxy asks for a password, and knows only the hosts that the test has given it. They are in no DNS, so
// whatever reaches one has come through the proxy.
type forwardProxy struct {
	hosts map[string]string // the address of each

	mu      sync.Mutex
	tunnels map[string]int
}

func (p *forwardProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
	switch address := p.hosts[r.Host]; {
	case user != "bus" || password != "hush/@":
		w.WriteHeader(http.StatusProxyAuthRequired)
	case address == "":
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodConnect:
		p.tunnel(w, r.Host)
	default:
		(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = address }}).ServeHTTP(w, r)
	}
}

func (p *forwardProxy) tunnel(w http.ResponseWriter, host string) {
	p.mu.Lock()
	p.tunnels[host]++
	p.mu.Unlock()
	server, err := net.Dial("tcp", p.hosts[host])
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"), server))
	}()
	_, _ = io.Copy(server, client)
}

func TestSinksAndTokenEndpointsBehindAProxy(t *testing.T) {
	t.Parallel()
	sink, routes := apptest.NewSink(t), http.NewServeMux()
	routes.Handle("/", sink)
	routes.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token": "issued"}`)
	})
	secure := httptest.NewTLSServer(routes) // Its certificate is for example.com and its subdomains.
	t.Cleanup(secure.Close)
	address := secure.Listener.Addr().String()
	proxy := &forwardProxy{tunnels: map[string]int{}, hosts: map[string]string{
		"sink.example.com:443": address, "auth.example.com:443": address, "impostor.test:443": address,
		"plain.example.com": strings.TrimPrefix(sink.URL, "http://"),
	}}
	proxyServer := httptest.NewServer(proxy)
	t.Cleanup(proxyServer.Close)
	b := apptest.Start(t, func(c *app.Config) {
		c.SinkProxy = "http://bus:hush%2F%40@" + proxyServer.Listener.Addr().String()
		c.SinkCAFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	})

	b.Subscribe(`{sink: "https://sink.example.com/secure", delivery: {concurrency: 1}, sinkcredential:
		{credentialtype: CLIENTCREDENTIALS, identifier: a, secret: b, tokenendpoint: "https://auth.example.com/token"}}`)
	b.Subscribe(`sink: http://plain.example.com/plain`)
	b.Subscribe(`sink: ` + sink.URL + `/loopback`)
	failures := map[string]string{
		b.Subscribe(`sink: https://unknown.test`):  "through the proxy: the proxy answered CONNECT with 403 Forbidden",
		b.Subscribe(`sink: https://impostor.test`): "failed to verify certificate",
	}
	b.Publish(anEvent, anEvent, anEvent)

	for path, authorization := range map[string]string{"/secure": "Bearer issued", "/plain": "", "/loopback": ""} {
		if header := sink.Wait(path, 3)[2].Header; header.Get("Authorization") != authorization || header.Get("Proxy-Authorization") != "" {
			t.Errorf("%s got %v", path, header)
		}
	}
	for id, want := range failures {
		apptest.Eventually(t, want, func() bool { return b.Status(id).LastError != nil })
		if got := b.Status(id).LastError.Detail; !strings.Contains(got, want) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	b.Stop()
	proxy.mu.Lock()
	defer proxy.mu.Unlock()
	if proxy.tunnels["sink.example.com:443"] != 1 || proxy.tunnels["auth.example.com:443"] != 1 || strings.Contains(b.Log(), "hush") {
		t.Errorf("the tunnels were %v, or the log has the password", proxy.tunnels)
	}
}

func TestAProxyThatIsMisspeltIsRefusedAndNotShown(t *testing.T) {
	for _, c := range []struct{ proxy, except, want string }{
		{"bus:hush@proxy.test:3128", "", "--sink-proxy must be"},
		{"ftp://bus:hush@proxy.test", "", "--sink-proxy must be"},
		{"http://bus:hush%@proxy.test", "", "percent-encoded"},
		{"http://bus:1/hush@proxy.test", "", "percent-encoded"},
		{"http://bus:1#hush@proxy.test", "", "percent-encoded"},
		{"http://bus:hush@proxy.test", "https://a.test", "--sink-no-proxy, number 2"},
		{"http://bus:hush@proxy.test", "10.*", "--sink-no-proxy, number 2"},
	} {
		_, err := app.Start(t.Context(), app.Config{SinkProxy: c.proxy, SinkNoProxy: []string{"*.a.test", c.except}})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gave %v", c.proxy, err)
		}
	}
}
