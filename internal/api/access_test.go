package api_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

func withTokens(c *app.Config) {
	c.Tokens = []string{"publish:tok+publish", "read:tok-read", "admin:tok-admin", "publish:tok-both", "read:tok-both", "consume:tok-consume"}
}

var samplePath = strings.NewReplacer("{bus}", "default", "{id}", "nobody", "{position}", "1-0", "{name}", "nobody",
	"{token}", "nobody", "{tenant}", "nobody")

func TestEveryRouteWithEveryScope(t *testing.T) {
	t.Parallel()
	b, _ := start(t, withTokens)
	for name, operation := range operations() {
		method, path, _ := strings.Cut(name, " ")
		need, guarded := operation.Extensions["x-scope"].(string)
		if open := operation.Security != nil && len(*operation.Security) == 0; open == guarded {
			t.Errorf("%s must have either a scope or no security", name)
		}
		for token, scopes := range map[string]string{
			"": "", "wrong": "", "admin:tok-admin": "",
			"tok+publish": "any publish", "tok-read": "any read", "tok-both": "any publish read", "tok-consume": "any consume",
			"tok-admin": "any publish read consume admin",
		} {
			b.Token = token
			r := b.Do(method, samplePath.Replace(path), "")
			switch {
			case guarded && scopes == "":
				if r.Want(401).Header.Get("WWW-Authenticate") == "" {
					t.Errorf("%s: a 401 without a challenge", name)
				}
			case guarded && !strings.Contains(scopes, need):
				r.Want(403, need)
			case r.Status == 401 || r.Status == 403 || r.Status >= 500:
				t.Errorf("%s with %q: %d %s", name, token, r.Status, r.Body)
			}
		}
	}
}

func TestTokenInTheQuery(t *testing.T) {
	t.Parallel()
	b, _ := start(t, withTokens)
	for _, query := range []string{"?access_token=tok%2Bpublish", "?a=b&access_token=tok+publish"} {
		if r := b.Do("POST", "/events"+query, order("1")).Want(202); r.Header.Get("Cache-Control") != "private" {
			t.Errorf("Cache-Control is %q", r.Header.Get("Cache-Control"))
		}
		b.Do("OPTIONS", "/buses/default/events"+query, "").Want(200)
	}
	b.Do("POST", "/events?access_token=tok-read", order("1")).Want(403)
	b.Do("GET", "/subscriptions?access_token=tok-admin", "").Want(401)
	// With tokens, neither the host's name nor the origin matters.
	b.Do("GET", "/stats", "", "Authorization", "bearer  tok-read", "Host", "bus.test", "Origin", "https://other.test").Want(200)
}

func TestWebPagesAreKeptOutWithoutTokens(t *testing.T) {
	t.Parallel()
	b, _ := start(t, func(c *app.Config) { c.AllowHosts = []string{"Bus.Test"} })
	for name, operation := range operations() {
		method, path, _ := strings.Cut(name, " ")
		path = samplePath.Replace(path)
		if path != "/healthz" && path != "/readyz" && path != "/sources/nobody/events" {
			b.Do(method, path, "", "Host", "rebound.test:8080", "Origin", "http://rebound.test:8080", "Sec-Fetch-Site", "same-origin").Want(403, "--allow-host")
		}
		if operation.Extensions["x-scope"] == nil {
			continue
		}
		for _, headers := range [][]string{
			{"Origin", "https://other.test"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
			{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		} {
			if r := b.Do(method, path, "", headers...).Want(403, "another origin"); r.Header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s allows another origin", name)
			}
		}
	}
	for _, host := range []string{"localhost.rebound.test", "127.0.0.1.rebound.test", "notlocalhost", "a.bus.test"} {
		b.Do("GET", "/stats", "", "Host", host).Want(403)
	}
	for _, host := range []string{"LOCALHOST:8080", "localhost.", "app.localhost", "[::1]:8080", "bus.test:80"} {
		b.Do("POST", "/events", order("1"), "Host", host, "Origin", "http://"+host).Want(202)
	}
	b.Do("GET", "/stats", "", "Sec-Fetch-Site", "none").Want(200)
	b.Do("GET", "/", "", "Sec-Fetch-Site", "cross-site").Want(200) // a link to the console
	b.Do("GET", "/readyz", "", "Host", "probe.test").Want(200)
}

func TestSecretsStaySecret(t *testing.T) {
	t.Parallel()
	b, sink := start(t, withTokens)
	b.Token = "tok-admin"
	basic := base64.StdEncoding.EncodeToString([]byte("bus:hush-password"))
	secrets := []string{"hush-password", "hush-header", "hush-client", basic, strings.TrimPrefix(signingSecret, "whsec_"), "tok-admin", "tok-read"}
	inURL := []string{"hush-path", "hush-query"}
	sink.Answer(500, "you sent hush-password hush-header "+basic+" to /hush-path?key=hush-query")
	refusing := apptest.NewSink(t)
	refusing.Answer(401, `{"error": "invalid_client", "error_description": "not hush-client"}`)

	var toAdmin, toReader strings.Builder
	common := `"sink": "` + sink.URL + `/hush-path?key=hush-query", "delivery": {"retry": {"attempts": 1}}, "signingsecrets": ["` + signingSecret + `"]`
	plain := `{"name": "plain", ` + common + `, "protocolsettings": {"headers": {"X-Api-Key": "hush-header"}},
		"sinkcredential": {"credentialtype": "PLAIN", "identifier": "bus", "secret": "hush-password"}}`
	toAdmin.WriteString(b.Do("POST", "/subscriptions", plain).Want(201, "********", "hush-path").Body)
	toAdmin.WriteString(b.Do("POST", "/subscriptions", `{"name": "oauth", `+common+`,
		"sinkcredential": {"credentialtype": "CLIENTCREDENTIALS", "identifier": "bus", "secret": "hush-client", "tokenendpoint": "`+refusing.URL+`"}}`).Want(201).Body)
	for _, broken := range []string{
		plain[:len(plain)-3], strings.Replace(plain, "PLAIN", "PLANE", 1), strings.Replace(plain, "whsec_", "whsec_!", 1),
		strings.Replace(plain, `"hush-header"`, `"hush-header\n"`, 1), strings.Replace(plain, `"hush-password"`, `["hush-password"]`, 1),
		strings.Replace(plain, "http://", "ftp://", 1), strings.Replace(plain, "/hush-path", "/hush-path%zz", 1),
	} {
		toReader.WriteString(b.Do("PUT", "/subscriptions/plain", broken).Want(400).Body)
	}

	// Masks that are written back keep the secrets, but not for another origin.
	read := b.Do("GET", "/subscriptions/plain", "").Want(200).Body
	b.Do("PUT", "/subscriptions/plain", strings.Replace(read, sink.URL, refusing.URL, 1)).Want(400)
	toAdmin.WriteString(b.Do("PUT", "/subscriptions/plain", read).Want(200).Body)
	at := accepted(b.Do("POST", "/events?access_token=tok-admin", order("1"), "Authorization", ""))[0].Position
	if h := sink.Wait("", 1)[0].Header; h.Get("Authorization") != "Basic "+basic || h.Get("X-Api-Key") != "hush-header" {
		t.Errorf("the sink got %v", h)
	}

	paths := []string{"/subscriptions", "/subscriptions?limit=9", "/statuses", "/stats", "/metrics", "/buses/default/events/" + at.String() + "/trace"}
	for _, id := range []string{"plain", "oauth"} {
		b.Settle(id, at)
		apptest.Eventually(t, "the attempt", func() bool { return strings.Contains(b.Do("GET", "/subscriptions/"+id+"/attempts", "").Body, "failed") })
		for _, part := range []string{"", "/status", "/attempts", "/deadletters"} {
			paths = append(paths, "/subscriptions/"+id+part)
		}
	}
	for _, path := range paths {
		toAdmin.WriteString(b.Do("GET", path, "").Want(200).Body)
		toReader.WriteString(b.Do("GET", path, "", "Authorization", "Bearer tok-read").Want(200).Body)
	}
	toAdmin.WriteString(b.Do("DELETE", "/subscriptions/plain", "").Want(200).Body)
	b.Stop()

	wantNone := func(where, text string, secrets []string) {
		for _, secret := range secrets {
			if i := strings.Index(text, secret); i >= 0 {
				t.Errorf("%s holds a secret: %s", where, text[max(0, i-200):i+len(secret)])
			}
		}
	}
	wantNone("an answer to admin", toAdmin.String(), secrets)
	wantNone("an answer to read, or a refusal", toReader.String(), append(inURL, secrets...))
	wantNone("the log", b.Log(), append(inURL, secrets...))
}
