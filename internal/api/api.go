// Package api is the bus's HTTP interface, as openapi.yaml describes it.
package api

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/console"
	"github.com/eventbus/eventbus/internal/resource"
)

// Config sets up a Server. Its zero value is open to all on this machine.
type Config struct {
	Tokens     Tokens
	AllowHosts []string             // names that may reach a server without tokens, beyond localhost and IP addresses
	Registry   *prometheus.Registry // served as /metrics; nil means a new one
	Tracer     trace.Tracer         // nil means no spans
	Logger     *slog.Logger         // nil means slog.Default
}

// A Server answers the API's requests. Until Attach it answers only those that
// need no engine, and the rest with 503.
type Server struct {
	tokens     Tokens
	allowHosts []string
	tracer     trace.Tracer
	log        *slog.Logger
	metrics    *metrics
	router     *chi.Mux

	engine   atomic.Pointer[bus.Engine]
	draining context.Context
	drain    context.CancelFunc

	// Anyone can send a body to a source, so until it is verified it takes nothing from the others.
	bodies, unverified        budget
	tails, evaluations, scans gate
}

// New returns a Server that has no engine yet.
func New(config Config) *Server {
	s := &Server{
		tokens:      config.Tokens,
		allowHosts:  config.AllowHosts,
		tracer:      config.Tracer,
		log:         cmp.Or(config.Logger, slog.Default()),
		router:      chi.NewRouter(),
		tails:       newGate("live tails", maxTails, 0),
		evaluations: newGate("dry runs", maxEvaluations, gateWait),
		scans:       newGate("reads of the log", maxScans, gateWait),
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	registry := cmp.Or(config.Registry, prometheus.NewRegistry())
	s.metrics = newMetrics(registry, s)
	s.route(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return s
}

func (s *Server) route(metrics http.Handler) {
	r := s.router
	get := func(pattern string, h http.Handler) {
		r.Method(http.MethodGet, pattern, h)
		r.Method(http.MethodHead, pattern, h)
	}
	// Each of these takes the query parameters that the route knows.
	reading := func(h handler, query ...string) http.HandlerFunc {
		return s.guard(read, lingering(shortLinger, knowing(query, h)))
	}
	writing := func(h handler, query ...string) http.HandlerFunc {
		return s.guard(admin, lingering(longLinger, knowing(query, h)))
	}

	r.Post("/events", s.guard(publish, func(c call) error { return s.ingest(c, resource.DefaultBus, answerAccepted) }))
	r.Options("/events", s.guard(publish, handshake))
	r.Post("/buses/{bus}/events", s.guard(publish, func(c call) error { return s.ingest(c, c.param("bus"), answerAccepted) }))
	r.Options("/buses/{bus}/events", s.guard(publish, handshake))
	get("/buses/{bus}/events", reading(s.events, "from", "to", "after", "source", "id", "type", "filter", "order", "limit"))
	get("/buses/{bus}/events/{position}", reading(s.scans.limit(getEvent)))
	get("/buses/{bus}/events/{position}/trace", reading(s.scans.limit(traceEvent), "subscription", "limit"))

	get("/buses", reading(listBuses))
	get("/buses/{bus}", reading(getBus))
	r.Put("/buses/{bus}", writing(s.withBody(putBus)))
	r.Delete("/buses/{bus}", writing(deleteBus))

	get("/buses/{bus}/types", reading(s.scans.limit(listEventTypes), "limit", "after"))
	get("/buses/{bus}/types/{type}", reading(s.scans.limit(getEventType)))
	r.Put("/buses/{bus}/types/{type}", writing(s.withBody(putEventType)))
	r.Delete("/buses/{bus}/types/{type}", writing(deleteEventType))

	get("/sources", reading(listSources, "bus"))
	get("/sources/{name}", reading(getSource))
	r.Put("/sources/{name}", writing(s.withBody(putSource)))
	r.Delete("/sources/{name}", writing(deleteSource))
	get("/sources/{name}/status", reading(getSourceStatus))
	r.Post("/sources/{name}/events", s.public(s.takeWebhook))
	r.Options("/sources/{name}/events", s.public(sourceHandshake))

	get("/subscriptions", reading(listSubscriptions, "q", "bus", "label", "limit", "after"))
	r.Post("/subscriptions", writing(s.withBody(createSubscription)))
	r.Options("/subscriptions", reading(allow("GET,POST,OPTIONS")))
	get("/subscriptions/{id}", reading(getSubscription))
	r.Put("/subscriptions/{id}", writing(s.withBody(updateSubscription)))
	r.Delete("/subscriptions/{id}", writing(deleteSubscription))
	r.Options("/subscriptions/{id}", reading(allow("GET,PUT,DELETE,OPTIONS")))
	r.Post("/subscriptions/{id}/signingsecrets/rotate", writing(s.withBody(rotateSigningSecret)))
	r.Post("/evaluate", reading(s.withBody(s.evaluate)))

	get("/statuses", reading(listStatuses, "q", "bus", "label", "state", "limit", "after"))
	get("/subscriptions/{id}/status", reading(getStatus))
	r.Post("/subscriptions/{id}/pause", writing(pause))
	r.Post("/subscriptions/{id}/resume", writing(resume))
	r.Post("/subscriptions/{id}/replay", writing(s.withBody(replay)))
	r.Post("/subscriptions/{id}/resend", writing(s.withBody(resend)))
	r.Post("/subscriptions/{id}/retry", writing(s.withBody(retry)))
	r.Post("/subscriptions/{id}/test", writing(s.withBody(sendTest)))
	get("/subscriptions/{id}/backlog", reading(s.scans.limit(listBacklog), "limit", "after"))
	get("/subscriptions/{id}/attempts", reading(s.scans.limit(listAttempts), "outcome", "limit"))
	get("/subscriptions/{id}/deadletters", reading(s.scans.limit(listDeadLetters), "cause", "status", "from", "to", "filter", "limit", "after"))
	get("/subscriptions/{id}/deadletters/causes", reading(s.scans.limit(listDeadLetterCauses), "cause", "status", "from", "to"))
	r.Delete("/subscriptions/{id}/deadletters", writing(deleteDeadLetters, "position", "cause", "status", "from", "to", "filter"))
	r.Post("/subscriptions/{id}/deadletters/redrive", writing(lingering(shortLinger, s.withBody(s.redrive))))

	r.Post("/subscriptions/{id}/receive", s.guard(admin, knowing(nil, s.receive)))
	r.Post("/subscriptions/{id}/ack", writing(s.withBody(settling(pull.Ack))))
	r.Post("/subscriptions/{id}/release", writing(s.withBody(settling(pull.Release))))
	r.Post("/subscriptions/{id}/reject", writing(s.withBody(settling(pull.Reject))))
	r.Post("/subscriptions/{id}/extend", writing(s.withBody(settling(pull.Extend))))
	s.routeEventGrid()

	get("/stats", reading(getStats))
	r.Get("/backup", s.guard(admin, knowing(nil, s.backup))) // A HEAD would take one for nothing.
	get("/metrics", s.withoutEngine(read, metrics))
	get("/healthz", text("text/plain; charset=utf-8", "ok\n"))
	get("/readyz", http.HandlerFunc(s.readiness))
	get("/openapi.yaml", s.withoutEngine(anyone, text("application/yaml", eventbus.OpenAPI)))
	pages := s.withoutEngine(anyone, console.Handler())
	get("/", pages)
	get("/console/*", pages)

	r.NotFound(s.noRoute)
	r.MethodNotAllowed(s.noRoute)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.URL.RawPath != "" && isEventGrid(r) {
		r = withPlainColons(r)
	}
	s.router.ServeHTTP(w, r)
}

// Attach gives the server the engine that it serves.
func (s *Server) Attach(engine *bus.Engine) { s.engine.Store(engine) }

// Drain ends the live tails and the waits of workers, which would hold up a shutdown, and fails /readyz.
func (s *Server) Drain() { s.drain() }

// A handler returns an error only before it has begun its answer.
type handler func(call) error

var (
	errStarting = refusal(http.StatusServiceUnavailable, "the bus is starting and waits for its store; try again shortly")
	errStopping = refusal(http.StatusServiceUnavailable, "the bus is shutting down; try again shortly, or use another replica")
)

// guard admits the requests that have the scope, once there is an engine.
func (s *Server) guard(need scope, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		granted, err := s.authorize(r, need)
		switch engine := s.engine.Load(); {
		case err != nil:
		case engine == nil:
			err = errStarting
		default:
			err = h(call{w: w, r: r, work: context.WithoutCancel(r.Context()), engine: engine, granted: granted})
		}
		if err != nil {
			s.refuse(w, r, err)
		}
	}
}

func (s *Server) withoutEngine(need scope, h http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := s.authorize(r, need); err != nil {
			s.refuse(w, r, err)
			return
		}
		h.ServeHTTP(w, r)
	}
}

func text(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

func (s *Server) readiness(w http.ResponseWriter, r *http.Request) {
	var err error
	switch engine := s.engine.Load(); {
	case s.draining.Err() != nil:
		err = errStopping
	case engine == nil:
		err = errStarting
	default:
		err = engine.Ready()
	}
	if err != nil {
		writeProblem(w, refusal(http.StatusServiceUnavailable, "%v", err))
		return
	}
	text("text/plain; charset=utf-8", "ready\n")(w, r)
}

func allow(methods string) handler {
	return func(c call) error {
		c.w.Header().Set("Allow", methods)
		return nil
	}
}

// noRoute tells an unknown path from a known one with another method.
func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	path := cmp.Or(r.URL.RawPath, r.URL.Path)
	methods := slices.DeleteFunc(
		[]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodOptions},
		func(method string) bool { return !s.router.Match(chi.NewRouteContext(), method, path) })
	if len(methods) == 0 {
		s.refuse(w, r, refusal(http.StatusNotFound, "there is no route %.100q; /openapi.yaml lists them all", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(methods, ","))
	s.refuse(w, r, refusal(http.StatusMethodNotAllowed, "%.100q does not take %.20s; use %s", r.URL.Path, r.Method, strings.Join(methods, " or ")))
}
