package event

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// normalizeTime checks the time attribute. RFC 3339 keeps its bytes, and another spelling is rewritten as RFC 3339.
func (d *draft) normalizeTime() error {
	i := d.index("time")
	if i < 0 {
		return nil
	}
	a := &d.attributes()[i]
	if _, ok := parseTime(a.Value); ok {
		return nil
	}
	local, offset := respellTime(a.Value)
	if _, ok := parseTime(local + cmp.Or(offset, "Z")); !ok {
		return invalid("time", `attribute "time" is %q, and must be an RFC 3339 time such as 2026-03-01T09:30:00Z`, clip(a.Value))
	}
	if offset == "" {
		return invalid("time", `attribute "time" is %q, which lacks the offset that RFC 3339 needs; add Z if it is UTC, or one such as +01:00`, clip(a.Value))
	}
	a.Value = local + offset
	return nil
}

// timeSpellings matches the times that ISO 8601, SQL and the usual libraries write: with a space for the T or before
// the offset, with a decimal comma, without separators, and with an offset such as +0100, +01 or UTC.
var timeSpellings = regexp.MustCompile(`^(\d{4})-?(\d\d)-?(\d\d)[Tt ](\d\d):?(\d\d):?(\d\d)(?:[.,](\d+))?` +
	`(?: ?(?:([Zz]|UTC)|([+-]\d\d)(?::?(\d\d))?))?$`)

// respellTime puts the digits of a time into the punctuation of RFC 3339, and does not check them. The offset is ""
// if the time has none, and so is local if the text is no time.
func respellTime(s string) (local, offset string) {
	m := timeSpellings.FindStringSubmatch(s)
	if m == nil {
		return "", ""
	}
	date, hour, minute, second, fraction := m[1:4], m[4], m[5], m[6], m[7]
	local = strings.Join(date, "-") + "T" + hour + ":" + minute + ":" + second
	if fraction != "" {
		local += "." + fraction
	}
	switch utc, offsetHours, offsetMinutes := m[8], m[9], m[10]; {
	case utc != "":
		offset = "Z"
	case offsetHours != "":
		offset = offsetHours + ":" + cmp.Or(offsetMinutes, "00")
	}
	return local, offset
}

// parseTime reads RFC 3339 by its grammar. Package time alone would refuse a
// leap second and a lower-case T or Z, and take a comma or a one-digit hour.
func parseTime(s string) (time.Time, bool) {
	const seconds = len("2006-01-02T15:04:")
	if len(s) < seconds+3 || s[seconds-1] != ':' || s[seconds+2] == ',' {
		return time.Time{}, false
	}
	if zone := s[len(s)-6:]; (zone[0] == '+' || zone[0] == '-') && (zone[1:3] > "23" || zone[4:] > "59") {
		return time.Time{}, false
	}
	if s[seconds:seconds+2] == "60" {
		s = s[:seconds] + "59" + s[seconds+2:]
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(s))
	return t, err == nil
}
