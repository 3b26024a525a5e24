package transform

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
)

// maxDigits bounds a number as it is written, and a result when it is written out, since exact arithmetic takes time
// that grows with the square of the digits.
const maxDigits = 1000

// decimal is JSON's number, and also what people write in strings: +1, 007, .5.
var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

var errDigits = fmt.Errorf("the result has more than %d digits", maxDigits)

func asNumber(a *argument) error {
	if n, err := strconv.ParseInt(a.text, 10, 64); err == nil {
		a.number = new(big.Rat).SetInt64(n)
		return nil
	}
	if len(a.text) > maxDigits || !decimal.MatchString(a.text) {
		return mismatch(a, fmt.Sprintf("a number (of up to %d characters, with an exponent of up to 999)", maxDigits))
	}
	a.number, _ = new(big.Rat).SetString(a.text)
	return nil
}

// arithmetic folds the arguments after the target with an operation on fractions, so 0.1 + 0.2 is 0.3.
func arithmetic(operation func(result, x, y *big.Rat) *big.Rat) computation {
	const maxBits = maxDigits * 3322 / 1000 // log2(10)
	return func(d *draft, a []argument) (string, error) {
		result := new(big.Rat).Set(a[1].number)
		for _, next := range a[2:] {
			operation(result, result, next.number)
			bits := max(result.Num().BitLen(), result.Denom().BitLen())
			if bits > maxBits {
				return "", errDigits
			}
			if err := d.spend(bits * 16); err != nil {
				return "", err
			}
		}
		return formatNumber(result)
	}
}

var quotient = arithmetic((*big.Rat).Quo)

func divide(d *draft, a []argument) (string, error) {
	if a[2].number.Sign() == 0 {
		return "", errors.New("division by zero")
	}
	return quotient(d, a)
}

// formatNumber writes n exactly if its decimals end, and otherwise as the nearest 64-bit float.
func formatNumber(n *big.Rat) (string, error) {
	if decimals, exact := n.FloatPrec(); exact {
		return n.FloatString(decimals), nil
	}
	nearest, _ := n.Float64()
	if math.IsInf(nearest, 0) {
		return n.FloatString(0), nil
	}
	return strconv.FormatFloat(nearest, 'f', -1, 64), nil
}
