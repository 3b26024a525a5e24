package delivery

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/eventbus/eventbus/pkg/event"
)

func TestModes(t *testing.T) {
	url, requests := recordingSink(t)
	for _, c := range []struct {
		mode              Mode
		events            int
		contentType, body string
	}{
		{"", 1, "application/cloudevents+json; charset=utf-8", eventJSON},
		{Binary, 1, "application/json", `{"b":1.10, "a":"<x>"}`},
		{Batch, 2, "application/cloudevents-batch+json; charset=utf-8", "[" + eventJSON + "," + eventJSON + "]"},
	} {
		m := message()
		m.Events = append(m.Events, m.Events[0])[:c.events]
		mustSend(t, endpointFor(t, Target{URL: url, Mode: c.mode}), m)
		r := await(t, requests)
		if got := r.Header.Get("Content-Type"); got != c.contentType || string(r.body) != c.body {
			t.Errorf("mode %q sent %s: %s", c.mode, got, r.body)
		}
		events := must(event.ReadHTTP(r.Header, r.body, event.MaxSize))
		if subject, _ := events[0].Attribute("subject"); len(events) != c.events || subject.Value != "café 1" {
			t.Errorf("mode %q arrived as %d events with the subject %q", c.mode, len(events), subject.Value)
		}
	}
}

// viaSDK sends an event to a binary sink, and returns the request and what the Go SDK reads in it.
func viaSDK(t *testing.T, encoding HeaderEncoding, members string) (received, event.Event) {
	url, requests := recordingSink(t)
	m := message()
	m.Events[0] = must(event.Parse([]byte(`{"id":"1","source":"/","type":"t",` + members + `}`)))
	mustSend(t, endpointFor(t, Target{URL: url, Mode: Binary, HeaderEncoding: encoding}), m)
	r := await(t, requests)
	read, err := cehttp.NewEventFromHTTPRequest(&http.Request{Header: r.Header, Body: io.NopCloser(bytes.NewReader(r.body))})
	if err != nil {
		t.Fatalf("%s: %v", members, err)
	}
	return r, must(event.FromSDK(*read))
}

func TestDataThatPassesForAnEventGoesInStructuredMode(t *testing.T) {
	const inner = `{"specversion":"1.0","id":"inner","source":"/","type":"t"}`
	for contentType, data := range map[string]string{
		"application/cloudevents+json": inner, " Application/CloudEvents+XML; charset=utf-8": `"<event/>"`,
		"application/cloudevents-batch+json": "[" + inner + "]", "application/cloudevents+avro": `"text"`, "application/cloudevents": `"text"`,
	} {
		r, read := viaSDK(t, "", `"datacontenttype":"`+contentType+`","data":`+data)
		if !slices.Equal(r.Header.Values("Content-Type"), []string{structuredType}) || r.Header.Get("Ce-Id") != "" || read.ID() != "1" ||
			!strings.HasSuffix(string(r.body), `"data":`+data+`}`) {
			t.Errorf("%s arrived as %v, %s", contentType, r.Header, r.body)
		}
	}
}

func TestHeaderEncodingAsTheGoSDKReadsIt(t *testing.T) {
	for _, c := range []struct {
		encoding      HeaderEncoding
		subject, want string
	}{
		{"", "Q1 report", "Q1%20report"}, {PercentEncoding, "é", "%C3%A9"},
		{NoEncoding, "Q1 report", "Q1 report"}, {NoEncoding, "50% café", "50% café"}, {NoEncoding, " Q1", "%20Q1"},
	} {
		_, read := viaSDK(t, c.encoding, `"subject":"`+c.subject+`"`)
		if got, _ := read.Attribute("subject"); got.Value != c.want {
			t.Errorf("with the encoding %q, %q arrived as %q", c.encoding, c.subject, got.Value)
		}
	}
}

func TestRequestLineAndHeaders(t *testing.T) {
	url, requests := recordingSink(t)
	e := endpointFor(t, Target{
		URL: url + "/a%2Fb/é?q=é&x=%20", Method: http.MethodPut,
		Headers:    map[string]string{"X-Team": "growth", "user-agent": "mine"},
		Credential: &Credential{Type: Plain, Identifier: "bus", Secret: "s:3"},
	})
	m := message()
	m.Attempt, m.Hops, m.TraceParent, m.TraceState = 3, 2, "00-aa-bb-01", "a=b"
	mustSend(t, e, m)
	r := await(t, requests)
	if r.Method != http.MethodPut || r.RequestURI != "/a%2Fb/%C3%A9?q=%C3%A9&x=%20" || "http://"+r.Host != url {
		t.Errorf("got %s %s for %s", r.Method, r.RequestURI, r.Host)
	}
	for name, want := range map[string]string{
		"X-Team": "growth", "User-Agent": "mine", AttemptHeader: "3", HopsHeader: "2", "webhook-id": "msg_1",
		"traceparent": "00-aa-bb-01", "tracestate": "a=b", "webhook-signature": "",
	} {
		if got := strings.Join(r.Header.Values(name), "|"); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if user, password, _ := r.BasicAuth(); user != "bus" || password != "s:3" {
		t.Errorf("authorized as %q, %q", user, password)
	}
}

func TestTextCannotAddAHeader(t *testing.T) {
	url, requests := recordingSink(t)
	e := endpointFor(t, Target{URL: url})
	const twoLines = "a\r\nX-Extra: 1"
	m := message()
	m.TraceParent, m.TraceState = twoLines, twoLines
	mustSend(t, e, m)
	if r := await(t, requests); r.Header.Get("X-Extra")+r.Header.Get("Traceparent") != "" {
		t.Errorf("got %v", r.Header)
	}
	m.ID = twoLines
	if result := e.Send(t.Context(), m); result.Err == nil {
		t.Error("an ID with a line break was sent")
	}
}

func TestBadTargetsAndMessagesAreRefused(t *testing.T) {
	const url = "http://127.0.0.1:1/"
	s := localSender(t, Config{})
	for _, target := range []Target{
		{URL: "/relative"}, {URL: url, Method: "HEAD"}, {URL: url, Mode: "fancy"}, {URL: url, HeaderEncoding: "raw"},
		{URL: url, Headers: map[string]string{"A": "b\nc"}}, {URL: url, Headers: map[string]string{AttemptHeader: "1"}},
		{URL: url, Headers: map[string]string{HopsHeader: "0"}}, {URL: url, SigningSecrets: []string{"whsec_!"}},
		{URL: url, Credential: &Credential{Type: AccessToken}},
	} {
		if _, err := s.Endpoint(target, nil); err == nil {
			t.Errorf("%+v was accepted", target)
		}
	}
	if result := must(s.Endpoint(Target{URL: url}, nil)).Send(t.Context(), Message{}); result.Err == nil ||
		!strings.Contains(result.Err.Error(), "one event") {
		t.Errorf("a message without events gave %+v", result)
	}
}

func TestSignaturesDuringRotation(t *testing.T) {
	secret := func(c string) string { return "whsec_" + strings.Repeat(c, 32) }
	url, requests := recordingSink(t)
	for _, mode := range []Mode{Structured, Binary, Batch} {
		mustSend(t, endpointFor(t, Target{URL: url, Mode: mode, SigningSecrets: []string{secret("a"), secret("b")}}), message())
		r := await(t, requests)
		for _, each := range []string{secret("a"), secret("b")} {
			if err := must(standardwebhooks.NewWebhook(each)).Verify(r.body, r.Header); err != nil {
				t.Errorf("%s: %v", mode, err)
			}
		}
		if err := Verify([]string{secret("c"), secret("b")}, r.Header, r.body); err != nil {
			t.Error(err)
		}
		if Verify([]string{secret("c")}, r.Header, r.body) == nil || Verify(nil, r.Header, r.body) == nil ||
			Verify([]string{secret("a")}, r.Header, append(r.body, ' ')) == nil {
			t.Error("a wrong secret or a changed body passed")
		}
	}
}

func TestPrivateAuthorityAndClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RemoteAddr)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	endpoint := func(config Config) *Endpoint {
		return must(localSender(t, config).Endpoint(Target{URL: server.URL}, nil))
	}

	for name, config := range map[string]Config{"authority": {Certificates: server.TLS.Certificates}, "certificate": {RootCAs: roots}} {
		if result := endpoint(config).Send(t.Context(), message()); result.Err == nil {
			t.Errorf("without the %s: %+v", name, result)
		}
	}
	e := endpoint(Config{RootCAs: roots, Certificates: server.TLS.Certificates})
	if first, second := mustSend(t, e, message()), mustSend(t, e, message()); first.Excerpt != second.Excerpt {
		t.Errorf("the connection was not kept: %s, then %s", first.Excerpt, second.Excerpt)
	}
	server.CloseClientConnections()
	mustSend(t, e, message())
}
