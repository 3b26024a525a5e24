// Package bus is the engine. It appends events to each bus's log, routes the log through the filter index into
// one lane per subscription, and delivers from the lanes. docs/architecture.md explains how.
//
// Locks are taken in this order: a mirror's turn, shard.routing, shard.mu, and then any other.
package bus

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// Config is what an Engine needs. Store and Sender stay the caller's to close, after Stop.
type Config struct {
	Store      *store.Store
	Sender     *delivery.Sender
	Shards     int                   // of the default bus; 0 means as it was made, or 1
	MaxSockets int                   // requests to sinks at once; 0 means SocketBudget
	Logger     *slog.Logger          // nil logs nothing
	Metrics    prometheus.Registerer // nil exports none
	Tracer     trace.Tracer          // nil makes no spans

	deadLetterAge time.Duration // 0 means the stated 30 days
}

// An Engine is one replica. It is safe for concurrent use.
type Engine struct {
	store   *store.Store
	sender  *delivery.Sender
	logger  *slog.Logger
	noisy   *throttledLog
	tracer  trace.Tracer
	metrics *metrics

	catalog  *catalog
	cluster  *cluster
	cache    *cache
	sockets  *sockets
	couriers couriers

	deadLetterAge time.Duration
	redriving     keyedLock

	ctx      context.Context // ends when the engine has stopped
	cancel   context.CancelFunc
	stopping atomic.Bool
	stopNews func()
	workers  sync.WaitGroup
}

// pollInterval is how often a replica looks for what no announcement told it of.
const pollInterval = time.Second

// Loading a large catalog leaves as much garbage as it keeps, which an idle process would hold for minutes.
const largeCatalog = 20_000

// Start joins the other replicas, if there are any, and takes up this one's share of the shards.
func Start(ctx context.Context, config Config) (*Engine, error) {
	logger := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	e := &Engine{
		store: config.Store, sender: config.Sender, logger: logger, noisy: newThrottledLog(logger), tracer: config.Tracer,
		cache: newCache(), sockets: newSockets(cmp.Or(config.MaxSockets, SocketBudget())),
		deadLetterAge: cmp.Or(config.deadLetterAge, deadLetterAge),
	}
	e.ctx, e.cancel = context.WithCancel(context.WithoutCancel(ctx))
	e.metrics, e.catalog, e.cluster = newMetrics(e), newCatalog(e), newCluster(e)
	if err := e.start(ctx, config); err != nil {
		return nil, errors.Join(err, e.Stop(ctx))
	}
	return e, nil
}

func (e *Engine) start(ctx context.Context, config Config) (err error) {
	if e.stopNews, err = e.store.Listen(e.hear); err != nil {
		return err
	}
	for {
		if err = e.ensureDefaultBus(ctx, config.Shards); err == nil {
			err = e.cluster.start(ctx)
		}
		if !e.store.Shared() || !errors.Is(err, store.ErrUnavailable) || !sleep(ctx, pollInterval) {
			break
		}
		e.noisy.warn("waiting for NATS", "error", err)
	}
	if err != nil {
		return err
	}
	if subscriptions, _ := e.catalog.size(); subscriptions > largeCatalog {
		e.workers.Go(debug.FreeOSMemory)
	}
	if e.MaxEventSize() < event.MaxSize {
		e.logger.Warn("the NATS server's max_payload lowers the limit on an event's size", "bytes", e.MaxEventSize())
	}
	e.workers.Go(func() { e.catalog.follow(e.ctx) })
	e.workers.Go(func() { e.dropOrphanedLogs(e.ctx) })
	if config.Metrics != nil {
		return config.Metrics.Register(e.metrics)
	}
	return nil
}

const (
	topicCatalog = "catalog"
	topicLeases  = "leases"
)

// hear takes another replica's announcement. Any topic but those two is a bus's ID.
func (e *Engine) hear(topic string, seq uint64) {
	var id store.ID
	switch {
	case topic == topicCatalog:
		e.catalog.stale.raise()
	case topic == topicLeases:
		e.cluster.unsettled.raise()
	case id.UnmarshalText([]byte(topic)) == nil:
		if b := e.catalog.busByID(id); b != nil {
			b.log.grew(seq)
		}
	}
}

// Stop waits for the attempts in flight, saves each shard and hands it over. When ctx ends it cuts those attempts
// short, and their events will be sent again.
func (e *Engine) Stop(ctx context.Context) error {
	if e.stopping.Swap(true) {
		return nil
	}
	err := e.cluster.leave(ctx)
	if e.stopNews != nil {
		e.stopNews()
	}
	e.cancel()
	e.workers.Wait()
	e.couriers.stop()
	return err
}

// Ready returns why this replica cannot take events now, or nil.
func (e *Engine) Ready() error {
	if e.stopping.Load() {
		return errStopping
	}
	if err := e.store.Writable(); err != nil {
		return explain(err)
	}
	if !e.cluster.self().valid() {
		return refuse(ErrUnavailable, "NATS has taken no write from this replica for %s: check that most of its servers are up", leaseLength)
	}
	return nil
}

// MaxEventSize returns the size of the largest event that the store can hold.
func (e *Engine) MaxEventSize() int { return min(event.MaxSize, e.store.MaxRecordSize()) }
