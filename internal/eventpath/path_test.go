package eventpath

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/event"
)

func mustParse(t testing.TB, text string) Path {
	t.Helper()
	p, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"Type":                  "type",
		"DATA":                  "data",
		"data.Sender.x-id":      "data.Sender.x-id",
		"data['a'][0][-1][*].7": "data.a[0][-1][*].7",
		`data['a.b']["7"]['']`:  `data["a.b"]["7"][""]`,
		`data['it\'s \\ "so"']`: `data["it's \\ \"so\""]`,
		`data.*.#.@x.a|b.c\`:    `data.*.#.@x.a|b.c\`,
		"data.007":              `data["007"]`,
	} {
		if got := mustParse(t, text).String(); got != want {
			t.Errorf("%s is read as %s, want %s", text, got, want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for _, c := range []struct {
		text   string
		column int
		detail string
	}{
		{"", 1, "expected an attribute"},
		{"data..a", 6, "expected a key"},
		{"data.é.", 8, "expected a key"},
		{"sender.login", 7, `"data.sender.login"`},
		{"order_id", 6, `"data.order_id"`},
		{"$.data.a", 1, `write "data.a"`},
		{"data[x]", 6, "expected an index"},
		{"data[1", 7, `expected "]"`},
		{"data['a", 8, "expected a closing '"},
		{"data[0]x", 8, `expected "." or "["`},
		{"data" + strings.Repeat(".a", event.MaxDepth+1), 5 + 2*event.MaxDepth, "more than 256 steps"},
	} {
		_, err := Parse(c.text)
		if input, ok := errors.AsType[*event.InputError](err); !ok || input.Column != c.column || !strings.Contains(input.Detail, c.detail) {
			t.Errorf("%.20s: got %v, want %q at column %d", c.text, err, c.detail, c.column)
		}
	}
}

func TestScanStopsWhereSQLGoesOn(t *testing.T) {
	mustParse(t, "data.n-1") // what is remembered of one syntax must not leak into the other
	mustParse(t, "data.a")
	for text, want := range map[string]string{
		"data.n-1":           "data.n",
		"data.in IN (1)":     "data.in",
		"data.a[0].b='x'":    "data.a[0].b",
		"data.año>1":         "data.año",
		"data['a b'] = 'x]'": "data['a b']",
		"type='a.b'":         "type",
	} {
		p, width, err := Scan(text)
		if err != nil || text[:width] != want || p.String() != mustParse(t, want).String() {
			t.Errorf("%s: got %s of %d bytes, %v", text, p, width, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"type", "data.a.0[1][-1][*]", `data["a\"b"]['\\']`, "data.é x", "a.b[", "data[+0]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		check := func(p Path) {
			again := mustParse(t, p.String())
			if again.String() != p.String() || !slices.Equal(again.Steps(), p.Steps()) {
				t.Fatalf("%q gives %+v, but its canonical text %q gives %+v", text, p.Steps(), p, again.Steps())
			}
		}
		if p, err := Parse(text); err == nil {
			check(p)
		}
		if p, width, err := Scan(text); err == nil {
			if check(p); mustParse(t, text[:width]).String() != p.String() {
				t.Fatalf("Scan and Parse differ on %q", text[:width])
			}
		} else if err.Offset > len(text) {
			t.Fatalf("the error is at %d in %q", err.Offset, text)
		}
	})
}
