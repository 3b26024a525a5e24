package eventtype

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// The library compares numbers exactly, as fractions. So 1e999999 would cost it a million digits each time, and a
// larger exponent makes it panic.
const (
	maxNumberLength = 400
	maxExponent     = 400

	// fractionWork is for making a fraction of a number and comparing it, and digitWork for each digit of that.
	fractionWork, digitWork = 600, 30
)

var numberTooLarge = fmt.Sprintf("is a number that cannot be checked; keep to %d characters, and to an exponent from -%d to %d",
	maxNumberLength, maxExponent, maxExponent)

// numberWork returns what one comparison with a number costs, and reports whether the number is within the limits.
func numberWork(n json.Number) (work int, ok bool) {
	if len(n) > maxNumberLength {
		return 0, false
	}
	exponent := 0
	if i := strings.IndexAny(string(n), "eE"); i >= 0 {
		var err error
		exponent, err = strconv.Atoi(string(n[i+1:]))
		if err != nil || exponent < -maxExponent || exponent > maxExponent {
			return 0, false
		}
	}
	return fractionWork + digitWork*(len(n)+max(exponent, -exponent)), true
}
