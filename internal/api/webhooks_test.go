package api_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/bus/intake"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	githubSource = `{"kind": "github", "secrets": ["hush"]}`
	starPayload  = `{"action":"created","repository":{"url":"https://api.github.com/repos/acme/shop"}}`
)

func hexHMAC(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func postAsGitHub(b *apptest.Bus, secret, kind, id, body string, headers ...string) apptest.Response {
	return b.Do("POST", "/sources/repo/events", body, append([]string{
		"Authorization", "", "X-GitHub-Event", kind, "X-GitHub-Delivery", id, "X-Hub-Signature-256", "sha256=" + hexHMAC(secret, body)}, headers...)...)
}

func postAsSlack(b *apptest.Bus, signedAt time.Time, body string, headers ...string) apptest.Response {
	at := fmt.Sprint(signedAt.Unix())
	return b.Do("POST", "/sources/chat/events", body, append(headers, "X-Slack-Request-Timestamp", at, "X-Slack-Signature", "v0="+hexHMAC("hush", "v0:"+at+":"+body))...)
}

func sourceStatus(b *apptest.Bus, name string) resource.SourceStatus {
	return apptest.Decode[resource.SourceStatus](b.Do("GET", "/sources/"+name+"/status", "").Want(200))
}

func storedEvents(b *apptest.Bus) []resource.StoredEvent {
	return apptest.Decode[[]resource.StoredEvent](b.Do("GET", "/buses/default/events", "").Want(200))
}

func TestASignatureAdmitsWhereATokenOrAHostNameWouldBeNeeded(t *testing.T) {
	t.Parallel()
	for _, option := range []func(*app.Config){withTokens, func(*app.Config) {}} {
		b, sink := start(t, option)
		b.Token = "tok-admin"
		b.Do("PUT", "/sources/repo", githubSource).Want(201, `"path":"/sources/repo/events"`)
		b.Subscribe(strings.Replace(readFile(t, "../../examples/subscriptions/prefix.json"), "http://127.0.0.1:9090", sink.URL, 1))
		// A token is no signature.
		b.Do("POST", "/sources/repo/events", starPayload).Want(401, "X-Hub-Signature-256")
		postAsGitHub(b, "hush", "star", "d1", starPayload, "Host", "hooks.example.com").Want(200, `"id":"d1"`)
		if got := sink.Wait("/prefix", 1)[0].Body; !strings.Contains(got, starPayload) {
			t.Errorf("the sink got %s", got)
		}
	}
}

func TestSlack(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/sources/chat", `{"kind": "slack", "secrets": ["hush"]}`).Want(201)
	const verification, form = `{"type": "url_verification", "challenge": "<3eZb>"}`, "application/x-www-form-urlencoded"
	if r := postAsSlack(b, time.Now(), verification).Want(200); r.Body != "<3eZb>" || !strings.HasPrefix(r.Header.Get("Content-Type"), "text/plain") {
		t.Errorf("the challenge was answered with %s: %s", r.Header.Get("Content-Type"), r.Body)
	}
	for _, r := range []apptest.Response{
		b.Do("POST", "/sources/chat/events", verification).Want(401),
		postAsSlack(b, time.Now().Add(-6*time.Minute), verification).Want(401),
		postAsSlack(b, time.Now(), "ssl_check=1&token=t", "Content-Type", form).Want(200),
		postAsSlack(b, time.Now(), "command=%2Fdeploy", "Content-Type", form).Want(200),
	} {
		if r.Body != "" {
			t.Errorf("Slack would show %q", r.Body)
		}
	}
	if events := storedEvents(b); len(events) != 1 || events[0].Event.Type() != "com.slack.command" {
		t.Errorf("stored: %v", events)
	}
	if status := sourceStatus(b, "chat"); status.Accepted != 1 || status.Refused != 2 || status.Refusals[0].Cause != resource.RefusedTimestamp {
		t.Errorf("%+v", status)
	}
}

func TestASourceThatVerifiesNothingStillKeepsWebPagesOut(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/sources/open", `{"kind": "generic", "verify": "none", "attributes": {"type": "t"}}`).Want(201, "anyone who can reach")
	b.Do("POST", "/sources/open/events", "{}", "Origin", "https://other.test").Want(403)
	b.Do("POST", "/sources/open/events", "{}").Want(200)
	b.Do("POST", "/sources/open/events", "{}", "Eventbus-Hops", "8").Want(422, "hops")
}

func TestBasicIsAskedFor(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/sources/alerts", "kind: generic\nverify: basic\nsecrets: ['am:hush']\nsplit: $.data.alerts\nattributes: {type: alert.<$.data.status>}").Want(201)
	const alerts = `{"alerts": [{"status": "firing"}, {"status": "resolved"}]}`
	if got := b.Do("POST", "/sources/alerts/events", alerts).Want(401).Header.Get("WWW-Authenticate"); got != `Basic realm="alerts"` {
		t.Errorf("the challenge is %s", got)
	}
	b.Do("POST", "/sources/alerts/events", alerts, "Authorization", "Basic YW06aHVzaA==").Want(200, `"accepted":2`)
	b.Do("GET", "/buses/default/events", "").Want(200, "alert.firing", "alert.resolved")
}

func TestTheSignatureCoversACompressedBodyAsItWasSent(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/sources/repo", githubSource).Want(201)
	postAsGitHub(b, "hush", "star", "1", gzipped(starPayload), "Content-Encoding", "gzip").Want(200)
	bomb := gzipped(strings.Repeat(" ", intake.MaxBody+1))
	postAsGitHub(b, "other", "star", "2", bomb, "Content-Encoding", "gzip").Want(401)
	postAsGitHub(b, "hush", "star", "3", bomb, "Content-Encoding", "gzip").Want(413)
	if events := storedEvents(b); len(events) != 1 || events[0].Event.Data().Bytes != starPayload {
		t.Errorf("stored: %v", events)
	}
}

func TestASignedBodyThatDoesNotDecompressIsKeptAsItWasSent(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/sources/repo", githubSource).Want(201)
	for _, body := range []string{starPayload, gzipped(starPayload)[:30]} {
		postAsGitHub(b, "hush", "star", "1", body, "Content-Encoding", "gzip").Want(200)
		if !slices.ContainsFunc(storedEvents(b), func(e resource.StoredEvent) bool { return e.Event.Data().Bytes == body }) {
			t.Errorf("%q is not stored", body)
		}
	}
}

func TestAFloodOfOneCauseLeavesTheOtherRefusalsListed(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/buses/default", `{"dedupwindow": "1m"}`).Want(200)
	b.Do("PUT", "/sources/repo", githubSource).Want(201)
	postAsGitHub(b, "hush", "push", "big", `"`+strings.Repeat("x", 1<<20)+`"`).Want(413)
	for i := range 30 {
		postAsGitHub(b, "wrong", "star", fmt.Sprint(i), starPayload).Want(401, "fits none")
	}
	postAsGitHub(b, "hush", "star", "d", starPayload).Want(200, `"duplicate":false`)
	postAsGitHub(b, "hush", "star", "d", starPayload).Want(200, `"duplicate":true`)

	status := sourceStatus(b, "repo")
	if status.Accepted != 1 || status.Duplicates != 1 || status.Refused != 31 || status.Causes[resource.RefusedSignature] != 30 || len(status.Refusals) != 11 {
		t.Fatalf("%+v", status)
	}
	if first, last := status.Refusals[0], status.Refusals[10]; first.Delivery != "29" || first.Status != 401 || first.Address != "127.0.0.1" ||
		last.Delivery != "big" || last.Cause != resource.RefusedTooLarge {
		t.Errorf("from %+v to %+v", first, last)
	}
	b.Do("GET", "/metrics", "").Want(200,
		`eventbus_source_refusals_total{cause="signature",source="repo"} 30`, `eventbus_source_events_total{outcome="accepted",source="repo"} 1`)
	if len(storedEvents(b)) != 1 || strings.Contains(fmt.Sprint(status)+b.Log(), "hush") {
		t.Error("a refused event is stored, or the secret is shown")
	}
}

// stall sends the headers of a request to the source "repo", and none of its body.
func stall(b *apptest.Bus, signature string, length int) net.Conn {
	return b.Dial(fmt.Sprintf("POST /sources/repo/events HTTP/1.1\r\nHost: a\r\nX-Hub-Signature-256: %s\r\nContent-Length: %d\r\n\r\n", signature, length))
}

func TestSlowAndHugeBodiesShutNobodyOut(t *testing.T) {
	t.Parallel()
	b, _ := start(t, func(c *app.Config) { c.MaxConnections = 60 })
	b.Do("PUT", "/sources/repo", githubSource).Want(201)
	b.Do("PUT", "/sources/other", `{"kind": "generic", "verify": "none"}`).Want(201)
	// These are answered without their bodies.
	if huge, unsigned := statusOn(t, stall(b, "sha256=00", 1<<30)), statusOn(t, stall(b, "", 100)); huge != 413 || unsigned != 401 {
		t.Errorf("a huge body got %d, and an unsigned one %d", huge, unsigned)
	}

	// A source may hold a third of the connections with bodies on their way, and a few more make it crowded.
	var stalled []net.Conn
	for range 25 {
		stalled = append(stalled, stall(b, "sha256=00", 100))
	}
	apptest.Eventually(t, "the first to be cut short", func() bool { return sourceStatus(b, "repo").Causes[resource.RefusedTimeout] > 0 })
	large := `"` + strings.Repeat("x", 100<<10) + `"`
	postAsGitHub(b, "hush", "star", "small", starPayload).Want(200)
	wantRetry(t, postAsGitHub(b, "hush", "star", "large", large).Want(429, "no room for this one"))
	b.Do("POST", "/sources/other/events", large).Want(200)
	b.Do("POST", "/events", order("1")).Want(202)

	for _, conn := range stalled {
		if status := statusOn(t, conn); status != 408 {
			t.Errorf("a stalled body got %d", status)
		}
	}
	postAsGitHub(b, "hush", "star", "large", large).Want(200)
	apptest.Eventually(t, "the memory to be given back", func() bool {
		return strings.Contains(b.Do("GET", "/metrics", "").Body, "\neventbus_http_body_bytes 0\n")
	})
	if events := storedEvents(b); len(events) != 4 {
		t.Errorf("%d events are stored", len(events))
	}
}

func TestABodyCountsForTheMemoryThatItTakes(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/sources/repo", githubSource).Want(201)
	// Each of these needs a buffer of 1 MiB, and a source may hold 32 MiB.
	for range 34 {
		defer stall(b, "sha256=00", 512<<10+1).Close()
	}
	apptest.Eventually(t, "the source to be crowded", func() bool { return sourceStatus(b, "repo").Causes[resource.RefusedOverloaded] > 0 })
}
