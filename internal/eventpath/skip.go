package eventpath

import (
	"math/bits"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// The functions here serve the Reader alone. They move through JSON that is known
// to be valid, and so check nothing. On other text they still end, with offsets
// no greater than len(s).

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
	i = jsonscan.SkipSpace(s, i)
	if byteAt(s, i) != ',' {
		return min(i+1, len(s)), false
	}
	return jsonscan.SkipSpace(s, i+1), true
}

// countElements returns the length of the array at s[i], and where it ends.
func countElements(s string, i int) (count, end int) {
	end, more := firstItem(s, i)
	for ; more; end, more = nextItem(s, skipValue(s, end)) {
		count++
	}
	return count, end
}

// readKey returns the decoded key at s[i], and where its value starts.
func readKey(s string, i int) (key string, value int) {
	// Keys are short and plain, and the value usually follows at once.
	for j := i + 1; j+10 < len(s); j += 8 {
		next := s[j : j+11]
		if found := stops(Word(next)); found != 0 {
			n := bits.TrailingZeros64(found) >> 3 & 7
			if next[n] == '"' && next[n+1] == ':' && next[n+2] > ' ' {
				return s[i+1 : j+n], j + n + 2
			}
			break
		}
	}
	end := closeString(s, i+1)
	colon := jsonscan.SkipSpace(s, end)
	return jsonscan.Unquote(s[i:end]), jsonscan.SkipSpace(s, min(colon+1, len(s)))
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

// closeString returns the offset just past the string that s[i] is inside, and
// is not the second byte of an escape.
func closeString(s string, i int) int {
	for i < len(s) {
		quote := strings.IndexByte(s[i:], '"')
		if quote < 0 {
			break
		}
		start, before := i, i+quote
		for i = before + 1; before > start && s[before-1] == '\\'; {
			before--
		}
		if (i-before)&1 == 1 { // Any backslashes before the quote are in pairs.
			return i
		}
	}
	return len(s)
}

// stops marks the first quote or backslash among eight bytes, and perhaps later ones.
func stops(w uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) &^ w & highs
}

// Word returns the first eight bytes of s, in one load where the machine can.
func Word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// closeContainerByStrings is closeContainer for any machine.
func closeContainerByStrings(s string, i int) int {
	for depth := 1; i < len(s); {
		c := s[i]
		i++
		switch c {
		case '"':
			i = closeString(s, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return len(s)
}
