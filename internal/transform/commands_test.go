package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/event"
)

// The ordinary use of each command is in docs/transformers.md, whose examples are run. These are the edges.
func TestCommandEdges(t *testing.T) {
	for _, c := range []struct{ command, data, want string }{
		// Bytes, duplicate keys and odd keys.
		{`"replace","$.data.b",1`, "{ \"a\" : 1.0E+2 ,\n \"b\" : 0 , \"c\":\"\\u00e9\" }", "{ \"a\" : 1.0E+2 ,\n \"b\" : 1 , \"c\":\"\\u00e9\" }"},
		{`"delete","$.data.a"`, "{\n  \"a\": 1,\n  \"b\": 2\n}", "{\n  \"b\": 2\n}"},
		{`"delete","$.data.b"`, "{\n  \"a\": 1,\n  \"b\": 2\n}", "{\n  \"a\": 1\n}"},
		{`"delete","$.data.a"`, `{"a":1,"\u0061":2,"b":3,"a":4}`, `{"b":3}`},
		{`"delete","$.data.u.mail"`, `{"u":{"mail":1,"n":2},"x":0,"u":{"mail":3,"k":4}}`, `{"u":{"n":2},"x":0}`},
		{`"upper_case","$.data.a"`, `{"a":"x","b":1,"b":2,"a":"y"}`, `{"a":"X","b":1,"b":2}`},
		{`"upper_case","$.data.a"`, `{"a":"\u0058"}`, `{"a":"\u0058"}`},
		{`"create","$.data.*?#@|\\:",1`, `{"ab":0}`, `{"ab":0,"*?#@|\\:":1}`},
		{`"move","$.data[\"a.b\"]","$.data['c \"d']"`, `{"a":{"b":1},"a.b":2}`, `{"a":{"b":1},"c \"d":2}`},
		{`"create","$.data.-1.0",1`, `{}`, `{"-1":{"0":1}}`},
		// Missing values, nulls and arrays.
		{`"delete","$.data.a.b.c"`, `{"a":"text"}`, `{"a":"text"}`},
		{`"delete","$.data.a"`, `{"a":null}`, `{}`},
		{`"delete","$.data"`, `[1]`, `{}`},
		{`"create","$.data.a.b",null`, `{"a":null}`, `{"a":{"b":null}}`},
		{`"create","$.data.a[2].b",{"k": ["$.id"]}`, `{}`, `{"a":[null,null,{"b":{"k": ["$.id"]}}]}`},
		{`"create","$.data[3]",4`, `[1, 2]`, `[1, 2,null,4]`},
		{`"replace","$.data[-1]","@.0"`, `[1, 2]`, `[1, 1]`},
		{`"delete","$.data.1"`, `[1, 2, 3]`, `[1, 3]`},
		{`"move","$.data[0]","$.data[1].was"`, `[1,{}]`, `[{"was":1}]`},
		{`"move","$.data","$.data.payload"`, `[1]`, `{"payload":[1]}`},
		{`"move","$.data.a","$.data.a.id"`, `{"a":7,"b":0}`, `{"a":{"id":7},"b":0}`},
		{`"delete","$.data[*].a"`, `[{"a":1,"b":2},3,{"a":4}]`, `[{"b":2},3,{}]`},
		{`"delete","$.data[*]"`, `[1, 2, 3]`, `[]`},
		{`"upper_case","$.data[*].a"`, `[{"a":"x"},{},{"a":null}]`, `[{"a":"X"},{},{"a":null}]`},
		{`"create","$.data[*].n",0`, `[{},{}]`, `[{"n":0},{"n":0}]`},
		{`"replace","$.data","$.data[*].a[*]"`, `[{"a":[1,null]},{},{"a":[2]}]`, `[1,2]`},
		// Ways to write arguments.
		{`"CREATE"," $.data.a ","$.ID"`, `{}`, `{"a":"e1"}`},
		{`"create","$.data.a","\\<b>"`, `{}`, `{"a":"<b>"}`},
		{`"create","$.data.a","\\$.id"`, `{}`, `{"a":"$.id"}`},
		{`"join","$.data","@","</b>","$5",1.50,true,"$.data"`, `["a",null,{"k":1}]`, `"</b>@$5@1.50@true@a@@{\"k\":1}"`},
		{`"split_with_interval","$.data.a","1","2","$.data.b"`, `{"a":"äbcd"}`, `{"a":"äbcd","b":["ä","bc","d"]}`},
		// Characters, not bytes.
		{`"capitalize_word","$.data"`, `"élan\tǆ oK"`, `"Élan\tǅ OK"`},
		{`"capitalize_sentence","$.data"`, `""`, `""`},
		{`"replace_between_positions","$.data",1,3,"-"`, `"日本語"`, `"日-"`},
		{`"extract_between_positions","$.data","$.data",2,2`, `"\ud83d\ude00é!"`, `"é"`},
		{`"split_from_start","$.data",9,"$.data"`, `"é"`, `["é",""]`},
		{`"split_between_positions","$.data.a",1,9,"$.data.b"`, `{"a":"éa"}`, `{"a":"éa","b":["é","a",""]}`},
		{`"split_with_delimiter","$.data",",","$.data"`, `""`, `[""]`},
		{`"length","$.data","$.data"`, `"日本"`, `2`},
		{`"length","$.data","$.data"`, `{"a":1,"a":2}`, `1`},
		{`"replace_with_regex","$.data","\\$.|^","<${0}>"`, `"a$b"`, `"<>a<$b>"`},
		// Numbers and times.
		{`"math_add","$.data",0.1,"0.2","007",-7`, `0`, `0.3`},
		{`"math_mul","$.data","$.data","$.data"`, `18446744073709551616`, `340282366920938463463374607431768211456`},
		{`"math_div","$.data","$.data",3`, `27021597764222979`, `9007199254740993`},
		{`"math_div","$.data",1,3`, `0`, `0.3333333333333333`},
		{`"math_sub","$.data",1e2,1.5E-1`, `0`, `99.85`},
		{`"condition_if","$.data","$.data","==",1e1,"y","$.data.none"`, `10.0`, `"y"`},
		{`"condition_if","$.data","$.data","==","10","y","n"`, `"10.0"`, `"n"`},
		{`"condition_if","$.data","$.data","!=",9007199254740992,"y","n"`, `9007199254740993`, `"y"`},
		{`"condition_if","$.data","$.data","<=",9,"y",null`, `"10"`, `null`},
		{`"extract_missing_action","$.data.a","$.data.b",true,false`, `{"a":""}`, `{"a":"","b":true}`},
		{`"date_format","$.data","\\d\\a\\y d, 2006 y h","EST"`, `"2026-03-01T22:30:00.5+01:00"`, `"day 01, 2006 26 04"`},
		{`"unix_time_format","$.data","Y-m-d H:i:s"`, `-0.5`, `"1969-12-31 23:59:59"`},
		{`"convert_timezone","$.data","UTC","Asia/Kolkata"`, `"2026-03-01T00:00:00Z"`, `"2026-03-01T05:30:00+05:30"`},
		{`"convert_timezone","$.data","CET","UTC","dd mmm yyyy HH:MM"`, `"01 Jul 2026 01:00"`, `"30 Jun 2026 23:00"`},
		// Arrays.
		{`"array_foreach","$.data",["add_prefix","$.data","$.id"]`, `[ "a", 2 ]`, `[ "e1a", "e12" ]`},
		{`"array_foreach","$.data",{"command":["move","@.a","@.b"],"optional":true}`, `[{"a":1},{}]`, `[{"b":1},{}]`},
		{`"array_foreach","$.data.r",["array_foreach","@.c",["math_add","$.data","$.data",1]]`, `{"x":0,"r":[{"c":[1,2]},{"c":[]}]}`, `{"x":0,"r":[{"c":[2,3]},{"c":[]}]}`},
		{`"render_array","$.data","$.data","<$.id>: <@> <@U1> <@.a>"`, `["\"",{"a":1}]`, `["e1: \" <@U1> ","e1: {\"a\":1} <@U1> 1"]`},
		{`"unfold_array","$.data.a","$.data.b"`, `{"b-1":0,"a":[1,null],"c":2}`, `{"b-1":null,"a":[1,null],"c":2,"b-0":1}`},
	} {
		if got := mustApply(t, pipeline(c.command), eventWith(t, c.data)).Data().Bytes; got != c.want {
			t.Errorf("[%s] on %s:\n got %s\nwant %s", c.command, c.data, got, c.want)
		}
	}
}

func TestAttributesAndOtherData(t *testing.T) {
	const text, binary = `,"datacontenttype":"text/plain","data":"hi"`, `,"data_base64":"/w=="`
	for _, c := range []struct{ command, members, want string }{
		{`"create","$.N",7`, ``, `,"n":7`},
		{`"create","$.n",true`, ``, `,"n":true`},
		{`"create","$.n",4294967296`, ``, `,"n":"4294967296"`},
		{`"create","$.subject",7`, ``, `,"subject":"7"`},
		{`"math_add","$.n","$.n",1`, `,"n":1,"m":0`, `,"n":2,"m":0`},
		{`"rename","$.a","$.b"`, `,"a":"x"`, `,"b":"x"`},
		{`"move","$.a","$.data.a"`, `,"a":1`, `,"datacontenttype":"application/json","data":{"a":1}`},
		{`"create","$.data.a",1`, `,"datacontenttype":"text/plain","data":null`, `,"datacontenttype":"application/json","data":{"a":1}`},
		{`"create","$.data.a",1`, `,"datacontenttype":"a/b+json","data":{}`, `,"datacontenttype":"a/b+json","data":{"a":1}`},
		{`"upper_case","$.data"`, text, `,"datacontenttype":"text/plain","data":"HI"`},
		{`"length","$.data","$.data"`, text, `,"datacontenttype":"application/json","data":2`},
		{`"delete","$.data.a"`, text, text},
		{`"delete","$.data"`, binary, ``},
		{`"create","$.n",1`, binary, `,"n":1` + binary},
		{`"create","$.datacontenttype","text/plain"`, `,"data":{"a":1}`, `,"datacontenttype":"text/plain","data":"{\"a\":1}"`},
	} {
		out := mustApply(t, pipeline(c.command), parseEvent(t, "{"+envelope+c.members+"}"))
		if got, want := string(out.AppendJSON(nil)), "{"+envelope+c.want+"}"; got != want {
			t.Errorf("[%s]:\n got %s\nwant %s", c.command, got, want)
		}
	}
	wantFailure(t, pipeline(`"create","$.data.a",1`), parseEvent(t, "{"+envelope+text+"}"), "/pipeline/0", "not read as JSON")
	wantFailure(t, `{"template":"<$.data>"}`, parseEvent(t, "{"+envelope+binary+"}"), "/template", "binary")
}

func TestFailuresNameTheStep(t *testing.T) {
	e := eventWith(t, `{"s":"abc","n":1,"z":null,"a":[{"k":1},{}],"line":"a\nb","huge":1e999}`)
	for command, words := range map[string]string{
		`"create","$.data.s",1`:                                   "already has a value",
		`"replace","$.data.z",1`:                                  `$.data.z is missing or null; if some events lack it, add "optional": true`,
		`"move","$.data.none","$.data.b"`:                         "$.data.none is missing",
		`"move","$.data.s","$.data.n"`:                            "already has a value",
		`"create","$.data.s.b",1`:                                 `leads through a string, which cannot hold the key "b"`,
		`"create","$.data.a[-3]",1`:                               "has no element -3",
		`"create","$.x","$.data.a"`:                               "cannot hold an array",
		`"create","$.x","$.data.line"`:                            "control character",
		`"create","$.time","$.data.s"`:                            "RFC 3339",
		`"replace","$.id",""`:                                     `"id" is empty`,
		`"math_add","$.data.n","$.data.s",1`:                      `$.data.s must be a number`,
		`"math_mul","$.data.n","$.data.huge","$.data.huge"`:       "more than 1000 digits",
		`"math_div","$.data.n",1,0`:                               "division by zero",
		`"length","$.data.l","$.data.n"`:                          "a number has no length",
		`"extract_between_positions","$.data.s","$.data.b",1,4`:   "past the end",
		`"replace_between_positions","$.data.s","$.data.n",1,""`:  "no characters between",
		`"extract_between_delimiters","$.data.s","$.x","b","a"`:   `no "a" after "b"`,
		`"condition_if","$.x","$.data.s",">",1,1,0`:               "must be a number",
		`"condition_if","$.x",1,">",0,"$.data.none",0`:            `"yes" is missing`,
		`"date_format","$.data.s","Y"`:                            "RFC 3339",
		`"unix_time_format","$.data.huge","Y"`:                    "milliseconds",
		`"unix_time_format","$.data.n","Y","$.source"`:            "IANA time zone",
		`"convert_timezone","$.data.s","UTC","UTC"`:               "yyyy-mm-dd HH:MM:SS",
		`"array_foreach","$.data.a",["math_add","@.k","@.k",1]`:   "array_foreach: element 1: math_add: @.k is missing",
		`"array_foreach","$.data.s",["delete","@.k"]`:             "must be an array",
		`"split_with_intervals","$.data.s",0,1,"$.data.n"`:        "already has a value",
		`"split_between_positions","$.data.s","$.data.n",1,"$.x"`: "no characters between",
	} {
		wantFailure(t, pipeline(`"delete","$.data.none"`, command, `"delete","$.data.none"`), e, "/pipeline/1", words)
		// Skipping the step leaves no trace of it.
		if out := mustApply(t, `{"pipeline":[{"optional":true,"command":[`+command+`]}]}`, e); out != e {
			t.Errorf("[%s], skipped, gave %s", command, out.AppendJSON(nil))
		}
	}
}

func TestLimitsOnAnEvent(t *testing.T) {
	long := strings.Repeat("a", event.MaxSize*6/10)
	e := eventWith(t, `{"s":"`+long+`","pad":0,"many":[`+strings.Repeat("0,", 50000)+`0],"deep":`+strings.Repeat("[", 250)+strings.Repeat("]", 250)+`}`)
	for command, words := range map[string]string{
		`"duplicate","$.data.s","$.data.t"`:                           "size limit",
		`"duplicate","$.data.s","$.x"`:                                "size limit",
		`"create","$.data.t[100000]",1`:                               "size limit", // only with the parts that the step does not touch
		`"create","$.data.t[2000000000]",1`:                           "size limit",
		`"replace","$.data.many[*]","$.data.s"`:                       "size limit",
		`"replace_string","$.data.s","a","$.data.s"`:                  "size limit",
		`"replace_with_regex","$.data.s","a{9}","$.data.s"`:           "size limit",
		`"replace_with_regex","$.data.s","a*b|a|c{999}",""`:           "512 MiB",
		`"join","$.data.t","$.data.s","$.data.many"`:                  "size limit",
		`"join","$.x",""` + strings.Repeat(`,"$.data.s"`, 30):         "16 MiB",
		`"render_array","$.data.t","$.data.many","` + long[:99] + `"`: "size limit",
		`"unfold_array","$.data.many","$.data.t.x"`:                   "more than 1000 elements",
		`"move","$.data.deep","$.data.a.b.c.d.e.f.g"`:                 "deeper than the limit",
	} {
		// The second step would bring the event back within the limit.
		wantFailure(t, pipeline(command, `"delete","$.data.t"`), e, "/pipeline/0", words)
	}
	wantFailure(t, `{"template":"<$.data.s><$.data.s>"}`, e, "/template", "size limit")
	// Running out of work is not skipped, or the steps after it would be too.
	wantFailure(t, `{"define":{"s":"$.data.s"},"pipeline":[{"optional":true,"command":["array_foreach","$.data.many",["extract_missing","$.id","$.data","<s>",0]]}]}`,
		e, "/pipeline/0", "512 MiB")
	var variables []string
	for i := range 30 {
		variables = append(variables, fmt.Sprintf(`"v%d":"$.data"`, i))
	}
	wantFailure(t, `{"define":{`+strings.Join(variables, ",")+`},"template":"x"}`, e, "/define", "16 MiB")
}
