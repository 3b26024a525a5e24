package document

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

func read(t *testing.T, content string) string {
	t.Helper()
	documents, err := Read([]byte(content))
	if err != nil {
		t.Errorf("%q: %v", content, err)
	}
	var all []string
	for _, d := range documents {
		all = append(all, fmt.Sprintf("%d:%s", d.Line, d.JSON))
	}
	return strings.Join(all, " ")
}

var readable = map[string]string{
	"":                                 "",
	"# nothing\n---\n---\n":            "",
	`{"b":1.10,"a":1e400,"b":2}`:       `1:{"b":1.10,"a":1e400,"b":2}`,
	"{\"a\":1}\n\n{\n\t\"a\": 2\n}[3]": "1:{\"a\":1} 3:{\n\t\"a\": 2\n} 5:[3]",
	"{}\n\uFEFF{}":                     "1:{} 2:{}",
	"{\"a\": 1}\n---\n{\"a\": 2}":      `1:{"a":1} 3:{"a":2}`,
	"{sink: x, types: [a, 1]}":         `1:{"sink":"x","types":["a","1"]}`,
	"---\nb: é😀\n---\n\na: |\n  x\n":   `2:{"b":"é😀"} 5:{"a":"x\n"}`,

	// Text stays text where text is wanted.
	"name: 007\ntypes: [1.10, no, True, 2024-05-01]":                                        `1:{"name":"007","types":["1.10","no","True","2024-05-01"]}`,
	"filter: {any: [{not: {pattern: {a: [1.10, '2', true, 007]}}}, {exact: {pattern: 3}}]}": `1:{"filter":{"any":[{"not":{"pattern":{"a":[1.10,"2",true,"007"]}}},{"exact":{"pattern":"3"}}]}}`,
	"filters: [{exact: {data.v: 1.10, a: 1e3, b: ~}}]":                                      `1:{"filters":[{"exact":{"data.v":"1.10","a":"1e3","b":null}}]}`,
	"protocolsettings: {headers: {X-V: 2, 1.0: true}}":                                      `1:{"protocolsettings":{"headers":{"X-V":"2","1.0":"true"}}}`,
	"{specversion: 1.0, id: 12, type: 3, v: 1.10, n: 5, z: 05, big: 4294967296, ok: true}": `1:{"specversion":"1.0",` +
		`"id":"12","type":"3","v":"1.10","n":5,"z":"05","big":"4294967296","ok":true}`,
	"secrets: [1234]\nattributes: {v: 1.10}": `1:{"secrets":["1234"],"attributes":{"v":"1.10"}}`,
	"tenant: 1234":                           `1:{"tenant":"1234"}`,
	"- {type: t, id: 1}":                     `1:[{"type":"t","id":"1"}]`,
	"event: {id: 1, type: 2}":                `1:{"event":{"id":"1","type":"2"}}`,
	"transformer: {jq: 1.0}\n":               `1:{"transformer":{"jq":"1.0"}}`,

	// Numbers and Booleans stay what they are elsewhere.
	"type: t\ndata: {id: 1.10, a: 007, b: no, c: True, d: .5, e: '1', f: +49, g: 0x1F, h: .inf, i: !!str 1}": `1:{"type":"t",` +
		`"data":{"id":1.10,"a":"007","b":"no","c":true,"d":0.5,"e":"1","f":"+49","g":"0x1F","h":".inf","i":"1"}}`,
	"type: t\nschema: {maximum: 1.5}":                              `1:{"type":"t","schema":{"maximum":1.5}}`,
	"delivery: {concurrency: 1_000, ratelimit: +.5, timeout: 15s}": `1:{"delivery":{"concurrency":1000,"ratelimit":0.5,"timeout":"15s"}}`,
	"transformer: {pipeline: [{command: [a, 2], optional: TRUE}]}": `1:{"transformer":{"pipeline":[{"command":["a",2],"optional":true}]}}`,

	"config: &v 1.10\nname: *v":                                       `1:{"config":1.10,"name":"1.10"}`,
	"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}": `1:{"a":{"x":1,"y":1},"b":{"y":2,"z":2},"c":{"y":1,"z":2,"x":3}}`,
	"'<<': 1": `1:{"<<":1}`,
}

func TestRead(t *testing.T) {
	for content, want := range readable {
		if got := read(t, content); got != want {
			t.Errorf("%q\ngot  %s\nwant %s", content, got, want)
		}
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestHowAFileWasSavedMakesNoDifference(t *testing.T) {
	for content, want := range readable {
		windows := strings.ReplaceAll(content, "\n", "\r\n")
		for _, saved := range []string{
			windows, "\uFEFF" + windows, strings.ReplaceAll(content, "\n", "\r"), inUTF16(content, binary.LittleEndian), inUTF16(content, binary.BigEndian),
			inUTF16("\uFEFF"+windows, binary.LittleEndian), inUTF16("\uFEFF"+content, binary.BigEndian),
		} {
			if got := read(t, saved); got != want {
				t.Errorf("%q\ngot  %s\nwant %s", saved, got, want)
			}
		}
	}
}

// bomb makes each of 40 lines refer twice to the one before.
func bomb(format string) string {
	text := "a0: &a0 {x: y}\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d "+format+"\n", i, i-1)
	}
	return text
}

var unreadable = []struct {
	content string
	line    int // 0 for any
	detail  string
}{
	{"{\n \"a\": 1,\n}", 3, "not valid JSON"},
	{"{\n \"a\": 1\n \"b\": 2\n}", 3, "not valid JSON"},
	{"{\n // why\n \"a\": 1}", 2, "not valid JSON"},
	{"{\"a\":1}\n{\"a\":tru}\n", 2, "not valid JSON"},
	{"{\"a\":1}\nhello", 2, "not valid JSON"},
	{"[{\"a\":\n", 2, "not valid JSON"},
	{"{“a”: 1}", 1, "not valid JSON"},
	{"a:\n\tb: 1", 2, "use spaces"},
	{"a:\n  b: 1\n\tc: 2", 3, "use spaces"},
	{"a: 1\nb: 2\na: 3", 3, "already set on line 1"},
	{"a: 1\norderby: *\n", 2, "in quotes"},
	{"a: 1\nb: Hello: you\n", 2, "in quotes"},
	{"a: 1\nb: !important x", 2, "in quotes"},
	{"a: 1\nb: {{name}}", 2, "in quotes"},
	{"a: 1\nb: 'open\nc: 2\n", 0, "starts on line 2"},
	{"a: 1\nb: caf\xe9\n", 2, "UTF-8"},
	{"a: 1\nb: \x01\n", 2, "not valid YAML"},
	{"\xff\xfea\x00b", 0, "UTF-16"},
	{"<<: 1", 1, "merges a mapping"},
	{"a: &a [*a]", 1, "own anchor"},
	{"a: &a {<<: *a}", 1, "own anchor"},
	{bomb("[*a%[2]d, *a%[2]d]"), 0, "aliases make"},
	{bomb("{<<: [*a%[2]d, *a%[2]d]}"), 0, "aliases make"},
	{"a: " + strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1), 1, "deeper than 300"},
	{strings.Repeat(`{"a":`, 100_000), 1, "300"},
	{"```yaml\na: 1\n```\n", 1, "Markdown"},
	{"name:\u00A0a\nsink: b\n", 1, "no-break space"},
	{"data:\n  city:\u00A0Bern\n", 2, "no-break space"},
	{"data:\n\u00A0\u00A0city: Bern\n", 2, "no-break space"},
	{"types:\n  -\u00A0a\n", 2, "no-break space"},
}

func TestRefusals(t *testing.T) {
	for _, c := range unreadable {
		_, err := Read([]byte(c.content))
		if e, ok := errors.AsType[*Error](err); !ok || c.line != 0 && e.Line != c.line || !strings.Contains(e.Detail, c.detail) {
			t.Errorf("%.60q: got %v, want line %d and %q", c.content, err, c.line, c.detail)
		}
	}
}

func TestLineOf(t *testing.T) {
	for _, content := range []string{
		"{}\n{\"a\": 1,\n\"b/c\": [\n1,\n{\"d\": 1,\n\"e\": 2}]}",
		"---\na: 1\nb/c:\n- 1\n- d: 1\n  e: 2",
	} {
		documents, err := Read([]byte(content))
		if err != nil {
			t.Fatal(err)
		}
		for pointer, want := range map[string]int{
			"": 2, "/a": 2, "/a/x": 2, "/none": 2, "/b~1c": 3, "/b~1c/0": 4, "/b~1c/1/e": 6, "/b~1c/1/none": 5, "/b~1c/7": 3, "/b~1c/-1": 3,
		} {
			if got := documents[len(documents)-1].LineOf(pointer); got != want {
				t.Errorf("%q in %q is on line %d, want %d", pointer, content, got, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for content := range readable {
		f.Add([]byte(content), "/a/0")
	}
	for _, c := range unreadable {
		if len(c.content) < 100 {
			f.Add([]byte(c.content), "")
		}
	}
	f.Fuzz(func(t *testing.T, content []byte, pointer string) {
		documents, err := Read(content)
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Fatalf("the error is a %T", err)
		}
		for _, d := range documents {
			if !json.Valid(d.JSON) || d.Line < 1 || d.LineOf(pointer) < 1 {
				t.Fatalf("got %s on line %d", d.JSON, d.Line)
			}
		}
	})
}
