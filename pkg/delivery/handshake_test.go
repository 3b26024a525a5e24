package delivery

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestTheHandshakeComesOnceAndFirst(t *testing.T) {
	byEachRoute(t, func(t *testing.T, reach func(string, Target) *Endpoint) {
		requests := make(chan string, 10)
		sink := serve(t, func(w http.ResponseWriter, r *http.Request) {
			requests <- strings.Join([]string{
				r.Method, r.URL.RequestURI(), r.Header.Get("WebHook-Request-Origin"), r.Header.Get("WebHook-Request-Rate"), r.Header.Get("Authorization"),
			}, " ")
			w.Header().Set("WebHook-Allowed-Origin", "BUS.test")
			w.Header().Set("WebHook-Allowed-Rate", "90")
		})
		e := reach(sink, Target{URL: "/hook?a=b", RequestOrigin: "bus.test", RequestRate: 120, Credential: &Credential{Type: AccessToken, AccessToken: "t"}})
		m := message()
		m.Additions = &Additions{Path: "/7"}
		for range 2 {
			if result := mustSend(t, e, m); !result.OriginAllowed || result.AllowedRate != 90 {
				t.Errorf("got %+v", result)
			}
		}
		for _, want := range []string{"OPTIONS /hook?a=b bus.test 120 Bearer t", "POST /hook/7?a=b bus.test  Bearer t", "POST /hook/7?a=b bus.test  Bearer t"} {
			if got := await(t, requests); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestWhatGrantsTheHandshake(t *testing.T) {
	const anyOrigin = "WebHook-Allowed-Origin: *\r\n"
	for answer, refusal := range map[string]string{
		rawAnswer(200, anyOrigin, ""):                                                  "",
		rawAnswer(200, anyOrigin+"WebHook-Allowed-Rate: *\r\n", ""):                    "",
		rawAnswer(200, anyOrigin+"WebHook-Allowed-Rate: 99999999999999999999\r\n", ""): "",

		rawAnswer(200, "Allow: POST\r\n", ""):                          "OPTIONS with 200 OK, and no WebHook-Allowed-Origin; have it allow bus.test",
		rawAnswer(405, "", "no"):                                       "405 Method Not Allowed",
		rawAnswer(429, "Retry-After: 7\r\n", ""):                       "429",
		rawAnswer(200, "WebHook-Allowed-Origin: other.test\r\n", ""):   "not bus.test or * but other.test",
		rawAnswer(200, "WebHook-Allowed-Origin: /path-hush\r\n", ""):   "but ********",
		rawAnswer(200, anyOrigin+"WebHook-Allowed-Rate: 0\r\n", ""):    "above 0 but 0",
		rawAnswer(200, anyOrigin+"WebHook-Allowed-Rate: fast\r\n", ""): "but fast",
		"": "the handshake got no answer",
	} {
		requests := make(chan struct{}, 10)
		sink := rawSink(t, func(p peer) {
			for p.readRequest() {
				if requests <- struct{}{}; answer == "" || !p.say(answer) {
					return
				}
			}
		})
		e := endpointFor(t, Target{URL: sink + "/path-hush", RequestOrigin: "bus.test"})
		result := e.Send(t.Context(), message())
		switch {
		case refusal == "" && result.OK() && result.OriginAllowed && len(requests) == 2:
		case refusal != "" && result.Status == 0 && !result.OriginAllowed && len(requests) == 1 && strings.Contains(result.Err.Error(), refusal) &&
			(result.RetryAfter == 7*time.Second) == (refusal == "429"):
		default:
			t.Errorf("%q gave %+v after %d requests", answer, result, len(requests))
		}
	}
}
