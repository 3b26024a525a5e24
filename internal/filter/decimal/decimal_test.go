package decimal

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func number(t *testing.T, text string) Number {
	t.Helper()
	n, ok := Parse(text)
	if !ok {
		t.Fatalf("%q is not read as a number", text)
	}
	return n
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "-", ".", "e1", "1e", "1e+", "1 ", " 1", "1.2.3", "0x10", "NaN", "Inf", "1_0", "--1", "1e1000000000000000000"} {
		_, small := Millionths(text)
		if _, ok := Parse(text); ok || small {
			t.Errorf("%q is read as a number", text)
		}
	}
}

func TestHugeExponentsAreNotExpanded(t *testing.T) {
	if Compare(number(t, "1e999999999999999999"), number(t, "9.9e999999999999999998")) != 1 {
		t.Error("wrong order")
	}
}

func TestCalculate(t *testing.T) {
	for _, c := range []struct {
		sum, want string
		err       error
	}{
		{sum: "0.1 + 0.2", want: "0.3"},
		{sum: "9223372036854775806 + 1", want: "9223372036854775807"},
		{sum: "4294967296 * 4294967296", want: "18446744073709551616"},
		{sum: "7 / 2", want: "3.5"},
		{sum: "-2 / 3", want: "-0.6666666666666666666666666666666667"},
		{sum: "-7.5 % 2", want: "-1.5"},
		{sum: "1e34 + 5", want: "1e34"},
		{sum: "1e34 + 15", want: "1.000000000000000000000000000000002e34"},
		{sum: "9999999999999999999999999999999999 + 0.5", want: "1e34"},
		{sum: "1 / 1e9", want: "1e-9"},
		{sum: "1e400 * 1e-400", want: "1"},
		{sum: "1 / 0.0", err: ErrDivisionByZero},
		{sum: "1 % 0", err: ErrDivisionByZero},
		{sum: "1e999999999 + 1", err: errRange},
		{sum: "1e300 * 1e300", err: errRange},
	} {
		parts := strings.Fields(c.sum)
		if got, err := Calculate(parts[1][0], number(t, parts[0]), number(t, parts[2])); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s = %s, %v; want %s, %v", c.sum, got, err, c.want, c.err)
		}
	}
}

func TestAgreesWithRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	random := func() (string, *big.Rat) {
		text := pick("", "", "-", "+") + pick("0", "1", "007", "10", "25", "999999999", "9223372036854775807", "9223372036854775808") +
			pick("", "", ".0", ".5", ".025", ".10") + pick("", "", fmt.Sprint("e", r.IntN(21)-10))
		exact, _ := new(big.Rat).SetString(text)
		return text, exact
	}
	tolerance, _ := new(big.Rat).SetString("5e-34")
	for range 10_000 {
		textA, a := random()
		textB, b := random()
		x, y := number(t, textA), number(t, textB)
		if Compare(x, y) != a.Cmp(b) || (x.Fingerprint() == y.Fingerprint()) != (a.Cmp(b) == 0) {
			t.Fatalf("%s against %s: order %d, fingerprints %x and %x", textA, textB, Compare(x, y), x.Fingerprint(), y.Fingerprint())
		}
		if i, ok := x.Int64(); ok != (a.IsInt() && a.Num().IsInt64()) || ok && i != a.Num().Int64() {
			t.Fatalf("%s as a whole number is %d, %v", textA, i, ok)
		}
		if m, ok := Millionths(textA); ok && big.NewRat(m, Million).Cmp(a) != 0 {
			t.Fatalf("%s is %d millionths", textA, m)
		}
		results := map[byte]*big.Rat{'+': new(big.Rat).Add(a, b), '-': new(big.Rat).Sub(a, b), '*': new(big.Rat).Mul(a, b)}
		if b.Sign() != 0 {
			results['/'] = new(big.Rat).Quo(a, b)
		}
		for op, want := range results {
			text, err := Calculate(op, x, y)
			got, ok := new(big.Rat).SetString(text)
			if err != nil || !ok {
				t.Fatalf("%s %c %s = %q, %v", textA, op, textB, text, err)
			}
			if got.Abs(got.Sub(got, want)).Cmp(want.Abs(want.Mul(want, tolerance))) > 0 {
				t.Fatalf("%s %c %s = %s", textA, op, textB, text)
			}
		}
	}
}

func TestRankKeepsTheOrder(t *testing.T) {
	ascending := strings.Fields(`-1e999999 -1e300 -9.99e299 -10 -9.9999999999999999999 -1 -1e-299 -1e-400 0 1e-400 1e-300 2e-300 0.1 0.9999999999999999
		0.99999999999999999 1 1.000000000000001 9007199254740992 9007199254740993 9.999999999999999e299 1e300 1e301 1e999999`)
	distinct := 0
	for i := range ascending[1:] {
		a, _ := Parse(ascending[i])
		b, _ := Parse(ascending[i+1])
		if a.Rank() > b.Rank() {
			t.Errorf("%s ranks above %s", ascending[i], ascending[i+1])
		} else if a.Rank() < b.Rank() {
			distinct++
		}
	}
	if distinct < 15 {
		t.Errorf("only %d neighbours have different ranks", distinct)
	}
}

func TestNumbersThatRoundAlikeRankAlike(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for i := range 20_000 {
		f := math.Float64frombits(r.Uint64() >> 1)
		if i%2 == 0 {
			f = math.Nextafter(math.Pow10(r.IntN(600)-300), 0) // where a double is widest against a rank
		}
		if math.IsInf(f, 0) || math.IsNaN(f) {
			continue
		}
		// What rounds to f is no further from it than half the way to the next double, on either side.
		a, _ := Parse(strconv.FormatFloat(f, 'e', 40, 64))
		b, _ := Parse(strconv.FormatFloat(math.Nextafter(f, 0), 'e', 40, 64))
		if a.Rank()-b.Rank() > RoundingRanks {
			t.Fatalf("%v and the double before it are %d ranks apart", f, a.Rank()-b.Rank())
		}
	}
}
