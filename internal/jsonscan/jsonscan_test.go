package jsonscan

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var samples = []string{
	``, ` `, `null`, `nul`, `true`, `truex`, `false`, `0`, `-0`, `-`, `01`, `1.`, `1.50`, `1e`, `1E+9`, `.5`, `+1`, `NaN`,
	`""`, `"`, `"a\"b\\"`, `"\x"`, `"\u12"`, `"\u+123"`, `"\u00e9\/\b\f\n\r\t"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ude00\ud83d\u0041"`,
	"\"a\nb\"", "\"caf\xe9\"", "\"é€😀\x7f\"", "\"\xed\xa0\x80\"", `"0123456789 !#[]abcdefg\"hijklmnop"`,
	`[]`, `[ ]`, `[,]`, `[1,]`, `[1 2]`, `[}`, `{]`, `{}`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{a:1}`, `[1]]`, `1 2`,
	" {\r\n\t\"a\" : [ 1 , {\"b\":\"]}\"} , [ ] ] , \"\\u0061\" : null , \"\":-1e-2} ",
	`{"\ud83d\u0041":"(","\ude00\ud83d\ude00":[")",1e999 ],"\\":"\\"}`,
}

// FuzzValidate holds validation and walking equal to encoding/json.
func FuzzValidate(f *testing.F) {
	for _, s := range samples {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		const stdDepth = 10000
		err := Validate(s, stdDepth)
		if want := json.Valid([]byte(s)) && utf8.ValidString(s); want != (err == nil) {
			t.Fatalf("Validate(%q) = %v, want valid = %v", s, err, want)
		}
		parts := walk(s) // must not panic, valid or not
		if err != nil {
			if syntax, ok := errors.AsType[*Error](err); !ok || syntax.Offset > len(s) {
				t.Fatalf("Validate(%q) = %#v", s, err)
			}
			return
		}
		for item := range Items(s) {
			key := strings.TrimSuffix(Trim(s[item.Start:item.ValueStart()]), ":")
			if s[item.ValueStart():item.End] != item.Value || Unquote(Trim(key)) != item.Key {
				t.Fatalf("%q has no item %+v", s, item)
			}
		}
		if want := decodeParts(t, s); !slices.Equal(parts, want) {
			t.Fatalf("the parts of %q are %q, want %q", s, parts, want)
		}
	})
}

// walk returns an object's keys and values, an array's elements or a string's text.
func walk(s string) (parts []string) {
	for key, value := range Members(s) {
		parts = append(parts, key, value)
	}
	parts = slices.AppendSeq(parts, Elements(s))
	if s = Trim(s); strings.HasPrefix(s, `"`) {
		parts = append(parts, Unquote(s))
	}
	return parts
}

func decodeParts(t *testing.T, s string) (parts []string) {
	d := json.NewDecoder(strings.NewReader(s))
	d.UseNumber()
	first, _ := d.Token()
	if text, ok := first.(string); ok {
		return []string{text}
	}
	for _, nested := first.(json.Delim); nested && d.More(); {
		if first == json.Delim('{') {
			key, _ := d.Token()
			parts = append(parts, key.(string))
		}
		var value json.RawMessage
		if err := d.Decode(&value); err != nil {
			t.Fatal(err)
		}
		parts = append(parts, string(value))
	}
	return parts
}

func FuzzAppendString(f *testing.F) {
	for _, s := range samples {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		quoted, want := AppendString(nil, s), string([]rune(s))
		var got string
		if err := json.Unmarshal(quoted, &got); err != nil || got != want || Unquote(string(quoted)) != want {
			t.Fatalf("%q became %s, which reads as %q, %v", s, quoted, got, err)
		}
	})
}

func TestEveryByteAtEveryOffsetOfAString(t *testing.T) {
	for offset := range 17 {
		for c := range 256 {
			text := []byte(`"` + strings.Repeat("a", 17) + `"`)
			text[1+offset] = byte(c)
			if got, want := Validate(string(text), 1) == nil, json.Valid(text) && utf8.Valid(text); got != want {
				t.Fatalf("%q: valid = %v, want %v", text, got, want)
			}
		}
	}
}

func TestDepthLimit(t *testing.T) {
	nested := func(n int) string { return strings.Repeat(`{"a":[`, n) + strings.Repeat("]}", n) }
	if err := Validate(nested(128), 256); err != nil {
		t.Error(err)
	}
	if syntax, ok := errors.AsType[*Error](Validate("["+nested(128)+"]", 256)); !ok || !syntax.TooDeep {
		t.Errorf("257 levels gave %v", syntax)
	}
}

func TestErrorPosition(t *testing.T) {
	const text = "{\n  \"é\": 1 2}"
	syntax, _ := errors.AsType[*Error](Validate(text, 8))
	if line, column := Position(text, syntax.Offset); line != 2 || column != 10 || syntax.Detail != `expected "," or "}", found '2'` {
		t.Errorf("line %d, column %d: %s", line, column, syntax.Detail)
	}
}

func TestUnquoteExact(t *testing.T) {
	for quoted, want := range map[string]bool{`"\ud83d\ude00"`: true, `"\ufffd"`: true, `"\ud83d"`: false, `"\ude00x"`: false} {
		if _, exact := UnquoteExact(quoted); exact != want {
			t.Errorf("%s: exact = %v", quoted, exact)
		}
	}
}

func TestChild(t *testing.T) {
	for _, c := range []struct{ container, step, want string }{
		{`{"a":1,"a":2}`, "a", "1"},
		{`{"ab":1,"a*":2}`, "a*", "2"},
		{`{"a":1,"":2}`, "", "2"},
		{`{"a":1}`, "0", ""},
		{` [1, [2]]`, "1", "[2]"},
		{`[1, 2]`, "01", ""},
		{`[1, 2]`, "#", ""},
		{`[1, 2]`, "", ""},
		{`"[1]"`, "0", ""},
	} {
		if item, found := Child(c.container, c.step); item.Value != c.want || found != (c.want != "") {
			t.Errorf("%q in %s: got %+v, %v", c.step, c.container, item, found)
		}
	}
}

func TestPointer(t *testing.T) {
	if got := Pointer("/a", "b/~"); got != "/a/b~1~0" {
		t.Error(got)
	}
}
