package subscription

import (
	"fmt"
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	const headers = "protocolsettings: {headers: %s}"
	for body, want := range map[string]string{
		"sink: https://x.test/orders/<$.data.id>":                         "/sink 0 the URL seems to hold a placeholder",
		"sink: https://x.test/?id=${id}":                                  "/sink 0",
		"sink: https://x.test/orders/{id}/paid":                           "/sink 0",
		"sink: https://x.test/o-{{data.id}}":                              "/sink 0",
		"sink: https://x.test/$v\ntransformer: {define: {v: 1}, jq: '.'}": "/sink 0",
		fmt.Sprintf(headers, `{X-Order: "no. <$.data.id>"}`):              "/protocolsettings/headers/X-Order 5 the header seems to hold a placeholder",
		fmt.Sprintf(headers, `{Authorization: "Bearer ${TOKEN}"}`):        "/protocolsettings/headers/Authorization 0",

		"config: {rate_limit: 1}":                     "/config/rate_limit 0 config is only kept and returned, so rate_limit has no effect; set delivery.ratelimit",
		"config: {rateLimit: 1, ratelimit: 1}":        "/config/rateLimit 0",
		"config: {ordered_event: true}":               "so ordered_event has no effect; set delivery.orderby",
		"config: {deliveryTimeout: 500}":              "set delivery.timeout",
		"config: {max_retry_attempts: 0}":             "set delivery.retry.attempts",
		"config: {offset_type: EARLIEST}":             "set start to earliest",
		"config: {offset_timestamp: '1700000000000'}": "set start to an RFC 3339 time",
		"config: {disable_dead_letter: true}":         "always becomes a dead letter",

		"filters: {sql: data.a-b = 1}":             "/filters/0/sql 1",
		"transformer: {template: {a: 'x ${b}'}}":   "/transformer/template/a 3",
		"signingsecrets: [" + long(32) + "]":       "/signingsecrets/0 0 the secret has no whsec_ in front, and is decoded from base64",
		"signingsecrets: [whsec_" + long(32) + "]": "",
		"signingsecrets: ['********']":             "",

		`sink: https://x.test/a$b/$metadata?$filter=a&$top=1&q={"a":1}`:                                         "",
		fmt.Sprintf(headers, `{Link: "<https://x.test>; rel=a", From: "A <a@x.test>", X-A: '$5 {"a":1} {b}'}`):  "",
		"config: {team: a, rate_limit: 0, ordered_event: false, offset_type: LATEST, max_retry_attempts: null}": "",
		"config: {rate_limit: 1, ordered_event: true}\ndelivery: {ratelimit: 1, orderby: '*'}":                  "",
	} {
		// A subscription gives the same warnings after it has been stored.
		for _, s := range []Subscription{parse(t, body), parse(t, jsonOf(parse(t, body)))} {
			got := must(s.CompileDryRun()).Warnings
			if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(fmt.Sprint(got[0]), want)) {
				t.Errorf("%s\n got %v\nwant %s", body, got, want)
			}
		}
	}
}

func TestWarningsOutliveMaskingAndShowNoSecret(t *testing.T) {
	secret := strings.Repeat("hush", 8)
	s := parse(t, fmt.Sprintf(`{"sink": "https://x.test/%[1]s/<%[1]s>", "signingsecrets": ["whsec_%[1]s", "%[1]s"],
		"protocolsettings": {"headers": {"X-Token": "${%[1]s}"}}}`, secret))
	s.Warnings = must(s.Compile()).Warnings
	shown := jsonOf(s.MaskedWithURLs())
	if len(s.Warnings) != 3 || strings.Contains(shown, "hush") || !strings.Contains(shown, `"pointer":"/signingsecrets/1"`) {
		t.Fatalf("it reads back as %s", shown)
	}
	next := must(parse(t, shown).Replacing(s))
	if got := must(next.Compile()).Warnings; jsonOf(got) != jsonOf(s.Warnings) {
		t.Errorf("written back with its masks, it has %v", got)
	}
}

func TestWarningsAreLimited(t *testing.T) {
	s := parse(t, fmt.Sprintf(`{"signingsecrets": [%q], "filters": {"sql": "%s TRUE"}, "transformer": {"template": %q}}`,
		long(32), strings.Repeat("data.a-b = 1 AND ", 30), strings.Repeat("${a}", 30)))
	if got := must(s.CompileDryRun()).Warnings; len(got) != maxWarnings || got[0].Pointer != "/signingsecrets/0" {
		t.Errorf("got %v", got)
	}
}
