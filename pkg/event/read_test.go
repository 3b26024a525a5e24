package event

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf16"
)

const (
	required   = `"specversion":"1.0","id":"1","source":"/s","type":"t"`
	structured = "Content-Type: application/cloudevents+json"
	batched    = "Content-Type: application/cloudevents-batch+json"
	binaryMode = "ce-specversion: 1.0\nce-id: 1\nce-source: /s\nce-type: t\n"
)

// with returns the JSON of an event that has these members after the required ones.
func with(members string) string {
	return "{" + strings.TrimSuffix(required+","+members, ",") + "}"
}

func headers(lines string) http.Header {
	h := http.Header{}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		h.Add(name, value)
	}
	return h
}

func utf16LE(s string) string {
	b := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(s)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func extensions(n int) string {
	var members []string
	for i := range n {
		members = append(members, fmt.Sprintf(`"x%d":%d`, i, i))
	}
	return strings.Join(members, ",")
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// accepted lists requests and the events, as JSON in a row, that they hold.
// An empty want means the body itself.
var accepted = []struct{ name, header, body, want string }{
	{"order and types of attributes", structured, `{"z":true,"type":"t","n":-7,"s":"","id":"1","source":"/s","specversion":"1.0"}`, ""},
	{"white space in data", structured, with("\"data\":{ \"a\" :\r\n [1.10, \"\\u00e9<\\ud800\"] }"), ""},
	{"null data", structured, with(`"data":null`), ""},
	{"null data that is not JSON", structured, with(`"datacontenttype":"text/plain","data":null`), ""},
	{"JSON in a string stays a string", structured, with(`"datacontenttype":"application/json","data":"{\"n\":3}"`), ""},
	{"text under another type", structured, with(`"datacontenttype":"application/yaml","data":"a: 1\n"`), ""},
	{"empty text", structured, with(`"datacontenttype":"text/plain","data":""`), ""},
	{"leap second in lower case", structured, with(`"time":"2016-12-31t23:59:60.5z"`), ""},
	{"most attributes", structured, with(extensions(maxAttributes-4) + `,"data":1`), ""},
	{"deepest data", structured, with(`"data":` + nested(MaxDepth)), ""},
	{"data before its type", structured, with(`"data":"\u0041","datacontenttype":"text/csv"`), with(`"datacontenttype":"text/csv","data":"A"`)},
	{"first duplicate wins", structured, with(`"id":"2","a":null,"a":1,"data":1,"data":2`), with(`"data":1`)},
	{"null before a name that folds to it", structured, with(`"aB":null,"z":1,"ab":"7"`), with(`"z":1,"ab":"7"`)},
	{"one value in three spellings", structured, with(`"aB":"7","ab":"\u0037","AB":null,"Ab":7,"ID":"1"`), with(`"ab":"7"`)},
	{"number and Boolean beside their text", structured, with(`"N":5000000000,"n":"5000000000","B":true,"b":"true","I":7,"i":7`), with(`"n":"5000000000","b":"true","i":7`)},
	{"data in three spellings", structured, with(`"Data":null,"data":[1],"DATA":[1]`), with(`"data":[1]`)},
	{"Base64 in two spellings", structured, with(`"Data_Base64":"AAEC","data_base64":"AAEC"`), with(`"data_base64":"AAEC"`)},
	{"escaped and folded keys", structured, with(`"\u0041b":1,"Data":2`), with(`"ab":1,"data":2`)},
	{"JSON as Base64", structured, with(`"datacontenttype":"A/B+JSON; v=1","data_base64":"eyJhIjogMX0="`), with(`"datacontenttype":"A/B+JSON; v=1","data":{"a": 1}`)},
	{"text as Base64 without padding", structured, with(`"datacontenttype":"text/plain","data_base64":"aGk"`), with(`"datacontenttype":"text/plain","data":"hi"`)},
	{"unset data beside Base64", structured, with(`"data":null,"data_base64":"AAEC"`), with(`"data_base64":"AAEC"`)},
	{"unset Base64 beside data", structured, with(`"data":1,"data_base64":null`), with(`"data":1`)},
	{"version 0.3", structured, strings.Replace(with(`"schemaurl":"/v1","datacontentencoding":"Base64","data":"AAEC"`), "1.0", "0.3", 1), with(`"dataschema":"/v1","data_base64":"AAEC"`)},
	{"version 0.3 in headers", strings.Replace(binaryMode, "1.0", "0.3", 1) + "ce-schemaurl: /v1", "", with(`"dataschema":"/v1"`)},
	{"names of 0.3 under 1.0", structured, with(`"schemaurl":"/v1","datacontentencoding":"x"`), ""},
	{"structured beside ce- headers", "ce-id: other\n" + structured, with(""), ""},
	{"UTF-16", structured, utf16LE(with(`"subject":"😀"`)), with(`"subject":"😀"`)},
	{"pretty-printed in a row", "", "{\r\n " + required + "\r\n}\r\n{\n" + required + "\n}" + with(""), strings.Repeat(with(""), 3)},
	{"array as plain JSON", "Content-Type: application/json", " [ " + with("") + " , " + with("") + " ] ", with("") + with("")},
	{"most events", "", strings.Repeat(with(""), MaxBatchEvents), ""},
	{"headers without specversion", "ce-id: 1\nce-source: /s\nce-type: t", "", with("")},
	{"JSON body", binaryMode + "Content-Type: text/json", "\uFEFF {\"a\": 1}\n", with("\"datacontenttype\":\"text/json\",\"data\": {\"a\": 1}\n")},
	{"no JSON body", binaryMode + "Content-Type: application/json", "", with(`"datacontenttype":"application/json"`)},
	{"XML body", binaryMode + "Content-Type: image/svg+xml", `<a b="c"/>`, with(`"datacontenttype":"image/svg+xml","data":"<a b=\"c\"/>"`)},
	{"JSON body in UTF-16", binaryMode + "Content-Type: text/json", utf16LE(`{"é": 1}`), with(`"datacontenttype":"text/json","data":{"é": 1}`)},
	{"Latin-1 body", binaryMode + "Content-Type: text/plain", "caf\xe9", with(`"datacontenttype":"text/plain","data_base64":"Y2Fm6Q=="`)},
	{"body without a type", binaryMode, "{}", with(`"data_base64":"e30="`)},
	{"content type in a ce- header", binaryMode + "ce-datacontenttype: application/json", "1", with(`"datacontenttype":"application/json","data":1`)},
	{"quoted header", binaryMode + `ce-a: "x \"y\" %41"` + "\n" + `ce-b: "x" or "y"`, "", with(`"a":"x \"y\" A","b":"\"x\" or \"y\""`)},
	{"decoded once", binaryMode + "ce-a: %2541+%zz%4\nce-a: %2541+%zz%4", "", with(`"a":"%41+%zz%4"`)},
}

func TestReadHTTP(t *testing.T) {
	for _, c := range accepted {
		t.Run(c.name, func(t *testing.T) {
			body := []byte(c.body)
			events, err := ReadHTTP(headers(c.header), body, MaxSize)
			if err != nil {
				t.Fatal(err)
			}
			clear(body) // the events must not point into it
			var got []byte
			for _, e := range events {
				got = e.AppendJSON(got)
			}
			if c.want == "" {
				c.want = c.body
			}
			if string(got) != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestEmptyBatch(t *testing.T) {
	for _, header := range []string{batched, ""} {
		if events, err := ReadHTTP(headers(header), []byte("[ ]\n"), 0); err != nil || len(events) != 0 {
			t.Errorf("%q: %v, %v", header, events, err)
		}
	}
}

var refused = []struct{ name, header, body, pointer, mentions string }{
	{"nothing", "", " \n", "", "no body"},
	{"not JSON", "", "id=1", "", "line 1, column 1"},
	{"encoded twice", structured, `"{\"id\":\"1\"}"`, "", "encoded twice"},
	{"null in a batch", batched, "[" + with("") + ",null]", "/1", `"order.paid"}, not null`},
	{"empty object", structured, "{}", "/id", "needs an id"},
	{"array as one event", structured, "[]", "", "cloudevents-batch+json"},
	{"two as one event", structured, with("") + with(""), "", "as a batch"},
	{"one event as a batch", batched, with(""), "", "array"},
	{"trailing comma", batched, "[" + with("") + ",]", "/1", "remove the comma"},
	{"comment", "", "// an order\n" + with(""), "", "no comments"},
	{"text after a batch", batched, "[] x", "", "nothing after"},
	{"unclosed batch", batched, "[" + with(""), "", "text ends"},
	{"first of several lines", "", "{}\n" + with(""), "/0/id", "no \"id\""},
	{"last of several lines", "", with("") + "\n{\n\"id\" 1}", "/1", "line 3, column 6"},
	{"only line", "", "{}\n", "/id", "no \"id\""},
	{"other format", "Content-Type: application/cloudevents+avro", "x", "", "not supported"},
	{"unknown version", structured, `{"specversion":"2.0"}`, "/specversion", "2.0"},
	{"numeric id", structured, `{"id":1}`, "/id", "must be a string"},
	{"empty id", structured, `{"id":""}`, "/id", "empty"},
	{"source that is no URI", structured, `{"source":"http://a b/"}`, "/source", "URI"},
	{"fraction", structured, with(`"n":1.5`), "/n", "as a string"},
	{"whole number with a point", structured, with(`"n":7.0`), "/n", "no point"},
	{"beyond 32 bits", structured, with(`"n":2147483648`), "/n", "32 bits"},
	{"names that fold together", structured, with(`"aB":1,"ab":2`), "/ab", "same attribute"},
	{"conflict after a null", structured, with(`"AB":null,"aB":"","ab":"2"`), "/ab", `"aB" and "ab"`},
	{"conflict in data", structured, with(`"data":1,"Data":2`), "/Data", "values differ"},
	{"conflict in Base64", structured, with(`"data_base64":"AAEC","Data_base64":"AAED"`), "/Data_base64", "values differ"},
	{"another transaction", structured, with(`"iodebeziumtxId":"7","iodebeziumtxid":"71:5"`), "/iodebeziumtxid", "values differ"},
	{"longer value of another attribute", structured, with(`"txId":"7","txid":"7:5"`), "/txid", "values differ"},
	{"name that folds to ASCII", structured, with("\"\u212A\":1"), "/\u212A", "letters"},
	{"slash in a name", structured, with(`"a/b":1`), "/a~1b", "letters"},
	{"empty name", structured, with(`"":1`), "/", "1 to 255"},
	{"long name", structured, with(`"` + strings.Repeat("a", 256) + `":1`), "/" + clip(strings.Repeat("a", 256)), "1 to 255"},
	{"line break in an attribute", structured, with(`"subject":"a\r\nX-Admin: 1"`), "/subject", "U+000D"},
	{"line break in the content type", structured, with(`"datacontenttype":"a/b;\nX: 1"`), "/datacontenttype", "U+000A"},
	{"C1 control", structured, with(`"a":"\u009b"`), "/a", "U+009B"},
	{"noncharacter", structured, with(`"a":"\uffff"`), "/a", "U+FFFF"},
	{"half a pair", structured, with(`"a":"\ud800"`), "/a", "surrogate"},
	{"half a pair in text", structured, with(`"datacontenttype":"text/plain","data":"\ud800"`), "/data", "surrogate"},
	{"Latin-1 in data", structured, with("\"data\":\"caf\xe9\""), "", "not UTF-8"},
	{"no media type", structured, with(`"datacontenttype":"json"`), "/datacontenttype", "media type"},
	{"time without an offset", structured, with(`"time":"2026-03-01 09:30:00.5"`), "/time", "lacks the offset"},
	{"one-digit hour", structured, with(`"time":"2026-03-01T9:30:00.5Z"`), "/time", "RFC 3339"},
	{"no such day", structured, with(`"time":"2026-02-30T09:30:00Z"`), "/time", "RFC 3339"},
	{"no such zone", structured, with(`"time":"2026-03-01T09:30:00+24:00"`), "/time", "RFC 3339"},
	{"object as text", structured, with(`"datacontenttype":"text/plain","data":{}`), "/data", "must be a string"},
	{"bad Base64", structured, with(`"data_base64":"a-b_"`), "/data_base64", "standard alphabet"},
	{"number as Base64", structured, with(`"data_base64":1`), "/data_base64", "must be a string"},
	{"Base64 that is not the JSON declared", structured, with(`"datacontenttype":"application/json","data_base64":"AAEC"`), "/data", "not valid JSON"},
	{"body that is not the JSON declared", binaryMode + "Content-Type: application/json", "{", "/data", "not valid JSON"},
	{"too deep", structured, with(`"data":` + nested(MaxDepth+1)), "", "256"},
	{"too deep in a body", binaryMode + "Content-Type: application/json", nested(MaxDepth + 1), "/data", "256"},
	{"encoded line break", binaryMode + "ce-a: %0d%0aX-Admin:1", "", "/a", "U+000D"},
	{"overlong encoding", binaryMode + "ce-a: %C0%A0", "", "/a", "UTF-8"},
	{"percent sign that looks like an escape", binaryMode + "ce-subject: 50%cashback", "", "/subject", "%ca is a percent escape, and gives bytes that are not valid UTF-8; write a percent sign as %25"},
	{"bad escape after good ones", binaryMode + `ce-a: "é%C3%A9 5% 100%10off"`, "", "/a", "%10 is a percent escape, and gives the control character or noncharacter U+0010"},
	{"Latin-1 beside an escape", binaryMode + "ce-a: %20caf\xe9", "", "/a", "encode its text as UTF-8"},
	{"header twice", binaryMode + "ce-id: 2", "", "/id", "twice"},
	{"data as a header", binaryMode + "ce-data: 2", "", "/data", "rename"},
	{"two content types", binaryMode + "Content-Type: a/b\nce-datacontenttype: c/d", "", "/datacontenttype", "contradicts"},
	{"missing header", "ce-id: 1\nce-type: t", "", "/source", "no \"source\""},
}

func TestReadHTTPRefuses(t *testing.T) {
	for _, c := range refused {
		t.Run(c.name, func(t *testing.T) {
			body := []byte(c.body)
			_, err := ReadHTTP(headers(c.header), body, MaxSize)
			clear(body) // nor must the error point into it
			input, ok := errors.AsType[*InputError](err)
			if !ok || input.Pointer != c.pointer || input.TooLarge || !strings.Contains(input.Detail, c.mentions) {
				t.Errorf("got %#v, want pointer %q and %q", err, c.pointer, c.mentions)
			}
		})
	}
}

func TestSizeLimits(t *testing.T) {
	for _, c := range []struct {
		name, header, body string
		maxEventSize       int
		limit              int
	}{
		{"event", binaryMode, strings.Repeat("x", MaxSize), 2 * MaxSize, MaxSize},
		{"smaller event", structured, with(`"data":"` + strings.Repeat("x", 500) + `"`), 500, 500},
		{"request", "", strings.Repeat(" ", MaxRequestSize+1), 0, MaxRequestSize},
		{"lines", "", strings.Repeat(with(""), MaxBatchEvents+1), 0, MaxBatchEvents},
		{"batch", batched, "[" + strings.Repeat(with("")+",", MaxBatchEvents) + with("") + "]", 0, MaxBatchEvents},
		{"attributes", structured, with(extensions(maxAttributes - 3)), 0, maxAttributes},
		{"members", structured, with(extensions(50_000)), 0, maxAttributes},
	} {
		_, err := ReadHTTP(headers(c.header), []byte(c.body), c.maxEventSize)
		if input, ok := errors.AsType[*InputError](err); !ok || !input.TooLarge || !strings.Contains(input.Detail, fmt.Sprint(c.limit)) {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
	const empty = `"data":""`
	exact := with(`"data":"` + strings.Repeat("x", MaxSize-len(with(empty))) + `"`)
	if _, err := Parse([]byte(exact)); err != nil {
		t.Errorf("%d bytes of JSON: %v", len(exact), err)
	}
}
