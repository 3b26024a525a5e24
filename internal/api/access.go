package api

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/bus/tokens"
)

var errCrossOrigin = refusal(http.StatusForbidden,
	"without tokens the bus refuses requests from web pages of another origin; use its own console, or a client that is not a browser")

// needsTokens is given nil during a start. Stored tokens close a bus also when it is started without its flags.
func (s *Server) needsTokens(engine *bus.Engine) bool {
	return s.tokens.Len() > 0 || engine != nil && engine.HasStoredTokens()
}

// identify returns who has sent a request.
func (s *Server) identify(c call, rule access.Rule) (*access.Principal, error) {
	switch {
	case rule == access.Public:
		return access.Anonymous, nil
	case !s.needsTokens(c.engine):
		return access.Anonymous, s.checkOrigin(c.r, rule)
	case rule == access.Static:
		return access.Anonymous, nil
	}
	secret := headerToken(c.r)
	if secret == "" && rule == access.Publish && c.r.URL.RawQuery != "" {
		// A secret has no spaces, so one here was a plus sign that nobody escaped.
		secret = strings.ReplaceAll(c.r.URL.Query().Get("access_token"), " ", "+")
	}
	if secret == "" {
		kind := "a token"
		if scope := rule.Scope(); scope != "" {
			kind += " with the scope " + string(scope)
		}
		return nil, refusal(http.StatusUnauthorized, `this request needs %s; send it as "Authorization: Bearer SECRET"`, kind)
	}
	return s.findToken(c, secret)
}

func (s *Server) findToken(c call, secret string) (*access.Principal, error) {
	digest := access.DigestOf(secret)
	switch caller := s.tokens.Find(digest); {
	case caller != nil:
		return caller, nil
	case !tokens.MayBeStored(secret):
		return nil, refusal(http.StatusUnauthorized, "the bus does not know this token; send the secret alone, without its scope")
	case c.engine == nil:
		return nil, errStarting
	}
	switch caller, err := c.engine.FindToken(c.r.Context(), digest); {
	case err != nil:
		return nil, err
	case caller == nil:
		return nil, refusal(http.StatusUnauthorized, "the bus does not know this token, which may have expired or been revoked; get a new one")
	default:
		return caller, caller.Check(time.Now())
	}
}

// checkOrigin is for a bus without tokens. Being able to reach it is then the only credential, and a browser lends that
// to every page that it shows.
func (s *Server) checkOrigin(r *http.Request, rule access.Rule) error {
	if host := hostname(r.Host); !s.isOwnName(host) {
		return refusal(http.StatusForbidden,
			"without tokens the bus answers only to localhost and IP addresses, not to %.100q; start it with tokens, or name this host in --allow-host", host)
	}
	if rule != access.Static && isCrossOrigin(r) {
		return errCrossOrigin
	}
	return nil
}

// authorize holds the caller to a route's rule. Where it falls short, and the path names something that it cannot see,
// the answer is that this does not exist.
func authorize(c call, rule access.Rule) error {
	denial := c.caller.May(rule)
	if denial == nil || c.caller.SeesAll() {
		return denial
	}
	return cmp.Or(c.engine.Locate(c.ctx(), bus.Target{Bus: c.param("bus"), Subscription: c.param("id"), Source: c.param("name")}), denial)
}

// whileValid ends a long request when its token is revoked or expires.
func whileValid(h handler) handler {
	return func(c call) error {
		work, cancel := c.caller.WhileValid(c.work)
		defer cancel()
		c.work = work
		err := h(c)
		if err != nil && work.Err() != nil {
			return cmp.Or(c.caller.Check(time.Now()), err)
		}
		return err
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
