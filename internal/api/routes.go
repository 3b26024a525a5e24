package api

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/eventbus/eventbus"
	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/console"
	"github.com/eventbus/eventbus/internal/resource"
)

// A route is a handler behind the rule that says who may call it. The router holds nothing else.
type route struct {
	server *Server
	rule   access.Rule
	handle handler
	// early is set for a route that needs no engine, and so answers during a start.
	early bool
}

func (s *Server) addRoutes(metrics handler) {
	const get, post, put, remove, options = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodOptions
	add := func(method, pattern string, r route) {
		s.router.Method(method, pattern, r)
		if method == get {
			s.router.Method(http.MethodHead, pattern, r)
		}
	}
	// Each of these takes the query parameters that the route knows.
	reading := func(h handler, query ...string) route {
		return s.guard(access.Read, lingering(shortLinger, withQuery(query, h)))
	}
	under := func(rule access.Rule, h handler, query ...string) route {
		return s.guard(rule, lingering(longLinger, withQuery(query, h)))
	}
	managing := func(h handler, query ...string) route { return under(access.Manage, h, query...) }
	early := func(rule access.Rule, h http.Handler) route {
		return route{server: s, rule: rule, early: true, handle: func(c call) error {
			h.ServeHTTP(c.w, c.r)
			return nil
		}}
	}

	add(post, "/events", s.guard(access.Publish, func(c call) error { return s.ingest(c, resource.DefaultBus, answerAccepted) }))
	add(options, "/events", s.guard(access.Publish, handshake))
	add(post, "/buses/{bus}/events", s.guard(access.Publish, func(c call) error { return s.ingest(c, c.param("bus"), answerAccepted) }))
	add(options, "/buses/{bus}/events", s.guard(access.Publish, handshake))
	add(get, "/buses/{bus}/events", reading(s.events, "from", "to", "after", "source", "id", "type", "filter", "order", "limit"))
	add(get, "/buses/{bus}/events/{position}", reading(s.scans.limit(getEvent)))
	add(get, "/buses/{bus}/events/{position}/trace", reading(s.scans.limit(traceEvent), "subscription", "limit"))

	add(get, "/buses", reading(listBuses, "all"))
	add(get, "/buses/{bus}", reading(getBus))
	// A bus reserves storage that all share.
	add(put, "/buses/{bus}", under(access.ManageAll, withBody(putBus)))
	add(remove, "/buses/{bus}", under(access.ManageAll, deleteBus))

	add(get, "/buses/{bus}/types", reading(s.scans.limit(listEventTypes), "limit", "after"))
	add(get, "/buses/{bus}/types/{type}", reading(s.scans.limit(getEventType)))
	add(put, "/buses/{bus}/types/{type}", under(access.ManageBus, withBody(putEventType)))
	add(remove, "/buses/{bus}/types/{type}", under(access.ManageBus, deleteEventType))

	add(get, "/sources", reading(listSources, "bus", "tenant"))
	add(get, "/sources/{name}", reading(getSource))
	add(put, "/sources/{name}", under(access.ManageBus, withBody(putSource)))
	add(remove, "/sources/{name}", under(access.ManageBus, deleteSource))
	add(get, "/sources/{name}/status", reading(getSourceStatus))
	add(post, "/sources/{name}/events", s.guard(access.Public, s.takeWebhook))
	add(options, "/sources/{name}/events", s.guard(access.Public, sourceHandshake))

	add(get, "/subscriptions", reading(listSubscriptions, "q", "bus", "tenant", "label", "limit", "after"))
	add(post, "/subscriptions", managing(withBody(createSubscription)))
	add(options, "/subscriptions", reading(allow("GET,POST,OPTIONS")))
	add(get, "/subscriptions/{id}", reading(getSubscription))
	add(put, "/subscriptions/{id}", managing(withBody(updateSubscription)))
	add(remove, "/subscriptions/{id}", managing(deleteSubscription))
	add(options, "/subscriptions/{id}", reading(allow("GET,PUT,DELETE,OPTIONS")))
	add(post, "/subscriptions/{id}/signingsecrets/rotate", managing(withBody(rotateSigningSecret)))
	add(post, "/evaluate", reading(withBody(s.evaluate)))

	add(get, "/statuses", reading(listStatuses, "q", "bus", "tenant", "label", "state", "limit", "after"))
	add(get, "/subscriptions/{id}/status", reading(getStatus))
	add(post, "/subscriptions/{id}/pause", managing(pause))
	add(post, "/subscriptions/{id}/resume", managing(resume))
	add(post, "/subscriptions/{id}/replay", managing(withBody(replay)))
	add(post, "/subscriptions/{id}/resend", managing(withBody(resend)))
	add(post, "/subscriptions/{id}/retry", managing(withBody(retry)))
	add(post, "/subscriptions/{id}/test", managing(withBody(sendTest)))
	add(get, "/subscriptions/{id}/backlog", reading(s.scans.limit(listBacklog), "limit", "after"))
	add(get, "/subscriptions/{id}/attempts", reading(s.scans.limit(listAttempts), "outcome", "limit"))
	add(get, "/subscriptions/{id}/deadletters", reading(s.scans.limit(listDeadLetters), "cause", "status", "from", "to", "filter", "limit", "after"))
	add(get, "/subscriptions/{id}/deadletters/causes", reading(s.scans.limit(listDeadLetterCauses), "cause", "status", "from", "to"))
	add(remove, "/subscriptions/{id}/deadletters", managing(whileValid(deleteDeadLetters), "position", "cause", "status", "from", "to", "filter"))
	add(post, "/subscriptions/{id}/deadletters/redrive", managing(whileValid(lingering(shortLinger, withBody(s.redrive)))))

	add(post, "/subscriptions/{id}/receive", s.guard(access.Consume, withQuery(nil, countWaiting(s.receive))))
	add(post, "/subscriptions/{id}/ack", under(access.Consume, withBody(settleHandler(pull.Ack))))
	add(post, "/subscriptions/{id}/release", under(access.Consume, withBody(settleHandler(pull.Release))))
	add(post, "/subscriptions/{id}/reject", under(access.Consume, withBody(settleHandler(pull.Reject))))
	add(post, "/subscriptions/{id}/extend", under(access.Consume, withBody(settleHandler(pull.Extend))))
	s.routeEventGrid()

	add(get, "/whoami", under(access.SignedIn, whoami))
	add(get, "/tokens", under(access.ManageAll, listTokens, "tenant", "limit", "after"))
	add(post, "/tokens", under(access.ManageAll, withBody(s.createToken)))
	add(get, "/tokens/{token}", under(access.ManageAll, getToken))
	add(remove, "/tokens/{token}", under(access.ManageAll, deleteToken))
	add(get, "/tenants", under(access.ManageAll, listTenants, "limit", "after"))
	add(remove, "/tenants/{tenant}", under(access.ManageAll, deleteTenant))

	add(get, "/stats", reading(getStats))
	s.router.Method(get, "/backup", s.guard(access.ManageAll, withQuery(nil, whileValid(s.backup)))) // A HEAD would take one for nothing.
	add(get, "/metrics", route{server: s, rule: access.ReadAll, early: true, handle: metrics})
	add(get, "/healthz", early(access.Public, text("text/plain; charset=utf-8", "ok\n")))
	add(get, "/readyz", early(access.Public, http.HandlerFunc(s.readiness)))
	add(get, "/openapi.yaml", early(access.Static, text("application/yaml", eventbus.OpenAPI)))
	pages := early(access.Static, console.Handler(s.frameAncestors))
	add(get, "/", pages)
	add(get, "/console/*", pages)

	s.router.NotFound(s.noRoute)
	s.router.MethodNotAllowed(s.noRoute)
}

func (s *Server) guard(rule access.Rule, h handler) route {
	return route{server: s, rule: rule, handle: h}
}

// checkRules keeps a route that was added without a rule from ever being served.
func checkRules(router chi.Routes) error {
	return chi.Walk(router, func(method, pattern string, h http.Handler, _ ...func(http.Handler) http.Handler) error {
		if r, ok := h.(route); !ok || r.rule == 0 {
			return fmt.Errorf("the route %s %s declares no rule of access", method, pattern)
		}
		return nil
	})
}

func (rt route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := rt.serve(call{w: w, r: r, engine: rt.server.engine.Load(), bodies: &rt.server.bodies}); err != nil {
		rt.server.refuse(w, r, err)
	}
}

func (rt route) serve(c call) (err error) {
	s := rt.server
	c.caller, err = s.identify(c, rt.rule)
	if err != nil {
		return err
	}
	c.work = access.NewContext(context.WithoutCancel(c.r.Context()), c.caller)
	if name := c.caller.Tenant(); name != "" {
		c.account, err = s.quotas.Begin(name, rt.rule == access.Manage && c.caller.May(rt.rule) == nil, time.Now())
		if err != nil {
			return err
		}
		defer c.account.End()
		c.bodies = s.tenantBodies.partFor(c.account)
	}
	if err := authorize(c, rt.rule); err != nil {
		return err
	}
	if c.engine == nil && !rt.early {
		return errStarting
	}
	return rt.handle(c)
}
