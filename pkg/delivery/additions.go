package delivery

import (
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/webhook"
)

// Additions are what one request has beyond its target's URL and headers. Those that would climb the path, or that
// name a reserved header, fail the attempt unsent.
type Additions struct {
	Path    string // escaped, and with a slash in front; it goes after the target's path
	Query   string // escaped, such as a=1&b=2; it goes after the target's query
	Headers map[string]string
}

func (a *Additions) extend(url webhook.URL) (webhook.URL, error) {
	if a == nil {
		return url, nil
	}
	return url.Extend(a.Path, a.Query)
}

func (a *Additions) appendHeaders(dst []byte, hasCredential bool) ([]byte, error) {
	if a == nil {
		return dst, nil
	}
	for _, name := range slices.Sorted(maps.Keys(a.Headers)) {
		if err := webhook.CheckHeader(name, a.Headers[name], hasCredential); err != nil {
			return nil, err
		}
		dst = appendHeader(dst, name, a.Headers[name])
	}
	return dst, nil
}
