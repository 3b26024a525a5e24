// Package jsonscan reads JSON text in place, without building values.
//
// Value, String and Validate check text from outside. Items, Members, Elements
// and Child go through text that has passed them, with gjson; on anything else
// they give unspecified results, but they end and do not panic.
package jsonscan

import (
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// An Error says where text stops being JSON.
type Error struct {
	Offset  int // in bytes
	Detail  string
	TooDeep bool // the nesting limit was passed
}

func (e *Error) Error() string { return e.Detail }

// Position returns the 1-based line and column, in characters, of an offset in s.
func Position(s string, offset int) (line, column int) {
	before := s[:min(offset, len(s))]
	start := strings.LastIndexByte(before, '\n') + 1
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[start:]) + 1
}

// Expected returns the error for finding something other than want at s[i].
func Expected(s string, i int, want string) error {
	if i >= len(s) {
		return &Error{Offset: len(s), Detail: "expected " + want + ", but the text ends"}
	}
	r, size := utf8.DecodeRuneInString(s[i:])
	if r == utf8.RuneError && size == 1 {
		return &Error{Offset: i, Detail: fmt.Sprintf("expected %s, found the byte 0x%02X, which is not UTF-8", want, s[i])}
	}
	detail := fmt.Sprintf("expected %s, found %q", want, r)
	switch {
	case (r == '}' || r == ']') && strings.HasSuffix(Trim(s[:i]), ","):
		detail += "; remove the comma before it"
	case strings.HasPrefix(s[i:], "//") || strings.HasPrefix(s[i:], "/*"):
		detail += "; JSON has no comments, so remove this one"
	}
	return &Error{Offset: i, Detail: detail}
}

// Validate checks that s is one JSON value in UTF-8, with any white space
// around it, nested no deeper than maxDepth. The error is an *Error.
func Validate(s string, maxDepth int) error {
	end, err := Value(s, 0, maxDepth)
	if err != nil {
		return err
	}
	end = SkipSpace(s, end)
	if end < len(s) {
		return Expected(s, end, "nothing after the value")
	}
	return nil
}

// Value checks the JSON value that starts at s[i], after any white space, and
// returns the offset just past it. The error is an *Error.
func Value(s string, i, maxDepth int) (end int, err error) {
	var room [64]byte
	// closers has the byte that ends each open container.
	closers := room[:0]
	inObject := false
	for {
		if inObject {
			i = SkipSpace(s, i)
			if !at(s, i, '"') {
				return 0, Expected(s, i, "a key in double quotes")
			}
			if j := plainRun(s, i+1); at(s, j, '"') {
				i = j + 1
			} else if i, err = stringRest(s, j); err != nil {
				return 0, err
			}
			i = SkipSpace(s, i)
			if !at(s, i, ':') {
				return 0, Expected(s, i, `":" after the key`)
			}
			i++
		}
		i = SkipSpace(s, i)
		if i >= len(s) {
			return 0, Expected(s, i, "a value")
		}
		switch c := s[i]; {
		case c == '"':
			if j := plainRun(s, i+1); at(s, j, '"') {
				i = j + 1
			} else if i, err = stringRest(s, j); err != nil {
				return 0, err
			}
		case c == '{' || c == '[':
			if len(closers) >= maxDepth {
				return 0, &Error{Offset: i, TooDeep: true, Detail: fmt.Sprintf("it is nested deeper than the limit of %d levels", maxDepth)}
			}
			closer := c + 2 // In ASCII, ] and } are two after [ and {.
			i = SkipSpace(s, i+1)
			if !at(s, i, closer) {
				closers, inObject = append(closers, closer), c == '{'
				continue
			}
			i++
		case c == 'f' && strings.HasPrefix(s[i:], "false"):
			i += 5
		case c == 't' && strings.HasPrefix(s[i:], "true"), c == 'n' && strings.HasPrefix(s[i:], "null"):
			i += 4
		case c == '-' || isDigit(c):
			if i, err = number(s, i); err != nil {
				return 0, err
			}
		default:
			return 0, Expected(s, i, "a value")
		}
		for {
			if len(closers) == 0 {
				return i, nil
			}
			closer := closers[len(closers)-1]
			i = SkipSpace(s, i)
			if at(s, i, ',') {
				i, inObject = i+1, closer == '}'
				break
			}
			if !at(s, i, closer) {
				return 0, Expected(s, i, `"," or "`+string(closer)+`"`)
			}
			i, closers = i+1, closers[:len(closers)-1]
		}
	}
}

// String checks the JSON string whose opening quote is s[i], and returns the
// offset just past its closing quote. The error is an *Error.
func String(s string, i int) (end int, err error) {
	if !at(s, i, '"') {
		return 0, Expected(s, i, "a string in double quotes")
	}
	return stringRest(s, i+1)
}

// stringRest checks a string from s[i], which is inside it, to its end.
func stringRest(s string, i int) (int, error) {
	for {
		i = plainRun(s, i)
		if i >= len(s) {
			return 0, Expected(s, i, "a closing quote")
		}
		switch c := s[i]; {
		case c == '"':
			return i + 1, nil
		case c == '\\':
			if _, ok := unicodeEscape(s, i); ok {
				i += 6
			} else if i+1 < len(s) && unescaped[s[i+1]] != 0 {
				i += 2
			} else {
				return 0, Expected(s, i+1, `an escape such as \n, \\ or \u00e9`)
			}
		case c < ' ':
			return 0, Expected(s, i, "a closing quote or an escaped control character")
		default:
			_, size := utf8.DecodeRuneInString(s[i:])
			if size == 1 {
				return 0, Expected(s, i, "text")
			}
			i += size
		}
	}
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// plainRun returns the offset of the first quote, backslash, control character
// or non-ASCII byte from s[i] on, or len(s). It reads eight bytes at a time.
func plainRun(s string, i int) int {
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// Flipping bit 1 moves the quote next to the controls, so one subtraction
		// finds them all. A borrow marks only bytes after the first true find.
		found := (w | ((w ^ ones*0x02) - ones*0x21) | ((w ^ ones*'\\') - ones)) & highs
		if found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

func number(s string, i int) (_ int, err error) {
	if s[i] == '-' {
		i++
	}
	if at(s, i, '0') {
		i++
	} else if i, err = digits(s, i); err != nil {
		return 0, err
	}
	if at(s, i, '.') {
		if i, err = digits(s, i+1); err != nil {
			return 0, err
		}
	}
	if at(s, i, 'e') || at(s, i, 'E') {
		i++
		if at(s, i, '+') || at(s, i, '-') {
			i++
		}
		return digits(s, i)
	}
	return i, nil
}

func digits(s string, start int) (int, error) {
	i := start
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	if i == start {
		return 0, Expected(s, i, "a digit")
	}
	return i, nil
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func at(s string, i int, c byte) bool { return uint(i) < uint(len(s)) && s[i] == c }

// SkipSpace returns the offset of the first byte from s[i] on that is not JSON white space.
func SkipSpace(s string, i int) int {
	for uint(i) < uint(len(s)) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\t' || s[i] == '\r') {
		i++
	}
	return i
}
