package diagnosis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func compile(t testing.TB, text string) *subscription.Compiled {
	t.Helper()
	s, err := subscription.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := s.CompileDryRun()
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func order(t testing.TB, n int, data string) resource.StoredEvent {
	t.Helper()
	e, err := event.Parse(fmt.Appendf(nil, `{"id": "%d", "source": "/shop", "type": "order", "region": "eu", "data": %s}`, n, data))
	if err != nil {
		t.Fatal(err)
	}
	return resource.StoredEvent{Position: resource.At(uint64(n), 0), Event: e}
}

// orders yields an event for each payload, with the ids 1, 2 and so on.
func orders(t testing.TB, payloads ...string) Events {
	var events []resource.StoredEvent
	for i, data := range payloads {
		events = append(events, order(t, i+1, data))
	}
	return func(yield func(resource.StoredEvent, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func diagnose(t *testing.T, fields string, payloads ...string) resource.Sample {
	t.Helper()
	sample, err := Diagnose(t.Context(), orders(t, payloads...), compile(t, fields))
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

func describe(reasons []resource.Reason) string {
	var lines []string
	for _, r := range reasons {
		lines = append(lines, fmt.Sprintf("%d %s %s", r.Count, r.Pointer, r.Clause))
	}
	return strings.Join(lines, "; ")
}

func TestReasonsAreTheClausesThatDecided(t *testing.T) {
	payloads := []string{`{"a": 1, "b": 1}`, `{"a": 2, "b": 1}`, `{"a": 2, "b": 2}`, `{"a": 2, "b": "x"}`}
	for filter, want := range map[string]string{
		`[]`:                                   "",
		`{"sql": "data.a = 2 AND data.b = 9"}`: "3 /filters/0/sql data.b = 9; 1 /filters/0/sql data.a = 2",
		`{"exact": {"type": "order", "data.a": 1}}`:                     `3 /filters/0 data.a equals "1"`,
		`{"any": [{"exact": {"data.a": 1}}, {"exact": {"data.b": 2}}]}`: `2 /filters/0/any/0 data.a equals "1"; 2 /filters/0/any/1 data.b equals "2"`,
		// An error fails the expression whatever came before it.
		`{"sql": "data.a = 1 OR data.b > 1"}`:                                    "2 /filters/0/sql data.b > 1; 1 /filters/0/sql data.a = 1",
		`{"sql": "data.a = 1 OR data.a = 1"}`:                                    "3 /filters/0/sql data.a = 1",
		`{"not": {"any": [{"exact": {"data.a": 7}}, {"exact": {"data.b": 1}}]}}`: `2 /filters/0/not/any/1 not (data.b equals "1")`,
		`{"not": {"not": {"exact": {"data.a": 2}}}}`:                             `1 /filters/0/not/not data.a equals "2"`,
		`{"sql92": "NOT (data.a = 1 AND data.b = 1)"}`:                           "1 /filters/0/sql92 not (data.a = 1); 1 /filters/0/sql92 not (data.b = 1)",
		`{"sql92": "NOT data.c = 1"}`:                                            "4 /filters/0/sql92 data.c = 1",
		`{"sql92": "data.a = 1 OR data.c = 1"}`:                                  "3 /filters/0/sql92 data.a = 1; 3 /filters/0/sql92 data.c = 1",
		`{"sql92": "NOT (data.a = 9 OR data.c = 1)"}`:                            "4 /filters/0/sql92 data.c = 1",
		`{"cel": "data.c == 1 || data.a == 1"}`:                                  "3 /filters/0/cel data.c == 1; 3 /filters/0/cel data.a == 1",
		`{"cel": "!(data.c == 1 && data.a == 2)"}`:                               "3 /filters/0/cel data.c == 1; 3 /filters/0/cel not (data.a == 2)",
		`{"cel": "data.a == 2 && data.c == 1"}`:                                  "3 /filters/0/cel data.c == 1; 1 /filters/0/cel data.a == 2",
		`{"pattern": {"data": {"a": [2], "b": [2]}}}`:                            `2 /filters/0/pattern/data/b data.b equals 2; 1 /filters/0/pattern/data/a data.a equals 2`,
		`{"sql": "data.a > 0 XOR TRUE"}`:                                         "4 /filters/0/sql data.a > 0 XOR TRUE",
		`{"any": [{"tag": "a"}` + strings.Repeat(`, {"tag": "b"}`, 5) + `]}`:     "4 /filters/0 any of 6 clauses",
	} {
		if got := describe(diagnose(t, `{"filters": `+filter+`}`, payloads...).Reasons); got != want {
			t.Errorf("%s:\n got %s\nwant %s", filter, got, want)
		}
	}
	if got := describe(diagnose(t, `{"types": ["refund"]}`, payloads...).Reasons); got != `4 /types type is one of "refund"` {
		t.Error(got)
	}
}

func TestTheExampleIsAnErrorIfThereIsOne(t *testing.T) {
	sample := diagnose(t, `{"filter": {"sql": "data.total > 100"}}`, `{"total": 5}`, `{}`, `{"total": "1,250.00"}`, `{"total": "2,000.00"}`, `{"total": 500}`)
	r := sample.Reasons[0]
	if sample.Scanned != 5 || sample.Count != 1 || r.Count != 4 || r.Position != resource.At(3, 0) || !strings.Contains(r.Example, "1,250.00") {
		t.Errorf("got %+v", sample)
	}
}

func TestPathsThatNoEventHas(t *testing.T) {
	payloads := []string{
		`{"order": {"total": 1}, "title": "t", "customer": {"email": "e"}, "items": [{"sku": "A"}], "note": null, "a.b": 1, "early": "x"}`,
		`{"order": {"total": 2}, "rare": 1}`,
	}
	const nearest = "; the nearest path in use is "
	for filter, want := range map[string]string{
		`{"sql": "data.total > 1"}`:                                            "data.total" + nearest + "data.order.total",
		`{"sql": "data.order.totl > 1"}`:                                       "data.order.totl" + nearest + "data.order.total",
		`{"sql": "data.order.amount > 1"}`:                                     "data.order.amount" + nearest + "data.order.total",
		`{"exact": {"data.custmer.email": "e"}}`:                               "data.custmer.email" + nearest + "data.customer.email",
		`{"exact": {"data.items.sku": "A"}}`:                                   "data.items.sku" + nearest + "data.items[*].sku",
		`{"exact": {"data.items[*].SKU": "A"}}`:                                "data.items[*].SKU" + nearest + "data.items[*].sku",
		`{"exact": {"data.a.b": "1"}}`:                                         "data.a.b" + nearest + `data["a.b"]`,
		`{"exact": {"data.region": "eu"}}`:                                     "data.region" + nearest + "region",
		`{"exact": {"regoin": "eu"}}`:                                          "regoin" + nearest + "region",
		`{"exact": {"tenant": "x"}}`:                                           "tenant",
		`{"exact": {"data.note": "x"}}`:                                        "data.note, other than as null",
		`{"sql": "LOWER(data.titel) = 't'"}`:                                   "data.titel" + nearest + "data.title",
		`{"sql": "NOT (data.titel = 't')"}`:                                    "data.titel" + nearest + "data.title",
		`{"sql": "type = 'other' AND data.titel = 't'"}`:                       "data.titel" + nearest + "data.title",
		`{"sql92": "data.titel = 't' OR type = 'order'"}`:                      "data.titel" + nearest + "data.title",
		`{"cel": "data.?titel.orValue('') == 't'"}`:                            "data.titel" + nearest + "data.title",
		`{"cel": "data.items.exists(i, i.skuu == 'A')"}`:                       "data.items[*].skuu" + nearest + "data.items[*].sku",
		`{"cel": "data.order.totl * 2.0 > data.rare"}`:                         "data.order.totl" + nearest + "data.order.total",
		`{"pattern": {"data": {"items": {"skuu": ["A"]}}}}`:                    "data.items.skuu" + nearest + "data.items.sku",
		`{"pattern": {"data": {"note": [1], "x": [{"exists": false}]}}}`:       "",
		`{"cel": "type == 'other' && data.note == null"}`:                      "",
		`{"cel": "data.?x.orValue(1) == 1 && data.order.exists(k, k == 'x')"}`: "",
		`{"sql": "data.rare = 7"}`:                                             "",
		`{"sql": "type = 'other' AND data.rare = 7"}`:                          "",
		`{"sql": "LOWER(data.early) = 'y'"}`:                                   "",
		`{"sql": "NOT (EXISTS data.x) OR data.x = 1"}`:                         "",
		`{"sql92": "data.x IS NULL"}`:                                          "",
		`{"sql92": "type = 'other' AND data.x IS NULL"}`:                       "",
		`{"sql": "type = 'other' AND NOT (EXISTS data.x)"}`:                    "",
		`{"not": {"exact": {"data.x": "1"}}}`:                                  "",
		`{"sql": "EXISTS data.order AND EXISTS data.items"}`:                   "",
	} {
		var got []string
		for _, w := range diagnose(t, `{"filters": `+filter+`}`, payloads...).Warnings {
			got = append(got, strings.TrimPrefix(w.Detail, "none of the newest 2 events has "))
			if !strings.HasPrefix(w.Pointer, "/filters/0") {
				t.Errorf("%s: the pointer is %q", filter, w.Pointer)
			}
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s:\n got %q\nwant %q", filter, got, want)
		}
	}
	const filter = `{"filter": {"sql": "data.total > 1"}}`
	if got := diagnose(t, filter, `"{\"total\": 2}"`).Warnings; len(got) != 1 || !strings.Contains(got[0].Detail, "not parsed a second time") {
		t.Errorf("with a string for data: %v", got)
	}
	if got := diagnose(t, filter).Warnings; len(got) != 0 {
		t.Errorf("without events: %v", got)
	}
}

func TestAPatternsPathGoesThroughArraysAndDottedKeys(t *testing.T) {
	skipped := func(path, clause string) dialects.Explanation {
		return dialects.Explanation{Pointer: "/filters/0/pattern/" + path, Path: path, Clause: clause, Result: dialects.Skipped}
	}
	root := dialects.Explanation{Kind: "pattern", Result: dialects.Skipped, Children: []dialects.Explanation{
		skipped("data.items.sku", `["A"]`), skipped("data.a.b", "[1]"), skipped("data.note", "[null]"),
		skipped("data.gone", `[{"exists": false}]`), skipped("data.items.skus", `["A"]`),
	}}
	var p paths
	p.note(&root)
	p.search(t.Context(), order(t, 1, `{"items": [[{"sku": "B"}]], "a.b": 2, "note": null}`).Event)
	got, err := p.warnings(t.Context())
	want := resource.Fault{Pointer: "/filters/0/pattern/data.items.skus", Detail: "the newest event has no data.items.skus; the nearest path in use is data.items.sku"}
	if err != nil || !slices.Equal(got, []resource.Fault{want}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLimitsCutTheAnalysisButNotTheCount(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and runs on one goroutine")
	}
	var filters, payloads []string
	for i := range 300 {
		filters = append(filters, fmt.Sprintf(`{"sql": "id <> '%d'"}`, i+1))
		payloads = append(payloads, "{}")
	}
	for i := range 4000 {
		filters = append(filters, fmt.Sprintf(`{"exact": {"data.k%d": "x"}}`, i))
	}
	// The clock stands still, so that a slow machine does not reach the limit of time first.
	var sample resource.Sample
	synctest.Test(t, func(t *testing.T) { sample = diagnose(t, `{"filters": [`+strings.Join(filters, ",")+`]}`, payloads...) })
	const clauses = 1 + 2*300 + 4000
	if explained := maxExplainedClauses/clauses + 1; sample.Scanned != 300 || sample.Unexplained != 300-explained ||
		len(sample.Reasons) != maxReasons || len(sample.Warnings) != maxPathWarnings {
		t.Errorf("scanned %d, unexplained %d, %d reasons, %d warnings", sample.Scanned, sample.Unexplained, len(sample.Reasons), len(sample.Warnings))
	}

	over, cancel := context.WithCancel(t.Context())
	cancel()
	b := newBacktest(Change{Before: compile(t, `{}`), After: compile(t, `{"filter": {"exact": {"data.a": "1"}}, "transformer": {"jq": "empty"}}`)})
	for i, data := range []string{`{"a": 1}`, `{}`} {
		if err := b.add(t.Context(), over, order(t, i+1, data)); err != nil {
			t.Fatal(err)
		}
	}
	late, err := b.after.result(t.Context())
	if err != nil || late.Count != 1 || late.Unexplained != 1 || len(late.Warnings) != 0 || b.result.Lost.Count != 1 || b.result.Uncompared != 1 {
		t.Errorf("once the time is over: %+v, %+v, %v", late, b.result, err)
	}
}

func TestAScanEndsInTimeWithWhatItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(yield func(resource.StoredEvent, error) bool) {
			for n := 1; yield(order(t, n, "{}"), nil); n++ {
				time.Sleep(3 * time.Second)
			}
		}
		sample, err := Diagnose(t.Context(), slow, compile(t, `{"types": ["other"]}`))
		if err != nil || sample.Scanned != 7 || sample.Unexplained != 3 || !strings.Contains(fmt.Sprint(sample.Warnings), "only the newest 7") {
			t.Errorf("got %+v, %v", sample, err)
		}
		late := func(yield func(resource.StoredEvent, error) bool) {
			time.Sleep(scanTime + time.Second)
			slow(yield)
		}
		if _, err := Diagnose(t.Context(), late, compile(t, "{}")); !errors.Is(err, ErrTooSlow) {
			t.Errorf("with no event in time, the error is %v", err)
		}
	})
}

func TestKeysThatAreIDsDoNotGrowTheInventory(t *testing.T) {
	members := make([]string, 2*maxInventory)
	for i := range members {
		members[i] = fmt.Sprintf(`"user%d": 1`, i)
	}
	var p paths
	p.search(t.Context(), order(t, 1, "{"+strings.Join(members, ",")+"}").Event)
	if n := len(p.inventory.inOrder); n != maxInventory {
		t.Errorf("it holds %d paths", n)
	}
}

func TestAnErrorOfTheLogEndsTheRun(t *testing.T) {
	broken := errors.New("the log is gone")
	events := func(yield func(resource.StoredEvent, error) bool) { yield(resource.StoredEvent{}, broken) }
	s := compile(t, "{}")
	_, diagnosed := Diagnose(t.Context(), events, s)
	_, backtested := Backtest(t.Context(), events, Change{Before: s, After: s})
	if !errors.Is(diagnosed, broken) || !errors.Is(backtested, broken) {
		t.Errorf("got %v and %v", diagnosed, backtested)
	}
}

func TestBacktestGainsAndLoses(t *testing.T) {
	var payloads []string
	for i := range 40 {
		payloads = append(payloads, fmt.Sprintf(`{"total": %d}`, i+1))
	}
	b, err := Backtest(t.Context(), orders(t, payloads...), Change{
		Before: compile(t, `{"filter": {"sql": "data.total <= 20"}}`),
		After:  compile(t, `{"filter": {"sql": "data.total > 3"}, "transformer": {"jq": "if .data.total == 5 then empty end"}}`),
	})
	if err != nil || b.Count != 37 || b.Gained.Count != 20 || len(b.Gained.Samples) != maxSamples || b.Lost.Count != 3 || b.Reshaped.Count != 1 {
		t.Fatalf("got %+v, %v", b, err)
	}
	if gained, lost := b.Gained.Samples[0].Detail, b.Lost.Samples[0].Detail; gained != "data.total is 21, which is greater than 20" || lost != "data.total is 1, which is not greater than 3" {
		t.Errorf("the details are %q and %q", gained, lost)
	}
}

func TestReshaped(t *testing.T) {
	const fails = `{"pipeline": [{"command": ["upper_case", "$.data.none"]}]}`
	jq := func(program string) string { return fmt.Sprintf(`{"jq": %q}`, program) }
	for _, c := range []struct{ before, after, want string }{
		{"null", jq("."), ""},
		{jq(".data.at = now"), jq(".data.at = (now)"), ""},
		{jq(".data.at = (now | todate)"), jq(".data.at = (now | floor | todate)"), ""},
		{fails, jq(`error("other")`), ""},
		{jq(".data.at = now"), jq(".data.at = now | .data.z = 2"), "data.z would change from 1 to 2"},
		{jq(".data.at = now"), jq(".data.at = (now | todate)"), "data.at would change from"},
		{"null", jq(".data.at = now"), "data.at would be added"},
		{"null", jq("del(.data.list[1])"), "data.list[1] would be removed"},
		{"null", jq(`.data.z = "1"`), `data.z would change from 1 to "1"`},
		{"null", jq(`.data.list = {}`), "data.list would change from an array to an object"},
		{"null", jq(`.type = "sale"`), `type would change from "order" to "sale"`},
		{"null", jq("empty"), "the transformer would drop it"},
		{jq("empty"), "null", "the transformer would no longer drop it"},
		{jq("empty"), fails, "it would become a dead letter: transformer step /pipeline/0"},
		{fails, "null", "the transformer would no longer fail on it"},
	} {
		change := Change{Before: compile(t, `{"transformer": `+c.before+`}`), After: compile(t, `{"transformer": `+c.after+`}`)}
		b, err := Backtest(t.Context(), orders(t, `{"z": 1, "list": [1, "\u00e9"]}`), change)
		got := ""
		if err == nil && b.Reshaped.Count > 0 {
			got = b.Reshaped.Samples[0].Detail
		}
		if err != nil || !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("from %s to %s: got %q, %v, want %q", c.before, c.after, got, err, c.want)
		}
	}
}
