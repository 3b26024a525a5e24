package source

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/event"
)

var received = time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

func ofKind(kind string, more string) string {
	if kind == "generic" {
		return `{"kind": "generic", "verify": "none"` + more + `}`
	}
	return `{"kind": "` + kind + `", "secrets": ["********"]` + more + `}`
}

// summary leaves out what an event has by default.
func summary(ev event.Event) string {
	var parts []string
	for a := range ev.Attributes() {
		switch part := a.Name + "=" + a.Value; part {
		case "specversion=1.0", "id=made", "source=/sources/in", "time=2027-01-02T03:04:05Z", "datacontenttype=application/json":
		default:
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, " ")
}

const (
	alerts   = `{"receiver": "ops", "alerts": [{"status": "firing", "fingerprint": "a1"}, {"status": "resolved", "fingerprint": "b2"}]}`
	starBody = `{"action": "created", "starred_at": "2026-05-01T10:00:00Z", "repository": {"url": "https://api.github.com/repos/acme/shop"}}`
	star     = "source=https://api.github.com/repos/acme/shop type=com.github.star.created time=2026-05-01T10:00:00Z"
)

var conversions = []struct {
	name, kind, more string
	headers          []string
	body             string
	// want has a line for each event. data is that of the first, if it is not the body.
	want, data, fallback string
}{
	{name: "a star", kind: "github", headers: []string{"X-GitHub-Event", "star", "X-GitHub-Delivery", "d1"}, body: starBody + "\n", want: "id=d1 " + star},
	{name: "a star as a form", kind: "github", headers: []string{"X-GitHub-Event", "star", "Content-Type", formType},
		body: "payload=" + url.QueryEscape(starBody), want: star, data: starBody},
	{name: "a star with a byte-order mark", kind: "github", headers: []string{"X-GitHub-Event", "star"}, body: "\uFEFF" + starBody, want: star, data: starBody},
	{name: "a ping", kind: "github", headers: []string{"X-GitHub-Event", "ping"}, body: `{"zen": "x"}`, want: "type=com.github.ping"},
	{name: "a kind of the future", kind: "github", headers: []string{"X-GitHub-Event", "teleport"}, body: `{"action": "began", "repository": {"url": "/r"}}`,
		want: "source=/r type=com.github.teleport.began"},
	{name: "a new branch", kind: "github", headers: []string{"X-GitHub-Event", "create"}, body: `{"ref": "main", "ref_type": "branch"}`,
		want: "type=com.github.create.branch subject=main"},
	{name: "values of other kinds", kind: "github", headers: []string{"X-GitHub-Event", "issues"},
		body: `{"action": {}, "issue": {"number": [], "updated_at": "yesterday"}, "repository": {"url": "http://[bad"}}`, want: "type=com.github.issues"},
	{name: "a control character", kind: "github", headers: []string{"X-GitHub-Event", "label"}, body: `{"action": "a\nb", "label": {"name": "\u001b[2J"}}`, want: "type=com.github.label"},
	{name: "text", kind: "github", body: "Hello, World!", want: "type=com.github.unknown datacontenttype=text/plain"},
	{name: "no body", kind: "github", headers: []string{"X-GitHub-Event", "push", "Content-Type", jsonType}, want: "type=com.github.push"},
	{name: "broken JSON", kind: "stripe", headers: []string{"Content-Type", jsonType}, body: `{"type": "a", `, want: "type=com.stripe.unknown datacontenttype=text/plain"},
	{name: "deep JSON", kind: "generic", body: strings.Repeat("[", 300) + strings.Repeat("]", 300), want: "type=webhook datacontenttype=text/plain"},
	{name: "XML", kind: "shopify", headers: []string{"Content-Type", "application/xml", "X-Shopify-Topic", "orders/create"}, body: "<order/>",
		want: "type=com.shopify.orders.create datacontenttype=application/xml"},
	{name: "bytes of no known type", kind: "generic", headers: []string{"Content-Type", "what?"}, body: "\xff\x00", want: "type=webhook datacontenttype=text/plain"},
	{name: "JSON from curl", kind: "generic", headers: []string{"Content-Type", formType}, body: `{"a": "b&c=d"}`, want: "type=webhook"},
	{name: "a form", kind: "generic", more: `, "attributes": {"type": "sms.<$.data.Status>"}`, headers: []string{"Content-Type", formType + "; charset=UTF-8"},
		body: "Status=sent&To=%2B49+1%3C&tag=a&tag=b&payload=%7B%7D", want: "type=sms.sent", data: `{"Status":"sent","To":"+49 1<","payload":"{}","tag":["a","b"]}`},
	{name: "a form in Latin-1", kind: "generic", headers: []string{"Content-Type", formType}, body: "name=Andr%E9", want: "type=webhook datacontenttype=" + formType},

	{name: "Stripe", kind: "stripe", body: stripeBody, want: "id=evt_1 type=com.stripe.invoice.paid subject=in_1 time=2026-01-01T00:00:00Z"},
	{name: "Shopify", kind: "shopify", body: `{}`, want: "id=w1 type=com.shopify.orders.create subject=a.myshopify.com time=2026-03-29T18:00:27.877041743Z", headers: []string{
		"X-Shopify-Topic", "orders/create", "X-Shopify-Webhook-Id", "w1", "X-Shopify-Shop-Domain", "a.myshopify.com", "X-Shopify-Triggered-At", "2026-03-29T18:00:27.877041743Z"}},
	{name: "Slack's event", kind: "slack", body: `{"type": "event_callback", "event_id": "Ev1", "event_time": 1767225600, "event": {"type": "app_mention"}}`,
		want: "id=Ev1 type=com.slack.app_mention time=2026-01-01T00:00:00Z"},
	{name: "Slack's command", kind: "slack", headers: []string{"Content-Type", formType}, body: "command=%2Fdeploy&trigger_id=t1",
		want: "id=t1 type=com.slack.command subject=/deploy", data: `{"command":"/deploy","trigger_id":"t1"}`},
	{name: "Slack's button", kind: "slack", headers: []string{"Content-Type", formType}, body: "payload=%7B%22type%22%3A%22block_actions%22%7D",
		want: "type=com.slack.block_actions", data: `{"type":"block_actions"}`},
	{name: "Standard Webhooks", kind: "standardwebhooks", headers: []string{"svix-id", "m1"}, body: `{"type": "user.created", "timestamp": 1767225600123}`,
		want: "id=m1 type=user.created time=2026-01-01T00:00:00.123Z"},
	{name: "GitLab's push", kind: "gitlab", headers: []string{"Idempotency-Key", "k1"}, want: "id=k1 source=https://git.test/a type=com.gitlab.push subject=da15",
		body: `{"object_kind": "push", "checkout_sha": "da15", "repository": {"homepage": "https://git.test/a"}}`},
	{name: "GitLab's comment", kind: "gitlab", want: "source=https://git.test/a/1 type=com.gitlab.note.merge_request subject=12 time=2015-05-17T18:21:36Z",
		body: `{"object_kind": "note", "object_attributes": {"id": 12, "noteable_type": "MergeRequest", "created_at": "2015-05-17 18:21:36 UTC", "url": "https://git.test/a/1#note_12"}}`},
	{name: "GitLab's job", kind: "gitlab", body: `{"object_kind": "build", "build_status": "failed", "build_id": 7}`, want: "type=com.gitlab.job.failed subject=7"},
	{name: "GitLab's release", kind: "gitlab", body: `{"object_kind": "release", "project": {"web_url": "/p"}}`, want: "source=/p type=com.gitlab.release"},

	{name: "a split", kind: "generic", body: alerts, headers: []string{"X-Request-Id", "r"}, data: `{"status": "firing", "fingerprint": "a1"}`,
		more: `, "split": "$.data.alerts", "attributes": {"type": "alert.<$.data.status>", "id": "<$.headers.x-request-id>", "team": "<$.body.receiver>"}`,
		want: "id=r-0 type=alert.firing team=ops\nid=r-1 type=alert.resolved team=ops"},
	{name: "a split with ids of its own", kind: "generic", more: `, "split": "$.data.alerts[*]", "attributes": {"id": "<$.data.fingerprint>"}`, body: alerts,
		want: "id=a1 type=webhook\nid=b2 type=webhook", data: `{"status": "firing", "fingerprint": "a1"}`},
	{name: "a split of the body", kind: "generic", more: `, "split": "$.data"`, body: ` [1e3, null]`, want: "id=made-0 type=webhook\nid=made-1 type=webhook", data: "1e3"},
	{name: "a split of nothing", kind: "generic", more: `, "split": "$.data.alerts"`, body: `{"alerts": []}`},
	{name: "a split without its array", kind: "generic", more: `, "split": "$.data.alerts"`, body: `{"alerts": 1}`, want: "type=webhook", fallback: "no array at $.data.alerts"},
	{name: "a split of broken JSON", kind: "generic", more: `, "split": "$.data"`, body: `[1, 2, {`, want: "type=webhook datacontenttype=text/plain", fallback: "no array"},
	{name: "a preset's attribute replaced", kind: "github", more: `, "attributes": {"source": "/gh", "subject": "\\<<$.data.action>>"}`, headers: []string{"X-GitHub-Event", "star"},
		body: `{"action": "x"}`, want: "source=/gh type=com.github.star.x subject=<x>"},
	{name: "a missing value", kind: "stripe", more: `, "attributes": {"type": "<$.data.kind>"}`, body: `{"type": "a"}`, want: "type=com.stripe.a", fallback: "attributes.type: there is no text"},
	{name: "a bad value", kind: "generic", more: `, "attributes": {"time": "<$.data.t>"}`, body: `{"t": "soon"}`, want: "type=webhook", fallback: `attributes.time: attribute "time" is "soon"`},
	{name: "a time to deliver at", kind: "generic", more: `, "attributes": {"deliverat": "<$.data.t>"}`, body: `{"t": "2027-01-03t00:00:00z"}`,
		want: "type=webhook deliverat=2027-01-03t00:00:00z"},
	{name: "a bad time to deliver at", kind: "generic", more: `, "attributes": {"deliverat": "<$.data.t>"}`, body: `{"t": "soon"}`,
		want: "type=webhook", fallback: "attributes.deliverat: "},
	{name: "a long value", kind: "generic", more: `, "attributes": {"note": "<$.data.t>"}`, body: `{"t": "` + strings.Repeat("x", maxValue+1) + `"}`, want: "type=webhook", fallback: "2048 bytes"},
	{name: "keys that gjson would read as syntax", kind: "generic", more: `, "attributes": {"type": "<$.data['a.b'][1]>-<$.data.#>-<$.data.@this>-<$.data.*>-<$.data.n>"}`,
		body: `{"a": {"b": [0, 0]}, "a.b": [0, true], "#": "h", "@this": "t", "*": "s", "n": 12345678901234567890.10}`, want: "type=true-h-t-s-12345678901234567890.10"},
}

func TestConversions(t *testing.T) {
	for _, c := range conversions {
		t.Run(c.name, func(t *testing.T) {
			result, err := compile(t, ofKind(c.kind, c.more)).Convert(Request{Header: headersOf(c.headers...), Body: c.body, Time: received, ID: "made"})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, ev := range result.Events {
				got = append(got, summary(ev))
			}
			if strings.Join(got, "\n") != c.want {
				t.Fatalf("got %q, want %q", got, c.want)
			}
			if want := cmp.Or(c.data, c.body); len(got) > 0 && result.Events[0].Data().Bytes != want {
				t.Errorf("the data is %q, want %q", result.Events[0].Data().Bytes, want)
			}
			if !strings.Contains(result.Fallback, c.fallback) || c.fallback == "" && result.Fallback != "" {
				t.Errorf("the fallback is %q, want %q", result.Fallback, c.fallback)
			}
		})
	}
}

func TestIDsThatAreMadeUpDiffer(t *testing.T) {
	s, seen := compile(t, ofKind("generic", `, "split": "$.data"`)), map[string]bool{}
	for range 2 {
		result, _ := s.Convert(Request{Body: "[1, 1]"})
		for _, ev := range result.Events {
			seen[ev.ID()] = true
		}
	}
	if len(seen) != 4 {
		t.Errorf("the ids are %v", seen)
	}
}

func TestOnlySizeIsRefused(t *testing.T) {
	s := compile(t, ofKind("generic", `, "split": "$.data", "attributes": {"type": "t"}`))
	for body, want := range map[string]string{
		"[" + strings.Repeat("1,", event.MaxBatchEvents) + "1]": "1000 events",
		`["` + strings.Repeat("x", event.MaxSize) + `"]`:        "over the limit",
		strings.Repeat("x", event.MaxSize):                      "over the limit",
	} {
		_, err := s.Convert(Request{Body: body})
		if input, ok := errors.AsType[*event.InputError](err); !ok || !input.TooLarge || !strings.Contains(input.Detail, want) {
			t.Errorf("%.20s: got %v, want %s", body, err, want)
		}
	}
}

func FuzzNoShapeIsRefused(f *testing.F) {
	var sources []*Source
	for _, c := range conversions {
		sources = append(sources, compile(f, ofKind(c.kind, c.more)))
		header := headersOf(c.headers...)
		f.Add(header.Get("Content-Type"), header.Get("X-GitHub-Event"), c.body)
	}
	f.Fuzz(func(t *testing.T, contentType, value, body string) {
		header := headersOf("Content-Type", contentType, "X-GitHub-Event", value, "X-GitHub-Delivery", value, "X-Shopify-Topic", value, "X-Request-Id", value)
		for _, s := range sources {
			result, err := s.Convert(Request{Header: header, Body: body, Time: received})
			if input, ok := errors.AsType[*event.InputError](err); ok && input.TooLarge {
				continue
			}
			if err != nil || len(result.Events) != 1 && s.split == nil && !result.Handshake {
				t.Fatalf("%d events, and the error %v", len(result.Events), err)
			}
		}
	})
}
