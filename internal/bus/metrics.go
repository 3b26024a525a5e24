package bus

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/resource"
)

// No label names a subscription: there may be 100,000. Buses are limited to maxBuses.
var (
	descIngested = prometheus.NewDesc("eventbus_ingested_events_total",
		"Events posted to this replica, by outcome: accepted, duplicate, or refused by the store.", []string{"bus", "outcome"}, nil)
	descAttempts = prometheus.NewDesc("eventbus_attempts_total",
		"Attempts to deliver an event, by outcome: delivered, failed, or dropped by the transformer.", []string{"bus", "outcome"}, nil)
	descDeadLetters = prometheus.NewDesc("eventbus_deadletters_total", "Dead letters made.", []string{"bus"}, nil)
	descExpired     = prometheus.NewDesc("eventbus_deadletters_expired_total", "Dead letters removed for their age.", []string{"bus"}, nil)
	descLost        = prometheus.NewDesc("eventbus_lost_events_total", "Matches that a storage limit ended without a dead letter.", []string{"bus"}, nil)
	descBacklog     = prometheus.NewDesc("eventbus_backlog_events", "Matches that wait in this replica's shards.", []string{"bus"}, nil)
	descLag         = prometheus.NewDesc("eventbus_router_lag_events", "Events that the slowest of this replica's shards has not routed.", []string{"bus"}, nil)
	descStates      = prometheus.NewDesc("eventbus_subscriptions", "Subscriptions in this replica's shards.", []string{"bus", "state"}, nil)
	descShards      = prometheus.NewDesc("eventbus_shards_owned", "Shards that this replica runs.", []string{"bus"}, nil)
	descInflight    = prometheus.NewDesc("eventbus_attempts_in_flight", "Requests to sinks that have no answer yet.", nil, nil)
	descReady       = prometheus.NewDesc("eventbus_ready", "1 while this replica can take events.", nil, nil)
	descLogBytes    = prometheus.NewDesc("eventbus_log_bytes", "Size of a bus's log.", []string{"bus"}, nil)
	descLogLimit    = prometheus.NewDesc("eventbus_log_limit_bytes", "A bus's maxbytes.", []string{"bus"}, nil)
	descStoreBytes  = prometheus.NewDesc("eventbus_store_bytes", "Size of the backlog or the dead-letter store.", []string{"store"}, nil)
	descStoreLimit  = prometheus.NewDesc("eventbus_store_limit_bytes", "Budget of the backlog or the dead-letter store.", []string{"store"}, nil)
)

// scrapeTimeout keeps a scrape useful while NATS is away: it then lacks the sizes.
const scrapeTimeout = time.Second

// busCounters are plain atomics, because GET /stats reads them too.
type busCounters struct {
	accepted, duplicates, refused atomic.Uint64
	delivered, failed, dropped    atomic.Uint64
	deadLettered, expired, lost   atomic.Uint64
}

type metrics struct {
	engine                        *Engine
	commitSeconds, attemptSeconds prometheus.Histogram

	mu    sync.Mutex
	buses map[string]*busCounters
}

func newMetrics(e *Engine) *metrics {
	return &metrics{
		engine: e, buses: map[string]*busCounters{},
		commitSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "eventbus_log_write_duration_seconds", Help: "Time to store one pack of events.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 15),
		}),
		attemptSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "eventbus_attempt_duration_seconds", Help: "Time that a request to a sink took.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 16),
		}),
	}
}

func (m *metrics) forBus(name string) *busCounters {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.buses[name] = &busCounters{}
	return m.buses[name]
}

func (m *metrics) forget(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.buses, name)
}

func (m *metrics) counters() map[string]*busCounters {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.buses)
}

// Describe says nothing, which makes this an unchecked collector: its series come and go with buses and shards.
func (m *metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.commitSeconds.Collect(out)
	m.attemptSeconds.Collect(out)
	count := func(desc *prometheus.Desc, n *atomic.Uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n.Load()), labels...)
	}
	for bus, c := range m.counters() {
		count(descIngested, &c.accepted, bus, "accepted")
		count(descIngested, &c.duplicates, bus, "duplicate")
		count(descIngested, &c.refused, bus, "refused")
		count(descAttempts, &c.delivered, bus, string(resource.Delivered))
		count(descAttempts, &c.failed, bus, string(resource.Failed))
		count(descAttempts, &c.dropped, bus, string(resource.Dropped))
		count(descDeadLetters, &c.deadLettered, bus)
		count(descExpired, &c.expired, bus)
		count(descLost, &c.lost, bus)
	}
	m.collectGauges(func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	})
}

type gauge func(desc *prometheus.Desc, value int64, labels ...string)

func (m *metrics) collectGauges(set gauge) {
	e := m.engine
	ctx, cancel := context.WithTimeout(e.ctx, scrapeTimeout)
	defer cancel()
	var ready int64
	if e.Ready() == nil {
		ready = 1
	}
	set(descReady, ready)
	set(descInflight, int64(e.sockets.inUse()))
	for _, b := range e.catalog.allBuses() {
		m.collectBus(ctx, b, set)
	}
	if backlog, dead, err := e.store.Usage(ctx); err == nil {
		set(descStoreBytes, backlog.Bytes, backlog.Name)
		set(descStoreLimit, backlog.Allowed, backlog.Name)
		set(descStoreBytes, dead.Bytes, dead.Name)
		set(descStoreLimit, dead.Allowed, dead.Name)
	}
}

func (m *metrics) collectBus(ctx context.Context, b *bus, set gauge) {
	var shards, backlog int64
	states, next := map[resource.State]int{}, forever
	for _, s := range m.engine.cluster.localShards() {
		if s.id.Bus == b.UID {
			c := s.census()
			shards, backlog, next = shards+1, backlog+int64(c.backlog), min(next, s.checkpoint())
			for state, n := range c.states {
				states[state] += n
			}
		}
	}
	set(descShards, shards, b.name)
	set(descBacklog, backlog, b.name)
	for _, state := range []resource.State{resource.Active, resource.Paused, resource.Throttled, resource.Down} {
		set(descStates, int64(states[state]), b.name, string(state))
	}
	set(descLogLimit, b.Settings.MaxBytes, b.name)
	if extent, err := b.log.extent(ctx); err == nil {
		set(descLogBytes, extent.Bytes, b.name)
		if lag, err := b.log.count(ctx, next, extent); err == nil {
			set(descLag, int64(lag), b.name)
		}
	}
}
