package dispatch

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A webhook is a Sink that takes events by HTTP. It is the only part of the engine that knows what a status means.
type webhook struct {
	sender   *delivery.Sender
	compiled *subscription.Compiled
	token    tokenStore
	replies  *replies // nil unless the subscription takes them

	// The endpoint is prepared at its first use, because most of 100,000 subscriptions are idle.
	prepare  sync.Once
	endpoint *delivery.Endpoint
	err      error
}

// newWebhook returns the sink of a subscription that has compiled.
func (d *Dispatcher) newWebhook(sub *catalog.Subscription, spec subscription.Subscription, compiled *subscription.Compiled) Sink {
	w := &webhook{sender: d.config.Egress.Of(spec.Tenant).Sender, compiled: compiled, token: tokenStore{d.config.Tokens, sub.ID, sub.UID}}
	if spec.Reply != nil {
		w.replies = &replies{dispatcher: d, bus: spec.Reply.Bus, tenant: spec.Tenant, owner: sub.Owner()}
	}
	if spec.ProtocolSettings.Computed != nil {
		return computedWebhook{w}
	}
	return w
}

// A computedWebhook takes a part of its URL or its headers from each event.
type computedWebhook struct{ *webhook }

func (w computedWebhook) Address(r *Request, accepted event.Event) (err error) {
	r.Additions, err = w.compiled.Additions(accepted)
	return err
}

func (w *webhook) Send(ctx context.Context, r Request) Response {
	w.prepare.Do(func() { w.endpoint, w.err = w.sender.Endpoint(w.compiled.Target, w.token) })
	final := w.compiled.Retry.Final
	switch {
	case w.err != nil:
		return judge(delivery.Result{Err: w.err}, final)
	case w.replies != nil:
		return w.replies.send(ctx, w.endpoint, r, final)
	}
	return judge(w.endpoint.Send(ctx, r.Message), final)
}

// judge gives the verdict on an HTTP exchange. final lists the statuses that are not worth another attempt.
func judge(result delivery.Result, final []int) Response {
	r := Response{Duration: result.Duration, Excerpt: result.Excerpt}
	r.Code, r.Took = uint16(result.Status), result.Duration.Milliseconds()
	r.Allowed, r.AllowedRate = result.Allowed, float64(result.AllowedRate)/time.Minute.Seconds()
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
