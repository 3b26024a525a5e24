package dispatch

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A webhook is a Sink that takes events by HTTP. It is the only part of the engine that knows what a status means.
type webhook struct {
	dispatcher *Dispatcher
	sub        *catalog.Subscription
	// prepared is nil until the first request, because most of 100,000 subscriptions are idle.
	prepared atomic.Pointer[preparedWebhook]
}

// A preparedWebhook is what the requests of a webhook need.
type preparedWebhook struct {
	endpoint *delivery.Endpoint
	final    []int
	replies  *replies // nil unless the subscription takes them
}

// newWebhook returns the sink of a subscription that has compiled.
func (d *Dispatcher) newWebhook(sub *catalog.Subscription, spec subscription.Subscription, compiled *subscription.Compiled) Sink {
	w := &webhook{dispatcher: d, sub: sub}
	if spec.ProtocolSettings.Computed != nil {
		return computedWebhook{w, compiled}
	}
	return w
}

// A computedWebhook takes a part of its URL or its headers from each event.
type computedWebhook struct {
	*webhook
	compiled *subscription.Compiled
}

func (w computedWebhook) Address(r *Request, accepted event.Event) (err error) {
	r.Additions, err = w.compiled.Additions(accepted)
	return err
}

func (w *webhook) Send(ctx context.Context, r Request) Response {
	p, err := w.prepare()
	switch {
	case err != nil:
		return responseTo(delivery.Result{Err: err}, nil)
	case p.replies != nil:
		return p.replies.send(ctx, p.endpoint, r, p.final)
	}
	return responseTo(p.endpoint.Send(ctx, r.Message), p.final)
}

// prepare reads the sink's settings from the record again, which is cheaper than keeping them for all that never send.
func (w *webhook) prepare() (*preparedWebhook, error) {
	if p := w.prepared.Load(); p != nil {
		return p, nil
	}
	d, sub := w.dispatcher, w.sub
	spec, err := sub.Decode()
	if err != nil {
		return nil, err
	}
	// These two may take long to compile, and the plan has them already.
	spec.Filters, spec.Transformer = nil, nil
	compiled, err := spec.Compile()
	if err != nil {
		return nil, err
	}
	endpoint, err := d.config.Egress.Of(spec.Tenant).Sender.Endpoint(compiled.Target, tokenStore{d.config.Tokens, sub.ID, sub.UID})
	if err != nil {
		return nil, err
	}
	p := &preparedWebhook{endpoint: endpoint, final: compiled.Retry.Final}
	if spec.Reply != nil {
		p.replies = &replies{dispatcher: d, bus: spec.Reply.Bus, tenant: spec.Tenant, owner: sub.Owner()}
	}
	// Requests that begin together must share one token and one handshake.
	w.prepared.CompareAndSwap(nil, p)
	return w.prepared.Load(), nil
}

// responseTo gives the verdict on an HTTP exchange. final lists the statuses that are not worth another attempt.
func responseTo(result delivery.Result, final []int) Response {
	r := Response{Duration: result.Duration, Excerpt: result.Excerpt}
	r.Code, r.Took = uint16(result.Status), result.Duration.Milliseconds()
	r.Allowed, r.AllowedRate = result.OriginAllowed, float64(result.AllowedRate)/time.Minute.Seconds()
	rejected := slices.Contains(final, result.Status)
	switch {
	case result.OK():
		r.Verdict = lane.Done
		return r
	case result.Status == http.StatusGone:
		r.Verdict, r.AlsoReject = lane.Gone, rejected
	case result.RetryAfter > 0:
		r.Verdict, r.AlsoReject, r.Hold = lane.Throttle, rejected, result.RetryAfter.Milliseconds()
	case rejected:
		r.Verdict = lane.Reject
	default:
		r.Verdict = lane.Retry
	}
	switch {
	case result.Err != nil:
		r.Error = result.Err.Error()
		r.Detail = r.Error
	case result.Excerpt == "":
		r.Detail = StatusText(result.Status)
	default:
		r.Detail = StatusText(result.Status) + ": " + result.Excerpt
	}
	explainLateCertificateRequest(&r)
	return r
}

// explainLateCertificateRequest names the cause where a sink asks for a client certificate only once it has seen the
// path. Neither crypto/tls nor Apache tells that by anything but its words.
func explainLateCertificateRequest(r *Response) {
	switch {
	case strings.HasSuffix(r.Error, "tls: no renegotiation"):
		r.Error += "; a sink renegotiates to ask for a client certificate, so start the server with --sink-cert and --sink-key"
		r.Detail = r.Error
	case r.Code == http.StatusForbidden && strings.Contains(r.Excerpt, "Cannot perform Post-Handshake Authentication"):
		r.Detail = StatusText(http.StatusForbidden) + ": it asks for a client certificate after the TLS 1.3 handshake, " +
			"which eventbus cannot answer; have it ask for the whole virtual host, or limit that host to TLS 1.2"
	}
}

// StatusText describes the code of an answer, which is 0 if there was none.
func StatusText(status int) string {
	if status == 0 {
		return "the sink did not answer"
	}
	return strings.TrimSpace(fmt.Sprintf("the sink answered %d %s", status, http.StatusText(status)))
}
