package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const rotatePath = "/subscriptions/a/signingsecrets/rotate"

// wantSigned publishes an event, and checks that it arrives signed with exactly these secrets.
func wantSigned(t *testing.T, b *apptest.Bus, sink *apptest.Sink, secrets ...string) {
	t.Helper()
	before := len(sink.Got(""))
	b.Publish(order("1"))
	got := sink.Wait("", before+1)[before]
	fails := func(secret string) bool {
		return delivery.Verify([]string{secret}, got.Header, []byte(got.Body)) != nil
	}
	if n := len(strings.Fields(got.Header.Get("Webhook-Signature"))); n != len(secrets) || slices.ContainsFunc(secrets, fails) {
		t.Errorf("the request has %d signatures, and not those of the %d secrets", n, len(secrets))
	}
}

func rotate(b *apptest.Bus, body string) string {
	return apptest.Decode[subscription.Rotation](b.Do("POST", rotatePath, body).Want(200)).Secret
}

func TestRotatingASigningSecret(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe(`{"name": "a", "sink": "` + sink.URL + `"}`)
	first := rotate(b, "")
	wantSigned(t, b, sink, first)

	stale := b.Do("GET", "/subscriptions/a", "").Header.Get("ETag")
	second := rotate(b, "overlap: 7d")
	b.Do("POST", rotatePath, "", "If-Match", stale).Want(412)
	read := b.Do("GET", "/subscriptions/a", "").Want(200, webhook.Fingerprint(first)+`","expires"`, webhook.Fingerprint(second)+`"}`)
	if again := b.Do("PUT", "/subscriptions/a", read.Body).Want(200); again.Body != read.Body || strings.Contains(read.Body+b.Log(), "whsec_") {
		t.Errorf("read %s\nwrote back %s", read.Body, again.Body)
	}
	b.Restart()
	wantSigned(t, b, sink, second, first)

	// The secret that is replaced goes, and the earlier overlap stands.
	third := rotate(b, `{"overlap": "0s"}`)
	wantSigned(t, b, sink, third, first)

	fourth := rotate(b, `{"overlap": "20ms"}`)
	var later apptest.Response
	apptest.Eventually(t, "the overlap to end", func() bool {
		later = b.Do("GET", "/subscriptions/a", "")
		return !strings.Contains(later.Body, webhook.Fingerprint(third))
	})
	wantSigned(t, b, sink, fourth, first)
	if tag := b.Do("PUT", "/subscriptions/a", later.Body).Want(200).Header.Get("ETag"); tag != later.Header.Get("ETag") {
		t.Errorf("writing back what was read made the version %s", tag)
	}
}

func TestRefusedRotations(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("POST", rotatePath, "").Want(404)
	b.Subscribe(`{"name": "a", "protocol": "PULL"}`)
	b.Do("POST", rotatePath, "").Want(409, "PULL")
	for body, want := range map[string]string{
		`{"overlap": 60}`: "unit", `{"overlap": "-1h"}`: "not a duration", `{"overlap": "91d"}`: "90d", `{"overlab": "1h"}`: "did you mean",
	} {
		b.Do("POST", rotatePath, body).Want(400, want)
	}
}

func TestAMaskKeepsTheSecretThatTheReceiverUses(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	secret := func(letter string) string { return "whsec_" + strings.Repeat(letter, 32) }
	body := func(secrets ...string) string {
		return `{"name": "a", "sink": "` + sink.URL + `", "signingsecrets": ["` + strings.Join(secrets, `", "`) + `"]}`
	}
	b.Subscribe(body(secret("A")))
	b.Do("PUT", "/subscriptions/a", body(secret("B"), webhook.Mask)).Want(200)
	b.Do("PUT", "/subscriptions/a", body(secret("C"), webhook.Mask)).Want(200, "drops "+webhook.Fingerprint(secret("A")))
	wantSigned(t, b, sink, secret("C"), secret("B"))
	b.Do("PUT", "/subscriptions/a", body(webhook.Mask, secret("D"))).Want(200, `"rank":1`)
	b.Do("PUT", "/subscriptions/a", body(webhook.Mask, secret("E"))).Want(200)
	wantSigned(t, b, sink, secret("D"), secret("E"))
}

func TestASecretThatComesBackIsWarnedOf(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	file := `{"name": "s", "sink": "` + sink.URL + `", "signingsecrets": ["` + signingSecret + `"`
	b.Subscribe(file + `]}`)
	b.Do("POST", "/subscriptions/s/signingsecrets/rotate", `{"overlap": "0s"}`).Want(200)
	b.Restart()
	b.Do("PUT", "/subscriptions/s", file+`, "********"]}`).Want(200, "had been replaced, and now signs again")
	if again := b.Do("PUT", "/subscriptions/s", file+`, "********"], "description": "d"}`).Want(200).Body; strings.Contains(again, "warnings") {
		t.Errorf("the warning is about one write, and came again: %s", again)
	}
}

func TestFingerprintsAreForAdmins(t *testing.T) {
	t.Parallel()
	b, sink := start(t, withTokens)
	b.Token = "tok-admin"
	b.Subscribe(`{"name": "a", "sink": "` + sink.URL + `", "signingsecrets": ["` + signingSecret + `"]}`)
	older := webhook.Fingerprint("older")
	b.Do("PUT", "/sources/a", `{"kind": "github", "secrets": ["newer", "older"]}`).Want(201)
	b.Do("PUT", "/sources/a", `{"kind": "github", "secrets": ["`+older+`"]}`).Want(200, `"fingerprints":["`+older+`"]`)
	b.Do("PUT", "/sources/a", `{"kind": "github", "secrets": ["`+webhook.Fingerprint("newer")+`"]}`).Want(400, "no stored secret has the fingerprint")
	for _, path := range []string{"/subscriptions", "/subscriptions/a", "/sources", "/sources/a"} {
		for token, shown := range map[string]bool{"tok-admin": true, "tok-read": false} {
			b.Token = token
			if body := b.Do("GET", path, "").Want(200).Body; strings.Contains(body, "sha256:") != shown {
				t.Errorf("%s shows %s %s", path, token, body)
			}
		}
	}
}
