package bus

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/bus/dispatch"
)

var descInflight = prometheus.NewDesc("eventbus_attempts_in_flight", "Requests to sinks that have no answer yet.", nil, nil)

// A sharesCollector reports on what the subscriptions of a replica share.
type sharesCollector struct{ sockets *dispatch.Sockets }

func (c sharesCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c sharesCollector) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(descInflight, prometheus.GaugeValue, float64(c.sockets.InUse()))
}
