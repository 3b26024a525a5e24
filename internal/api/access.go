package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

var errCrossOrigin = refusal(http.StatusForbidden,
	"without tokens the bus refuses requests from web pages of another origin; use its own console, or a client that is not a browser")

// authorize returns the rights of a request, or why it may not have those it needs.
func (s *Server) authorize(r *http.Request, need scope) (scope, error) {
	if s.tokens.Len() == 0 {
		// Being able to reach the server is then the only credential, and a
		// browser lends it to every page that it shows.
		if host := hostname(r.Host); !s.isOwnName(host) {
			return 0, refusal(http.StatusForbidden,
				"without tokens the bus answers only to localhost and IP addresses, not to %.100q; start it with tokens, or name this host in --allow-host", host)
		}
		if need != anyone && isCrossOrigin(r) {
			return 0, errCrossOrigin
		}
		return admin, nil
	}
	if need == anyone {
		return anyone, nil
	}
	secret := headerToken(r)
	if secret == "" && need == publish && r.URL.RawQuery != "" {
		// A secret has no spaces, so one here was a plus sign that nobody escaped.
		secret = strings.ReplaceAll(r.URL.Query().Get("access_token"), " ", "+")
	}
	switch granted := s.tokens.scopeOf(secret); {
	case secret == "":
		return 0, refusal(http.StatusUnauthorized, `this request needs a token with the scope %s; send it as "Authorization: Bearer SECRET"`, need)
	case granted == anyone:
		return 0, refusal(http.StatusUnauthorized, "the bus does not know this token; send the secret alone, without its scope")
	case granted&need != need:
		return 0, refusal(http.StatusForbidden, "this token lacks the scope %s; use one that has it", need)
	default:
		return granted, nil
	}
}

// headerToken returns the secret in the Authorization header. Azure's clients send a key under a scheme of their own.
func headerToken(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") || isEventGrid(r) && strings.EqualFold(scheme, "SharedAccessKey") {
		return strings.TrimSpace(secret)
	}
	return ""
}

func hostname(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// isOwnName reports whether no stranger's DNS can have pointed host at this server.
func (s *Server) isOwnName(host string) bool {
	if host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return true
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return slices.ContainsFunc(s.allowHosts, func(allowed string) bool { return hostname(allowed) == host })
}

// isCrossOrigin reports whether a browser sent r for a page of another origin.
// Unlike http.CrossOriginProtection it makes no exception for reading.
func isCrossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin != "" && !strings.EqualFold(host, r.Host)
}
