package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func tryImport(options Options, content string) ([]Result, error) {
	im, err := New(options)
	if err != nil {
		return nil, err
	}
	for v, err := range input.Values("f", strings.NewReader(content)) {
		if err == nil {
			err = im.Add(v)
		}
		if err != nil {
			return nil, err
		}
	}
	return im.Results(), nil
}

func importAll(t *testing.T, options Options, content string) []Result {
	t.Helper()
	results, err := tryImport(options, content)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func importOne(t *testing.T, content string) Result {
	t.Helper()
	results := importAll(t, Options{}, content)
	if len(results) != 1 {
		t.Fatalf("%s gave %d results", content, len(results))
	}
	return results[0]
}

func sample(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func wantNotes(t *testing.T, notes []*input.Error, texts ...string) {
	t.Helper()
	if len(notes) != len(texts) {
		t.Fatalf("got the notes %q, want %q", notes, texts)
	}
	for i, text := range texts {
		if !strings.Contains(notes[i].Error(), text) {
			t.Errorf("%q does not say %q", notes[i], text)
		}
	}
}

// want checks the subscription, which is "" for one that is left out, and a part of each warning.
func (r Result) want(t *testing.T, subscription string, warnings ...string) {
	t.Helper()
	if string(r.Subscription) != subscription || r.Errors != nil {
		t.Errorf("got  %s\nwant %s\nerrors: %q", r.Subscription, subscription, r.Errors)
	}
	wantNotes(t, r.Warnings, warnings...)
}

// wantRefusals checks that each definition, which wrap makes, is left out with that error.
func wantRefusals(t *testing.T, wrap func(string) string, cases map[string]string) {
	t.Helper()
	for part, want := range cases {
		if r := importOne(t, wrap(part)); r.Subscription != nil || !strings.Contains(fmt.Sprint(r.Errors), want) {
			t.Errorf("%s gave %s and %q, want the error %q", part, r.Subscription, r.Errors, want)
		}
	}
}

// evaluate tries the subscription on an event of type t from /s, unless the members say otherwise.
func (r Result) evaluate(t *testing.T, members string) subscription.Evaluation {
	t.Helper()
	for _, required := range [][2]string{{"id", "1"}, {"source", "/s"}, {"type", "t"}} {
		if !strings.Contains(members, `"`+required[0]+`":`) {
			members = strings.TrimSuffix(fmt.Sprintf("%q:%q,%s", required[0], required[1], members), ",")
		}
	}
	e, err := event.Parse([]byte("{" + members + "}"))
	if err != nil {
		t.Fatal(err)
	}
	s, err := subscription.Parse(r.Subscription)
	if err != nil {
		t.Fatal(err, r.Errors)
	}
	compiled, err := s.CompileDryRun()
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Evaluate(t.Context(), e)
}

func (r Result) wantVerdicts(t *testing.T, verdicts map[string]bool) {
	t.Helper()
	for members, want := range verdicts {
		if got := r.evaluate(t, members); got.Matched != want {
			t.Errorf("%s on %s: matched is %v: %s", r.Subscription, members, got.Matched, got.Explanation.Summary)
		}
	}
}

const binary = `"protocolsettings":{"mode":"binary","headerencoding":"none"}`

func names(results []Result) (names []string) {
	for _, r := range results {
		names = append(names, r.Name)
	}
	return names
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("n", 200)
	var content string
	for _, name := range []string{"a b", "a/b", "a-b-2", ".hidden", "订单", "", long, long + "x", "-_.kept", "Zürich"} {
		content += fmt.Sprintf(`{"name": %q, "eventbus": "default"}`, name)
	}
	want := []string{"a-b", "a-b-3", "a-b-2", "hidden", "imported", "imported-2", long[:128], long[:126] + "-2", "-_.kept", "Zurich"}
	if got := names(importAll(t, Options{}, content)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANameDoesNotDependOnTheOrderOrOnWhatIsLeftOut(t *testing.T) {
	const a, b = `{"name": "n", "eventbus": "a", "disable": true}`, `{"name": "n", "eventbus": "b"}`
	if got := names(importAll(t, Options{}, a+b)); !slices.Equal(got, []string{"a.n", "b.n"}) {
		t.Errorf("got %q", got)
	}
	if got := names(importAll(t, Options{Disabled: true}, b+a)); !slices.Equal(got, []string{"b.n", "a.n"}) {
		t.Errorf("got %q", got)
	}
}

func TestOptionsFillInAndNeverReplaceASink(t *testing.T) {
	results := importAll(t, Options{Sink: "https://h.example/{name}", Bus: "all"},
		`{"name": "a", "eventbus": "x", "sink": "https://own.example"} {"name": "b", "eventbus": "y", "sink": "mailto:b"}`)
	results[0].want(t, `{"name":"a","bus":"all","sink":"https://own.example",`+binary+`}`)
	results[1].want(t, `{"name":"b","bus":"all","sink":"https://h.example/b",`+binary+`}`,
		"b: /sink: not carried over", "the eventbus x and the eventbus y both become the bus all")

	for _, bad := range []Options{{Sink: "example.com"}, {Bus: "a b"}} {
		if _, err := New(bad); err == nil {
			t.Errorf("%+v was taken", bad)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and runs on one goroutine")
	}
	for content, want := range map[string]string{
		`{"Targets": []}`:                                              "f:1: expected a Knative Trigger",
		"just text":                                                    "expected a Knative Trigger",
		`{"id":"1","source":"/s","type":"t"}`:                          "expected a Knative Trigger",
		"sink: https://a.example\ndelivery: {}":                        "of this bus already",
		`{"subscription": {}, "status": {}}`:                           "of this bus already",
		`{"Rules": [` + strings.Repeat("{},", maxDefinitions) + `{}]}`: "more than 10000 definitions",
	} {
		if _, err := tryImport(Options{}, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q", content, err, want)
		}
	}
}

func TestTheNotesOnOneDefinitionAreBounded(t *testing.T) {
	r := importOne(t, `{"eventbus": "a", "filters": [`+strings.Repeat(`{"sql": "("},`, 500)+`{}]}`)
	if len(r.Errors) != maxNotes+1 || !strings.Contains(r.Errors[maxNotes].Detail, "there is more") {
		t.Errorf("got %d errors: %q", len(r.Errors), r.Errors)
	}
}

func FuzzImport(f *testing.F) {
	for _, name := range []string{"knative.yaml", "kubectl.json", "vanus.json", "eventbridge.json"} {
		f.Add(sample(f, name))
	}
	f.Add(`{"subscription": [{"filters": [{"not": {"any": [{"sql": "a OR (b XOR c AND d)"}]}}], "protocolSettings": {"headers": {"a": "b"}}}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		results, _ := tryImport(Options{Sink: "https://example.com/{name}", Disabled: true}, content)
		taken := map[string]bool{}
		for _, r := range results {
			if r.Subscription == nil {
				if r.Errors == nil && r.Warnings == nil {
					t.Error("a definition is left out in silence")
				}
				continue
			}
			s, err := subscription.Parse(r.Subscription)
			if err == nil {
				_, err = s.CompileDryRun()
			}
			if err != nil || r.Errors != nil || s.Name == "" || s.Sink == "" || taken[s.Name] {
				t.Errorf("%s cannot be applied: %v %q", r.Subscription, err, r.Errors)
			}
			taken[s.Name] = true
		}
	})
}
