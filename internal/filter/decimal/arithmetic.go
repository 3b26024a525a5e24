package decimal

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
)

const (
	// precision is how many significant digits operands and results keep,
	// rounding half to even. It is that of IEEE 754 decimal128, and makes
	// arithmetic on 64-bit whole numbers exact wherever the result fits too.
	precision = 34
	// maxExponent bounds the powers of ten that arithmetic accepts, so that
	// aligning two operands stays cheap. It is past the range of a float64.
	maxExponent = 400
)

// The reasons why arithmetic fails.
var (
	ErrDivisionByZero = errors.New("division by zero")
	errRange          = errors.New("arithmetic takes only numbers between 1e-400 and 1e400 in size")
)

// Calculate returns the text of a op b, where op is one of + - * / %. A
// remainder has the sign of a.
func Calculate(op byte, a, b Number) (string, error) {
	if (op == '/' || op == '%') && b.Sign() == 0 {
		return "", ErrDivisionByZero
	}
	if result, ok := calculateSmall(op, a, b); ok {
		return strconv.FormatInt(result, 10), nil
	}
	if !a.inRange() || !b.inRange() {
		return "", errRange
	}
	x, y := a.scaled(), b.scaled()
	switch op {
	case '*':
		x.coefficient.Mul(x.coefficient, y.coefficient)
		x.exponent += y.exponent
	case '/':
		x.divide(y)
	default:
		exponent := min(x.exponent, y.exponent)
		x.rescale(exponent)
		y.rescale(exponent)
		switch op {
		case '+':
			x.coefficient.Add(x.coefficient, y.coefficient)
		case '-':
			x.coefficient.Sub(x.coefficient, y.coefficient)
		default:
			x.coefficient.Rem(x.coefficient, y.coefficient)
		}
	}
	result := x.number().rounded()
	if !result.inRange() {
		return "", errRange
	}
	return result.String(), nil
}

// calculateSmall handles the usual case, small whole numbers, in registers.
func calculateSmall(op byte, a, b Number) (int64, bool) {
	const maxDigits = 18
	x, okX := a.Int64()
	y, okY := b.Int64()
	if !okX || !okY || a.point > maxDigits || b.point > maxDigits {
		return 0, false
	}
	switch op {
	case '+':
		return x + y, true
	case '-':
		return x - y, true
	case '*':
		return x * y, a.point+b.point <= maxDigits
	case '/':
		return x / y, x%y == 0
	}
	return x % y, true
}

func (n Number) inRange() bool { return -maxExponent < n.point && n.point <= maxExponent+1 }

func (n Number) rounded() Number {
	if n.length() <= precision {
		return n
	}
	digits := make([]byte, precision)
	for i := range digits {
		digits[i] = '0' + n.digit(i)
	}
	next, tie := n.digit(precision), n.length() == precision+1
	if next > 5 || next == 5 && (!tie || n.digit(precision-1)%2 == 1) {
		for len(digits) > 0 && digits[len(digits)-1] == '9' {
			digits = digits[:len(digits)-1]
		}
		if len(digits) == 0 {
			return Number{head: "1", point: n.point + 1, negative: n.negative}
		}
		digits[len(digits)-1]++
	}
	return Number{head: strings.TrimRight(string(digits), "0"), point: n.point, negative: n.negative}
}

// String writes n as a JSON number, with an exponent only if it would
// otherwise need many zeros.
func (n Number) String() string {
	const maxLeadingZeros = 6
	digits, sign := n.head+n.tail, ""
	if n.negative {
		sign = "-"
	}
	switch {
	case digits == "":
		return "0"
	case n.point > precision || n.point < -maxLeadingZeros:
		mantissa := strings.TrimSuffix(digits[:1]+"."+digits[1:], ".")
		return sign + mantissa + "e" + strconv.FormatInt(n.point-1, 10)
	case n.point <= 0:
		return sign + "0." + strings.Repeat("0", int(-n.point)) + digits
	case int(n.point) < len(digits):
		return sign + digits[:n.point] + "." + digits[n.point:]
	}
	return sign + digits + strings.Repeat("0", int(n.point)-len(digits))
}

// scaled is coefficient × 10^exponent.
type scaled struct {
	coefficient *big.Int
	exponent    int64
}

func (n Number) scaled() scaled {
	n = n.rounded()
	coefficient, _ := new(big.Int).SetString("0"+n.head+n.tail, 10)
	if n.negative {
		coefficient.Neg(coefficient)
	}
	return scaled{coefficient, n.point - int64(n.length())}
}

func (s scaled) number() Number {
	n, _ := Parse(s.coefficient.String() + "e" + strconv.FormatInt(s.exponent, 10))
	return n
}

// rescale lowers the exponent and keeps the value.
func (s *scaled) rescale(exponent int64) {
	power := big.NewInt(10)
	s.coefficient.Mul(s.coefficient, power.Exp(power, big.NewInt(s.exponent-exponent), nil))
	s.exponent = exponent
}

func (s *scaled) divide(by scaled) {
	s.rescale(s.exponent - 2*precision - 1)
	_, remainder := s.coefficient.QuoRem(s.coefficient, by.coefficient, new(big.Int))
	s.exponent -= by.exponent
	if remainder.Sign() != 0 {
		// One more digit, so that rounding does not take the quotient for a tie.
		s.rescale(s.exponent - 1)
		s.coefficient.Add(s.coefficient, big.NewInt(int64(s.coefficient.Sign())))
	}
}
