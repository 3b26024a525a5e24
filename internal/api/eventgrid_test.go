package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

const (
	version     = "?api-version=2024-06-01"
	gridPublish = "/topics/default:publish"
	gridW       = "/topics/default/eventsubscriptions/w"
)

type lockedEvent struct {
	BrokerProperties struct {
		LockToken     string
		DeliveryCount int
	}
	Event json.RawMessage
}

func lock(b *apptest.Bus, path string) []lockedEvent {
	return apptest.Decode[struct{ Value []lockedEvent }](b.Do("POST", path, "").Want(200)).Value
}

// lockOne waits for an event and returns its token. It ends the test unless it is that delivery of the event with that id.
func lockOne(t *testing.T, b *apptest.Bus, subscription, event string, count int) string {
	t.Helper()
	got := lock(b, subscription+":receive"+version)
	if len(got) != 1 || got[0].BrokerProperties.DeliveryCount != count || !strings.Contains(string(got[0].Event), `"id":"`+event+`"`) {
		t.Fatalf("got %+v, want delivery %d of %s", got, count, event)
	}
	return got[0].BrokerProperties.LockToken
}

func lockTokens(tokens ...string) string {
	return `{"lockTokens": ["` + strings.Join(tokens, `", "`) + `"]}`
}

func settleLocks(b *apptest.Bus, path string, tokens ...string) apptest.Response {
	return b.Do("POST", path, lockTokens(tokens...))
}

// wantGridError checks that a refusal is in Azure's form.
func wantGridError(t *testing.T, header http.Header, body, code string) {
	t.Helper()
	var got struct {
		Error struct{ Code, Message string }
	}
	err := json.Unmarshal([]byte(body), &got)
	if err != nil || got.Error.Code != code || got.Error.Message == "" || header.Get("x-ms-error-code") != code || header.Get("Content-Type") != "application/json" {
		t.Errorf("got %s with %v, want the code %s", body, header, code)
	}
}

func TestEventGridInBothVersions(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/buses/eu.shop-1", "").Want(201)
	b.Subscribe("name: paid.v2-a\nbus: eu.shop-1\nprotocol: PULL\ndelivery: {retry: {backoff: 1h, maxbackoff: 1h}}")
	const s, data = "/topics/eu.shop-1/eventsubscriptions/paid.v2-a", `{"b": 1.50,  "a": "<\u0041>"}`
	for id, colon := range map[string]string{"2024-06-01": ":", "2023-11-01": "%3A"} {
		query := "?api-version=" + id
		b.Do("POST", s+colon+"receive"+query+"&maxWaitTime=0", "").Want(200, `{"value":[]}`)
		event := `{"specversion": "1.0", "id": "` + id + `", "source": "/shop", "type": "t", "data": ` + data + `}`
		if r := b.Do("POST", "/topics/eu.shop-1"+colon+"publish"+query, event).Want(200); r.Body != "{}\n" {
			t.Errorf("got %s", r.Body)
		}
		got := lock(b, s+colon+"receive"+query+"&maxEvents=1000&maxWaitTime=120")
		if len(got) != 1 || !strings.Contains(string(got[0].Event), data) {
			t.Fatalf("got %+v, want the data's own bytes", got)
		}
		first := got[0].BrokerProperties.LockToken
		succeeded := `{"succeededLockTokens":["` + first + `"],"failedLockTokens":[]}`
		settleLocks(b, s+colon+"renewLock"+query, first).Want(200, succeeded)
		settleLocks(b, s+colon+"release"+query, first).Want(200, succeeded)
		second := lockOne(t, b, s, id, 2) // The backoff does not apply.
		settleLocks(b, s+colon+"acknowledge"+query, first, "junk", second).Want(200, `"succeededLockTokens":["`+second+`"]`,
			`{"lockToken":"`+first+`","error":{"code":"TokenLost"`, `{"lockToken":"junk","error":{"code":"BadToken"`)
		settleLocks(b, s+colon+"reject"+query, second).Want(200, `"succeededLockTokens":[]`, "TokenLost")
	}
	if status := b.Status("paid.v2-a"); status.Delivered != 2 || status.Backlog != 0 {
		t.Errorf("the status is %+v", status)
	}
}

func TestALockIsALease(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Subscribe("name: w\nprotocol: PULL")
	b.Publish(order("1"), order("2"), order("3"))
	settle(b, "w", "ack", message{Receipt: lockOne(t, b, gridW, "1", 1)}, "").Want(200, `"failed":[]`)
	settleLocks(b, gridW+":reject"+version, receiveOne(t, b, "w", "2", 1).Receipt).Want(200, `"failedLockTokens":[]`)
	settleLocks(b, gridW+":release"+version+"&releaseDelayInSeconds=3600", lockOne(t, b, gridW, "3", 1)).Want(200, `"failedLockTokens":[]`)
	apptest.Eventually(t, "the dead letter", func() bool {
		return strings.Contains(b.Do("GET", "/subscriptions/w/deadletters", "").Body, "a worker rejected it")
	})
	b.Do("POST", gridW+":receive"+version+"&maxWaitTime=0", "").Want(200, `{"value":[]}`)
	if status := b.Status("w"); status.Delivered != 1 || status.Pull.Leased != 0 {
		t.Errorf("the status is %+v", status)
	}
}

func TestEventGridPublishingIsIngest(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe("sink: " + sink.URL)
	const trace = "0af7651916cd43dd8448eb211c80319c"
	b.Do("POST", gridPublish+version, "hello", "Content-Type", "text/plain", "ce-specversion", "1.0", "ce-id", "1", "ce-source", "/shop", "ce-type", "t",
		"traceparent", "00-"+trace+"-b7ad6b7169203331-01", delivery.HopsHeader, "2").Want(200)
	if h := sink.Wait("", 1)[0].Header; !strings.Contains(h.Get("traceparent"), trace) || h.Get(delivery.HopsHeader) != "3" {
		t.Errorf("the sink got %v", h)
	}
	b.Do("POST", gridPublish+version, order("2"), delivery.HopsHeader, "99").Want(422, `"code":"UnprocessableEntity"`)
	b.Do("GET", "/metrics", "").Want(200, `eventbus_http_refusals_total{code="422"} 1`)
}

func TestEventGridRefusalsLoseNothing(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Do("PUT", "/buses/shop", "").Want(201)
	b.Subscribe("name: w\nprotocol: PULL")
	b.Subscribe("name: hook\nsink: " + sink.URL)
	b.Publish(order("1"))
	token := lockOne(t, b, gridW, "1", 1)
	tokens, receive := lockTokens(token), gridW+":receive"+version
	codes := map[int]string{400: "BadRequest", 404: "NotFound", 409: "Conflict", 413: "RequestEntityTooLarge"}
	for _, c := range []struct {
		path, body string
		status     int
		says       string
	}{
		{gridPublish, order("2"), 400, "api-version is required"},
		{gridPublish + "?api-version=2018-01-01", order("2"), 400, "use 2024-06-01 or 2023-11-01"},
		{gridPublish + version, "[" + order("2") + `, {"id": "3", "source": "/shop"}]`, 400, `"target":"/1/type"`},
		{gridPublish + version, order(strings.Repeat("x", 1<<20)), 413, "limit"},
		{"/topics/nowhere:publish" + version, order("2"), 404, "there is no bus"},
		{"/topics/:publish" + version, order("2"), 404, "there is no bus"},
		{"/topics/default" + version, order("2"), 404, "there is no route"},
		{gridW + ":receive", "", 400, "api-version is required"},
		{receive + "&maxEvents=0", "", 400, "from 1 to 1000"},
		{receive + "&maxEvents=1001", "", 400, "from 1 to 1000"},
		{receive + "&maxWaitTime=121", "", 400, "from 0 to 120"},
		{receive + "&maxWaitTime=10s", "", 400, "a whole number"},
		{receive + "&maxevents=5", "", 400, "maxEvents"},
		{receive, `{"max": 5}`, 400, "unknown"},
		{gridW + ":acknowledge?api-version=2023-06-01-preview", tokens, 400, "not supported"},
		{gridW + ":acknowledge" + version, "", 400, "lockTokens is required"},
		{gridW + ":acknowledge" + version, `{"lockTokens": "` + token + `"}`, 400, "a list of the lock tokens"},
		{gridW + ":acknowledge" + version, lockTokens(append(make([]string, resource.MaxMessages), token)...), 400, "the limit is 1000"},
		{gridW + ":acknowledge" + version + "&releaseDelayInSeconds=10", tokens, 400, "unknown"},
		{gridW + ":release" + version + "&releaseDelayInSeconds=-1", tokens, 400, "from 0 to 86400"},
		{gridW + ":release" + version + "&releaseDelayInSeconds=86401", tokens, 400, "from 0 to 86400"},
		{gridW + ":ack" + version, tokens, 404, "there is no route"},
		{"/topics/shop/eventsubscriptions/w:acknowledge" + version, tokens, 404, `bus, \"default\", as the topic`},
		{"/topics/shop/eventsubscriptions/w:receive" + version, "", 404, "has no subscription"},
		{"/topics/default/eventsubscriptions/nobody:receive" + version, "", 404, "there is no subscription"},
		{"/topics/default/eventsubscriptions/hook:receive" + version, "", 409, "its protocol must be PULL"},
	} {
		r := b.Do("POST", c.path, c.body).Want(c.status, c.says)
		wantGridError(t, r.Header, r.Body, codes[c.status])
	}
	for _, path := range []string{gridPublish, gridW + ":receive", gridW + "%3arenewLock"} {
		r := b.Do("GET", path+version, "").Want(405)
		if wantGridError(t, r.Header, r.Body, "MethodNotAllowed"); r.Header.Get("Allow") != "POST" {
			t.Errorf("%s allows %q", path, r.Header.Get("Allow"))
		}
	}
	settleLocks(b, gridW+":acknowledge"+version, token).Want(200, `"failedLockTokens":[]`)
	b.Do("POST", receive+"&maxWaitTime=0", "").Want(200, `{"value":[]}`)
}

func TestASharedAccessKeyIsAToken(t *testing.T) {
	t.Parallel()
	b, _ := start(t, withTokens)
	b.Do("POST", "/subscriptions", "name: w\nprotocol: PULL", "Authorization", "Bearer tok-admin").Want(201)
	b.Do("POST", gridPublish+version, order("1"), "Authorization", "SharedAccessKey tok+publish").Want(200)
	b.Do("POST", gridPublish+version+"&access_token=tok%2Bpublish", order("2")).Want(200)
	receive := gridW + ":receive" + version
	r := b.Do("POST", receive, "", "Authorization", "SharedAccessKey tok-both").Want(403, "lacks the scope consume")
	wantGridError(t, r.Header, r.Body, "Forbidden")
	r = b.Do("POST", receive, "", "Authorization", "SharedAccessKey wrong").Want(401)
	wantGridError(t, r.Header, r.Body, "Unauthorized")
	b.Do("POST", receive+"&access_token=tok-admin", "").Want(401)
	b.Do("POST", receive, "", "Authorization", "sharedaccesskey tok-admin").Want(200, `"id":"1"`)
	b.Do("POST", "/events", order("3"), "Authorization", "SharedAccessKey tok-admin").Want(401)
}

func TestEventGridWaitsAreBoundedAndEndWithTheirClient(t *testing.T) {
	t.Parallel()
	b, _ := start(t, func(c *app.Config) { c.MaxConnections = 64 })
	b.Subscribe("name: w\nprotocol: PULL")
	var conns []io.Closer
	for i := range 57 {
		body := strings.Repeat("{}", i%2)
		conns = append(conns, b.Dial(fmt.Sprintf("POST %s:receive%s&maxWaitTime=120 HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", gridW, version, len(body), body)))
	}
	awaitWaiting(t, b, "w", len(conns))
	r := b.Do("POST", gridW+":receive"+version, "").Want(429, "too many workers wait")
	if wantGridError(t, r.Header, r.Body, "TooManyRequests"); r.Header.Get("Retry-After") == "" {
		t.Error("a 429 without Retry-After")
	}
	for _, conn := range conns {
		conn.Close()
	}
	awaitWaiting(t, b, "w", 0)
	b.Publish(order("1"))
	lockOne(t, b, gridW, "1", 1)
}

func TestEventGridHearsThatTheBusIsUnavailable(t *testing.T) {
	s := api.New(api.Config{})
	for why, serve := range map[string]http.HandlerFunc{
		"is starting":    s.ServeHTTP,
		"64 connections": func(w http.ResponseWriter, r *http.Request) { s.RefuseConnection(w, r, 64) },
	} {
		w := httptest.NewRecorder()
		serve(w, httptest.NewRequest(http.MethodPost, "http://localhost"+gridPublish+version, nil))
		wantGridError(t, w.Header(), w.Body.String(), "ServiceUnavailable")
		if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), why) {
			t.Errorf("%s: got %d %s with %v", why, w.Code, w.Body, w.Header())
		}
	}
}
