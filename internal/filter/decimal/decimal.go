// Package decimal compares and computes numbers as they are written, so that
// 0.1 + 0.2 is 0.3 and large identifiers keep every digit.
package decimal

import (
	"cmp"
	"math"
	"strings"
)

// MaxExponentDigits keeps an exponent, and the sum of two, within 64 bits.
const MaxExponentDigits = 18

// Number is a view of a number's text. The zero value is 0.
type Number struct {
	// The significant digits are head followed by tail: the decimal point may
	// split them, and joining them would allocate. The value is
	// 0.digits × 10^point.
	head, tail string
	point      int64
	negative   bool
}

// Parse reads an optional sign, digits with an optional point, and an optional
// exponent. It takes time linear in the text and does not allocate.
func Parse(text string) (Number, bool) {
	var n Number
	n.negative, text = cutSign(text)
	whole, text := cutDigits(text)
	var fraction string
	if text != "" && text[0] == '.' {
		fraction, text = cutDigits(text[1:])
	}
	if whole == "" && fraction == "" {
		return Number{}, false
	}
	if text != "" {
		var ok bool
		n.point, ok = parseExponent(text)
		if !ok {
			return Number{}, false
		}
	}
	n.head, n.tail = strings.TrimLeft(whole, "0"), fraction
	n.point += int64(len(n.head))
	if n.head == "" {
		n.tail = strings.TrimLeft(fraction, "0")
		n.point -= int64(len(fraction) - len(n.tail))
	}
	n.tail = strings.TrimRight(n.tail, "0")
	if n.tail == "" {
		n.head = strings.TrimRight(n.head, "0")
		if n.head == "" {
			return Number{}, true
		}
	}
	return n, true
}

// Millionths returns a million times the number that text is, if it has no
// exponent, at most 12 digits before its point and 6 after. Nearly all numbers
// in events do, and they then compare in one instruction.
func Millionths(text string) (int64, bool) {
	negative, text := cutSign(text)
	var n int64
	i := 0
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		n = n*10 + int64(text[i]-'0')
	}
	if i == 0 || i > 12 || len(text)-i > len(".123456") || i < len(text) && text[i] != '.' {
		return 0, false
	}
	n *= Million
	for unit := int64(Million / 10); i+1 < len(text); i, unit = i+1, unit/10 {
		digit := text[i+1] - '0'
		if digit > 9 {
			return 0, false
		}
		n += int64(digit) * unit
	}
	if negative {
		n = -n
	}
	return n, true
}

// Million is the scale of Millionths.
const Million = 1_000_000

func parseExponent(text string) (int64, bool) {
	if text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	negative, text := cutSign(text[1:])
	digits, rest := cutDigits(text)
	if digits == "" || rest != "" {
		return 0, false
	}
	digits = strings.TrimLeft(digits, "0")
	if len(digits) > MaxExponentDigits {
		return 0, false
	}
	var exponent int64
	for i := range len(digits) {
		exponent = exponent*10 + int64(digits[i]-'0')
	}
	if negative {
		exponent = -exponent
	}
	return exponent, true
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func (n Number) length() int { return len(n.head) + len(n.tail) }

func (n Number) digit(i int) byte {
	if i < len(n.head) {
		return n.head[i] - '0'
	}
	return n.tail[i-len(n.head)] - '0'
}

// Sign returns -1, 0 or 1.
func (n Number) Sign() int {
	switch {
	case n.length() == 0:
		return 0
	case n.negative:
		return -1
	}
	return 1
}

// Compare returns -1, 0 or 1 as a is less than, equal to or greater than b.
func Compare(a, b Number) int {
	sign := a.Sign()
	if c := cmp.Compare(sign, b.Sign()); c != 0 {
		return c
	}
	if a.point != b.point {
		return sign * cmp.Compare(a.point, b.point)
	}
	for i := range min(a.length(), b.length()) {
		if x, y := a.digit(i), b.digit(i); x != y {
			return sign * cmp.Compare(x, y)
		}
	}
	return sign * cmp.Compare(a.length(), b.length())
}

// Int64 returns n if it is whole and fits.
func (n Number) Int64() (int64, bool) {
	const maxDigits = 19
	if n.point < int64(n.length()) || n.point > maxDigits {
		return 0, false
	}
	var magnitude uint64
	for i := range int(n.point) {
		magnitude *= 10
		if i < n.length() {
			magnitude += uint64(n.digit(i))
		}
	}
	if n.negative {
		return -int64(magnitude), magnitude <= -math.MinInt64
	}
	return int64(magnitude), magnitude <= math.MaxInt64
}

// RoundingRanks is how far apart the ranks of two numbers can be that round to the same float64.
const RoundingRanks = 4

// Rank is never less for a greater number. It counts the numbers of 16 significant digits from 1e-300 to 1e300, so
// numbers that differ only beyond those have the same rank.
func (n Number) Rank() int64 {
	const digits, least, perDecade, maxPoint = 16, 1e15, 9e15, 300
	if n.length() == 0 || n.point <= -maxPoint {
		return 0
	}
	rank := int64(2 * maxPoint * perDecade)
	if n.point <= maxPoint {
		var leading int64
		known := min(n.length(), digits)
		for i := range known {
			leading = leading*10 + int64(n.digit(i))
		}
		rank = (n.point+maxPoint-1)*perDecade + leading*powersOfTen[digits-known] - least
	}
	return rank * int64(n.Sign())
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// Fingerprint is the same for equal numbers, however they are written, and
// rarely the same for others.
func (n Number) Fingerprint() uint64 {
	const prime = 1099511628211
	h := uint64(n.point)*2 + uint64(n.Sign())<<60
	for i := range n.length() {
		h = (h+1)*prime ^ uint64(n.digit(i))
	}
	return h
}
