package event

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// attributeName checks a name and folds it to lower case.
func attributeName(name string) (string, error) {
	if name == "" || len(name) > maxNameLength {
		return "", invalid(name, "an attribute's name must have 1 to %d characters, and %q has %d", maxNameLength, clip(name), len(name))
	}
	for i := range len(name) {
		if !isAlphanumeric(name[i]) {
			return "", invalid(name, "the attribute name %q may hold only the letters a to z and digits; rename it, or move it into the data", clip(name))
		}
	}
	folded := strings.ToLower(name)
	if folded == "data" {
		return "", invalid(name, `no attribute may be named "data"; rename it`)
	}
	return folded, nil
}

func isAlphanumeric(c byte) bool { return (c|0x20)-'a' < 26 || c-'0' < 10 }

// isContext reports whether the specification itself defines the attribute.
func isContext(name string) bool {
	switch name {
	case "specversion", "id", "source", "type", "subject", "time", "datacontenttype", "dataschema":
		return true
	}
	return false
}

func checkAttribute(a Attribute) error {
	switch {
	case isContext(a.Name):
		return checkContext(a)
	case a.Type == String:
		return checkText(a)
	case a.Type == Integer:
		if n, err := strconv.ParseInt(a.Value, 10, 32); err != nil || strconv.FormatInt(n, 10) != a.Value {
			return invalid(a.Name, "attribute %q is %s, but a number in an attribute must be whole, have no point or exponent, and fit in 32 bits; send it as a string", a.Name, clip(a.Value))
		}
	case a.Type != Boolean || a.Value != "true" && a.Value != "false":
		return invalid(a.Name, "attribute %q must be a string, a whole number, true or false", a.Name)
	}
	return nil
}

func checkContext(a Attribute) error {
	if a.Type != String {
		return invalid(a.Name, "attribute %q must be a string; put its value in double quotes", a.Name)
	}
	if a.Value == "" {
		remedy := "give it a value or leave it out"
		if a.Name == "id" || a.Name == "source" || a.Name == "type" {
			remedy = "give it a value"
		}
		return invalid(a.Name, "attribute %q is empty; %s", a.Name, remedy)
	}
	if err := checkText(a); err != nil {
		return err
	}
	var want string
	switch a.Name {
	case "source", "dataschema":
		if !isURIReference(a.Value) {
			want = "a URI reference such as /orders or https://example.com/orders"
		}
	case "datacontenttype":
		if !isMediaType(a.Value) {
			want = "a media type such as application/json"
		}
	}
	if want != "" {
		return invalid(a.Name, "attribute %q is %q, and must be %s", a.Name, clip(a.Value), want)
	}
	return nil
}

// checkText refuses the characters that CloudEvents bars from a String, which
// is what makes a value safe in a header, a log line or a terminal.
func checkText(a Attribute) error {
	switch offset, r := firstBarred(a.Value); {
	case offset < 0:
		return nil
	case r == utf8.RuneError:
		return invalid(a.Name, "attribute %q is not valid UTF-8; encode its text as UTF-8", a.Name)
	default:
		return invalid(a.Name, "attribute %q holds the control character or noncharacter %U; remove it, or move the value into the data", a.Name, r)
	}
}

// firstBarred returns the first character that checkText refuses, and its offset, which is -1 if there is none.
// Bytes that are not UTF-8 give utf8.RuneError.
func firstBarred(s string) (offset int, r rune) {
	for i, r := range s {
		switch {
		case ' ' <= r && r <= '~':
		case r == utf8.RuneError && !strings.HasPrefix(s[i:], "\uFFFD"), unicode.IsControl(r), unicode.Is(unicode.Noncharacter_Code_Point, r):
			return i, r
		}
	}
	return -1, 0
}

// isURIReference is as lenient as net/url, which receivers in Go read it with.
func isURIReference(s string) bool {
	rest := strings.TrimPrefix(s, "https://")
	for i := range len(rest) {
		if c := rest[i]; !isAlphanumeric(c) && c != '/' && c != '.' && c != '-' && c != '_' {
			_, err := url.Parse(s)
			return err == nil
		}
	}
	return true
}

var mediaTypeForm = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+/[\\w!#$%&'*+.^`|~-]+$")

func isMediaType(s string) bool {
	media := mediaType(s)
	return media == "application/json" || mediaTypeForm.MatchString(media)
}
