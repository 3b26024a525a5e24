package api

import (
	"cmp"
	"net/http"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// jsonContentType is shared by every 202, to spare an allocation. Nothing changes it.
var jsonContentType = []string{"application/json"}

// ingest is the hot path: it allocates little, and logs nothing. Once the events are stored it calls respond,
// with an empty buffer that is valid until respond returns.
func (s *Server) ingest(c call, busName string, respond func(c call, scratch []byte, receipts []resource.Receipt)) (err error) {
	origin, span := s.traceOrigin(c.r, busName)
	if span != nil {
		defer func() { endSpan(span, err) }()
	}
	if origin.Hops, err = hops(c.r.Header); err != nil {
		return err
	}
	body, err := c.readBody(event.MaxRequestSize)
	if err != nil {
		return err
	}
	defer body.release()
	if err := c.engine.RoomFor(c.ctx(), busName, len(body.bytes)); err != nil {
		return err
	}
	events, err := event.ReadHTTP(c.r.Header, body.bytes, c.engine.MaxEventSize())
	if err != nil {
		return err
	}
	body.drop()
	receipts, err := c.engine.Publish(c.ctx(), busName, events, origin)
	if err != nil {
		return err
	}
	if span != nil {
		span.SetAttributes(attribute.Int("messaging.batch.message_count", len(events)))
	}
	respond(c, body.bytes, receipts)
	return nil
}

func answerAccepted(c call, scratch []byte, receipts []resource.Receipt) {
	c.w.Header()["Content-Type"] = jsonContentType
	if c.r.URL.RawQuery != "" {
		c.w.Header().Set("Cache-Control", "private") // the webhook spec asks it of a URL with a token
	}
	c.w.WriteHeader(http.StatusAccepted)
	_, _ = c.w.Write(appendAccepted(scratch, receipts)) // the events are stored, heard or not
}

// appendAccepted appends the JSON of a resource.Accepted.
func appendAccepted(dst []byte, receipts []resource.Receipt) []byte {
	dst = strconv.AppendInt(append(dst, `{"accepted":`...), int64(len(receipts)), 10)
	dst = append(dst, `,"events":[`...)
	for i, r := range receipts {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = jsonscan.AppendString(append(dst, `{"source":`...), r.Source)
		dst = jsonscan.AppendString(append(dst, `,"id":`...), r.ID)
		dst, _ = r.Position.AppendText(append(dst, `,"position":"`...))
		dst = append(strconv.AppendBool(append(dst, `","duplicate":`...), r.Duplicate), '}')
	}
	return append(dst, "]}\n"...)
}

// hops returns how many buses a request's events have passed through.
func hops(header http.Header) (int, error) {
	text := header.Get(delivery.HopsHeader)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, badRequest("the header %s is %.20q, and must be a count; leave it out", delivery.HopsHeader, text)
	}
	if n >= bus.MaxHops {
		// 422 is final by default, so the sending subscription dead-letters the event at once.
		return 0, refusal(http.StatusUnprocessableEntity,
			"the events have reached the limit of %d hops, so a subscription probably feeds the bus its own events; change its sink or its filter", bus.MaxHops)
	}
	return n, nil
}

// traceOrigin returns the trace context for deliveries to continue: that of a
// new span if there is a tracer, and else the producer's, if it is well formed.
func (s *Server) traceOrigin(r *http.Request, busName string) (origin bus.Origin, span trace.Span) {
	if s.tracer == nil && len(r.Header["Traceparent"]) == 0 {
		return origin, nil
	}
	var w3c propagation.TraceContext
	ctx := w3c.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	if s.tracer != nil {
		ctx, span = s.tracer.Start(ctx, "publish", trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
			attribute.String("messaging.system", "eventbus"), attribute.String("messaging.destination.name", busName)))
	}
	carrier := propagation.MapCarrier{}
	w3c.Inject(ctx, carrier)
	return bus.Origin{TraceParent: carrier["traceparent"], TraceState: carrier["tracestate"]}, span
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

// handshake grants the validation request of the CloudEvents webhook spec.
func handshake(c call) error {
	methods, name := "POST,OPTIONS", c.param("bus")
	if name != "" || !c.caller.SeesAll() {
		if err := c.engine.Locate(c.ctx(), bus.Target{Bus: cmp.Or(name, resource.DefaultBus)}); err != nil {
			return err
		}
	}
	if name != "" {
		methods = "GET," + methods
	}
	header := c.w.Header()
	header.Set("Allow", methods)
	if origin := c.r.Header.Get("WebHook-Request-Origin"); origin != "" {
		header.Set("WebHook-Allowed-Origin", origin)
		header.Set("WebHook-Allowed-Rate", "*")
	}
	return nil
}
