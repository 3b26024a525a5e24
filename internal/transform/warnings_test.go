package transform

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func withTemplate(template string) string {
	return `{"define":{"buyer":"$.data.buyer"},"template":` + template + `}`
}

func TestWarnings(t *testing.T) {
	text := func(template string) string { return withTemplate(quote(template)) }
	format := func(format string) string { return pipeline(`"date_format","$.time",` + quote(format)) }
	for _, c := range []struct {
		transformer, pointer string
		column               int
		detail               string
	}{
		{text("Grüße, ${buyer}!"), "/template", 8, `"${buyer}" is delivered as it is written; a placeholder is written <buyer>`},
		{text("${name}"), "/template", 1, "written <$.data.name>, or <name> with that name in define"},
		{text("${subject}"), "/template", 1, "written <$.subject>,"},
		{text("${ data.a[0].b }"), "/template", 1, "written <$.data.a[0].b>"},
		{text("is $data.x."), "/template", 4, `"$data.x" is delivered as it is written; a placeholder is written <$.data.x>`},
		{text("$.data.x"), "/template", 1, "written <$.data.x>"},
		{text("$.id"), "/template", 1, "written <$.id>"},
		{text("$buyer"), "/template", 1, "written <buyer>"},
		{text("a {{ .data.x }}"), "/template", 3, "written <$.data.x>"},
		{text("a {{buyer}}"), "/template", 3, "written <buyer>"},
		{text("a {buyer}"), "/template", 3, "written <buyer>"},
		{text("<data.x>"), "/template", 1, "written <$.data.x>"},
		{text("<$data.x>"), "/template", 1, "written <$.data.x>"},
		{text("<$buyer>"), "/template", 1, "written <buyer>"},
		{text("< $.data.x >"), "/template", 1, "written <$.data.x>"},
		{text("<@.x>"), "/template", 1, "written <$.data.x>"},
		{text("<b>Hi <name></b>"), "/template", 7, `"<name>" is delivered as it is written; add name to define`},
		{text("<Buyer>"), "/template", 1, "did you mean <buyer>?"},
		{text(`\\<link>`), "/template", 3, "add link to define"},
		{text(`{"a": "<buyer>", "b": "<title>"}`), "/template", 24, "add title to define"},
		{withTemplate(`{"a/b":[1,"x ${buyer}"]}`), "/template/a~1b/1", 3, "written <buyer>"},
		{withTemplate(`{"` + strings.Repeat("k", 300) + `":"${buyer}"}`), "", 0, "written <buyer>"},
		{pipeline(`"render_array","$.data.a","$.data.a","<@.n> {{@.m}}"`), "/pipeline/0/command/3", 7, "written <@.m>"},
		{pipeline(`"create","$.subject","order <$.data.id>"`), "/pipeline/0/command/2", 7, `make "$.data.id" a whole argument`},
		{pipeline(`"array_foreach","$.data.a",["add_prefix","@.n","$data.x"]`), "/pipeline/0/command/2/2", 1, `make "$.data.x" a whole argument`},
		{`{"define":{"v":"${data.v}"},"template":"<v>"}`, "/define/v", 1, `make "$.data.v" a whole argument`},

		{format("2006-01-02"), "/pipeline/0/command/2", 1, `"2006" does not stand for a part of the time; a format has one letter for each part`},
		{format("Y-m-d 15:04"), "/pipeline/0/command/2", 7, `"15:04"`},
		{format("%Y-%m-%d"), "/pipeline/0/command/2", 1, `"%Y"`},
		{format("YYYY-MM-DD"), "/pipeline/0/command/2", 1, `"YYYY"`},
		{format("Y-M-d"), "/pipeline/0/command/2", 3, `"M"`},
		{format("Jan 2"), "/pipeline/0/command/2", 1, "the same text for every time"},
		{pipeline(`"unix_time_format","$.data.t","HH:mm"`), "/pipeline/0/command/2", 1, `"HH"`},
	} {
		got := mustCompile(t, c.transformer).Warnings()
		if len(got) != 1 || got[0].Pointer != c.pointer || got[0].Column != c.column || !strings.Contains(got[0].Detail, c.detail) {
			t.Errorf("%.200s\n got %+v\nwant %s, column %d: %s", c.transformer, got, c.pointer, c.column, c.detail)
		}
	}

	for _, transformer := range []string{
		text(`<buyer> paid $<$.data.total>, ${<$.data.total>}, $5, $5.00, US$ 7 or ${1}`), text(`echo "$HOME ${PATH} $name $(date) $database.x" >out <in`),
		text(`<!DOCTYPE html><html><body><H1>Hi</h1><p>a<br>b<hr/><ul><li><buyer></ul><a href="<$.source>">x</a><style>a{color:red}</style>`),
		text(`<?xml version="1.0"?><order><name><buyer></name><x:id>1</x:id><data><$.data></data><empty/><data.id >1</data.id></order>`),
		text(`{"a": <buyer>, "$ref": "#/a", "$schema": "<b>x<\/b>", "c": {"d": "<$.data["${k}"]> <$.data["a<b"]>"}}`),
		text(`<https://x.test|open> <@U1> <!here> <#C1> Ann <ann@x.test> <x.test> List<String> 1 <2> 3, a < b > c, I <3 it`),
		text(`Dear {{first_name}} {0} {name} \<name> \<$.data.x> $.ajax() data.x`),
		withTemplate(`["<table>","<$.data.x>","</table>"]`),
		pipeline(`"replace_with_regex","$.data.a","(?P<data>.)","${data} $data.x"`, `"replace_string","$.data.a","${data.x}","<b> ${x}"`),
		pipeline(`"create","$.data.a","\\<$.data.x>"`, `"create","$.data.b","data.csv"`, `"render_array","$.data.a","$.data.a","<li><@> <@.n>"`),
		format("Y-m-d H:i:s"), format("YmdHis"), format(`Y-m-d\TH:i:sZ`), format("Y-m-dTH:i:s UTC"), format(`d.m.y \u\m h \M\M`), format("Y年m月d日"), format("$.data.format"),
	} {
		if got := mustCompile(t, transformer).Warnings(); got != nil {
			t.Errorf("%s: %+v", transformer, got)
		}
	}
	if got := mustCompile(t, text(strings.Repeat("${a} ", 100))).Warnings(); len(got) != maxWarnings {
		t.Errorf("%d warnings", len(got))
	}
	const written = "${buyer} $data.x <name>"
	if got := mustApply(t, text(written), eventWith(t, `{"buyer":1,"x":2}`)).Data().Bytes; got != written {
		t.Errorf("what is warned about became %s", got)
	}
}

func TestFromdateNamesItsRemedy(t *testing.T) {
	e := parseEvent(t, `{"id":"1","source":"/","type":"t","time":"2026-03-01T10:30:00.123+01:00"}`)
	const remedy = `sub("[.][0-9]+"; "")`
	wantFailure(t, `{"jq":".data = (.time | fromdate)"}`, e, "/jq", remedy)
	if got := mustApply(t, `{"jq":`+quote(".data = (.time | "+remedy+" | fromdate)")+`}`, e).Data().Bytes; got != "1772357400" {
		t.Errorf("got %s", got)
	}
}

func FuzzLookalikes(f *testing.F) {
	f.Add(`é${a} <$.data["k>"]> {{ .data.x }} \<v> $v <@.a> %Y \\ YYYY`)
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for l := range lookalikes(text, []string{"v"}) {
			if l.start < end || l.end <= l.start || l.name == "" {
				t.Fatalf("%q has %+v after offset %d", text, l, end)
			}
			end = l.end
		}
		if offset, _ := checkDateFormat(text); offset > len(text) || FindPlaceholder(text, nil) > utf8.RuneCountInString(text) {
			t.Fatalf("%q has a finding beyond its end", text)
		}
	})
}

func TestFailuresSayWhyTheDataIsNotRead(t *testing.T) {
	reading := map[string]string{
		pipeline(`"upper_case","$.data.n"`):                     "/pipeline/0",
		pipeline(`"move","$.data.n","$.subject"`):               "/pipeline/0",
		pipeline(`"array_foreach","$.data.n",["delete","@.a"]`): "/pipeline/0",
		`{"jq":".data.n |= ascii_upcase"}`:                      "/jq",
		`{"define":{"n":"$.data.n"},"pipeline":[{"command":["delete","$.data"]},{"command":["create","$.subject","<n>"]}]}`: "/pipeline/1",
	}
	for members, reason := range map[string]string{
		``:                              "(the event has no data)",
		`,"data_base64":"eyJuIjogM30="`: "the event has no datacontenttype, or Content-Type in binary mode; send it as application/json)",
		`,"data":"{\"n\": 3}"`:          "(the data is a JSON string",
		`,"datacontenttype":"text/plain","data":"{n: 3}"`: `its datacontenttype is "text/plain"; nor is it valid JSON at line 1, column 2)`,
	} {
		e := parseEvent(t, `{"id":"1","source":"/","type":"t"`+members+`}`)
		for transformer, step := range reading {
			wantFailure(t, transformer, e, step, reason)
		}
		if strings.Contains(reason, "datacontenttype") {
			wantFailure(t, pipeline(`"create","$.data.m",1`), e, "/pipeline/0", reason)
		}
	}
	// An element that stands in for the data is not the event's data.
	wantFailure(t, pipeline(`"array_foreach","$.data.a",["upper_case","@.n"]`), eventWith(t, `{"a":["x"]}`), "/pipeline/0", "@.n is missing or null; if")
}
