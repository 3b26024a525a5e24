package dialects_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/cesql"
	"github.com/eventbus/eventbus/pkg/dialects"
)

func TestSummaries(t *testing.T) {
	e := parseEvent(t, order)
	for _, c := range [][2]string{
		{`[]`, "there are no filters, so every event matches"},
		{`[{"tag":"*"},{"prefix":{"data.city":"Paris"}}]`, `data.city is "Orléans", which does not start with "Paris"`},
		{`{"exact":{"tier":7,"region":"eu"}}`, "region is missing"},
		{`{"exact":{"data.items":"x"}}`, "data.items is an array, which has no text"},
		{`{"not":{"suffix":{"type":".paid"}}}`, `type is "order.paid", which ends with ".paid", and "not" excludes that`},
		{`{"any":[{"tag":"a || b"},{"exact":{"tier":8}}]}`, `tag is "paid", which is not one of "a", "b"; tier is 7, which does not equal "8"`},
		{`{"exact":{"data.items[*].sku":"B2"}}`, `data.items[*].sku includes "B2", which equals "B2"`},
		{in("sql", "data.items[*].n > 9"), "no value of data.items[*].n is greater than 9 (3 tried, the first being 2)"},
		{in("sql", "region = 'eu' OR TRUE"), "region is missing, which fails the whole expression"},
		{in("sql", "tier > 1 AND LENGTH(data.city) < tier"), "LENGTH(data.city) is 7, which is not less than tier (7)"},
		{in("sql", "type NOT LIKE 'o_der%'"), `type is "order.paid", which fits the pattern "o_der%"`},
		{in("sql", "price > 9"), `price is "9.50", and price > 9 fails: "9.50" cannot be read as an Integer`},
		{in("sql", "data.city > 9"), `data.city is "Orléans", and data.city > 9 fails: "Orléans" cannot be read as a Number`},
		{in("sql", "code IN (1, 7)"), `code is "007", which is not one of 1, 7 (they are compared as text; write 7.0 to compare numbers)`},
		{in("sql", "7 <> code"), `7 is 7, which does not equal code ("007") (they are compared as text; write 7.0 to compare numbers)`},
		{in("sql", "code IN (1, 8)"), `code is "007", which is not one of 1, 8`},
		{in("sql", "code IN ('007', 7)"), `code is "007", which is one of "007", 7`},
		{in("sql", "tier / 0 = 1"), "tier / 0 = 1 fails: division by zero"},
		{in("sql", "yes"), `yes is "True", which is not the Boolean true`},
		{in("sql92", "vip AND region <> 'eu'"), "region is missing, so region <> 'eu' is NULL"},
		{in("sql92", "region = 'eu' AND tier BETWEEN 1 AND 3"), "tier is 7, which is not between 1 and 3"},
		{in("sql92", "tier CONTAINS '7'"), "tier is 7, which is not a string"},
	} {
		if got := compile(t, c[0]).Explain(e).Summary; got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestExplanationSaysWhyTheDataIsNotRead(t *testing.T) {
	const notRead, untyped = "the data is not read as JSON, since ", "the event has no datacontenttype, or Content-Type in binary mode"
	for members, reason := range map[string]string{
		``:                              "the event has no data",
		`,"data":null`:                  "the data is null",
		`,"data_base64":"eyJuIjogM30="`: notRead + untyped + "; send it as application/json",
		`,"data_base64":"eyJuIjogMw=="`: notRead + untyped + "; nor is it valid JSON at line 1, column 8",
		`,"data_base64":"/w=="`:         notRead + untyped,
		`,"datacontenttype":"text/plain","data":"{\"n\": 3}"`: notRead + `its datacontenttype is "text/plain"; send it as application/json`,
		`,"datacontenttype":"text/xml","data":"<n>3</n>"`:     notRead + `its datacontenttype is "text/xml"`,
		`,"data":"{\"n\": 3}"`:                                "the data is a JSON string, which is not parsed a second time",
	} {
		e := parseEvent(t, `{"id":"1","source":"/","type":"t"`+members+`}`)
		for _, filter := range []string{
			`{"exact":{"data.n":3}}`, `{"prefix":{"data.n":3,"id":1}}`, `{"suffix":{"data.n[*]":3}}`, `{"not":{"exact":{"data[0]":3}}}`,
			in("sql", "data.n = 3"), in("sql", "3 = ABS(data.n)"), in("sql", "EXISTS data.n"), in("sql", "data.n[*] = 3"),
			in("sql92", "data.n = 3"), in("sql92", "id = data.n"), in("sql92", "data.n"), in("sql92", "data.n CONTAINS 'x'"),
		} {
			if got := compile(t, filter).Explain(e).Summary; !strings.Contains(got, " ("+reason+")") {
				t.Errorf("%s on %s\n got %s\nwant %s", filter, members, got, reason)
			}
		}
		for _, filter := range []string{`{"exact":{"region":"eu"}}`, `{"exact":{"data":"x"}}`, in("sql", "region = data.n")} {
			if got := compile(t, filter).Explain(e).Summary; strings.Contains(got, reason) {
				t.Errorf("%s on %s blames the data: %s", filter, members, got)
			}
		}
		expression, _ := cesql.Parse("data.n = 3")
		if _, err := expression.Evaluate(e); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("cesql on %s: %v", members, err)
		}
	}
	if got := compile(t, `{"exact":{"data.n":3}}`).Explain(parseEvent(t, order)).Summary; got != "data.n is missing" {
		t.Errorf("JSON data without the key: %s", got)
	}
}

func outline(x dialects.Explanation, indent string) string {
	fields := strings.Fields(fmt.Sprintln(x.Kind, x.Pointer, x.Result, x.Path, string(x.Value), map[bool]string{true: "missing"}[x.Missing]))
	text := indent + strings.Join(fields, " ") + "\n"
	for _, child := range x.Children {
		text += outline(child, indent+"  ")
	}
	return text
}

func TestExplanationMirrorsTheFilter(t *testing.T) {
	f := compile(t, `[{"any":[{"sql":"tier = 7 AND (region = 'eu' OR vip)"},{"not":{"sql92":"data.total NOT IN (1) OR TAGS IS NULL"}}]},
		{"exact":{"id":"1","tier":7}}]`).Restrict("/shop", []string{"order.paid"})
	const want = `filters false
  source /source true source "/shop"
  types /types true type "order.paid"
  any /filters/0 false
    sql /filters/0/any/0 error
      AND /filters/0/any/0/sql error
        = /filters/0/any/0/sql true tier 7
        OR /filters/0/any/0/sql error
          = /filters/0/any/0/sql error region missing
          value /filters/0/any/0/sql skipped vip
    not /filters/0/any/1 false
      sql92 /filters/0/any/1/not true
        OR /filters/0/any/1/not/sql92 true
          NOT IN /filters/0/any/1/not/sql92 true data.total 9.50
          IS NULL /filters/0/any/1/not/sql92 skipped tag
  exact /filters/1 skipped
    exact /filters/1 skipped id
    exact /filters/1 skipped tier
`
	if got := outline(f.Explain(parseEvent(t, order)), ""); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestExplanationOfALargeEventIsSmall(t *testing.T) {
	e := parseEvent(t, `{"id":"1","source":"/","type":"t","data":{"text":"`+strings.Repeat("é", 200_000)+`"}}`)
	text, err := json.Marshal(compile(t, `{"any":[{"exact":{"data.text":"x"}},{"exact":{"data":"x"}}]}`).Explain(e))
	if err != nil || len(text) > 4096 || strings.Contains(string(text), `\ufffd`) {
		t.Errorf("%d bytes, %v: %.500s", len(text), err, text)
	}
}
