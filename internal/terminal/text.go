// Package terminal prints for people. Whatever it is given is escaped unless it
// is a Text, so that no event or sink can move the cursor, set a colour or
// reorder a line.
package terminal

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Text is fit to print: the only control sequences in it are those of a Style.
// Convert only constants to it.
type Text string

// hidden reports whether r acts on a terminal or cannot be seen there. The two
// joiners are spared, because emoji and Persian are spelt with them.
func hidden(r rune) bool {
	if r < unicode.MaxASCII {
		return r < ' '
	}
	return r != '\u200c' && r != '\u200d' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Escape spells out control characters, line breaks, bidirectional controls and
// bytes that are not UTF-8, as a Go string would.
func Escape(s string) Text {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) {
		return Text(s)
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if hidden(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return Text(b.String())
}

// JSONWriter returns a writer that passes JSON on to w with the same values,
// but with every character that Escape would spell out written as \u. No write
// may end inside a character.
func JSONWriter(w io.Writer) io.Writer { return jsonWriter{w} }

type jsonWriter struct{ w io.Writer }

func (j jsonWriter) Write(json []byte) (int, error) {
	safe := make([]byte, 0, len(json))
	for _, r := range string(json) {
		// JSON has escaped what is below a space, but for the white space between values.
		if r < ' ' || !hidden(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	if _, err := j.w.Write(safe); err != nil {
		return 0, err
	}
	return len(json), nil
}

// Format is fmt.Sprintf with every argument escaped, unless it is a Text.
func Format(format string, args ...any) Text {
	safe := make([]any, len(args))
	for i, arg := range args {
		if safe[i] = arg; !isText(arg) {
			safe[i] = escaped{arg}
		}
	}
	return Text(fmt.Sprintf(format, safe...))
}

func isText(v any) bool {
	_, ok := v.(Text)
	return ok
}

type escaped struct{ value any }

func (e escaped) Format(f fmt.State, verb rune) {
	fmt.Fprint(f, Escape(fmt.Sprintf(fmt.FormatString(f, verb), e.value)))
}

// A Style is a colour or a weight.
type Style string

// The styles. They use the terminal's own palette, and so suit light and dark.
const (
	Plain  Style = "0"
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

const (
	introducer = "\x1b["
	reset      = introducer + "0m"
)

// Of returns the text of v in style s.
func (s Style) Of(v any) Text {
	text := Format("%v", v)
	if text == "" || s == Plain {
		return text
	}
	return introducer + Text(s) + "m" + text + reset
}

// unstyled returns t without its styles.
func (t Text) unstyled() string {
	var b strings.Builder
	for rest := string(t); rest != ""; {
		plain, styled, _ := strings.Cut(rest, introducer)
		b.WriteString(plain)
		_, rest, _ = strings.Cut(styled, "m")
	}
	return b.String()
}

// Width returns the number of columns that t takes.
func (t Text) Width() int { return uniseg.StringWidth(t.unstyled()) }

// Clip cuts t to at most width columns, ending in "…" if something is left out.
func (t Text) Clip(width int) Text {
	fits, used := 0, 0
	for i := 0; i < len(t); {
		rest := string(t[i:])
		if strings.HasPrefix(rest, introducer) {
			i += strings.IndexByte(rest, 'm') + 1
			continue
		}
		cluster, _, columns, _ := uniseg.FirstGraphemeClusterInString(rest, -1)
		i += len(cluster)
		switch used += columns; {
		case used < width:
			fits = i
		case used > width && strings.Contains(string(t[:fits]), introducer):
			return t[:fits] + "…" + reset
		case used > width:
			return t[:fits] + "…"
		}
	}
	return t
}

// Spaces returns n spaces, or none if n is negative.
func Spaces(n int) Text { return Text(strings.Repeat(" ", max(n, 0))) }

// Pad adds spaces to t until it takes width columns.
func (t Text) Pad(width int) Text { return t + Spaces(width-t.Width()) }
