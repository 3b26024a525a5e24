package dispatch

import (
	"cmp"
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// startSpan puts a span for an attempt between the producer's and the sink's. Without a tracer the message keeps
// the producer's context as it is.
func (d *Dispatcher) startSpan(ctx context.Context, subscription string, m *delivery.Message) (end func(Response)) {
	if d.config.Tracer == nil {
		return func(Response) {}
	}
	var format propagation.TraceContext
	ctx = format.Extract(ctx, propagation.MapCarrier{"traceparent": m.TraceParent, "tracestate": m.TraceState})
	first := m.Events[0]
	ctx, span := d.config.Tracer.Start(ctx, "deliver", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("eventbus.subscription", subscription),
		attribute.Int("eventbus.attempt", m.Attempt),
		attribute.Int("messaging.batch.message_count", len(m.Events)),
		attribute.String("cloudevents.event_id", resource.Clip(first.ID())),
		attribute.String("cloudevents.event_source", resource.Clip(first.Source())),
		attribute.String("cloudevents.event_type", resource.Clip(first.Type())),
	))
	carrier := propagation.MapCarrier{}
	format.Inject(ctx, carrier)
	m.TraceParent, m.TraceState = carrier["traceparent"], carrier["tracestate"]
	return func(r Response) {
		if r.Code != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", int(r.Code)))
		}
		// The sink's own words stay out of the span, which another system keeps.
		if r.Verdict != lane.Done {
			span.SetStatus(codes.Error, cmp.Or(r.Error, StatusText(int(r.Code))))
		}
		span.End()
	}
}

// validTrace holds an event's extensions to the rules of W3C Trace Context, as ingest does a request's headers. A
// malformed state is dropped, and a malformed parent takes its state with it.
func validTrace(parent, state string) (validParent, validState string) {
	var format propagation.TraceContext
	valid := propagation.MapCarrier{}
	format.Inject(format.Extract(context.Background(), propagation.MapCarrier{"traceparent": parent, "tracestate": state}), valid)
	return valid["traceparent"], valid["tracestate"]
}
