// Package timetext reads and writes lengths of time as the API shows them. It imports nothing of ours, so that any
// package can have such a field.
package timetext

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a length of time whose JSON form is text such as "15s", "1h30m" or "7d".
type Duration time.Duration

// String leaves out units that are zero, and counts in days from two whole days on.
func (d Duration) String() string {
	length := time.Duration(d)
	if length > day && length%day == 0 {
		return strconv.FormatInt(int64(length/day), 10) + "d"
	}
	text := length.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText returns what String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what time.ParseDuration does, after any number of days. It refuses a negative length.
func (d *Duration) UnmarshalText(text []byte) error {
	days, rest, hasDays := strings.Cut(string(text), "d")
	if !hasDays {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	hourPerDay, daysErr := time.ParseDuration(days + "h")
	length, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || strings.Trim(days, "0123456789.") != "" || length < 0 ||
		hourPerDay > (math.MaxInt64-length)/24 {
		return fmt.Errorf("%.40q is not a duration; write a number with a unit, such as 500ms, 15s, 1h30m or 7d", text)
	}
	*d = Duration(24*hourPerDay + length)
	return nil
}
