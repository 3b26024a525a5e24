package transform

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/timezone"
)

func asZone(a *argument) error {
	zone, found := timezone.Load(a.text)
	if !found {
		return mismatch(a, `an IANA time zone such as "UTC" or "Europe/Berlin"`)
	}
	a.zone = zone
	return nil
}

// dateLetters maps the letters of a format to Go's layouts.
var dateLetters = map[rune]string{'Y': "2006", 'y': "06", 'm': "01", 'd': "02", 'H': "15", 'h': "03", 'i': "04", 's': "05"}

// formatTime writes t by the format and the optional zone that follow the path.
func formatTime(t time.Time, a []argument) (string, error) {
	t = t.In(cmp.Or(a[2].zone, time.UTC))
	var out []byte
	escaped := false
	for _, r := range a[1].text {
		layout := dateLetters[r]
		switch {
		case !escaped && r == '\\':
			escaped = true
		case !escaped && layout != "":
			out = t.AppendFormat(out, layout)
		default:
			out, escaped = append(out, string(r)...), false
		}
	}
	return quote(string(out)), nil
}

// foreignFormat finds what other languages' formats have: Go's reference time, strftime's %Y, a doubled letter as in
// YYYY-MM-DD, and one of PHP's other letters on its own. The first alternative passes over what is escaped.
var foreignFormat = regexp.MustCompile(`(?:\\.)+[A-Za-z]?|(2006|15:04|%[A-Za-z]|YY+|yy+|MM+|mm+|DD+|dd+|HH+|hh+|ii+|ss+|\b[AaDFGgjlMnSUuv]\b)`)

// checkDateFormat says what in a format is unlikely to be written as its author expects, and where, in bytes.
func checkDateFormat(format string) (offset int, detail string) {
	const remedy = `a format has one letter for each part, out of Y y m d H h i s, as in "Y-m-d H:i:s", and all else is copied`
	for _, match := range foreignFormat.FindAllStringSubmatchIndex(format, -1) {
		if start, end := match[2], match[3]; start >= 0 {
			return start, fmt.Sprintf("%.40q does not stand for a part of the time; %s", format[start:end], remedy)
		}
	}
	if !strings.ContainsFunc(format, func(r rune) bool { return dateLetters[r] != "" }) {
		return 0, "the format gives the same text for every time; " + remedy
	}
	return 0, ""
}

func formatDate(_ *draft, a []argument) (string, error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(a[0].text))
	if err != nil {
		return "", fmt.Errorf("the value %w", mismatch(&a[0], "an RFC 3339 time such as 2026-03-01T09:30:00Z"))
	}
	return formatTime(t, a)
}

func formatUnixTime(_ *draft, a []argument) (string, error) {
	const yearOne, yearTenThousand = -62135596800, 253402300800
	seconds := new(big.Int).Div(a[0].number.Num(), a[0].number.Denom())
	if !seconds.IsInt64() || seconds.Int64() < yearOne || seconds.Int64() >= yearTenThousand {
		return "", fmt.Errorf("%.40s seconds is outside the years 1 to 9999; if it is milliseconds, divide it by 1000 first", a[0].text)
	}
	return formatTime(time.Unix(seconds.Int64(), 0), a)
}

// layoutWords turns the layout of convert_timezone, which is not the format of the other two, into Go's.
var layoutWords = strings.NewReplacer(
	"yyyy", "2006", "yy", "06", "mmmm", "January", "mmm", "Jan", "mm", "01", "dddd", "Monday", "ddd", "Mon", "dd", "02",
	"HH", "15", "MM", "04", "SS", "05", "ss", "05", "ZZZ", "MST", "Z", "MST")

func convertZone(_ *draft, a []argument) (string, error) {
	text, from, to := a[0].text, a[1].zone, a[2].zone
	if t, err := time.Parse(time.RFC3339, text); err == nil && a[3].text == "" {
		return quote(t.In(to).Format(time.RFC3339Nano)), nil
	}
	written := cmp.Or(a[3].text, "yyyy-mm-dd HH:MM:SS")
	layout := layoutWords.Replace(written)
	t, err := time.ParseInLocation(layout, text, from)
	if err != nil {
		return "", fmt.Errorf("the value %w", mismatch(&a[0], fmt.Sprintf("a time in the layout %.40q", written)))
	}
	return quote(t.In(to).Format(layout)), nil
}
