package transform

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTemplates(t *testing.T) {
	e := eventWith(t, `{"s":"a\"<$.id>\n","n":1.50,"o":{"k": [1]},"url":"https://x.test/1","a>b":"gt","q\"":"quote","l":[{"v":1},{"v":2}],"n":2}`)
	for _, c := range []struct{ template, kind, wantType, want string }{
		{`"<s>|<$.data.n>|<$.data.o>|<$.data.none>|<fixed>"`, "", textType, "a\"<$.id>\n|1.50|{\"k\": [1]}||7"},
		{`"<b>1 < 2</b> <@U1> <!here> <$5> <> <S> <s"`, "", textType, "<b>1 < 2</b> <@U1> <!here> <$5> <> <S> <s"},
		{`"<<$.data.url>|open>"`, "", textType, "<https://x.test/1|open>"},
		{`"\\<s\\> C:\\new\\\\<$.id>\\"`, "", textType, `<s> C:\new\e1\`},
		{`"<$.data['a>b']> <$.data[\"q\\\"\"]> <$.data.l[-1].v> <$.data.l[*].v>"`, "", textType, "gt quote 2 [1,2]"},
		{`"[<$.type>] paid"`, "", textType, "[order.paid] paid"},
		{`"{<$.id>}"`, "", textType, "{e1}"},
		{`"\"<$.id>\""`, "", textType, `"e1"`},
		{`"{\"a\": <$.id>"`, "text", textType, `{"a": e1`},
		{`"[<$.id>, <$.data.none>]"`, "", jsonType, `["e1", null]`},
		{`" {\"a\": <s>, \"b\": \"<s>!\", \"c\": \"<$.data.o><$.data.none>\", \"d\": \"<$.data.n>\"}"`, "", jsonType,
			` {"a": "a\"<$.id>\n", "b": "a\"<$.id>\n!", "c": "{\"k\": [1]}", "d": "1.50"}`},
		{`"[\"<$.data[\"a>b\"]> <$.data[\\\"a>b\\\"]> \\<s> \\\\<$.id> \\u003cs>\"]"`, "", jsonType, `["gt gt <s> \\e1 \u003cs>"]`},
		{`"<$.data.o>"`, "json", jsonType, `{"k": [1]}`},
		{`{"a": ["\u003cs\u003e", 1.0, null, "<$.data.n> ", "<b>"], "<b>": {}}`, "", jsonType, `{"a":["a\"<$.id>\n",1.0,null,"1.50 ","<b>"],"<b>":{}}`},
	} {
		out := mustApply(t, `{"define":{"s":"$.data.s","fixed":7},"template_type":"`+c.kind+`","template":`+c.template+`}`, e)
		if kind, _ := out.Attribute("datacontenttype"); kind.Value != c.wantType || out.Data().Bytes != c.want {
			t.Errorf("%s:\n got %s %s\nwant %s %s", c.template, kind.Value, out.Data().Bytes, c.wantType, c.want)
		}
	}
}

// A template that compiles never fails on a small event, and one of the JSON kind gives JSON.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{`<b><v></b> \<v> <$.data.a[1].k>`, `{"a": <v>, "b": "x<$.data["s"]>\n"}`, `${v} é$data.a[0] {{ .v }} <w> <@.a>`, `[<$.data.a[*]>, "\\<v>\u00e9"]`} {
		f.Add(seed, `"\`)
	}
	f.Fuzz(func(t *testing.T, source, value string) {
		if !utf8.ValidString(source) || len(source) > 1000 || len(value) > 100 {
			t.Skip()
		}
		e := eventWith(t, `{"v":`+quote(value)+`,`+fuzzData[1:])
		for _, template := range []string{quote(source), quote(source) + `,"template_type":"json"`, `{"k":[` + quote(source) + `]}`} {
			compiled, err := Compile([]byte(`{"define":{"v":"$.data.v"},"template":` + template + `}`))
			if err != nil || compiled == nil {
				continue
			}
			for _, w := range compiled.Warnings() {
				if w.Column < 1 || w.Column > utf8.RuneCountInString(source) {
					t.Fatalf("%s: %+v", template, w)
				}
			}
			out, _, err := compiled.Apply(t.Context(), e)
			switch got := out.Data().Bytes; {
			case err != nil:
				t.Fatalf("%s: %v", template, err)
			case compiled.template.json && !json.Valid([]byte(got)):
				t.Fatalf("%s gave %s", template, got)
			case template[0] == '"' && !strings.ContainsAny(source, `<\`) && got != source:
				t.Fatalf("%s, which has no placeholder, gave %s", template, got)
			}
		}
	})
}
