package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"

	"github.com/eventbus/eventbus/internal/percent"
)

// MaxURL stays within the 8 KiB request line that common servers accept.
const MaxURL = 8000

// Origin is where a URL leads. Two URLs with equal origins may share connections and secrets.
type Origin struct {
	TLS  bool
	Name string // a host name in lower-case ASCII, or an IP address
	Port string
}

// Address returns the origin in the form that a dialler takes.
func (o Origin) Address() string { return net.JoinHostPort(o.Name, o.Port) }

// Addr returns the origin's name as an IP address, if it is one.
func (o Origin) Addr() (netip.Addr, bool) {
	addr, err := netip.ParseAddr(strings.TrimSuffix(o.Name, "."))
	return addr, err == nil
}

// IsLocalhost reports whether the origin has one of the names that are reserved for this machine.
func (o Origin) IsLocalhost() bool {
	name := strings.TrimSuffix(o.Name, ".")
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// Scheme returns http or https.
func (o Origin) Scheme() string {
	if o.TLS {
		return "https"
	}
	return "http"
}

// URL is an absolute HTTP or HTTPS URL in the pieces that a request needs.
type URL struct {
	Origin Origin
	Host   string // the Host header
	Target string // the path and query, escaped
}

// ParseURL reads the URL of a sink or a token endpoint.
func ParseURL(text string) (URL, error) {
	if len(text) > MaxURL {
		return URL{}, fmt.Errorf("a URL has at most %d bytes", MaxURL)
	}
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return URL{}, errors.New("the URL holds a space or a line break; remove it, or write a space as %20")
	}
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		return URL{}, errors.New("this is not an absolute http or https URL, such as https://example.com/hook")
	case parsed.User != nil:
		return URL{}, errors.New("a URL cannot hold a user name or password; put them in sinkcredential, as identifier and secret")
	case parsed.Fragment != "":
		return URL{}, errors.New("the part of a URL after # is never sent; remove it, or write # as %23")
	}

	host, err := httpguts.PunycodeHostPort(mappedHost(parsed))
	if err != nil || !httpguts.ValidHostHeader(host) {
		return URL{}, errors.New("the URL's host is neither a host name nor an IP address")
	}
	parsed.Host = host
	origin := Origin{TLS: parsed.Scheme == "https", Name: strings.ToLower(parsed.Hostname()), Port: parsed.Port()}
	if origin.Port == "" {
		origin.Port = "80"
		if origin.TLS {
			origin.Port = "443"
		}
	}
	if port, err := strconv.ParseUint(origin.Port, 10, 16); err != nil || port == 0 {
		return URL{}, errors.New("the URL's port must be from 1 to 65535")
	}
	return URL{Origin: origin, Host: host, Target: requestTarget(parsed)}, nil
}

// lookupProfile maps a name as browsers do, which unlike idna.Lookup lets underscores and hyphens stand anywhere.
var lookupProfile = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// mappedHost returns a URL's host and port with an international name as DNS knows it. Punycode alone would give
// MÜNCHEN and münchen different names. A name that has no such form stays as it is, and fails when it is looked up.
func mappedHost(u *url.URL) string {
	name := u.Hostname()
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return u.Host
	}
	mapped, err := lookupProfile.ToASCII(name)
	// Some characters map to nothing, and others to punctuation that would split the host in another place.
	if err != nil || mapped == "" || strings.ContainsAny(mapped, ":[]%") || !httpguts.ValidHostHeader(mapped) {
		return u.Host
	}
	if port := u.Port(); port != "" {
		return net.JoinHostPort(mapped, port)
	}
	return mapped
}

// requestTarget keeps the path and query as they were written, and escapes only what a request line cannot hold.
// RequestURI would leave the query raw, and turn %2F into a slash in a path that needs any escaping.
func requestTarget(u *url.URL) string {
	target := cmp.Or(u.RawPath, u.EscapedPath(), "/")
	if u.RawQuery != "" || u.ForceQuery {
		target += "?" + u.RawQuery
	}
	return escapeTarget(target)
}

func escapeTarget(target string) string { return percent.Encode(target, needsEscape) }

func needsEscape(r rune) bool { return r >= utf8.RuneSelf || strings.ContainsRune("\"<>\\^`{|}", r) }
