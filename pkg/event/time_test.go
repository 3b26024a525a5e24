package event

import (
	"strings"
	"testing"
)

// times maps what producers write to what is stored, or to "" if it is refused.
var times = map[string]string{
	"2026-03-01t09:30:00.500z":            "2026-03-01t09:30:00.500z",
	"2026-03-01T09:30:00-00:00":           "2026-03-01T09:30:00-00:00",
	"2026-03-01 09:30:00Z":                "2026-03-01T09:30:00Z",
	"2026-03-01T09:30:00+0000":            "2026-03-01T09:30:00+00:00",
	"2026-03-01 09:30:00.120000+05:30":    "2026-03-01T09:30:00.120000+05:30",
	"2026-03-01 09:30:00.12-08":           "2026-03-01T09:30:00.12-08:00",
	"2026-03-01 09:30:00 -0330":           "2026-03-01T09:30:00-03:30",
	"2026-03-01 09:30:00 UTC":             "2026-03-01T09:30:00Z",
	"2026-03-01T09:30:00,1234567890+0100": "2026-03-01T09:30:00.1234567890+01:00",
	"20260301T093000Z":                    "2026-03-01T09:30:00Z",
	"2016-12-31 23:59:60Z":                "2016-12-31T23:59:60Z",

	"2026-03-01":               "",
	"2026-03-01T09:30:00":      "",
	"2026-03-01 09:30:00 CST":  "",
	"2026-03-01T09:30+01:00":   "",
	"2026-03-01T09:30.5Z":      "",
	"2026-02-30 09:30:00Z":     "",
	"2026-03-01T09:30:00+2400": "",
	"2026-03-01T09:30:00+0060": "",
	"2026-03-01T09:30:00+530":  "",
	"1772357400":               "",
}

func storedTime(text string) (string, error) {
	e, err := New([]Attribute{{Name: "id", Value: "1"}, {Name: "source", Value: "/s"}, {Name: "type", Value: "t"}, {Name: "time", Value: text}}, Data{})
	return e.text("time"), err
}

func TestTimesAreStoredAsRFC3339(t *testing.T) {
	for written, want := range times {
		if got, err := storedTime(written); got != want {
			t.Errorf("%s: got %q, %v, want %q", written, got, err, want)
		}
		events, err := ReadHTTP(headers(binaryMode+"ce-time: "+written), nil, 0)
		if (err == nil) != (want != "") || err == nil && events[0].text("time") != want {
			t.Errorf("%s in a header: got %v, %v, want %q", written, events, err, want)
		}
	}
}

// FuzzTime checks that a stored time is RFC 3339, and has lost and gained no digit but zeros.
func FuzzTime(f *testing.F) {
	for written := range times {
		f.Add(written)
	}
	digits := func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r < '1' || r > '9' }), "")
	}
	f.Fuzz(func(t *testing.T, written string) {
		stored, err := storedTime(written)
		if err != nil {
			return
		}
		_, wasValid := parseTime(written)
		if _, valid := parseTime(stored); !valid || digits(stored) != digits(written) || wasValid && stored != written {
			t.Fatalf("%q was stored as %q", written, stored)
		}
	})
}
