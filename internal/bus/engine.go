// Package bus is the engine. It appends events to each bus's log, routes the log through the filter index into
// one lane per subscription, and delivers from the lanes. This package wires the parts together, which are in the
// folders below it, and has the methods that the API calls. docs/architecture.md explains the design.
package bus

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/eventbus/eventbus/internal/backup"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/intake"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/bus/tokens"
	"github.com/eventbus/eventbus/internal/bus/typecatalog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/natssink"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// Config is what an Engine needs. Store and the senders stay the caller's to close, after Stop.
type Config struct {
	Store  *store.Store
	Sender *delivery.Sender
	// NATSSinks says how the NATS servers that subscriptions name are reached.
	NATSSinks natssink.Config
	// These two take the place of Sender and NATSSinks for whatever has a tenant. TenantSender may be nil if nothing has.
	TenantSender    *delivery.Sender
	TenantNATSSinks natssink.Config
	// MaxTenantSubscriptions is for each tenant. 0 means DefaultTenantSubscriptions.
	MaxTenantSubscriptions int
	// Shards is the number that the default bus has. 0 means as it was made, or 1.
	Shards int
	// MaxSockets bounds the requests to sinks that are in flight. 0 means SocketBudget.
	MaxSockets int
	// MaxConnections is the limit on incoming connections, of which waiting workers may take a part. 0 means SocketBudget.
	MaxConnections int

	// Each of these may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	Tracer  trace.Tracer
}

func (c Config) maxConnections() int { return cmp.Or(c.MaxConnections, SocketBudget()) }

// SocketBudget returns how many requests to sinks may be in flight, by the process's limit on open files.
func SocketBudget() int { return dispatch.SocketBudget() }

// maxWaiting leaves a sixteenth of the connections to producers and operators, however many workers there are.
func maxWaiting(connections int) int { return max(connections*15/16, 1) }

// An Engine is one replica. It is safe for concurrent use.
type Engine struct {
	store  *store.Store
	egress dispatch.Egresses
	logger *limitlog.Logger

	catalog    *catalog.Catalog
	logs       *eventlog.Logs
	registry   *registry
	cluster    *cluster.Cluster
	peers      cluster.PeerCalls[peerRequest, peerResponse]
	dispatcher *dispatch.Dispatcher
	sockets    *dispatch.Sockets
	evictions  *fair.Pool
	sinkTokens *dispatch.Tokens
	keeper     *deadletters.Keeper
	pull       *pull.Service
	intake     *intake.Intake
	types      *typecatalog.Types
	backups    *backup.Service
	system     *sysevents.Recorder
	tokens     *tokens.Table

	creatingToken *semaphore.Weighted
	tenantCap     tenantCap

	// ctx ends when the engine has stopped.
	ctx           context.Context
	cancel        context.CancelFunc
	stopping      atomic.Bool
	stopListening func()
	stopRecording func()
	loops         sync.WaitGroup
}

// Start joins the other replicas, if there are any, and takes up this one's share of the shards.
func Start(ctx context.Context, config Config) (*Engine, error) {
	histograms := newHistograms()
	e := wire(context.WithoutCancel(ctx), config, histograms)
	err := e.start(ctx, config.Shards)
	if err == nil && config.Metrics != nil {
		err = e.registerMetrics(config.Metrics, histograms)
	}
	if err != nil {
		return nil, errors.Join(err, e.Stop(ctx))
	}
	return e, nil
}

// watchers are the parts that follow the catalog, each for its kinds of record.
type watchers struct {
	*registry
	*intake.Intake
	*typecatalog.Types
	*tokens.Table
}

// wire makes the parts, and gives each only what it needs. It does no I/O and starts nothing.
func wire(ctx context.Context, config Config, histograms histograms) *Engine {
	e := &Engine{
		store: config.Store, logger: limitlog.New(cmp.Or(config.Logger, slog.New(slog.DiscardHandler))),
		registry: newRegistry(), sockets: dispatch.NewSockets(cmp.Or(config.MaxSockets, SocketBudget())),
		stopListening: func() {}, stopRecording: func() {},
		evictions: shard.NewEvictions(), creatingToken: semaphore.NewWeighted(1),
		tenantCap: tenantCap{limit: cmp.Or(config.MaxTenantSubscriptions, DefaultTenantSubscriptions), pending: map[string][]string{}},
		egress: dispatch.Egresses{
			Operator: dispatch.Egress{Sender: config.Sender, NATS: natssink.NewPool(config.NATSSinks)},
			Tenants:  dispatch.Egress{Sender: config.TenantSender, NATS: natssink.NewPool(config.TenantNATSSinks)},
		},
	}
	e.ctx, e.cancel = context.WithCancel(ctx)
	e.intake, e.types, e.system = e.wireIntake(config), e.wireTypes(), e.wireSystem()
	e.tokens = tokens.NewTable(func(ctx context.Context) error { return e.catalog.Current(ctx) })
	e.catalog = catalog.New(e.store, e.logger, watchers{e.registry, e.intake, e.types, e.tokens})
	e.logs = eventlog.New(e.ctx, eventlog.Config{
		Store: e.store, Logger: e.logger, Revision: e.catalog.Revision, Settings: e.busSettings,
		Full: e.registry.trimSoon, Wrote: observer(histograms.logWrite),
	})
	e.sinkTokens = dispatch.NewTokens(e.store.Tokens, e.catalog, e.logger)
	e.dispatcher = dispatch.New(dispatch.Config{
		Egress: e.egress, Tokens: e.sinkTokens, Reply: e.publishReply,
		Logger: e.logger, Tracer: config.Tracer, Answered: observer(histograms.attempt),
	})
	e.keeper = deadletters.NewKeeper(e.store, deadLetterPeers{&e.peers, e.registry})
	e.cluster = cluster.New(e.ctx, e.store, e.logger, &shardOpener{e.ctx, e.registry, shard.Config{
		Store: e.store, Catalog: e.catalog, Dispatcher: e.dispatcher, Sockets: e.sockets, Logger: e.logger,
		Backlogs: shard.NewBacklogs(), Evictions: e.evictions, DeadLetters: e.keeper, System: e.system,
	}})
	e.registry.openLog, e.registry.busesChanged = e.logs.Open, e.cluster.Rebalance
	e.pull = pull.New(e.ctx, pull.Config{
		Local: e.registry.currentShard, Peers: pullPeers{&e.peers, e.cluster, e.catalog}, MaxPeerMessage: e.store.MaxRecordSize,
		HoldAnswer: e.dispatcher.HoldAnswer, MaxWaiting: maxWaiting(config.maxConnections()), Logger: e.logger,
	})
	e.backups = backup.NewService(e.store, e.logger.Logger)
	e.peers = e.wirePeerCalls()
	return e
}

func (e *Engine) busSettings(bus store.ID) resource.BusSettings {
	if b := e.catalog.BusByUID(bus); b != nil {
		return b.Settings
	}
	return resource.BusSettings{}
}
