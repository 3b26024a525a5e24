package subscription

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/event"
)

func TestHTTPSettingsThatAreRefused(t *testing.T) {
	many := func(n int, value string) string {
		members := make([]string, n)
		for i := range members {
			members[i] = fmt.Sprintf("a%d: %q", i, value)
		}
		return "{" + strings.Join(members, ", ") + "}"
	}
	for settings, want := range map[string]string{
		"{}\nreply: {}":                       "/reply/bus: reply needs the bus",
		"{}\nreply: {bus: a/b}":               "/reply/bus: a name is",
		"{handshake: true}":                   "/protocolsettings/handshake: the handshake takes the DNS name",
		"{handshake: 'https://bus.test'}":     "without a scheme",
		"{mode: batch, computed: {path: /a}}": "/protocolsettings/computed: a batch has one URL",

		"{handshake: bus.test, headers: {webhook-request-origin: a}}": "handshake sets it",

		"{computed: {path: 'users/<$.id>'}}":             "/protocolsettings/computed/path: the path is added to the sink's",
		"{computed: {path: '/a/../<$.id>'}}":             ". or ..",
		"{computed: {path: '/a?b=<$.id>'}}":              "put parameters in query",
		"{computed: {path: '/%2<$.id>'}}":                "two hexadecimal digits",
		"{computed: {path: '/<$.id'}}":                   "no closing >",
		"{computed: {path: /" + long(7990) + "}}":        "more than the limit of 8000 bytes",
		"{computed: {query: {a/b: '<$.data[*]>'}}}":      "/protocolsettings/computed/query/a~1b",
		"{computed: {query: {'': a}}}":                   "needs a name",
		"{computed: {query: " + many(33, "a") + "}}":     "at most 32 members",
		"{computed: {headers: {Host: '<$.id>'}}}":        "/protocolsettings/computed/headers/Host: the header Host cannot be set",
		"{computed: {headers: {ce-id: '<$.id>'}}}":       "ce- headers carry",
		"{computed: {headers: {user-agent: a}}}":         "cannot be computed",
		`{computed: {headers: {A: "a\nb"}}}`:             "line break",
		"{headers: {A: b}, computed: {headers: {a: c}}}": "A and a are the same header",

		"{computed: {headers: " + many(17, "<$.id><$.id>") + "}}":                                                  "at most 32 placeholders in all",
		"{computed: {headers: {Authorization: '<$.id>'}}}\nsinkcredential: {credentialtype: PLAIN, identifier: a}": "sinkcredential sets it",
	} {
		_, err := parse(t, "sink: https://x.test/base\nprotocolsettings: "+settings).Compile()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s\n got %v\nwant %s", settings, err, want)
		}
	}
}

func TestTheHandshakeAsksForTheRateLimit(t *testing.T) {
	for limit, want := range map[string]int{"0": 0, "0.001": 1, "2.5": 150} {
		target := must(parse(t, "{sink: 'https://x.test', protocolsettings: {handshake: bus.test}, delivery: {ratelimit: "+limit+"}}").Compile()).Target
		if target.RequestOrigin != "bus.test" || target.RequestRate != want {
			t.Errorf("a ratelimit of %s gave %+v", limit, target)
		}
	}
}

func TestComputedSecretsAreMaskedAndKept(t *testing.T) {
	stored := parse(t, `{sink: 'https://x.test', protocolsettings: {computed: {path: '/hush1/<$.id>', query: {k: hush2},
		headers: {X-Token: 'hush3 <$.id>', X-Order: '<$.id>'}}}}`)
	before := jsonOf(stored)
	if shown := jsonOf(stored.Masked()); strings.Contains(shown, "hush3") || !strings.Contains(shown, "hush1") {
		t.Errorf("an admin reads %s", shown)
	}
	shown := jsonOf(stored.MaskedWithURLs())
	if strings.Contains(shown, "hush") || parse(t, shown).ProtocolSettings.Computed.Headers["X-Order"] != "<$.id>" || jsonOf(stored) != before {
		t.Errorf("a reader reads %s, and that leaves %s", shown, jsonOf(stored))
	}
	if next := must(parse(t, shown).Replacing(stored)); jsonOf(next) != before {
		t.Errorf("written back with its masks, it is %s", jsonOf(next))
	}

	_, moved := parse(t, strings.Replace(shown, "x.test", "y.test", 1)).Replacing(stored)
	_, created := parse(t, shown).Compile()
	for _, err := range []error{moved, created} {
		for _, pointer := range []string{"/computed/path", "/computed/query/k", "/computed/headers/X-Token"} {
			if err == nil || !strings.Contains(err.Error(), pointer) {
				t.Errorf("the mask at %s is not refused: %v", pointer, err)
			}
		}
	}
}

func TestPlaceholdersInTheWrongPlaceOrForm(t *testing.T) {
	for body, want := range map[string]string{
		"sink: https://x.test/<$.id>":                                "use protocolsettings.computed",
		"protocolsettings: {headers: {A: <$.id>}}":                   "protocolsettings.computed.headers",
		"protocolsettings: {computed: {path: '/users/{id}'}}":        "/protocolsettings/computed/path 0 this seems to hold a placeholder",
		"protocolsettings: {computed: {query: {a: '${id}'}}}":        "/protocolsettings/computed/query/a",
		"protocolsettings: {computed: {headers: {A: '<data.id>'}}}":  "/protocolsettings/computed/headers/A",
		"protocolsettings: {computed: {path: '/<$.id>/<$.data.a>'}}": "[]",
	} {
		if got := fmt.Sprint(must(parse(t, body).CompileDryRun()).Warnings); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", body, got, want)
		}
	}
}

func TestADryRunShowsWhatCannotBeComputed(t *testing.T) {
	compiled := must(parse(t, "protocolsettings: {computed: {path: '/<$.subject>'}}").CompileDryRun())
	got := compiled.Evaluate(t.Context(), must(event.Parse([]byte(`{"id":"1","source":"/s","type":"t"}`))))
	if got.Output != nil || got.Error == nil || !strings.Contains(got.Error.Detail, "no value for <$.subject>") {
		t.Errorf("got %+v", got)
	}
}
