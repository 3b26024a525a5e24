package bus

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/fair"
)

var (
	descInflight     = prometheus.NewDesc("eventbus_attempts_in_flight", "Requests to sinks that have no answer yet.", nil, nil)
	descNATSSinks    = prometheus.NewDesc("eventbus_nats_sink_connections", "Connections to the NATS servers that subscriptions name, in use or idle.", nil, nil)
	descShareUsed    = prometheus.NewDesc("eventbus_shared_used", "How much is taken of what the subscriptions share.", []string{"resource"}, nil)
	descShareLimit   = prometheus.NewDesc("eventbus_shared_limit", "How much there is of what the subscriptions share.", []string{"resource"}, nil)
	descShareWaiting = prometheus.NewDesc("eventbus_shared_waiting", "Requests that wait for their share.", []string{"resource"}, nil)
)

// A sharesCollector reports on what the subscriptions of a replica share.
type sharesCollector struct {
	sockets, memory, reads, evictions *fair.Pool
	pull                              *pull.Service
	egress                            dispatch.Egresses
}

func (c sharesCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c sharesCollector) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	report := func(name string, used, limit int64, waiting int) {
		set(descShareUsed, used, name)
		set(descShareLimit, limit, name)
		set(descShareWaiting, int64(waiting), name)
	}
	for name, pool := range map[string]*fair.Pool{"sockets": c.sockets, "memory": c.memory, "reads": c.reads, "evictions": c.evictions} {
		used, waiting := pool.Usage()
		report(name, used, pool.Capacity(), waiting)
	}
	turns, width, waiting := cpu.Usage()
	report("cpu", turns, width, waiting)
	workers, limit := c.pull.Waiting()
	report("workers", int64(workers), int64(limit), 0)
	inFlight, _ := c.sockets.Usage()
	set(descInflight, inFlight)
	set(descNATSSinks, int64(c.egress.Operator.NATS.Open()+c.egress.Tenants.NATS.Open()))
}
