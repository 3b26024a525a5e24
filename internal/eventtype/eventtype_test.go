package eventtype

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/pkg/event"
)

const draft7 = `"$schema": "http://json-schema.org/draft-07/schema#"`

const order = `{
	"type": "object", "required": ["total"], "additionalProperties": false,
	"properties": {
		"total": {"type": "number", "minimum": 0.01},
		"currency": {"enum": ["EUR", "USD"]},
		"coupon": {"anyOf": [{"type": "null"}, {"type": "string", "pattern": "^[A-Z]+$"}]},
		"items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
		"labels": {"type": "object", "additionalProperties": {"type": "string"}, "propertyNames": {"maxLength": 5}},
		"payment": {"oneOf": [
			{"type": "object", "required": ["last4"], "additionalProperties": false, "properties": {"kind": {"const": "card"}, "last4": {"type": "string"}}},
			{"type": "object", "required": ["iban"], "additionalProperties": false, "properties": {"kind": {"const": "bank"}, "iban": {"type": "string"}}}
		]},
		"a/b~": {"type": "boolean"}
	},
	"$defs": {"item": {
		"type": "object", "additionalProperties": false,
		"properties": {"sku": {"type": "string"}, "quantity": {"type": "integer"}, "parts": {"type": "array", "items": {"$ref": "#/$defs/item"}}}
	}}
}`

func compile(t testing.TB, schema string) *Schema {
	t.Helper()
	s, err := Compile([]byte(schema), new(cpu.Meter))
	if err != nil {
		t.Fatalf("%.200s: %v", schema, err)
	}
	return s
}

// verdict returns the pointer and the reason, or nothing for data that fits.
func verdict(s *Schema, data string) string {
	v := s.Validate(event.Data{Kind: event.JSONData, Bytes: data}, new(cpu.Meter))
	if v == nil {
		return ""
	}
	return strings.TrimSpace(v.Pointer + " " + v.Reason)
}

// joined returns count texts with commas between them.
func joined(count int, text func(i int) string) string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = text(i)
	}
	return strings.Join(texts, ",")
}

var verdicts = []struct{ schema, data, want string }{
	{order, ` {"total": 1, "coupon": null, "items": [{"quantity": 2.0}], "payment": {"kind": "bank", "iban": "x"}} `, ""},
	{order, `[]`, "must be an object, but is an array"},
	{order, `{}`, "/total is required"},
	{order, `{"total": "1"}`, "/total must be a number, but is a string"},
	{order, `{"total": 0.009999999999999999999999}`, "/total must be at least 0.01"},
	{order, `{"total": 1, "z": 1, "y": 1}`, "/y is not allowed; leave it out"},
	{order, `{"total": 1, "a/b~": 1}`, "/a~1b~0 must be a Boolean, but is a number"},
	{order, `{"total": 1, "currency": "GBP"}`, `/currency must be one of "EUR", "USD"`},
	{order, `{"total": 1, "coupon": 5}`, "/coupon must be null or a string, but is a number"},
	{order, `{"total": 1, "coupon": "x"}`, `/coupon must match the pattern "^[A-Z]+$"`},
	{order, `{"total": 1, "items": [{},{},{"parts": [{"quantity": 1.5}]},{},{},{},{},{},{},{},1]}`, "/items/2/parts/0/quantity must be a whole number, but has a fraction"},
	{order, `{"total": 1, "labels": {"d": 1, "c": 2, "b": 3, "a": "", "e": 4}}`, "/labels/b must be a string, but is a number"},
	{order, `{"total": 1, "labels": {"yyyyyy": "", "xxxxxx": "", "z": ""}}`, "/labels/xxxxxx has a name that must have at most 5 characters, but has 6"},
	{order, `{"total": 1, "payment": {"kind": "bank", "iban": 1}}`, "/payment/iban must be a string, but is a number"},
	{order, `{"total": 1, "payment": {"kind": "cash"}}`, `/payment/kind must be one of "card", "bank"`},
	{order, `{"total": 1, "payment": {}}`, "/payment fits none of the 2 alternatives that the schema gives"},
	{order, `{"total": 1, "items": [{"sku": "a", "s\u006bu": 1}]}`, "/items/0/sku is given twice; keep one"},

	{`{"minProperties": 2, "properties": {"a": {"maximum": 1e30}}}`, `{"a": 1e31}`, "/a must be at most 1000000000000000000000000000000"},
	{`{"allOf": [{"properties": {"a": true, "b": {"type": "null"}}}], "unevaluatedProperties": false}`, `{"a": 1, "b": 1}`, "/b must be null, but is a number"},
	{`{"allOf": [{"properties": {"a": true}}], "unevaluatedProperties": false}`, `{"a": 1, "c": 1, "b": 1}`, "/b is not allowed; leave it out"},
	{`{"if": {"required": ["a"]}, "then": {"required": ["b"]}, "else": {"not": {"required": ["b"]}}}`, `{"b": 1}`, "fits what the schema excludes with not"},
	{`{"not": {"propertyNames": {"const": "a"}, "items": {"uniqueItems": true}}}`, `{"b": 1}`, ""},
	{`{"dependentRequired": {"a": ["c", "b"]}}`, `{"a": 1}`, `/b is required where there is "a"`},
	{`{"oneOf": [{"type": "integer"}, {"type": "string"}, {"minimum": 0}]}`, `1`, "fits both alternatives 0 and 2 of oneOf, and must fit only one"},
	{`{"contains": {"const": 1}, "minContains": 2}`, `[0, 1, 2]`, "must have at least 2 matching elements, but has 1"},
	{`{"multipleOf": 0.1}`, `0.3`, ""},
	{`{"uniqueItems": true}`, `[1, -1, "1", [[]], [[], []], {"a": 1, "b": [2]}, {"b": [20e-1], "a": 1}]`, "/6 repeats element 5, and the elements must differ"},
	{`{` + draft7 + `, "items": [{"type": "null"}], "additionalItems": false}`, `[null, 1]`, "has 1 element more than the schema lists"},
	{`{` + draft7 + `, "$ref": "#/definitions/any", "const": 1, "definitions": {"any": true}}`, `2`, ""},
	{`{` + draft7 + `, "format": "email"}`, `"nobody"`, ""},
	{`{"format": "email"}`, `"nobody"`, ""},
	{`false`, `1`, "is not allowed; leave it out"},

	// A number that is too large matters only where the schema has to compute with it.
	{`{"items": {"type": "number"}, "uniqueItems": true}`, `[1e999999999, 1e9999999999999999999999]`, ""},
	{`{"items": {"minimum": 0}}`, `[1, 1e999999999]`, "/1 " + numberTooLarge},
	{`{"not": {"type": "integer"}}`, `1e-999999`, numberTooLarge},
	{`{"enum": [1]}`, strings.Repeat("9", 401), numberTooLarge},
	{`{"const": {"a": [1]}}`, `{"a": [1e999999]}`, "/a/0 " + numberTooLarge},
}

func TestValidate(t *testing.T) {
	for _, c := range verdicts {
		s := compile(t, c.schema)
		// The library goes through members in a random order, and the runs share what is compiled.
		var runs sync.WaitGroup
		for range 10 {
			runs.Go(func() {
				if got := verdict(s, c.data); got != c.want {
					t.Errorf("%.60s on %.200s:\n got %s\nwant %s", c.schema, c.data, got, c.want)
				}
			})
		}
		runs.Wait()
	}
}

func TestDataThatIsNotJSON(t *testing.T) {
	for _, c := range []struct {
		schema string
		data   event.Data
		want   string
	}{
		{order, event.Data{}, "is required"},
		{`{"type": ["object", "null"]}`, event.Data{}, ""},
		{`{"type": "string"}`, event.Data{Kind: event.TextData, Bytes: "a"}, "is not JSON"},
		{`true`, event.Data{Kind: event.BinaryData, Bytes: "\xff"}, "is not JSON"},
	} {
		v := compile(t, c.schema).Validate(c.data, new(cpu.Meter))
		if (v == nil) != (c.want == "") || v != nil && (v.Pointer != "" || !strings.HasPrefix(v.Reason, c.want)) {
			t.Errorf("%.40s on %+v: got %+v, want %q", c.schema, c.data, v, c.want)
		}
	}
}

// doubling returns a schema whose definitions each refer to the next twice.
func doubling(levels int) string {
	return `{"$ref": "#/$defs/0", "$defs": {` + joined(levels, func(i int) string {
		return fmt.Sprintf(`"%d": {"allOf": [{"$ref": "#/$defs/%[2]d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
	}) + fmt.Sprintf(`, "%d": true}}`, levels)
}

var refusals = []struct{ schema, pointer, detail string }{
	{`"object"`, "", "is a string, and must be an object"},
	{`{"type": }`, "", "not valid JSON"},
	{`{"properties": {"a": {"type": "strng"}}}`, "/properties/a/type", `must be one of "array", "boolean"`},
	{`{"properties": {"a b": {"required": true}}}`, "/properties/a b/required", "must be an array, but is a Boolean"},
	{`{"required": ["a", "a"]}`, "/required", "the same value as elements 0 and 1"},
	{`{"type": "object", "type": "array"}`, "/type", "given twice"},
	{`{"$schema": "https://example.com/draft"}`, "/$schema", "must name draft"},
	{`{"items": {"$ref": "other.json#/a"}}`, "/items/$ref", "nothing is ever fetched"},
	{`{"$defs": {"un used": {"$ref": "urn:other"}}}`, "/$defs/un used/$ref", "nothing is ever fetched"},
	{`{"items": {"$ref": "http://json-schema.org/draft-07/schema#"}}`, "/items/$ref", "nothing is ever fetched"},
	{`{"items": {"$ref": "#/$defs/it%20em"}}`, "/items/$ref", `nothing at "#/$defs/it em"`},
	{`{"items": {"$ref": "#item"}}`, "/items/$ref", `nothing at "#item"`},
	{`{"$defs": {"a": {"$id": "urn:a"}, "b": {"$id": "urn:a"}}}`, "/$defs/b", "the same $id as /schema/$defs/a"},
	{`{"$dynamicAnchor": "a", "items": {"$dynamicRef": "#a"}}`, "/items/$dynamicRef", "write $ref"},
	{`{"$schema": "https://json-schema.org/draft/2019-09/schema", "items": {"$recursiveRef": "#"}}`, "/items/$recursiveRef", "write $ref"},
	{`{"$ref": "#"}`, "/$ref", "in a circle"},
	{`{"$defs": {"a": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/a"}]}}}`, "/$defs/a/anyOf/1/$ref", "in a circle"},
	{doubling(15), "/$defs/3", "more than 10000 subschemas"},
	{strings.Repeat(`{"not": `, 32) + "true" + strings.Repeat("}", 32), "", "more than 32 deep"},
	{`{"pattern": "(?=a)"}`, "/pattern", "no look-around"},
	{`{"properties": {"a": {"patternProperties": {"(a/": true}}, "b": {"items": true}}}`, "/properties/a/patternProperties/(a~1", "not RE2"},
	{`{"pattern": "(a|bc){1000}"}`, "/pattern", "more than 2000 parts"},
	{`{"maximum": 1e999999999}`, "/maximum", "cannot be checked"},
	{`{"maxLength": 18446744073709551615}`, "/maxLength", "larger than any event"},
	{`{"title": "` + strings.Repeat("a", maxSchemaSize) + `"}`, "", "the limit is 262144"},
	{strings.Repeat(`{"items": `, 65) + "true" + strings.Repeat("}", 65), "", "64 levels"},
	{`{"anyOf": [` + strings.Repeat("{},", maxSubschemas) + `{}]}`, "", "4000 objects"},
	{`{"enum": [` + joined(maxValues, strconv.Itoa) + `]}`, "", "20000 values"},
	{`{"properties": {"` + strings.Repeat("a", maxPointerLength) + `": true}}`, "", "1024 bytes"},
}

func refusalOf(t *testing.T, schema string) *event.InputError {
	t.Helper()
	_, err := Compile([]byte(schema), new(cpu.Meter))
	problem, ok := errors.AsType[*event.InputError](err)
	if !ok {
		t.Fatalf("%.200s: got %v, want a refusal", schema, err)
	}
	return problem
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		if got := refusalOf(t, c.schema); got.Pointer != "/schema"+c.pointer || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("%.100s:\n got %v\nwant /schema%s: %s", c.schema, got, c.pointer, c.detail)
		}
	}
	patterns := `{"allOf": [` + joined(200, func(i int) string { return fmt.Sprintf(`{"pattern": "%da{900}"}`, i) }) + `]}`
	if got := refusalOf(t, patterns); !strings.Contains(got.Detail, "patterns past the limit") {
		t.Errorf("many costly patterns: %v", got)
	}
}

func TestNothingIsFetchedOrOpened(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{server.URL + "/schema.json", "file://" + filepath.ToSlash(file), filepath.ToSlash(file)} {
		for _, keyword := range []string{"$ref", "$schema"} {
			if got := refusalOf(t, fmt.Sprintf(`{%q: %q}`, keyword, target)); got.Pointer != "/schema/"+keyword {
				t.Errorf("%s to %s: %v", keyword, target, got)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	s := compile(t, `{"requierd": ["a"], "x-type": 1, "owner": "us", "examples": [{"a": 1}],
		"properties": {"a": {"type": "string", "format": "uuid"}, "b": {"format": "date", "maxlength": 3}, "tpye": true}}`)
	var got []string
	for _, w := range s.Warnings() {
		got = append(got, w.Pointer+": "+w.Detail)
	}
	want := []string{
		"/schema/examples/0/a: the example does not fit the schema: this must be a string, but is a number",
		`/schema/requierd: "requierd" is no keyword, and checks nothing; did you mean "required"?`,
		"/schema/properties/a/format: format describes a value and is not checked, here or elsewhere in the schema; to check one, add a pattern",
		`/schema/properties/b/maxlength: "maxlength" is no keyword, and checks nothing; did you mean "maxLength"?`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
	if warnings := compile(t, order).Warnings(); len(warnings) > 0 {
		t.Errorf("a sound schema has %v", warnings)
	}
}

func nested(depth int, inner string) string {
	return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
}

// signs returns an array of ones whose signs spell i. The library gives all of them the same hash.
func signs(i int) string {
	return "[" + joined(12, func(bit int) string { return strconv.Itoa(1 - 2*(i>>bit&1)) }) + "]"
}

const tooMuchWork = "takes more work to check"

var costly = []struct{ name, schema, data, want string }{
	{"doubling with the depth", `{"allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}`, nested(200, ""), tooMuchWork},
	{"alternatives that all fail", `{"type": "array", "anyOf": [{"items": {"$ref": "#"}}, {"contains": {"$ref": "#"}}]}`, nested(200, "1"), tooMuchWork},
	{"a pattern on a long text", `{"pattern": "[ab]{900}c"}`, `"` + strings.Repeat("a", 20_000) + `"`, tooMuchWork},
	{"a long enum on many numbers", `{"items": {"enum": [` + joined(2000, strconv.Itoa) + `]}}`, "[" + strings.Repeat("1999,", 2000) + "1]", tooMuchWork},
	{"colliding elements", `{"uniqueItems": true}`, "[" + joined(4096, signs) + "]", ""},
	{"dense data", `{"items": {"type": "integer", "minimum": 0}}`, "[" + strings.Repeat("7,", 20_000) + "7]", ""},
	{"many deep failures", `{"type": "array", "items": {"$ref": "#"}}`, nested(200, strings.Repeat("1,", 20_000)+"1"), strings.Repeat("/0", 200) + " must be an array"},
}

func TestWorkIsBounded(t *testing.T) {
	for _, c := range costly {
		if got := verdict(compile(t, c.schema), c.data); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %.200q, want %.200q", c.name, got, c.want)
		}
	}
}

type noMore struct{ held int }

func (n *noMore) More(_ int64, held int) int64 {
	n.held = held
	return 0
}

func TestAStoppedCheckLeavesNothingBehind(t *testing.T) {
	s, data := compile(t, order), `{"total": 1, "items": [`+strings.Repeat(`{"sku": "a"},`, 100)+`{"sku": 1}]}`
	for allowance := int64(2000); allowance < 200_000; allowance *= 2 {
		var supply noMore
		meter := cpu.NewMeter(allowance, &supply)
		s.Validate(event.Data{Kind: event.JSONData, Bytes: data}, &meter)
		if !meter.Stopped() || supply.held == 0 || meter.Held != 0 {
			t.Errorf("with %d: stopped is %v, %d bytes were held and %d still are", allowance, meter.Stopped(), supply.held, meter.Held)
		}
		if got := verdict(s, data); !strings.HasPrefix(got, "/items/100/sku ") {
			t.Errorf("after a stop at %d: %s", allowance, got)
		}
	}
}

const (
	closed   = `"type": "object", "additionalProperties": false`
	possible = "possible"
)

// pathCases give possible, or else the key that was meant. A path after "flat " is read as an event pattern reads it.
var pathCases = []struct{ schema, path, want string }{
	{order, "data", possible},
	{order, "subject", possible},
	{order, "data.total", possible},
	{order, "data.totl", "total"},
	{order, "data.weight", ""},
	{order, "data.total.amount", ""},
	{order, "data.currency[0]", ""},
	{order, "data.coupon.code", ""},
	{order, "data.labels.anything", possible},
	{order, "data.labels.a.b", ""},
	{order, "data.items[*].parts[-1].sku", possible},
	{order, "data.items.0.sku", possible},
	{order, "data.items[*].parts[2].skuu", "sku"},
	{order, "data.itmes[0].skuu", "items"},
	{order, "data.items.sku", ""},
	{order, "data.payment.iban", possible},
	{order, "data.payment.ibn", "iban"},
	{order, "flat items.parts.sku", possible},
	{order, "flat items.skuu", "sku"},
	{order, "flat labels.a.b", possible},
	{`{` + closed + `, "properties": {"a.b": true}}`, "flat a.b.c", possible},
	{`{` + closed + `, "properties": {"a.b": true}}`, "data.a.b", ""},
	{`{"additionalProperties": false}`, "data.a", ""},
	{`{"additionalProperties": false}`, "flat a", possible},
	{`{"additionalProperties": false}`, "data.0", possible},
	{`{"type": "array", "items": {"$ref": "#"}}`, "flat a", possible},
	{`{"properties": {"total": true}}`, "data.totl", possible},
	{`{"properties": {"total": false}}`, "data.total", ""},
	{`{` + closed + `, "patternProperties": {"^x-": true}}`, "data.x-a", possible},
	{`{` + closed + `, "patternProperties": {"^x-": true}}`, "data.y-a", ""},
	{`{"allOf": [{"properties": {"total": true}}], "unevaluatedProperties": false}`, "data.total", possible},
	{`{"allOf": [{"properties": {"total": true}}], "unevaluatedProperties": false}`, "data.totl", "total"},
	{`{"if": {"additionalProperties": true}, "unevaluatedProperties": false}`, "data.a", possible},
	{`{"allOf": [{` + closed + `, "properties": {"total": true}}, {"properties": {"total": false}}]}`, "data.totl", ""},
	{`{"anyOf": [{` + closed + `}, true]}`, "data.a", possible},
	{`{"not": {` + closed + `}}`, "data.a", possible},
	{`{"if": {"required": ["b"]}, "then": {` + closed + `}}`, "data.a", possible},
	{`{"if": {"required": ["b"]}, "then": {` + closed + `}, "else": {"type": "null"}}`, "data.a", ""},
	{`{` + draft7 + `, "$ref": "#/definitions/any", "const": 1, "definitions": {"any": true}}`, "data.a", possible},
	{`{"prefixItems": [true], "items": false}`, "data[0]", possible},
	{`{"prefixItems": [true], "items": false}`, "data[1]", ""},
	{`{` + draft7 + `, "items": [{"type": "null"}, true], "additionalItems": false}`, "data[-1].a", possible},
	{`{` + draft7 + `, "items": [{"type": "null"}, true], "additionalItems": false}`, "data[0].a", ""},
}

func parsePath(text string) (eventpath.Path, error) {
	if keys, flat := strings.CutPrefix(text, "flat "); flat {
		return eventpath.Flat(strings.Split(keys, ".")), nil
	}
	return eventpath.Parse(text)
}

func TestRulesOut(t *testing.T) {
	for _, c := range pathCases {
		path, err := parsePath(c.path)
		if err != nil {
			t.Fatal(err)
		}
		ruledOut, got := compile(t, c.schema).RulesOut(path, new(cpu.Meter))
		if !ruledOut {
			got = possible
		}
		if got != c.want {
			t.Errorf("%s in %.100s: got %q, want %q", c.path, c.schema, got, c.want)
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	run := func(name, schema, data string) {
		b.Run(name, func(b *testing.B) {
			s, meter := compile(b, schema), cpu.NewMeter(1<<62, nil)
			b.ReportAllocs()
			for b.Loop() {
				s.Validate(event.Data{Kind: event.JSONData, Bytes: data}, &meter)
			}
			// The counted work should be near the time in nanoseconds.
			b.ReportMetric(float64(1<<62-meter.Left())/float64(b.N), "work/op")
		})
	}
	run("an order", order, `{"total": 59.9, "currency": "EUR", "coupon": "SPRING", "payment": {"kind": "card", "last4": "4242"},
		"items": [{"sku": "A-1", "quantity": 2}, {"sku": "B-7", "quantity": 1}, {"sku": "C-3", "quantity": 5}]}`)
	for _, c := range costly {
		run(c.name, c.schema, c.data)
	}
}
