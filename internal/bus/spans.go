package bus

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/pkg/delivery"
)

// startSpan puts a span for an attempt between the producer's and the sink's. Without a tracer the message keeps
// the producer's context as it is.
func (e *Engine) startSpan(ctx context.Context, subscription string, m *delivery.Message) (finish func(delivery.Result)) {
	if e.tracer == nil {
		return func(delivery.Result) {}
	}
	var format propagation.TraceContext
	ctx = format.Extract(ctx, propagation.MapCarrier{"traceparent": m.TraceParent, "tracestate": m.TraceState})
	first := m.Events[0]
	ctx, span := e.tracer.Start(ctx, "deliver", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("eventbus.subscription", subscription),
		attribute.Int("eventbus.attempt", m.Attempt),
		attribute.Int("messaging.batch.message_count", len(m.Events)),
		attribute.String("cloudevents.event_id", clip(first.ID(), maxErrorText)),
		attribute.String("cloudevents.event_source", clip(first.Source(), maxErrorText)),
		attribute.String("cloudevents.event_type", clip(first.Type(), maxErrorText)),
	))
	carrier := propagation.MapCarrier{}
	format.Inject(ctx, carrier)
	m.TraceParent, m.TraceState = carrier["traceparent"], carrier["tracestate"]
	return func(result delivery.Result) {
		if result.Status != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", result.Status))
		}
		if result.Excerpt = ""; !result.OK() {
			span.SetStatus(codes.Error, failureText(result))
		}
		span.End()
	}
}
