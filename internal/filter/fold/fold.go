// Package fold compares texts without regard to case, in all of Unicode.
package fold

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// HasPrefix is strings.HasPrefix by the rules of strings.EqualFold.
func HasPrefix(text, prefix string) bool {
	end := 0
	for range prefix {
		_, width := utf8.DecodeRuneInString(text[end:])
		end += width
	}
	return strings.EqualFold(text[:end], prefix)
}

// HasSuffix is strings.HasSuffix by the rules of strings.EqualFold.
func HasSuffix(text, suffix string) bool {
	start := len(text)
	for range suffix {
		_, width := utf8.DecodeLastRuneInString(text[:start])
		start -= width
	}
	return strings.EqualFold(text[start:], suffix)
}

// AppendKey appends a form of text that an index can look up. It is the same for a text in lower case, in upper case and
// in any form that strings.EqualFold accepts, and it has one character for each of the text's.
func AppendKey(key []byte, text string) []byte {
	for _, r := range text {
		switch {
		case r == utf8.RuneError: // Binary data is full of these, and they have no case.
			key = utf8.AppendRune(key, r)
		case r >= utf8.RuneSelf:
			key = utf8.AppendRune(key, least(unicode.ToLower(unicode.ToUpper(r))))
		case 'a' <= r && r <= 'z':
			key = append(key, byte(r-'a'+'A'))
		default:
			key = append(key, byte(r))
		}
	}
	return key
}

// least returns the first of the characters that fold to each other.
func least(r rune) rune {
	first := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		first = min(first, other)
	}
	return first
}
