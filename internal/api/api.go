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
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/quota"
)

// Config sets up a Server. Its zero value is open to all on this machine.
type Config struct {
	Tokens         access.StaticTokens
	Quotas         quota.Limits
	FrameAncestors []string             // the origins whose pages may embed the console
	AllowHosts     []string             // names that may reach a server without tokens, beyond localhost and IP addresses
	Registry       *prometheus.Registry // served as /metrics; nil means a new one
	EngineMetrics  *prometheus.Registry // served with it after Attach; nil means none
	Tracer         trace.Tracer         // nil means no spans
	Logger         *slog.Logger         // nil means slog.Default
}

// A Server answers the API's requests. Until Attach it answers only those that
// need no engine, and the rest with 503.
type Server struct {
	tokens         access.StaticTokens
	quotas         *quota.Ledger
	frameAncestors []string
	allowHosts     []string
	tracer         trace.Tracer
	log            *slog.Logger
	metrics        *metrics
	router         *chi.Mux

	engine   atomic.Pointer[bus.Engine]
	draining context.Context
	drain    context.CancelFunc

	// Anyone can send a body to a source, so until it is verified it takes nothing from the others.
	// Nor do tenants take from the operator's producers.
	bodies, unverified, tenantBodies budget
	tails, evaluations, scans        gate
}

// New returns a Server that has no engine yet.
func New(config Config) *Server {
	s := &Server{
		tokens:         config.Tokens,
		allowHosts:     config.AllowHosts,
		quotas:         quota.NewLedger(config.Quotas),
		frameAncestors: config.FrameAncestors,
		tracer:         config.Tracer,
		log:            cmp.Or(config.Logger, slog.Default()),
		router:         chi.NewRouter(),
		tails:          newGate("live tails", maxTails, 0),
		evaluations:    newGate("dry runs", maxEvaluations, gateWait),
		scans:          newGate("reads of the log", maxScans, gateWait),
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	registry := cmp.Or(config.Registry, prometheus.NewRegistry())
	s.metrics = newMetrics(registry, s)
	s.addRoutes(serveMetrics(registry, cmp.Or(config.EngineMetrics, prometheus.NewRegistry())))
	if err := checkRules(s.router); err != nil {
		panic(err)
	}
	return s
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
