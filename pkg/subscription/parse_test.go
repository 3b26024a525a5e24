package subscription

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/pkg/event"
)

const sink = "sink: https://example.com/hook\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(t *testing.T, body string) Subscription {
	t.Helper()
	s, err := Parse([]byte(body))
	if err != nil {
		t.Fatalf("%.200s: %v", body, err)
	}
	return s
}

func jsonOf(v any) string { return string(must(json.Marshal(v))) }

func parseAndCompile(body string) error {
	s, err := Parse([]byte(body))
	if err == nil {
		_, err = s.Compile()
	}
	return err
}

func pointersOf(err error) (pointers []string) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			pointers = append(pointers, pointersOf(each)...)
		}
	} else if input, ok := errors.AsType[*event.InputError](err); ok {
		pointers = append(pointers, input.Pointer)
	}
	return pointers
}

func TestDefaults(t *testing.T) {
	const want = `{"sink":"https://example.com/hook","protocol":"HTTP","protocolsettings":{"method":"POST","mode":"structured"},` +
		`"delivery":{"timeout":"15s","concurrency":32,"ratelimit":0,` +
		`"retry":{"attempts":0,"backoff":"1s","maxbackoff":"1h","maxage":"24h","final":[400,413,415,422]}}}`
	for _, extra := range []string{
		"", "id: 7\nversion: x\nwarnings: [{}]", "filters: []\ntypes: []\nsource:\ndelivery: {retry: null}",
		"delivery: {batch: {size: 100, wait: 100ms}}", "protocolsettings: {headerencoding: percent}",
	} {
		if got := jsonOf(parse(t, sink+extra)); got != want {
			t.Errorf("%q gave %s", extra, got)
		}
	}
	parsed, literal := must(parse(t, sink).Compile()), must(Subscription{Sink: "https://example.com/hook"}.Compile())
	if !reflect.DeepEqual(parsed, literal) {
		t.Errorf("a literal compiles to %+v, not %+v", literal, parsed)
	}
}

var accepted = map[string]string{
	"name: 007\ntypes: [1.10, no]":                 `"name":"007","types":["1.10","no"]`,
	"filter: {exact: {data.v: 1.10}}":              `"filters":[{"exact":{"data.v":"1.10"}}]`,
	"protocolsettings: {method: put}":              `"method":"PUT"`,
	"protocolsettings: {mode: batch}":              `"batch":{"size":100,"wait":"100ms"}`,
	"delivery: {retry: {final: []}}":               `"final":[]`,
	"delivery: {retry: {maxbackoff: 50ms}}":        `"backoff":"50ms","maxbackoff":"50ms"`,
	"delivery: {retry: {backoff: 2h, maxage: 7d}}": `"backoff":"2h","maxbackoff":"2h","maxage":"7d"`,
	"start: 2030-01-31T12:00:00Z":                  `"start":"2030-01-31T12:00:00Z"`,
	"start: 12-0":                                  `"start":"12-0"`,
	"config: {data: hello, interval: 5.0}":         `"config":{"data":"hello","interval":5.0}`,

	"protocolsettings: {mode: batch}\ndelivery: {batch: {wait: 0}}":                                   `"batch":{"size":100,"wait":"0s"}`,
	"delivery: {timeout: 5m, concurrency: 1000, ratelimit: .5}":                                       `"timeout":"5m","concurrency":1000,"ratelimit":0.5`,
	"protocolsettings: {mode: binary, headerencoding: none}":                                          `"mode":"binary","headerencoding":"none"`,
	"name: " + strings.Repeat("n", maxName):                                                           `"name":"nnn`,
	"protocolsettings: {headers: {Authorization: Bearer x, X-Version: 1.10}}":                         `"X-Version":"1.10"`,
	"sinkcredential: {credentialtype: plain, identifier: bus, secret: 0123}":                          `"PLAIN","identifier":"bus","secret":"0123"`,
	"sinkcredential: {credentialtype: REFRESHTOKEN, refreshtoken: r, refreshtokenendpoint: http://a}": `"refreshtoken":"r"`,
	"sinkcredential: {credentialtype: ACCESSTOKEN, accesstoken: a, accesstokentype: bearer, " +
		"accesstokenexpiresutc: 2001-01-01T00:00:00Z}": `"accesstokenexpiresutc":"2001-01-01T00:00:00Z"`,
}

func TestAccepted(t *testing.T) {
	for body, want := range accepted {
		s := parse(t, sink+body)
		if _, err := s.Compile(); err != nil || !strings.Contains(jsonOf(s), want) {
			t.Errorf("%q gave %s, %v", body, jsonOf(s), err)
		}
		checkRoundTrips(t, s)
	}
}

// checkRoundTrips holds that a valid subscription survives being stored, and being read and written back.
func checkRoundTrips(t *testing.T, s Subscription) {
	t.Helper()
	var stored Subscription
	if err := json.Unmarshal([]byte(jsonOf(s)), &stored); err != nil || jsonOf(stored) != jsonOf(s) {
		t.Fatalf("%s was stored as %s, %v", jsonOf(s), jsonOf(stored), err)
	}
	for _, masked := range []Subscription{stored.Masked(), stored.MaskedWithURLs()} {
		written, err := parse(t, jsonOf(masked)).Replacing(stored)
		if err != nil || jsonOf(written) != jsonOf(s) {
			t.Fatalf("%s was written back as %s, %v", jsonOf(s), jsonOf(written), err)
		}
	}
}

func repeated(n int, format string) string {
	var items []string
	for i := range n {
		items = append(items, fmt.Sprintf(format, i))
	}
	return strings.Join(items, ", ")
}

func long(n int) string { return strings.Repeat("x", n) }

var refused = []struct{ body, pointer, detail string }{
	{"", "", "is empty"},
	{"[]", "", "expected an object"},
	{"{\n\"sink\": }", "", "line 2, column 9: not valid JSON"},
	{sink + "---\n" + sink, "", "line 3"},
	{"name: a", "/sink", "required"},
	{`{"sink":"http://a","sink":"http://b"}`, "/sink", "twice"},
	{`{"sink":"http://a","name":7}`, "/name", "expected text, not a number"},
	{"sink: example.com/s3cret", "/sink", "absolute"},
	{"sink: https://u:s3cret@example.com", "/sink", "sinkcredential"},
	{"sink: https://example.com/********", "/sink", "write the value"},
	{"sink: https://example.com/" + long(8000), "/sink", "8000"},
	{sink + "filtres: []", "/filtres", `"filters"`},
	{sink + "protocolSettings: {}", "/protocolSettings", `"protocolsettings"`},
	{sink + "retry: {}", "/retry", "under delivery"},
	{sink + "a/b: 1", "/a~1b", "the fields here are name"},
	{sink + "delivery: {retry: {max_age: 1h}}", "/delivery/retry/max_age", `"maxage"`},
	{sink + "filters: []\nfilter: []", "/filter", "only one"},
	{sink + "filters: type = 'a'", "/filters", "list of filters"},
	{sink + "filters: {}", "/filters/0", ""},
	{sink + "filters: [{all: [{sql: 'a = '}]}]", "/filters/0/all/0/sql", "column"},
	{sink + "transformer: {pipeline: [{command: [nope]}]}", "/transformer/pipeline/0/command/0", "nope"},
	{sink + "name: .a", "/name", "dot"},
	{sink + "name: " + long(maxName+1), "/name", "128"},
	{sink + "bus: a/b", "/bus", "letters"},
	{sink + "source: ''", "/source", "empty"},
	{sink + "source: " + long(maxSource+1), "/source", "4096"},
	{sink + "types: a", "/types", "expected a list"},
	{sink + "types: [a, '']", "/types/1", "1 to 1024"},
	{sink + "types: [" + long(maxType+1) + "]", "/types/0", "1 to 1024"},
	{sink + "types: [" + repeated(maxTypes+1, "t%d") + "]", "/types", "1000"},
	{sink + "protocol: KAFKA", "/protocol", "HTTP"},
	{sink + "start: yesterday", "/start", "RFC 3339"},
	{sink + "config: {'': 1}", "/config", "empty"},
	{sink + "config: {a: " + long(maxConfig) + "}", "/config", "64 KiB"},
	{sink + "protocolsettings: {method: HEAD}", "/protocolsettings/method", "POST"},
	{sink + "protocolsettings: {mode: binray}", "/protocolsettings/mode", `"binary"`},
	{sink + "protocolsettings: {headers: {Content-Length: 1}}", "/protocolsettings/headers/Content-Length", "cannot be set"},
	{sink + "protocolsettings: {headers: {CE-ID: 1}}", "/protocolsettings/headers/CE-ID", "transformer"},
	{sink + "protocolsettings: {headers: {a b: 1}}", "/protocolsettings/headers/a b", "not a header name"},
	{sink + `protocolsettings: {headers: {A: "s3cret\n"}}`, "/protocolsettings/headers/A", "line break"},
	{sink + "protocolsettings: {headers: {A: 1, a: 2}}", "/protocolsettings/headers/a", "same header"},
	{sink + "protocolsettings: {headers: {A: " + long(8001) + "}}", "/protocolsettings/headers/A", "8000"},
	{sink + "protocolsettings: {headers: {" + long(129) + ": a}}", "/protocolsettings/headers/" + long(129), "128"},
	{sink + "protocolsettings: {headers: {" + repeated(maxHeaders+1, "H%d: a") + "}}", "/protocolsettings/headers", "64"},
	{sink + "protocolsettings: {headers: {" + repeated(5, "H%d: "+long(8000)) + "}}", "/protocolsettings/headers", "32 KiB"},
	{sink + "protocolsettings: {headers: {Authorization: s3cret}}\nsinkcredential: {credentialtype: PLAIN, identifier: a}",
		"/protocolsettings/headers/Authorization", "one of the two"},
	{sink + "sinkcredential: {secret: s3cret}", "/sinkcredential/credentialtype", "PLAIN"},
	{sink + "sinkcredential: {credentialtype: PLAIN, secret: s3cret}", "/sinkcredential/identifier", "needs"},
	{sink + "sinkcredential: {credentialtype: PLAIN, identifier: 'a:s3cret'}", "/sinkcredential/identifier", "colon"},
	{sink + "sinkcredential: {credentialtype: PLAIN, identifier: a, accesstoken: s3cret}", "/sinkcredential/accesstoken", "does not use"},
	{sink + "sinkcredential: {credentialtype: PLAIN, identifier: a, secret: '********'}", "/sinkcredential/secret", "write the value"},
	{sink + `sinkcredential: {credentialtype: ACCESSTOKEN, accesstoken: "s3cret\n"}`, "/sinkcredential/accesstoken", "line break"},
	{sink + "sinkcredential: {credentialtype: ACCESSTOKEN, accesstoken: " + long(8001) + "}", "/sinkcredential/accesstoken", "8000"},
	{sink + "sinkcredential: {accesstokenexpiresutc: soon}", "/sinkcredential/accesstokenexpiresutc", "RFC 3339"},
	{sink + "sinkcredential: {credentialtype: CLIENTCREDENTIALS, identifier: a, secret: b, tokenendpoint: /s3cret}",
		"/sinkcredential/tokenendpoint", "absolute"},
	{sink + "signingsecrets: [whsec_s3cret]", "/signingsecrets/0", "base64"},
	{sink + "signingsecrets: [" + repeated(5, "whsec_%032d") + "]", "/signingsecrets", "at most 4"},
	{sink + "delivery: {timeout: 15}", "/delivery/timeout", "unit"},
	{sink + "delivery: {timeout: -1s}", "/delivery/timeout", "not a duration"},
	{sink + "delivery: {timeout: 0s}", "/delivery/timeout", "zero"},
	{sink + "delivery: {timeout: 301s}", "/delivery/timeout", "1ms to 5m"},
	{sink + "delivery: {concurrency: 0}", "/delivery/concurrency", "zero"},
	{sink + "delivery: {concurrency: 1.5}", "/delivery/concurrency", "whole"},
	{sink + "delivery: {concurrency: 1001}", "/delivery/concurrency", "1 to 1000"},
	{sink + "delivery: {concurrency: 1e30}", "/delivery/concurrency", "1 to 1000"},
	{sink + "delivery: {ratelimit: -1}", "/delivery/ratelimit", "0.0001 to 1000000"},
	{sink + "delivery: {ratelimit: 1000001}", "/delivery/ratelimit", "0.0001 to 1000000"},
	{sink + "delivery: {orderby: 'data.a[*]'}", "/delivery/orderby", "one value"},
	{sink + "delivery: {orderby: data..a}", "/delivery/orderby", "column"},
	{sink + "delivery: {orderby: data." + long(maxPath) + "}", "/delivery/orderby", "1024"},
	{sink + "delivery: {retry: {attempts: 10001}}", "/delivery/retry/attempts", "0 to 10000"},
	{sink + "delivery: {retry: {backoff: 25h}}", "/delivery/retry/backoff", "to 24h"},
	{sink + "delivery: {retry: {backoff: 1m, maxbackoff: 1s}}", "/delivery/retry/maxbackoff", "from 1m"},
	{sink + "delivery: {retry: {maxage: 31d}}", "/delivery/retry/maxage", "30d"},
	{sink + "delivery: {retry: {final: [404, 200]}}", "/delivery/retry/final/1", "300 to 599"},
	{sink + "protocolsettings: {headerencoding: none}", "/protocolsettings/headerencoding", "no effect"},
	{sink + "protocolsettings: {mode: binary, headerencoding: raw}", "/protocolsettings/headerencoding", "percent or none"},
	{sink + "headerencoding: none", "/headerencoding", "under protocolsettings"},
	{sink + "delivery: {batch: {size: 5}}", "/delivery/batch", "no effect"},
	{sink + "protocolsettings: {mode: batch}\ndelivery: {batch: {size: 1001}}", "/delivery/batch/size", "1 to 1000"},
	{sink + "protocolsettings: {mode: batch}\ndelivery: {batch: {wait: 6m}}", "/delivery/batch/wait", "5m"},
}

func TestRefused(t *testing.T) {
	for _, c := range refused {
		err := parseAndCompile(c.body)
		if text := fmt.Sprint(err); !reflect.DeepEqual(pointersOf(err), []string{c.pointer}) ||
			!strings.Contains(text, c.detail) || strings.Contains(text, "s3cret") {
			t.Errorf("%.120q\ngot  %.300v\nwant %s: %s", c.body, err, c.pointer, c.detail)
		}
	}
}

func TestFaultsAreReportedTogetherUpToALimit(t *testing.T) {
	want := []string{"/sink", "/name", "/delivery/concurrency"}
	if got := pointersOf(parseAndCompile("name: a b\ndelivery: {concurrency: -1}")); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	if got := pointersOf(parseAndCompile("{" + repeated(1000, "f%d: 1") + "}")); len(got) != strictjson.MaxProblems {
		t.Errorf("got %d errors", len(got))
	}
}

func TestTooLarge(t *testing.T) {
	for name, body := range map[string]string{
		"as sent":     sink + "#" + long(maxSize),
		"by aliases":  sink + "config: {a: &a " + long(maxSize/2) + ", b: *a}",
		"by escaping": sink + "transformer: {template: '" + strings.Repeat("<", maxSize/5) + "'}",
	} {
		_, err := Parse([]byte(body))
		if input, ok := errors.AsType[*event.InputError](err); !ok || !input.TooLarge {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0s", "90m": "1h30m", "1d": "24h", "7d": "7d", "1.5d": "36h", "2d12h": "60h", "600s": "10m", "10s": "10s", "1500ms": "1.5s",
		"": "", "d": "", "5": "", "1h1d": "", "1d-1h": "", "-1d": "", "1w": "", "999999d": "",
	} {
		var d Duration
		if err := d.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && d.String() != want {
			t.Errorf("%q gave %s, %v", text, d, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{1, time.Millisecond, time.Second, time.Minute, time.Hour, day}).Draw(t, "unit")
		want := Duration(unit * time.Duration(rapid.IntRange(0, 100_000).Draw(t, "count")))
		var got Duration
		if err := got.UnmarshalText([]byte(want.String())); err != nil || got != want {
			t.Fatalf("%s gave %s, %v", want, got, err)
		}
	})
}

func TestDocumentedExamples(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join("..", "..", "docs", "subscriptions.md"))))
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		if _, err := parse(t, example[1]).CompileDryRun(); err != nil {
			t.Errorf("%s: %v", example[1], err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(withSecrets))
	for body := range accepted {
		f.Add([]byte(sink + body))
	}
	for _, c := range refused {
		if len(c.body) < 200 {
			f.Add([]byte(c.body))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		s, err := Parse(body)
		if err == nil {
			_, err = s.Compile()
		}
		if err == nil {
			checkRoundTrips(t, s)
		} else if len(pointersOf(err)) == 0 {
			t.Fatalf("the error is a %T", err)
		}
	})
}
