package bus

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// No label names a subscription: there may be 100,000. Buses are limited to maxBuses.
var (
	descIngested = prometheus.NewDesc("eventbus_ingested_events_total",
		"Events posted to this replica, by outcome: accepted, duplicate, or refused by the store.", []string{"bus", "outcome"}, nil)
	descAttempts = prometheus.NewDesc("eventbus_attempts_total",
		"Attempts to deliver an event, by outcome: delivered, failed, or dropped by the transformer.", []string{"bus", "outcome"}, nil)
	descDeadLetters  = prometheus.NewDesc("eventbus_deadletters_total", "Dead letters made.", []string{"bus"}, nil)
	descExpired      = prometheus.NewDesc("eventbus_deadletters_expired_total", "Dead letters removed for their age.", []string{"bus"}, nil)
	descCleared      = prometheus.NewDesc("eventbus_deadletters_cleared_total", "Dead letters removed because their events were delivered after all.", []string{"bus"}, nil)
	descManualSends  = prometheus.NewDesc("eventbus_manual_sends_total", "Events queued for one subscription on request, by kind: resend or test.", []string{"bus", "kind"}, nil)
	descLost         = prometheus.NewDesc("eventbus_lost_events_total", "Matches that a storage limit ended without a dead letter.", []string{"bus"}, nil)
	descCostly       = prometheus.NewDesc("eventbus_costly_filters_total", "Times that a filter took too long for the router, and was tried apart.", []string{"bus"}, nil)
	descFilterErrors = prometheus.NewDesc("eventbus_filter_errors_total",
		"Times that a filter failed on an event, as on a value of the wrong kind. Where the index spares filters, it is a sample.", []string{"bus"}, nil)
	descLeasesExpired = prometheus.NewDesc("eventbus_leases_expired_total", "Leases that ran out before a worker settled them.", []string{"bus"}, nil)
	descLeased        = prometheus.NewDesc("eventbus_leased_events", "Events that workers hold in this replica's shards.", []string{"bus"}, nil)
	descDamage        = prometheus.NewDesc("eventbus_damage_total", "Findings of damage to the store, by the part that is damaged.", []string{"kind"}, nil)
	descBacklog       = prometheus.NewDesc("eventbus_backlog_events", "Matches that wait in this replica's shards.", []string{"bus"}, nil)
	descLag           = prometheus.NewDesc("eventbus_router_lag_events", "Events that the slowest of this replica's shards has not routed.", []string{"bus"}, nil)
	descStates        = prometheus.NewDesc("eventbus_subscriptions", "Subscriptions in this replica's shards.", []string{"bus", "state"}, nil)
	descShards        = prometheus.NewDesc("eventbus_shards_owned", "Shards that this replica runs.", []string{"bus"}, nil)
	descReady         = prometheus.NewDesc("eventbus_ready", "1 while this replica can take events.", nil, nil)
	descLogBytes      = prometheus.NewDesc("eventbus_log_bytes", "Size of a bus's log.", []string{"bus"}, nil)
	descLogLimit      = prometheus.NewDesc("eventbus_log_limit_bytes", "A bus's maxbytes.", []string{"bus"}, nil)
	descStoreBytes    = prometheus.NewDesc("eventbus_store_bytes", "Size of the backlog or the dead-letter store.", []string{"store"}, nil)
	descStoreLimit    = prometheus.NewDesc("eventbus_store_limit_bytes", "Budget of the backlog or the dead-letter store.", []string{"store"}, nil)
)

// scrapeTimeout keeps a scrape useful while NATS is away: it then lacks the sizes.
const scrapeTimeout = time.Second

// histograms are the metrics that the engine's parts feed. All others are read from those parts at each scrape.
type histograms struct{ logWrite, attempt prometheus.Histogram }

func newHistograms() histograms {
	return histograms{
		logWrite: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "eventbus_log_write_duration_seconds", Help: "Time to store one pack of events.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 15),
		}),
		attempt: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "eventbus_attempt_duration_seconds", Help: "Time that a request to a sink took.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 16),
		}),
	}
}

func observer(h prometheus.Histogram) func(time.Duration) {
	return func(d time.Duration) { h.Observe(d.Seconds()) }
}

func (e *Engine) registerMetrics(registerer prometheus.Registerer, histograms histograms) (err error) {
	for _, c := range []prometheus.Collector{
		&collector{histograms, e.store, e.registry, e.logger, e.Ready},
		sharesCollector{e.sockets.Pool, e.dispatcher.Memory, e.logs.Reads, e.evictions, e.pull, e.egress},
		e.intake, e.types, e.backups, e.system,
	} {
		err = errors.Join(err, registerer.Register(c))
	}
	return err
}

// A collector is the engine's prometheus.Collector.
type collector struct {
	histograms
	store    *store.Store
	registry *registry
	logger   *limitlog.Logger
	ready    func() error
}

// Describe says nothing, which makes this an unchecked collector: its series come and go with buses and shards.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.logWrite.Collect(out)
	c.attempt.Collect(out)
	count := func(desc *prometheus.Desc, n *atomic.Uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n.Load()), labels...)
	}
	for _, b := range c.registry.allBuses() {
		count(descIngested, &b.counters.accepted, b.Name, "accepted")
		count(descIngested, &b.counters.duplicates, b.Name, "duplicate")
		count(descIngested, &b.counters.refused, b.Name, "refused")
		count(descAttempts, &b.counters.Delivered, b.Name, string(resource.Delivered))
		count(descAttempts, &b.counters.Failed, b.Name, string(resource.Failed))
		count(descAttempts, &b.counters.Dropped, b.Name, string(resource.Dropped))
		count(descDeadLetters, &b.counters.DeadLettered, b.Name)
		count(descExpired, &b.counters.Expired, b.Name)
		count(descCleared, &b.counters.Cleared, b.Name)
		count(descManualSends, &b.counters.resent, b.Name, "resend")
		count(descManualSends, &b.counters.tests, b.Name, "test")
		count(descLost, &b.counters.Lost, b.Name)
		count(descLeasesExpired, &b.counters.LeasesExpired, b.Name)
		count(descCostly, &b.counters.Costly, b.Name)
		count(descFilterErrors, &b.counters.FilterErrors, b.Name)
	}
	findings := c.store.Damage.Counts()
	for _, kind := range damage.Kinds {
		out <- prometheus.MustNewConstMetric(descDamage, prometheus.CounterValue, float64(findings[kind]), string(kind))
	}
	err := c.collectGauges(func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	})
	if err != nil {
		c.logger.WarnLimited("a scrape lacks what the store did not tell", "error", err)
	}
}

type setGauge func(desc *prometheus.Desc, value int64, labels ...string)

// collectGauges sets all that it can, and returns the first error.
func (c *collector) collectGauges(set setGauge) (failure error) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var ready int64
	if c.ready() == nil {
		ready = 1
	}
	set(descReady, ready)
	for _, b := range c.registry.allBuses() {
		failure = cmp.Or(failure, c.collectBus(ctx, b, set))
	}
	backlog, dead, err := c.store.Usage(ctx)
	if err != nil {
		return cmp.Or(failure, err)
	}
	for _, usage := range []store.Usage{backlog, dead} {
		set(descStoreBytes, usage.Bytes, usage.Name)
		set(descStoreLimit, usage.Allowed, usage.Name)
	}
	return failure
}

func (c *collector) collectBus(ctx context.Context, b *openBus, set setGauge) error {
	var shards, backlog, leased int64
	states, slowest := map[resource.State]int{}, resource.Position(math.MaxUint64)
	for _, s := range c.registry.allShards() {
		if s.ID().Bus != b.UID {
			continue
		}
		census := s.Census()
		shards, backlog, slowest = shards+1, backlog+int64(census.Backlog), min(slowest, s.Checkpoint())
		leased += int64(census.Leased)
		for state, n := range census.States {
			states[state] += n
		}
	}
	set(descShards, shards, b.Name)
	set(descBacklog, backlog, b.Name)
	set(descLeased, leased, b.Name)
	for _, state := range resource.States {
		set(descStates, int64(states[state]), b.Name, string(state))
	}
	set(descLogLimit, b.Settings.MaxBytes, b.Name)
	extent, err := b.log.Extent(ctx)
	if err != nil {
		return err
	}
	set(descLogBytes, extent.Bytes, b.Name)
	lag, err := b.log.Count(ctx, extent, slowest)
	if err != nil {
		return err
	}
	set(descLag, int64(lag), b.Name)
	return nil
}
