package api

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/eventbus/eventbus/internal/quota"
)

type metrics struct {
	refusals, capped *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, s *Server) *metrics {
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "eventbus_http_body_bytes",
		Help: "Memory held by the bodies of requests in flight.",
	}, func() float64 {
		return float64(s.bodies.used.Load() + s.unverified.used.Load() + s.tenantBodies.used.Load())
	})
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "eventbus_http_tails",
		Help: "Live tails that are open.",
	}, func() float64 { return float64(s.tails.inUse()) })
	m := &metrics{refusals: factory.NewCounterVec(prometheus.CounterOpts{
		Name: "eventbus_http_refusals_total",
		Help: "Requests answered with an error, by HTTP status.",
	}, []string{"code"}), capped: factory.NewCounterVec(prometheus.CounterOpts{
		Name: "eventbus_tenant_refusals_total",
		Help: "Requests of tenants that were over a cap: requests, changes or waiting.",
	}, []string{"cap"})}
	for _, c := range []quota.Cap{quota.Requests, quota.Changes, quota.Waiting} {
		m.capped.WithLabelValues(string(c))
	}
	return m
}

// serveMetrics leaves the engine's metrics out during a start. They name buses and sources, and only an attached engine
// can tell whether stored tokens close the bus.
func serveMetrics(process, engine prometheus.Gatherer) handler {
	starting := promhttp.HandlerFor(process, promhttp.HandlerOpts{})
	running := promhttp.HandlerFor(prometheus.Gatherers{process, engine}, promhttp.HandlerOpts{})
	return func(c call) error {
		if c.engine == nil {
			starting.ServeHTTP(c.w, c.r)
		} else {
			running.ServeHTTP(c.w, c.r)
		}
		return nil
	}
}

func getStats(c call) error {
	stats, err := c.engine.Stats(c.ctx())
	return answer(c, http.StatusOK, stats, err)
}
