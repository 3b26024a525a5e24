package jsonscan

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// unescaped maps the letter after a backslash to the byte that it stands for.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// Unquote returns the text of a valid JSON string, given with its quotes. Half
// a surrogate pair becomes U+FFFD. A string without escapes is not copied.
func Unquote(quoted string) string {
	text, _ := UnquoteExact(quoted)
	return text
}

// UnquoteExact is Unquote, and also reports that no character was replaced.
func UnquoteExact(quoted string) (text string, exact bool) {
	if len(quoted) < 2 {
		return "", false
	}
	s := quoted[1 : len(quoted)-1]
	i := strings.IndexByte(s, '\\')
	if i < 0 {
		return s, true
	}
	var b strings.Builder
	b.Grow(len(s))
	for exact = true; i >= 0 && i+1 < len(s); i = strings.IndexByte(s, '\\') {
		b.WriteString(s[:i])
		r, ok := unicodeEscape(s, i)
		if !ok {
			b.WriteByte(unescaped[s[i+1]])
			s = s[i+2:]
			continue
		}
		s = s[i+6:]
		if utf16.IsSurrogate(r) {
			low, _ := unicodeEscape(s, 0)
			r = utf16.DecodeRune(r, low)
			if r == utf8.RuneError {
				exact = false
			} else {
				s = s[6:]
			}
		}
		b.WriteRune(r)
	}
	b.WriteString(s)
	return b.String(), exact
}

// unicodeEscape reads \uXXXX at s[i].
func unicodeEscape(s string, i int) (rune, bool) {
	if i+6 > len(s) || s[i] != '\\' || s[i+1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(s[i+2:i+6], 16, 16)
	return rune(n), err == nil
}

// AppendString appends s as a JSON string, with its quotes.
func AppendString(dst []byte, s string) []byte {
	return append(AppendEscaped(append(dst, '"'), s), '"')
}

// AppendEscaped appends s as the inside of a JSON string. It escapes only what
// JSON demands, and replaces bytes that are not UTF-8 with U+FFFD.
func AppendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	for {
		i := plainRun(s, 0)
		dst = append(dst, s[:i]...)
		if i == len(s) {
			return dst
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', s[i])
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
		s = s[i+size:]
	}
}
