package eventpath

import (
	"math/bits"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// The functions here move through JSON that is known to be valid, and so check
// nothing. On other text they still end, with offsets no greater than len(s).

func byteAt(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

// firstItem enters the object or array at s[i]. It returns where the first item
// starts or, with false, where the container ends.
func firstItem(s string, i int) (int, bool) {
	i = jsonscan.SkipSpace(s, i+1)
	if c := byteAt(s, i); c == '}' || c == ']' || c == 0 {
		return min(i+1, len(s)), false
	}
	return i, true
}

// nextItem is firstItem for the item after the one that ends at s[i].
func nextItem(s string, i int) (int, bool) {
	if i = jsonscan.SkipSpace(s, i); byteAt(s, i) != ',' {
		return min(i+1, len(s)), false
	}
	return jsonscan.SkipSpace(s, i+1), true
}

// readKey returns the decoded key at s[i], and where its value starts.
func readKey(s string, i int) (key string, value int) {
	end := quoteOrBackslash(s, i+1)
	if byteAt(s, end) == '"' {
		key, end = s[i+1:end], end+1
	} else {
		end = closeString(s, end)
		key = jsonscan.Unquote(s[i:end])
	}
	colon := jsonscan.SkipSpace(s, end)
	return key, jsonscan.SkipSpace(s, min(colon+1, len(s)))
}

// skipValue returns the offset just past the value at s[i].
func skipValue(s string, i int) int {
	switch byteAt(s, i) {
	case '"':
		return closeString(s, i+1)
	case '{', '[':
		return closeContainer(s, i+1)
	}
	for i < len(s) && s[i] > ' ' && s[i] != ',' && s[i]|0x20 != '}' {
		i++
	}
	return i
}

// closeString returns the offset just past the string that s[i] is inside.
func closeString(s string, i int) int {
	for i = quoteOrBackslash(s, i); byteAt(s, i) == '\\'; {
		i = quoteOrBackslash(s, i+2)
	}
	return min(i+1, len(s))
}

// quoteOrBackslash finds the first of either from s[i] on, eight bytes at a time.
func quoteOrBackslash(s string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(s); i += 8 {
		w := Word(s[i:])
		quotes, backslashes := w^ones*'"', w^ones*'\\'
		if found := ((quotes - ones) | (backslashes - ones)) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	for i < len(s) && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return min(i, len(s))
}

// Word returns the first eight bytes of s, in one load where the machine can.
func Word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// closeContainer returns the offset just past the object or array that s[i] is
// directly inside.
func closeContainer(s string, i int) int {
	for depth := 1; i < len(s); {
		c := s[i]
		switch i++; c {
		case '"':
			i = closeString(s, i)
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(s)
}
