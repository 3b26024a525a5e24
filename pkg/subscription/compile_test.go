package subscription

import (
	"errors"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/event"
)

func eventWith(data string) event.Event {
	return must(event.Parse([]byte(`{"id":"1","source":"/shop","type":"order","data":` + data + `}`)))
}

func TestEvaluate(t *testing.T) {
	const failing = "transformer: {pipeline: [{command: [move, $.data.none, $.data.b]}]}"
	for body, want := range map[string]string{
		"source: /shop\ntypes: [order]":                    `"warnings":[],"output":{`,
		"source: /other\n" + failing:                       `"warnings":[]}`,
		"types: [other]":                                   `{"matched":false`,
		"filters: {sql: 'TRUE OR TRUE AND TRUE'}":          `"warnings":[{"pointer":"/filters/0/sql"`,
		"transformer: {template: {n: <$.data.a>, s: a&b}}": `"data":{"n":1,"s":"a\u0026b"}`,
		failing:                    `"error":{"step":"/pipeline/0"`,
		"transformer: {jq: empty}": `"dropped":true`,
	} {
		// A subscription behaves the same after it has been stored.
		for _, s := range []Subscription{parse(t, body), parse(t, jsonOf(parse(t, body)))} {
			if got := jsonOf(must(s.CompileDryRun()).Evaluate(t.Context(), eventWith(`{"a":1}`))); !strings.Contains(got, want) {
				t.Errorf("%q gave %s", body, got)
			}
		}
	}
	_, _, err := must(parse(t, failing).CompileDryRun()).Transform(t.Context(), eventWith("{}"))
	if _, ok := errors.AsType[*TransformError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestOrderKey(t *testing.T) {
	compile := func(orderBy string) *Compiled {
		return must(Subscription{Delivery: Delivery{OrderBy: orderBy}}.CompileDryRun())
	}
	if all := compile("*"); compile("").Ordered() || !all.Ordered() || all.OrderKey(eventWith("1")) != "" {
		t.Error("no orderby is no order, and * is one order")
	}
	c := compile("data.k")
	for data, want := range map[string]string{`{"k":"\u0061"}`: "a", `{"k":7}`: "7", `{}`: "", `{"k":null}`: "", `{"k":[1]}`: ""} {
		if got := c.OrderKey(eventWith(data)); got != want {
			t.Errorf("%s has the key %q", data, got)
		}
	}
	key := func(suffix string) string { return c.OrderKey(eventWith(`{"k":"` + long(5000) + suffix + `"}`)) }
	if a := key("a"); a != key("a") || a == key("b") || len(a) > maxOrderKey {
		t.Errorf("a long value has the key %q", a)
	}
}
