package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// The SDK reads OpenTelemetry's variables itself, but leaves it to the program whether to trace at all. That is
// decided here. A bad variable is only warned of, since a platform often sets the same ones for all its programs.

// otelVariable reads a variable as the SDK does, to which an empty one is unset.
func otelVariable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// wantsSpans reports whether the flag or the variables ask for spans, and none of the variables turns them off.
func (c Config) wantsSpans() bool {
	endpoint := cmp.Or(otelVariable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), otelVariable("OTEL_EXPORTER_OTLP_ENDPOINT"))
	protocol := cmp.Or(otelVariable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), otelVariable("OTEL_EXPORTER_OTLP_PROTOCOL"))
	otlp, none := chosenExporters(c.Logger)
	switch _, isURL := collectorURL(endpoint); {
	case c.OTLPEndpoint == "" && endpoint == "" && !otlp:
	case sdkDisabled(c.Logger):
		c.Logger.Info("no spans are exported, because OTEL_SDK_DISABLED is true")
	case none:
		c.Logger.Info("no spans are exported, because OTEL_TRACES_EXPORTER is none")
	case c.OTLPEndpoint != "":
		return true
	case strings.EqualFold(protocol, "grpc"):
		c.Logger.Warn("no spans are exported, because OTEL_EXPORTER_OTLP_PROTOCOL or its TRACES form is grpc; " +
			"name the collector's OTLP/HTTP port with --otlp-endpoint")
	case endpoint != "" && !isURL:
		c.Logger.Warn("no spans are exported, because OTEL_EXPORTER_OTLP_ENDPOINT or its TRACES form is not a URL such as http://collector:4318")
	default:
		return true
	}
	return false
}

func sdkDisabled(log *slog.Logger) bool {
	value := strings.ToLower(otelVariable("OTEL_SDK_DISABLED"))
	if value != "" && value != "true" && value != "false" {
		log.Warn("OTEL_SDK_DISABLED is ignored; set it to true or false", "value", value)
	}
	return value == "true"
}

// chosenExporters reports which of the two names that the bus knows are in the list OTEL_TRACES_EXPORTER.
func chosenExporters(log *slog.Logger) (otlp, none bool) {
	for name := range strings.SplitSeq(strings.ToLower(otelVariable("OTEL_TRACES_EXPORTER")), ",") {
		switch name = strings.TrimSpace(name); name {
		case "":
		case "otlp":
			otlp = true
		case "none":
			none = true
		default:
			log.Warn("an exporter in OTEL_TRACES_EXPORTER is ignored; the bus has otlp and none", "exporter", name)
		}
	}
	return otlp, none
}

func collectorURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// newTracerProvider exports spans over OTLP/HTTP. OpenTelemetry's own variables set all that the flag does not, such
// as the sampler and the collector's headers.
func newTracerProvider(ctx context.Context, c Config) (*sdktrace.TracerProvider, error) {
	var options []otlptracehttp.Option
	if c.OTLPEndpoint != "" {
		endpoint, ok := collectorURL(c.OTLPEndpoint)
		if !ok {
			return nil, errors.New("--otlp-endpoint must be the URL of an OTLP/HTTP collector, such as http://collector:4318")
		}
		if strings.Trim(endpoint.Path, "/") == "" {
			endpoint.Path = "/v1/traces"
		}
		options = append(options, otlptracehttp.WithEndpointURL(endpoint.String()))
	}
	logSDKTo(c.Logger)
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "eventbus"), attribute.String("service.version", c.Version)),
		resource.WithFromEnv())
	if errors.Is(err, resource.ErrPartialResource) {
		c.Logger.Warn("a part of OTEL_RESOURCE_ATTRIBUTES is ignored; write each as key=value, with no comma at the end", "error", err)
	} else if err != nil {
		return nil, err
	}
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, err
	}
	logged := &loggedExporter{SpanExporter: exporter, log: c.Logger}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(logged), sdktrace.WithResource(service)), nil
}

// logSDKTo puts the SDK's complaints, such as those about its variables, into our log and its format. The SDK has
// one setting for the whole process.
func logSDKTo(log *slog.Logger) {
	otel.SetLogger(logr.FromSlogHandler(log.Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		// The provider reads the resource's variables again, and newTracerProvider has warned of them.
		if !errors.Is(err, resource.ErrPartialResource) {
			log.Warn("the OpenTelemetry SDK reports a problem; check the OTEL_ variables", "error", err)
		}
	}))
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
		e.log.Warn("spans are being dropped; check the collector, and its URL in --otlp-endpoint or OTEL_EXPORTER_OTLP_ENDPOINT", "error", err)
	case err == nil && e.failing:
		e.log.Info("spans are exported again")
	}
	e.failing = err != nil
	return nil
}
