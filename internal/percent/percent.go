// Package percent writes bytes as %XX where net/url has no function for the set that needs it.
package percent

import "strings"

// Encode escapes the bytes that needsEscape chooses, which must be all or none of those beyond ASCII.
func Encode(s string, needsEscape func(rune) bool) string {
	const hex = "0123456789ABCDEF"
	if !strings.ContainsFunc(s, needsEscape) {
		return s
	}
	var encoded strings.Builder
	encoded.Grow(len(s) + 16)
	for _, c := range []byte(s) {
		if needsEscape(rune(c)) {
			encoded.Write([]byte{'%', hex[c>>4], hex[c&15]})
		} else {
			encoded.WriteByte(c)
		}
	}
	return encoded.String()
}

// Header encodes an attribute's value as the CloudEvents bindings for HTTP and NATS ask.
func Header(value string) string {
	return Encode(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '%' })
}
