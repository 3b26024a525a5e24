package terminal

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func noVariables(string) string { return "" }

func TestEscape(t *testing.T) {
	for text, want := range map[string]Text{
		`plain "é" 日本 \n`:        `plain "é" 日本 \n`,
		"\x1b[2J\x1b]0;title\a":  `\x1b[2J\x1b]0;title\a`,
		"a\r\nb\tc\b\x00\x7f":    `a\r\nb\tc\b\x00\x7f`,
		"\u009b31m \x9b31m":      `\u009b31m \x9b31m`,
		"\u202egpj.exe\u2066":    `\u202egpj.exe\u2066`,
		"\u061c\u200f\u2028":     `\u061c\u200f\u2028`,
		"a\u200bb\U000e0041":     `a\u200bb\U000e0041`,
		"👩\u200d💻 می\u200cروم �": "👩\u200d💻 می\u200cروم �",
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestFormatEscapesEverythingButText(t *testing.T) {
	got := Format("%s %v %5d %s", "\x1b[1m", errors.New("a\nb"), 42, Red.Of("\r"))
	if want := Text(`\x1b[1m a\nb    42 ` + "\x1b[31m" + `\r` + "\x1b[0m"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClip(t *testing.T) {
	for _, c := range []struct {
		text  Text
		width int
		want  Text
	}{
		{"abcde", 5, "abcde"},
		{"abcdef", 5, "abcd…"},
		{"日本語です", 6, "日本…"},
		{Red.Of("abcde"), 5, Red.Of("abcde")},
		{Red.Of("abcdef"), 5, Red.Of("abcd…")},
	} {
		if got := c.text.Clip(c.width); got != c.want {
			t.Errorf("%q.Clip(%d) = %q, want %q", c.text, c.width, got, c.want)
		}
	}
}

func TestTableAlignsByColumnsOnScreenAndPipesGetNoStyle(t *testing.T) {
	table := NewTable("NAME", ">COUNT", "NOTE")
	table.Row(Green.Of("日本語"), 7, "a\nb")
	table.Row("x", 1234567, "")
	var out bytes.Buffer
	NewPrinter(&out, noVariables).Table("", table)
	want := "NAME      COUNT  NOTE\n日本語        7  a\\nb\nx       1234567\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func FuzzNothingActsOnTheTerminal(f *testing.F) {
	f.Add("\x1b[31mm\u202e\u0085\x7f\xff\U000e0041\n<", 7)
	f.Add("\u0600 é\u0301", 2)
	f.Fuzz(func(t *testing.T, text string, width int) {
		var lines, encoded bytes.Buffer
		NewPrinter(&lines, noVariables).Line("%s|%s", text, Bold.Of(text).Clip(width))
		NewPrinter(&encoded, noVariables).JSONLine(text)
		for _, out := range []string{lines.String(), encoded.String()} {
			acts := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
			if !utf8.ValidString(out) || strings.ContainsFunc(strings.TrimSuffix(out, "\n"), acts) {
				t.Errorf("%q was printed as %q", text, out)
			}
		}
		var back string
		if err := json.Unmarshal(encoded.Bytes(), &back); err != nil || utf8.ValidString(text) && back != text {
			t.Errorf("%q came back from JSON as %q (%v)", text, back, err)
		}
	})
}
