package source

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

func compile(t testing.TB, object string) *Source {
	t.Helper()
	s, err := parseAndCompile(object)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func parseAndCompile(object string) (*Source, error) {
	settings, err := Parse("in", object)
	if err != nil {
		return nil, err
	}
	return Compile("in", settings)
}

// headersOf takes names and values in turn.
func headersOf(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return header
}

// causeOf returns "" for a request that passes.
func causeOf(s *Source, header http.Header, body string, now time.Time) resource.RefusalCause {
	claim, err := s.Admit(header, now)
	if err == nil {
		err = claim.Verify([]byte(body))
	}
	if unverified, ok := errors.AsType[*Unverified](err); ok {
		return unverified.Cause
	}
	return ""
}

const (
	standardSecret    = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	standardBody      = `{"test": 2432232314}`
	standardID        = "msg_p5jXN8AQM9LWM0D4loKWxJek"
	standardSignature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="

	stripeBody      = `{"id":"evt_1","object":"event","created":1767225600,"type":"invoice.paid","data":{"object":{"id":"in_1"}}}`
	stripeSignature = "v1=d451e633752b4e91929d43453e0be2f5129be5b439540d9f395d659bea8d5f2d"

	// This is the second case of RFC 2202 and of RFC 4231.
	rfcKey, rfcBody = "Jefe", "what do ya want for nothing?"
)

// No signature here was made by this package.
var vectors = []struct {
	origin, settings, secret, body string
	headers                        []string
	signedAt                       int64
	plain                          bool // The proof does not cover the body.
}{
	{origin: "GitHub's documentation", settings: `"kind": "github"`, secret: "It's a Secret to Everybody", body: "Hello, World!",
		headers: []string{"X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}},
	{origin: "Slack's documentation", settings: `"kind": "slack"`, secret: "8f742231b10e8888abcd99yyyzzz85a5", signedAt: 1531420618,
		body: "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA" +
			"&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554" +
			"%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
		headers: []string{"X-Slack-Signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503", "X-Slack-Request-Timestamp", "1531420618"}},
	{origin: "signed by stripe-go 85", settings: `"kind": "stripe"`, secret: "whsec_c2VjcmV0c2VjcmV0c2VjcmV0", body: stripeBody, signedAt: 1767225605,
		headers: []string{"Stripe-Signature", "t=1767225605," + stripeSignature}},
	{origin: "the same, while Stripe rolls its secret", settings: `"kind": "stripe"`, secret: "whsec_c2VjcmV0c2VjcmV0c2VjcmV0", body: stripeBody, signedAt: 1767225605,
		headers: []string{"Stripe-Signature", "t=1767225605,v1=00ff, " + stripeSignature + ",v0=abcd"}},
	{origin: "accepted by shopify-app-python", settings: `"kind": "shopify"`, secret: "shpss_0123456789abcdef", body: `{"id":820982911946154508,"total_price":"19.90"}`,
		headers: []string{"X-Shopify-Hmac-SHA256", "BoTUt86W+L0+E1sABk3xes8xqTPNb3fJGnc3ngE2+uA="}},
	{origin: "Standard Webhooks' libraries", settings: `"kind": "standardwebhooks"`, secret: standardSecret, body: standardBody, signedAt: 1614265330,
		headers: []string{"webhook-signature", "v1a,AAAA v1,AAAA " + standardSignature, "webhook-id", standardID, "webhook-timestamp", "1614265330"}},
	{origin: "the same, as Svix names it", settings: `"kind": "standardwebhooks"`, secret: standardSecret, body: standardBody, signedAt: 1614265330,
		headers: []string{"svix-signature", standardSignature, "svix-id", standardID, "svix-timestamp", "1614265330"}},
	{origin: "the same, from GitLab with a token too", settings: `"kind": "gitlab"`, secret: standardSecret, body: standardBody, signedAt: 1614265330,
		headers: []string{"webhook-signature", standardSignature, "webhook-id", standardID, "webhook-timestamp", "1614265330", "X-Gitlab-Token", "old"}},
	{origin: "GitLab's token", settings: `"kind": "gitlab"`, secret: "a token!", plain: true, headers: []string{"X-Gitlab-Token", "a token!"}},
	{origin: "RFC 2202", settings: `"kind": "generic", "verify": {"hmac": {"header": "x-sig", "algorithm": "sha1", "prefix": "sha1="}}`, secret: rfcKey, body: rfcBody,
		headers: []string{"X-Sig", "sha1=EFFCDF6AE5EB2FA2D27416D5F184DF9C259A7C79"}},
	{origin: "RFC 4231", settings: `"kind": "generic", "verify": {"hmac": {"header": "x-sig", "encoding": "base64"}}`, secret: rfcKey, body: rfcBody,
		headers: []string{"X-Sig", "W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM="}},
	{origin: "RFC 4231, SHA-512", settings: `"kind": "generic", "verify": {"hmac": {"header": "x-sig", "algorithm": "sha512"}}`, secret: rfcKey, body: rfcBody,
		headers: []string{"X-Sig", "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea2505549758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737"}},
	{origin: "RFC 7617", settings: `"kind": "generic", "verify": "basic"`, secret: "Aladdin:open sesame", plain: true,
		headers: []string{"Authorization", "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="}},
	{origin: "a bearer token", settings: `"kind": "generic", "verify": "bearer"`, secret: "abc", plain: true, headers: []string{"Authorization", "bearer  abc"}},
	{origin: "a header", settings: `"kind": "generic", "verify": {"header": "x-api-key"}`, secret: "abc", plain: true, headers: []string{"X-Api-Key", "abc"}},
}

// otherSecret returns one that the settings accept, and that no vector uses.
func otherSecret(settings string) string {
	if strings.Contains(settings, "basic") {
		return "Aladdin:other"
	}
	return "whsec_b3RoZXIgb3RoZXIgb3RoZXIgb3RoZXI="
}

func TestVectors(t *testing.T) {
	for _, v := range vectors {
		t.Run(v.origin, func(t *testing.T) {
			other := otherSecret(v.settings)
			with := func(secrets string) *Source { return compile(t, `{`+v.settings+`, "secrets": [`+secrets+`]}`) }
			s, header, then := with(`"`+v.secret+`"`), headersOf(v.headers...), time.Unix(v.signedAt, 0)
			want := func(what string, got, want resource.RefusalCause) {
				t.Helper()
				if got != want {
					t.Errorf("%s: the cause is %q, want %q", what, got, want)
				}
			}
			want("as it is", causeOf(s, header, v.body, then), "")
			want("again", causeOf(s, header, v.body, then), "")
			want("in a rotation", causeOf(with(`"`+other+`", "`+v.secret+`"`), header, v.body, then), "")
			want("another secret", causeOf(with(`"`+other+`"`), header, v.body, then), resource.RefusedSignature)
			want("a masked secret", causeOf(with(`"********"`), header, v.body, then), resource.RefusedSignature)
			want("no headers", causeOf(s, nil, v.body, then), resource.RefusedSignature)
			if !v.plain {
				want("another body", causeOf(s, header, v.body+"\n", then), resource.RefusedSignature)
			}
			for _, proof := range []string{"", v.headers[1][:len(v.headers[1])/4], "********"} {
				cut := header.Clone()
				cut.Set(v.headers[0], proof)
				want("the proof "+proof, causeOf(s, cut, v.body, then), resource.RefusedSignature)
			}
			if v.signedAt == 0 {
				return
			}
			for _, sign := range []time.Duration{-1, 1} {
				want("at the limit", causeOf(s, header, v.body, then.Add(sign*tolerance)), "")
				want("past the limit", causeOf(s, header, v.body, then.Add(sign*(tolerance+time.Second))), resource.RefusedTimestamp)
			}
			for name, values := range header {
				header[name][0] = strings.Replace(values[0], fmt.Sprint(v.signedAt), fmt.Sprint(v.signedAt+1), 1)
			}
			want("a time that was moved", causeOf(s, header, v.body, then), resource.RefusedSignature)
		})
	}
}

func FuzzVerify(f *testing.F) {
	var sources []*Source
	for _, v := range vectors {
		sources = append(sources, compile(f, `{`+v.settings+`, "secrets": ["`+otherSecret(v.settings)+`"]}`))
		f.Add(v.headers[1], fmt.Sprint(v.signedAt), v.body)
	}
	f.Fuzz(func(t *testing.T, proof, signedAt, body string) {
		for i, s := range sources {
			header := headersOf(vectors[i].headers[0], proof, "webhook-timestamp", signedAt, "X-Slack-Request-Timestamp", signedAt)
			if causeOf(s, header, body, time.Unix(vectors[i].signedAt, 0)) == "" {
				t.Errorf("%s passes without the secret", vectors[i].origin)
			}
		}
	})
}
