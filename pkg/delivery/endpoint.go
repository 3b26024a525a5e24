package delivery

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/event"
)

const defaultTimeout = 15 * time.Second

// Mode is a content mode of the CloudEvents HTTP binding.
type Mode string

// The content modes. In Binary mode, an event whose datacontenttype would pass for one of the others is sent as Structured.
const (
	Structured Mode = "structured" // the body is the event in JSON
	Binary     Mode = "binary"     // the body is the event's data, and its attributes are headers
	Batch      Mode = "batch"      // the body is a JSON array of events
)

// HeaderEncoding says how Binary mode writes an attribute into its header.
type HeaderEncoding string

// The header encodings.
const (
	PercentEncoding HeaderEncoding = "percent" // as the HTTP binding demands
	NoEncoding      HeaderEncoding = "none"    // as it is wherever a header can hold it, for receivers that do not decode
)

// Target describes a sink and how to call it. Only URL is required.
type Target struct {
	URL            string
	Method         string // "" means POST
	Headers        map[string]string
	Mode           Mode          // "" means Structured
	Timeout        time.Duration // for a whole attempt, with its dial and token refresh; 0 means 15 seconds
	Credential     *Credential
	SigningSecrets []string       // Standard Webhooks secrets; each adds a signature
	HeaderEncoding HeaderEncoding // "" means PercentEncoding

	// SigningExpiries is nil, or has for each of SigningSecrets the time from which it no longer signs. The zero time
	// means never, and at least one must be that.
	SigningExpiries []time.Time

	// RequestOrigin turns on the abuse protection of the CloudEvents webhook spec: no event is sent before the sink has
	// allowed this DNS name. Each attempt asks, until the sink has.
	RequestOrigin string
	RequestRate   int // the requests a minute that the handshake asks for; 0 names no rate
}

// Message is what one attempt carries.
type Message struct {
	Events      []event.Event // exactly one, except in Batch mode
	ID          string        // webhook-id, by which a receiver recognises a repeat
	Attempt     int           // from 1
	Hops        int           // how often the events have passed through a bus
	TraceParent string        // W3C trace context; left out if it cannot stand in a header
	TraceState  string
	Additions   *Additions // nil if the request has only the target's URL and headers
}

// Result is the outcome of one attempt.
type Result struct {
	Status     int           // 0 if there was no answer to the events
	Err        error         // why there was no answer, or no valid reply in it; free of secrets and of the URL's path and query
	Excerpt    string        // the start of the answer's body: printable UTF-8, with the target's secrets masked
	RetryAfter time.Duration // what a 429 or 503 of the sink or its token endpoint asked for, at most 24 hours
	Duration   time.Duration

	// OriginAllowed is set once the sink has allowed Target.RequestOrigin. AllowedRate is then the requests a minute that
	// it takes, or 0 for any number. The caller must keep to that rate.
	OriginAllowed bool
	AllowedRate   int
}

// OK reports whether the sink accepted the events, and any reply that was asked for could be read.
func (r Result) OK() bool {
	return r.Status >= http.StatusOK && r.Status < http.StatusMultipleChoices && r.Err == nil
}

// Endpoint is a Target prepared for sending. It is safe for concurrent use, and holds no goroutine or connection.
type Endpoint struct {
	sender        *Sender
	url           webhook.URL
	proxied       bool
	method        string
	headers       string // those that never change
	mode          Mode
	encoding      HeaderEncoding
	timeout       time.Duration
	signingKeys   []signingKey
	secrets       secrets
	tokens        *tokenSource // nil unless the credential is a token
	hasCredential bool

	requestOrigin string
	requestRate   int
	permission    atomic.Pointer[permission] // nil until the handshake has succeeded
}

// Endpoint prepares a target. The store, which may be nil, keeps the tokens of a REFRESHTOKEN credential.
func (s *Sender) Endpoint(t Target, store TokenStore) (*Endpoint, error) {
	url, err := webhook.ParseURL(t.URL)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		sender: s, url: url, proxied: s.proxy.carries(url.Origin), method: cmp.Or(t.Method, http.MethodPost),
		mode: cmp.Or(t.Mode, Structured), encoding: cmp.Or(t.HeaderEncoding, PercentEncoding), timeout: cmp.Or(t.Timeout, defaultTimeout),
		hasCredential: t.Credential != nil, requestOrigin: t.RequestOrigin, requestRate: t.RequestRate,
	}
	if err := webhook.CheckMethod(e.method); err != nil {
		return nil, err
	}
	if e.mode != Structured && e.mode != Binary && e.mode != Batch {
		return nil, fmt.Errorf("unknown mode %q; use structured, binary or batch", e.mode)
	}
	if e.encoding != PercentEncoding && e.encoding != NoEncoding {
		return nil, fmt.Errorf("unknown header encoding %q; use percent or none", e.encoding)
	}
	if c := t.Credential; c != nil {
		if err := c.Validate(); err != nil {
			return nil, err
		}
		if c.Type != Plain {
			e.tokens = newTokenSource(*c, store, s.refreshes)
		}
	}
	if e.signingKeys, err = signingKeysOf(t); err != nil {
		return nil, err
	}
	if e.headers, err = fixedHeaders(t, url, s.userAgent); err != nil {
		return nil, err
	}
	e.secrets = s.proxy.secrets().withTarget(t, url)
	return e, nil
}

// Send makes one attempt. It does not retry and follows no redirect. If ctx ends first, Result.Err is ctx's error.
func (e *Endpoint) Send(ctx context.Context, m Message) Result { return e.send(ctx, m, nil) }

func (e *Endpoint) send(ctx context.Context, m Message, reply *replyReader) Result {
	start := time.Now()
	result, err := e.attempt(ctx, m, reply, start)
	result.Duration = time.Since(start)
	if p := e.permission.Load(); p != nil {
		result.OriginAllowed, result.AllowedRate = true, p.rate
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		result.Err = ctx.Err()
	case result.Duration < e.timeout:
		result.Err = err
	case result.Status != 0:
		result.Err = fmt.Errorf("timeout: no whole reply within %s: %w", e.timeout, err)
	default:
		result.Err = fmt.Errorf("timeout: no answer within %s: %w", e.timeout, err)
	}
	return result
}

func (e *Endpoint) attempt(ctx context.Context, m Message, reply *replyReader, start time.Time) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	deadline := start.Add(e.timeout)
	var access *grant
	if e.tokens != nil {
		var err error
		if access, err = e.tokens.get(ctx, deadline); err != nil {
			return Result{RetryAfter: tokenRetryAfter(err)}, err
		}
	}
	if e.requestOrigin != "" && e.permission.Load() == nil {
		if wait, err := e.handshake(ctx, access, deadline); err != nil {
			return Result{RetryAfter: wait}, err
		}
	}

	request := newBuffer()
	defer request.release()
	if err := e.build(request, m, access, reply != nil, start); err != nil {
		return Result{}, err
	}
	a := answers.Get().(*answer)
	defer a.release()
	a.wantsHeader, a.reply = reply != nil, reply
	if err := e.exchange(ctx, request, access, m.Additions, deadline, a); err != nil {
		return Result{}, err
	}

	result := Result{Status: a.status, RetryAfter: waitAskedFor(a.status, a.retryAfter)}
	if a.body.Len() > 0 {
		result.Excerpt = e.hidden(access, m.Additions).excerpt(a.body.Bytes(), a.whole)
	}
	if err := reply.failure(a); err != nil {
		return result, e.hidden(access, m.Additions).mask(err)
	}
	return result, nil
}

// exchange sends a request by the endpoint's route, and reads its answer.
func (e *Endpoint) exchange(ctx context.Context, request *buffer, access *grant, additions *Additions, deadline time.Time, a *answer) (err error) {
	if e.proxied {
		err = e.sender.proxy.exchange(ctx, e.url.Origin, request.detach(), deadline, a)
		if err != nil {
			return e.hidden(access, additions).mask(err)
		}
	} else {
		err = e.sender.exchange(ctx, e.url.Origin, request.bytes, deadline, a)
	}
	if err == nil && a.status == http.StatusUnauthorized && access != nil {
		e.tokens.reject(access)
	}
	return err
}

// hidden returns the secrets of one request.
func (e *Endpoint) hidden(access *grant, additions *Additions) secrets {
	hidden := e.secrets
	if access != nil {
		hidden = hidden.with(access.AccessToken)
	}
	if additions != nil {
		hidden = hidden.withURL(webhook.URL{Target: additions.Path + "?" + additions.Query}).withHeaders(additions.Headers)
	}
	return hidden
}
