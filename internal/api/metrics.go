package api

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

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
