package transform

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// A role is what a command does with an argument.
type role uint8

const (
	input    role = iota // a path, a variable or a constant, which must have a value
	lenient              // the same, but it may be missing
	literal              // a constant, taken as it is written
	source               // a path that must have a value
	probed               // a path that may have none
	edited               // a path whose value the result replaces
	target               // a path that gets the result
	fresh                // the same, but it must not have a value yet
	handled              // a path that the command's own run function deals with
	siblings             // the same, but what it writes lies beside the path
)

func (r role) takesPath() bool { return r >= source }

func (r role) isEvaluated() bool { return r <= probed }

func (r role) getsResult() bool { return r == edited || r == target || r == fresh }

// A parameter declares one argument of a command.
type parameter struct {
	name     string
	role     role
	convert  converter // nil takes any value
	optional bool
	repeats  bool // the last parameter may be given many times
}

// An argument is a value in the shape that its parameter asks for.
type argument struct {
	value   string
	text    string
	integer int64
	number  *big.Rat
	zone    *time.Location
	pattern *pattern
}

// A converter fills in an argument from its value. It runs at compile time for a constant, so that one rule both
// refuses a transformer and fails an event.
type converter func(a *argument) error

func (p *parameter) argument(value string) (argument, error) {
	a := argument{value: value}
	if p.convert == nil {
		return a, nil
	}
	a.text = textOf(value)
	if value == "null" {
		return a, errors.New("cannot be null")
	}
	err := p.convert(&a)
	return a, err
}

// mismatch is the error for a value that is not what a parameter needs.
func mismatch(a *argument, want string) error {
	if a.value[0] == '{' || a.value[0] == '[' {
		return fmt.Errorf("must be %s, and is %s", want, jsonscan.Describe(a.value))
	}
	return fmt.Errorf("must be %s, and is %.40q", want, a.text)
}

func asText(*argument) error { return nil }

func asDelimiter(a *argument) error {
	if a.text == "" {
		return errors.New("cannot be empty")
	}
	return nil
}

func asArray(a *argument) error {
	if a.value[0] != '[' {
		return mismatch(a, "an array")
	}
	return nil
}

// asPosition takes a whole number from least up.
func asPosition(least int64) converter {
	return func(a *argument) error {
		if asNumber(a) != nil || !a.number.IsInt() || !a.number.Num().IsInt64() || a.number.Num().Int64() < least {
			return mismatch(a, "a whole number from "+strconv.FormatInt(least, 10))
		}
		a.integer = a.number.Num().Int64()
		return nil
	}
}

var comparisons = []string{"==", "!=", "<", "<=", ">", ">="}

func asComparison(a *argument) error {
	if !slices.Contains(comparisons, a.text) {
		return mismatch(a, "one of "+strings.Join(comparisons, " "))
	}
	return nil
}
