package delivery

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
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
}

// Message is what one attempt carries.
type Message struct {
	Events      []event.Event // exactly one, except in Batch mode
	ID          string        // webhook-id, by which a receiver recognises a repeat
	Attempt     int           // from 1
	Hops        int           // how often the events have passed through a bus
	TraceParent string        // W3C trace context; left out if it cannot stand in a header
	TraceState  string
}

// Result is the outcome of one attempt.
type Result struct {
	Status     int           // 0 if there was no answer
	Err        error         // why there was no answer; free of secrets and of the URL's path and query
	Excerpt    string        // the start of the answer's body: printable UTF-8, with the target's secrets masked
	RetryAfter time.Duration // what a 429 or 503 of the sink or its token endpoint asked for, at most 24 hours
	Duration   time.Duration
}

// OK reports whether the sink accepted the events.
func (r Result) OK() bool { return r.Status >= http.StatusOK && r.Status < http.StatusMultipleChoices }

// Endpoint is a Target prepared for sending. It is safe for concurrent use, and holds no goroutine or connection.
type Endpoint struct {
	sender      *Sender
	origin      webhook.Origin
	head        string // the request line and the headers that never change
	mode        Mode
	encoding    HeaderEncoding
	timeout     time.Duration
	signingKeys [][]byte
	secrets     secrets
	tokens      *tokenSource // nil unless the credential is a token
}

// Endpoint prepares a target. The store, which may be nil, keeps the tokens of a REFRESHTOKEN credential.
func (s *Sender) Endpoint(t Target, store TokenStore) (*Endpoint, error) {
	url, err := webhook.ParseURL(t.URL)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{sender: s, origin: url.Origin, mode: cmp.Or(t.Mode, Structured), timeout: cmp.Or(t.Timeout, defaultTimeout)}
	e.encoding = cmp.Or(t.HeaderEncoding, PercentEncoding)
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
	for _, secret := range t.SigningSecrets {
		key, err := webhook.SigningKey(secret)
		if err != nil {
			return nil, err
		}
		e.signingKeys = append(e.signingKeys, key)
	}
	if e.head, err = fixedHead(t, url, s.userAgent); err != nil {
		return nil, err
	}
	e.secrets = targetSecrets(t, url)
	return e, nil
}

// Send makes one attempt. It does not retry and follows no redirect. If ctx ends first, Result.Err is ctx's error.
func (e *Endpoint) Send(ctx context.Context, m Message) Result {
	start := time.Now()
	result, err := e.attempt(ctx, m, start)
	result.Duration = time.Since(start)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		result.Err = ctx.Err()
	case result.Duration >= e.timeout:
		result.Err = fmt.Errorf("timeout: no answer within %s: %w", e.timeout, err)
	default:
		result.Err = err
	}
	return result
}

func (e *Endpoint) attempt(ctx context.Context, m Message, start time.Time) (Result, error) {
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

	request := newBuffer()
	defer request.release()
	if err := e.build(request, m, access, start); err != nil {
		return Result{}, err
	}
	a := answers.Get().(*answer)
	defer a.release()
	if err := e.sender.exchange(ctx, e.origin, request.bytes, deadline, a); err != nil {
		return Result{}, err
	}

	result := Result{Status: a.status, RetryAfter: waitAskedFor(a.status, a.retryAfter)}
	if a.status == http.StatusUnauthorized && access != nil {
		e.tokens.reject(access)
	}
	if a.body.Len() > 0 {
		hidden := e.secrets
		if access != nil {
			hidden = hidden.with(access.AccessToken)
		}
		result.Excerpt = hidden.excerpt(a.body.Bytes(), a.whole)
	}
	return result, nil
}
