package webhook

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Extend returns the URL with a path below its own, and with more of a query. Each is escaped already, and may be empty.
func (u URL) Extend(path, query string) (URL, error) {
	if err := CheckPath(path); err != nil {
		return URL{}, err
	}
	if strings.Contains(query, "#") || strings.ContainsFunc(query, isSpaceOrControl) {
		return URL{}, errors.New("a query cannot hold #, a space or a control character; escape it")
	}
	basePath, baseQuery, _ := strings.Cut(u.Target, "?")
	if path != "" {
		basePath = strings.TrimSuffix(basePath, "/")
	}
	if baseQuery != "" && query != "" {
		baseQuery += "&"
	}
	u.Target = basePath + escapeTarget(path)
	if baseQuery != "" || query != "" {
		u.Target += "?" + baseQuery + escapeTarget(query)
	}
	if len(u.Origin.Scheme())+len("://")+len(u.Host)+len(u.Target) > MaxURL {
		return URL{}, fmt.Errorf("the URL would have more than the limit of %d bytes", MaxURL)
	}
	return u, nil
}

// CheckPath refuses an escaped path that would not stay below the one that it is added to.
func CheckPath(path string) error {
	decoded, err := url.PathUnescape(path)
	switch {
	case path == "":
		return nil
	case path[0] != '/':
		return errors.New("the path is added to the sink's, so it starts with a slash, as in /users/<$.data.id>")
	case strings.ContainsAny(path, "?#"):
		return errors.New("a path cannot hold ? or #; put parameters in query, or write %3F or %23")
	case strings.ContainsFunc(path, isSpaceOrControl):
		return errors.New("a path cannot hold a space or a control character; write a space as %20")
	case err != nil:
		return errors.New("a % in a path starts an escape of two hexadecimal digits; write a plain one as %25")
	case strings.Contains(path, "//"):
		return errors.New("a path cannot have an empty segment; remove one of the two slashes")
	}
	// Some servers decode a path before they resolve it, take a backslash for a slash, or drop what follows a semicolon.
	for segment := range strings.FieldsFuncSeq(decoded, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return errors.New("a path cannot have . or .. as a segment, which would lead to another resource")
		}
	}
	return nil
}

func isSpaceOrControl(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
