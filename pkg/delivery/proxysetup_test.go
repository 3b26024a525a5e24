package delivery

import (
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"
)

func TestAConnectionToAProxyEndsWithItsAttemptUnlessItIsReady(t *testing.T) {
	for name, answer := range map[string]string{"a silent proxy": "", "a silent sink": "HTTP/1.1 200 OK\r\n\r\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			closed := make(chan struct{})
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				_, _ = io.WriteString(conn, answer)
				_, _ = io.Copy(io.Discard, conn)
				close(closed)
			}))
			defer proxy.Close()
			result := behindProxy(t, proxy.URL, Target{URL: "https://sink.test/", Timeout: 500 * time.Millisecond}).Send(t.Context(), message())
			select {
			case <-closed:
			case <-time.After(proxyDialTimeout / 2):
				t.Errorf("the connection is still open after %v", result.Err)
			}
		})
	}
}

func TestATunnelOutlivesTheAttemptThatOpenedIt(t *testing.T) {
	t.Parallel()
	sink := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) }))
	defer sink.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		near, _, _ := http.NewResponseController(w).Hijack()
		far := must(net.Dial("tcp", sink.Listener.Addr().String()))
		defer far.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(near, far) //nolint:errcheck // It ends when far is closed.
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()
	roots := x509.NewCertPool()
	roots.AddCert(sink.Certificate())
	sender := NewSender(Config{RootCAs: roots, Proxy: &Proxy{URL: must(url.Parse(proxy.URL))}})
	defer sender.Close()
	// The test server's certificate is for this name, which only the proxy would resolve.
	const timeout = 2 * time.Second
	endpoint := must(sender.Endpoint(Target{URL: "https://example.com/", Timeout: timeout}, nil))
	deadline := time.After(timeout + 100*time.Millisecond)
	first := endpoint.Send(t.Context(), message())
	<-deadline
	if second := endpoint.Send(t.Context(), message()); !first.OK() || second.Excerpt != first.Excerpt {
		t.Errorf("got %+v, and then %+v", first, second)
	}
}
