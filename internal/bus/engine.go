// Package bus is the engine. It appends events to each bus's log, routes the log through the filter index into
// one lane per subscription, and delivers from the lanes. This package wires the parts together, which are in the
// folders below it, and has the methods that the API calls. docs/architecture.md explains the design.
package bus

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// Config is what an Engine needs. Store and Sender stay the caller's to close, after Stop.
type Config struct {
	Store  *store.Store
	Sender *delivery.Sender
	// Shards is the number that the default bus has. 0 means as it was made, or 1.
	Shards int
	// MaxSockets bounds the requests to sinks that are in flight. 0 means SocketBudget.
	MaxSockets int

	// Each of these may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	Tracer  trace.Tracer
}

// Loading a large catalog leaves as much garbage as it keeps, which an idle process would hold for minutes.
const largeCatalog = 20_000

// SocketBudget returns how many requests to sinks may be in flight, by the process's limit on open files.
func SocketBudget() int { return dispatch.SocketBudget() }

// An Engine is one replica. It is safe for concurrent use.
type Engine struct {
	store  *store.Store
	sender *delivery.Sender
	logger *limitlog.Logger

	catalog    *catalog.Catalog
	logs       *eventlog.Logs
	registry   *registry
	cluster    *cluster.Cluster
	peers      cluster.PeerCalls[peerRequest, peerResponse]
	dispatcher *dispatch.Dispatcher
	sockets    *dispatch.Sockets
	tokens     *dispatch.Tokens

	// ctx ends when the engine has stopped.
	ctx           context.Context
	cancel        context.CancelFunc
	stopping      atomic.Bool
	stopListening func()
	loops         sync.WaitGroup
}

// Start joins the other replicas, if there are any, and takes up this one's share of the shards.
func Start(ctx context.Context, config Config) (*Engine, error) {
	histograms := newHistograms()
	e := wire(context.WithoutCancel(ctx), config, histograms)
	err := e.start(ctx, config.Shards)
	if err == nil && config.Metrics != nil {
		err = config.Metrics.Register(&collector{histograms, e.store, e.registry, e.sockets, e.logger, e.Ready})
	}
	if err != nil {
		return nil, errors.Join(err, e.Stop(ctx))
	}
	return e, nil
}

// wire makes the parts, and gives each only what it needs. It does no I/O and starts nothing.
func wire(ctx context.Context, config Config, histograms histograms) *Engine {
	e := &Engine{
		store: config.Store, sender: config.Sender, logger: limitlog.New(cmp.Or(config.Logger, slog.New(slog.DiscardHandler))),
		registry: newRegistry(), sockets: dispatch.NewSockets(cmp.Or(config.MaxSockets, SocketBudget())), stopListening: func() {},
	}
	e.ctx, e.cancel = context.WithCancel(ctx)
	e.catalog = catalog.New(e.store, e.logger, e.registry)
	e.logs = eventlog.New(e.ctx, eventlog.Config{
		Store: e.store, Logger: e.logger, Revision: e.catalog.Revision, Full: e.registry.trimSoon, Wrote: observer(histograms.logWrite),
	})
	e.tokens = dispatch.NewTokens(e.store.Tokens, e.catalog, e.logger)
	e.dispatcher = dispatch.New(dispatch.Config{
		Sender: e.sender, Tokens: e.tokens, Logger: e.logger, Tracer: config.Tracer, Answered: observer(histograms.attempt),
	})
	e.cluster = cluster.New(e.ctx, e.store, e.logger, &shardOpener{e.ctx, e.registry, shard.Config{
		Store: e.store, Catalog: e.catalog, Dispatcher: e.dispatcher, Sockets: e.sockets, Logger: e.logger,
	}})
	e.registry.openLog, e.registry.busesChanged = e.logs.Open, e.cluster.Rebalance
	e.peers = cluster.NewPeerCalls(e.cluster, peerHandler{e.catalog, e.registry, e.cluster.Self}.handle)
	return e
}

func (e *Engine) start(ctx context.Context, shards int) error {
	stopListening, err := e.store.Listen(e.announced)
	if err != nil {
		return err
	}
	e.stopListening = stopListening
	for {
		err = e.ensureDefaultBus(ctx, shards)
		if err == nil {
			err = e.cluster.Join(ctx)
		}
		if !e.store.Shared() || !errors.Is(err, store.ErrUnavailable) || !background.Sleep(ctx, background.PollInterval) {
			break
		}
		e.logger.WarnLimited("waiting for NATS", "error", err)
	}
	if err != nil {
		return err
	}
	if subscriptions, _ := e.catalog.Size(); subscriptions > largeCatalog {
		e.loops.Go(debug.FreeOSMemory)
	}
	if e.MaxEventSize() < event.MaxSize {
		e.logger.Warn("the NATS server's max_payload lowers the limit on an event's size", "bytes", e.MaxEventSize())
	}
	e.loops.Go(func() { e.catalog.Follow(e.ctx) })
	e.loops.Go(func() { e.keepDeletingOrphans(e.ctx) })
	return nil
}

// announced passes on what another replica has announced. Any topic but those of the two tables is a bus's UID.
func (e *Engine) announced(topic string, seq uint64) {
	switch uid, err := store.ParseID(topic); {
	case topic == catalog.Topic:
		e.catalog.Announced()
	case topic == cluster.Topic:
		e.cluster.Rebalance()
	case err == nil:
		if b := e.registry.busByUID(uid); b != nil {
			b.log.Grew(seq)
		}
	}
}

// Stop waits for the attempts in flight, saves each shard and hands it over. When ctx ends it cuts those attempts
// short, and their events will be sent again.
func (e *Engine) Stop(ctx context.Context) error {
	stoppedBefore := e.stopping.Swap(true)
	if stoppedBefore {
		return nil
	}
	err := e.cluster.Leave(ctx)
	e.stopListening()
	e.cancel()
	e.loops.Wait()
	e.cluster.Close()
	e.logs.Close()
	e.dispatcher.Close()
	return err
}

// Ready returns why this replica cannot take events now, or nil.
func (e *Engine) Ready() error {
	if e.stopping.Load() {
		return refusal.ErrStopping
	}
	return cmp.Or(refusal.Explain(e.store.Writable()), e.cluster.Ready())
}

// MaxEventSize returns the size of the largest event that the store can hold.
func (e *Engine) MaxEventSize() int { return min(event.MaxSize, e.store.MaxRecordSize()) }
