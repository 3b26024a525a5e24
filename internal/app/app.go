// Package app wires the store, the engine and the API into a running bus, and
// starts and stops them in order.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/console"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

const (
	// DefaultListen is the address of a bus that is given none.
	DefaultListen = "127.0.0.1:8080"
	// flushTimeout keeps a collector that is down from holding up a stop.
	flushTimeout = 3 * time.Second
)

// An App is a running bus.
type App struct {
	url    string
	server *server
	engine *bus.Engine
	store  *store.Store

	mu sync.Mutex // held by Stop
	// cleanups undo what was started, and run in reverse after the server has stopped.
	cleanups []func(context.Context) error
}

// Start returns once the bus is ready. It listens first, so /healthz and /readyz
// answer while it waits for an external NATS server. Ending ctx ends that wait,
// with an error that wraps ctx's, but does not stop an App that has started.
func Start(ctx context.Context, config Config) (*App, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Store.Logger = cmp.Or(config.Store.Logger, config.Logger)
	config.Listen = cmp.Or(config.Listen, DefaultListen)
	a := &App{}
	if err := a.start(ctx, config); err != nil {
		if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w (%w)", err, ctx.Err())
		}
		return nil, errors.Join(err, a.Stop(context.WithoutCancel(ctx)))
	}
	return a, nil
}

func (a *App) start(ctx context.Context, config Config) error {
	tokens, err := config.tokens()
	if err != nil {
		return err
	}
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("--listen must be a host and a port, such as %s: %w", DefaultListen, err)
	}
	onLoopback := address.IP.IsLoopback()
	if !onLoopback && tokens.Len() == 0 {
		if !config.Insecure {
			return fmt.Errorf("%s can be reached from other machines, so it needs a token; give --tokens admin:SECRET or --token-file, or --insecure to let anyone in", config.Listen)
		}
		config.Logger.Warn("serving without tokens: anyone who can connect has full access", "listen", config.Listen)
	}
	senderConfig, err := config.senderConfig(onLoopback)
	if err != nil {
		return err
	}
	for _, origin := range config.FrameAncestors {
		if err := console.CheckAncestor(origin); err != nil {
			return fmt.Errorf("--frame-ancestors: %w", err)
		}
	}
	tracer, err := a.startTracing(ctx, config)
	if err != nil {
		return err
	}
	registry, engineMetrics := newRegistry(config.Version), prometheus.NewRegistry()
	listenHost, _, _ := net.SplitHostPort(config.Listen) // it has been resolved
	handler := api.New(api.Config{
		Tokens: tokens, AllowHosts: append([]string{listenHost}, config.AllowHosts...),
		Quotas: config.TenantQuotas, FrameAncestors: config.FrameAncestors,
		Registry: registry, EngineMetrics: engineMetrics, Tracer: tracer, Logger: config.Logger,
	})
	if err := a.listen(config, address, handler, registry); err != nil {
		return err
	}

	st, err := store.Open(ctx, config.Store)
	if err != nil {
		return err
	}
	tenantConfig := config.tenantSenderConfig(senderConfig)
	sender, tenantSender := delivery.NewSender(senderConfig), delivery.NewSender(tenantConfig)
	a.cleanups = append(a.cleanups, func(context.Context) error {
		// Each may still save a refreshed token.
		sender.Close()
		tenantSender.Close()
		return st.Close()
	})
	engine, err := bus.Start(ctx, bus.Config{
		Store: st, Sender: sender, Shards: config.Shards, MaxConnections: config.MaxConnections,
		Logger: config.Logger, Metrics: engineMetrics, Tracer: tracer,
		NATSSinks:    natsConfig(senderConfig),
		TenantSender: tenantSender, TenantNATSSinks: natsConfig(tenantConfig), MaxTenantSubscriptions: config.MaxTenantSubscriptions,
	})
	if err != nil {
		return err
	}
	a.cleanups = append(a.cleanups, engine.Stop)
	a.engine, a.store = engine, st
	handler.Attach(engine)
	if tokens.Len() == 0 && engine.HasStoredTokens() {
		config.Logger.Warn("the store has tokens, so every request needs one; to get in without one of those, start with --tokens")
	}
	config.Logger.Info("ready", "url", a.url, "version", config.Version, "tokens", tokens.Len())
	return nil
}

func (a *App) startTracing(ctx context.Context, config Config) (trace.Tracer, error) {
	if !config.wantsSpans() {
		return nil, nil
	}
	provider, err := newTracerProvider(ctx, config)
	if err != nil {
		return nil, err
	}
	a.cleanups = append(a.cleanups, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			config.Logger.Warn("the last spans were not exported", "error", err)
		}
		return nil
	})
	return provider.Tracer("eventbus"), nil
}

func (a *App) listen(config Config, address *net.TCPAddr, handler *api.Server, registry *prometheus.Registry) error {
	tlsConfig, err := config.serverTLS()
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	a.url = baseURL(listener.Addr().(*net.TCPAddr).AddrPort(), tlsConfig != nil)
	server := newServer(handler, tlsConfig, config)
	registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "eventbus_http_connections",
		Help: "Incoming connections that are open.",
	}, func() float64 { return float64(server.connections.Load()) }))
	a.server = server
	server.start(listener)
	config.Logger.Debug("listening", "url", a.url)
	return nil
}

// baseURL returns where this machine reaches a listener.
func baseURL(address netip.AddrPort, secure bool) string {
	host := address.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	return scheme + netip.AddrPortFrom(host, address.Port()).String()
}

// URL returns where the bus can be reached from this machine, without a trailing slash.
func (a *App) URL() string { return a.url }

// Subscriptions returns how many there are on all buses.
func (a *App) Subscriptions() int { return a.engine.SubscriptionCount() }

// Tenants returns how many tenants have a subscription.
func (a *App) Tenants() int { return a.engine.TenantCount() }

// Wait returns nil when ctx ends, or the cause when the bus has lost its store for good and has to be started again.
func (a *App) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-a.store.Ended().Done():
		return context.Cause(a.store.Ended())
	}
}

// Stop closes intake, waits for the requests and deliveries in flight, saves
// and closes the store. Ending ctx cuts the waits short, which loses nothing
// but can repeat deliveries. Stopping again does nothing.
func (a *App) Stop(ctx context.Context) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.server != nil {
		a.server.stop(ctx)
	}
	for _, cleanup := range slices.Backward(a.cleanups) {
		err = errors.Join(err, cleanup(ctx))
	}
	a.server, a.cleanups = nil, nil
	return err
}
