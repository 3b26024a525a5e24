package app

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"runtime"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

func newRegistry(version string) *prometheus.Registry {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name:        "eventbus_build_info",
		Help:        "Always 1; the labels give the versions.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// newTracerProvider exports spans over OTLP/HTTP. OpenTelemetry's own variables
// set the rest, such as the sampler and the collector's headers.
func newTracerProvider(ctx context.Context, c Config) (*sdktrace.TracerProvider, error) {
	endpoint, err := url.Parse(c.OTLPEndpoint)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("--otlp-endpoint must be the URL of an OTLP/HTTP collector, such as http://collector:4318")
	}
	if strings.Trim(endpoint.Path, "/") == "" {
		endpoint.Path = "/v1/traces"
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "eventbus"), attribute.String("service.version", c.Version)),
		resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint.String()))
	if err != nil {
		return nil, err
	}
	logged := &loggedExporter{SpanExporter: exporter, log: c.Logger}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(logged), sdktrace.WithResource(service)), nil
}

// A loggedExporter logs once when exports begin to fail and once when they
// recover, where the SDK would print each failure outside our log.
type loggedExporter struct {
	sdktrace.SpanExporter
	log     *slog.Logger
	failing bool // the batcher exports one batch at a time
}

func (e *loggedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	switch {
	case err != nil && !e.failing:
		e.log.Warn("spans are being dropped; check --otlp-endpoint", "error", err)
	case err == nil && e.failing:
		e.log.Info("spans are exported again")
	}
	e.failing = err != nil
	return nil
}
