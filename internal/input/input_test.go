package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/eventbus/eventbus/internal/document"
)

// read returns "line json" for each value, and then the error if there is one.
func read(r io.Reader) (got []string) {
	for v, err := range Values("f", r) {
		if err != nil {
			return append(got, err.Error())
		}
		got = append(got, fmt.Sprintf("%d %s", v.Line(""), v.JSON))
	}
	return got
}

func TestEveryWayOfSavingGivesTheSameValuesAndLines(t *testing.T) {
	for text, want := range map[string][]string{
		"{\"a\":1}\n\n{\"b\":\"}\\\"é\"}{}\n":            {`1 {"a":1}`, `3 {"b":"}\"é"}`, `3 {}`},
		"[\n {\"a\":1},\n {\"b\":\n2}\n]\n[]\n{\"c\":3}": {`2 {"a":1}`, "3 {\"b\":\n2}", `7 {"c":3}`},
		"\n  a: 1\n  b: 007\n---\n- c: no\n- d: x\n":     {`2 {"a":1,"b":"007"}`, `5 {"c":"no"}`, `6 {"d":"x"}`},
		"{\"a\":1}\n---\nb: 2\n":                         {`1 {"a":1}`, `3 {"b":2}`},
		"{a: it's}\n":                                    {`1 {"a":"it's"}`},
		"# nothing\n":                                    nil,
	} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		bare, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(windows)
		for _, saved := range []string{text, windows, "\uFEFF" + windows, strings.ReplaceAll(text, "\n", "\r"), little, big, bare} {
			if got := read(iotest.OneByteReader(strings.NewReader(saved))); !slices.Equal(got, want) {
				t.Errorf("%q\n got %q\nwant %q", saved, got, want)
			}
		}
	}
}

func TestAFaultHasItsPlaceInTheFile(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and runs on one goroutine")
	}
	endless := strings.Repeat(`{"a":1}`+"\n", MaxValue/8+1)
	for _, c := range [][2]string{
		{"{\"a\":1}\n{\"a\" 1}\n", "f:2:6: not valid JSON"},
		{`[{"é":1}, {"a" 1}]`, "f:1:16: not valid JSON"},
		{"[{\"a\":1}\n{\"a\":1}]", `f:2:1: not valid JSON: expected "," or "]"`},
		{"[{\"a\":1},", "f:1:10: not valid JSON: expected an object"},
		{"{\"a\":1}\n{\"a\":\"cut\n{\"a\":1}\n", "f:2:10: not valid JSON"},
		{"{\"a\":1}\n{\"a\":1\n" + endless, "f:3:1: not valid JSON"},
		{"{\"a\":1},\n{\"a\":2}", "f:1:8: not valid JSON"},
		{"\n\na: 1\na: 2\n", `f:4:1: the key "a" is already set on line 3`},
		{"\n{\"a\":\"" + strings.Repeat("x", MaxValue) + `"}`, "f:2:1: this value is over the limit of 8 MiB"},
		{"a: " + strings.Repeat("x", maxYAML), "f:1:1: this is not JSON, and YAML is read only up to 16 MiB"},
	} {
		if got := read(strings.NewReader(c[0])); !strings.HasPrefix(got[len(got)-1], c[1]) {
			t.Errorf("%.60q: got %q, want %q", c[0], got[len(got)-1], c[1])
		}
	}
}

func TestAnUnclosedValueHasItsPlaceWhateverEndsItsLines(t *testing.T) {
	for _, lineEnd := range []string{"\r\n", "\r"} {
		s := splitter{file: "f"}
		if err := s.endless([]byte(`{"a":1`+lineEnd+`{"a":1}`), place{2, 1}); !strings.HasPrefix(err.Error(), "f:3:1: not valid JSON") {
			t.Errorf("%q: got %v", lineEnd, err)
		}
	}
}

func TestAReadErrorIsNotTheEndOfTheFile(t *testing.T) {
	for _, start := range []string{`{"a":1}`, `{"a":`, "a: 1\n"} {
		got := read(io.MultiReader(strings.NewReader(start), iotest.ErrReader(errors.New("broken"))))
		if got[len(got)-1] != "reading f: broken" || slices.Contains(got, `1 {"a":1}`) != (start == `{"a":1}`) {
			t.Errorf("%q: got %q", start, got)
		}
	}
}

func TestAValueIsYieldedBeforeMoreIsRead(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	go io.WriteString(w, `{"a":1}`) //nolint:errcheck // The loop below would never end.
	for v, err := range Values("f", r) {
		if err != nil || string(v.JSON) != `{"a":1}` {
			t.Errorf("got %s, %v", v.JSON, err)
		}
		break
	}
}

func TestAParenthesisOutsideQuotesEndsNoValue(t *testing.T) {
	got := read(strings.NewReader(`[{"a":1}, {a: 1) first}, {a: (last}]`))
	if len(got) != 3 || !strings.Contains(got[1], `{"a":"1) first"}`) || !strings.Contains(got[2], `{"a":"(last"}`) {
		t.Errorf("got %q", got)
	}
}

func TestAStringCutByALineBreakIsRefusedBeforeMoreIsRead(t *testing.T) {
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		got := read(io.MultiReader(strings.NewReader(`{"a":"cut`+lineEnd), iotest.ErrReader(errors.New("read too far"))))
		if len(got) != 1 || !strings.HasPrefix(got[0], "f:1:10: not valid JSON") {
			t.Errorf("%q: got %q", lineEnd, got)
		}
	}
}

func TestAPointerFindsItsLineAndTextHoweverFiltersAreWritten(t *testing.T) {
	const file = "name: a\nfilter:\n  all:\n    - sql: a = = 1\n    - exact:\n        data..a: x\n"
	for v, err := range Values("f", strings.NewReader(file)) {
		if err != nil {
			t.Fatal(err)
		}
		for pointer, want := range map[string]string{
			"/filters/0/all/0/sql": "4 a = = 1", "/filters/0/all/1/exact/data..a": "6 data..a", "/sink": "1 ",
		} {
			if e := v.At(pointer, 3, ""); fmt.Sprint(e.Line, " ", e.Text) != want {
				t.Errorf("%s: got %+v, want %s", pointer, e, want)
			}
		}
	}
}

func FuzzValuesAgreesWithReadingWhole(f *testing.F) {
	f.Add("{\"a\":\"\\\\\"}\r\n{\"b\":[{}]}")
	f.Add("[{\"a\":1}, {}] a: 1")
	f.Add(`{"a":1) }`)
	f.Fuzz(func(t *testing.T, text string) {
		var got, want []string
		for v, err := range Values("f", iotest.OneByteReader(strings.NewReader(text))) {
			if err != nil {
				return
			}
			if !json.Valid(v.JSON) {
				t.Fatalf("%q is not JSON", v.JSON)
			}
			got = append(got, fmt.Sprint(v.Line(""), string(v.JSON)))
		}
		var value map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &value) != nil || value == nil {
			return
		}
		documents, _ := document.Read([]byte(text))
		for _, d := range documents {
			want = append(want, fmt.Sprint(d.Line, string(d.JSON)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
