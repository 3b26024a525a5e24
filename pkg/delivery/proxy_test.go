package delivery

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

const proxyPassword = "proxy-hush"

var proxyBasic = base64.StdEncoding.EncodeToString([]byte("bus:" + proxyPassword))

// behindProxy takes the test's server for the proxy. To a sink without TLS, that is a server which gets whole URLs.
func behindProxy(t *testing.T, server string, target Target) *Endpoint {
	proxy := must(url.Parse(server))
	proxy.User = url.UserPassword("bus", proxyPassword)
	sender := NewSender(Config{Proxy: &Proxy{URL: proxy}})
	t.Cleanup(sender.Close)
	return must(sender.Endpoint(target, nil))
}

// byEachRoute runs a test with a direct endpoint for a server, and with one that has the server for its proxy.
func byEachRoute(t *testing.T, test func(t *testing.T, reach func(server string, target Target) *Endpoint)) {
	t.Run("direct", func(t *testing.T) {
		test(t, func(server string, target Target) *Endpoint {
			target.URL = server + target.URL
			return endpointFor(t, target)
		})
	})
	t.Run("proxied", func(t *testing.T) {
		test(t, func(server string, target Target) *Endpoint {
			target.URL = "http://sink.test" + target.URL
			return behindProxy(t, server, target)
		})
	})
}

func TestASinkGetsTheSameThroughAProxy(t *testing.T) {
	server, requests := recordingSink(t)
	const path = "//a%2Fb/[c]?d=e%20f"
	target := Target{URL: server + path, Method: http.MethodPut, Mode: Binary, Headers: map[string]string{"x-team": "a"}}
	m := message()
	m.Additions = &Additions{Path: "/7", Query: "g=h", Headers: map[string]string{"X-Order": "7"}}
	mustSend(t, endpointFor(t, target), m)
	target.URL = "http://MÜNCHEN.test:81" + path
	mustSend(t, behindProxy(t, server, target), m)

	direct, proxied := await(t, requests), await(t, requests)
	if want := "//a%2Fb/[c]/7?d=e%20f&g=h"; direct.RequestURI != want || proxied.RequestURI != "http://xn--mnchen-3ya.test:81"+want {
		t.Errorf("the targets are %s and %s", direct.RequestURI, proxied.RequestURI)
	}
	if proxied.Header.Get("Proxy-Authorization") != "Basic "+proxyBasic {
		t.Errorf("the proxy got %v", proxied.Header)
	}
	proxied.Header.Del("Proxy-Authorization")
	if !maps.EqualFunc(direct.Header, proxied.Header, slices.Equal) || direct.Header.Get("X-Order") != "7" ||
		proxied.Method != http.MethodPut || string(proxied.body) != string(direct.body) {
		t.Errorf("directly it got %v %s,\nand through the proxy %v %s", direct.Header, direct.body, proxied.Header, proxied.body)
	}
}

func TestWhatGoesThroughTheProxy(t *testing.T) {
	proxy := Proxy{URL: must(url.Parse("http://proxy.test:3128")), NoProxy: []string{"inside.test", "10.0.0.0/8", "other.test:8443"}}
	route := localSender(t, Config{Proxy: &proxy}).proxy
	for host, want := range map[string]bool{
		"sink.test": true, "notinside.test": true, "192.168.0.1": true, "other.test": true,
		"inside.test": false, "A.Inside.test.": false, "10.1.2.3": false, "other.test:8443": false,
		"LOCALHOST": false, "a.localhost.": false, "127.0.0.2": false, "127.0.0.1.": false, "[::1]": false, "[::ffff:127.0.0.1]": false,
	} {
		if got := route.carries(must(webhook.ParseURL("https://" + host)).Origin); got != want {
			t.Errorf("%s goes through the proxy: %t", host, got)
		}
	}
}

func TestThePolicyHoldsForAddressesBehindAProxy(t *testing.T) {
	server, requests := recordingSink(t)
	for host, want := range map[string]string{"10.1.2.3": "--allow-sink 10.1.2.3/32", "10.1": "four decimal numbers", "0x0a010203": "four decimal numbers"} {
		token := &Credential{Type: ClientCredentials, Identifier: "a", Secret: "hush", TokenEndpoint: "http://" + host}
		for _, target := range []Target{{URL: "http://" + host}, {URL: "http://sink.test", Credential: token}} {
			e := behindProxy(t, server, target)
			for _, err := range []error{e.sender.CheckURL("http://" + host), e.Send(t.Context(), message()).Err} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s gave %v", host, err)
				}
			}
		}
	}
	if len(requests) > 0 {
		t.Errorf("the proxy got %s", (<-requests).RequestURI)
	}
}

func TestAProxysAnswerShowsNoSecret(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, proxyPassword+" "+r.Header.Get("Proxy-Authorization")+" "+r.RequestURI, http.StatusProxyAuthRequired)
	})
	for _, c := range []struct{ proxy, sink, want string }{
		{echo, "http://sink.test/path-hush", "******** Basic ******** http://sink.test********"},
		{echo, "https://sink.test/path-hush", "the proxy answered CONNECT with 407 Proxy Authentication Required; check the user name"},
		{answering(t, "/path-hush"+proxyBasic+"\r\n\r\n"), "http://sink.test/path-hush", "through the proxy"},
	} {
		result := behindProxy(t, c.proxy, Target{URL: c.sink}).Send(t.Context(), message())
		shown := result.Excerpt
		if result.Err != nil {
			shown = result.Err.Error()
		}
		if result.OK() || !strings.Contains(shown, c.want) || strings.Contains(shown, "hush") || strings.Contains(shown, proxyBasic) {
			t.Errorf("%s gave %q, want %s", c.sink, shown, c.want)
		}
	}
}

func TestAnAnswerThroughAProxyHasTheSameLimits(t *testing.T) {
	stalling := func(said string) string {
		return rawSink(t, func(p peer) { _ = p.readRequest() && p.say(said) && p.readRequest() })
	}
	patient := Target{URL: "http://sink.test", Timeout: time.Hour}
	if got := mustSend(t, behindProxy(t, stalling("HTTP/1.1 200 OK\r\n\r\nhalf"), patient), message()); got.Excerpt != "half" {
		t.Errorf("a body that stalls gave %+v", got)
	}
	upgrade := stalling("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: other\r\n\r\n")
	if got := behindProxy(t, upgrade, patient).Send(t.Context(), message()); got.Status != http.StatusSwitchingProtocols {
		t.Errorf("an upgrade gave %+v", got)
	}
	busy := answering(t, "HTTP/1.1 429 Slow down\r\nRetry-After: 7\r\nContent-Length: 0\r\n\r\n")
	if got := behindProxy(t, busy, patient).Send(t.Context(), message()); got.RetryAfter != 7*time.Second {
		t.Errorf("a 429 gave %+v", got)
	}
	got := behindProxy(t, stalling(""), Target{URL: "http://sink.test", Timeout: 20 * time.Millisecond}).Send(t.Context(), message())
	if got.Err == nil || !strings.HasPrefix(got.Err.Error(), "timeout: no answer within 20ms") {
		t.Errorf("no answer gave %+v", got)
	}
}
