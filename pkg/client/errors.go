package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxProblem bounds what is read of a refusal, which a proxy may send as a whole page.
const maxProblem = 1 << 20

// A Problem is a refusal by the bus, or by something in front of it.
type Problem struct {
	Status     int // of HTTP
	Detail     string
	Faults     []Fault       // the parts of the request's body that are wrong
	RetryAfter time.Duration // 0 if none was given
	Foreign    bool          // the answer was not in the bus's form
}

func (p *Problem) Error() string { return p.Detail }

// HasStatus reports whether err is a refusal by the bus itself with this status.
func HasStatus(err error, status int) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && !problem.Foreign && problem.Status == status
}

func readProblem(resp *http.Response) *Problem {
	p := &Problem{Status: resp.StatusCode, RetryAfter: retryAfter(resp.Header.Get("Retry-After"))}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxProblem))
	var ours struct {
		Detail string  `json:"detail"`
		Errors []Fault `json:"errors"`
	}
	if json.Unmarshal(body, &ours) == nil && ours.Detail != "" {
		p.Detail, p.Faults = ours.Detail, ours.Errors
		return p
	}
	p.Foreign = true
	p.Detail = fmt.Sprintf("%s answered %s", resp.Request.URL.Host, resp.Status)
	if location := resp.Header.Get("Location"); location != "" {
		p.Detail += ", pointing to " + location
	} else if text := strings.TrimSpace(string(body)); text != "" && text[0] != '<' {
		p.Detail += fmt.Sprintf(": %.200s", text)
	}
	return p
}

func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// A NoAnswerError is a request that got no answer, or only part of one.
type NoAnswerError struct {
	URL    string
	Unsent bool // no connection was made, so the request had no effect
	Err    error
}

func (e *NoAnswerError) Error() string { return fmt.Sprintf("no answer from %s: %v", e.URL, e.Err) }

func (e *NoAnswerError) Unwrap() error { return e.Err }

func (c *Client) noAnswer(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return &NoAnswerError{URL: c.URL(), Unsent: op.Op == "dial", Err: op.Err}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return &NoAnswerError{URL: c.URL(), Unsent: untrusted || errors.Is(err, http.ErrSchemeMismatch), Err: err}
}

// Retryable reports whether the same request may succeed later, and how long the
// bus asked to be left alone. It does not say that the request had no effect.
func Retryable(err error) (wait time.Duration, ok bool) {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.RetryAfter, problem.Status == http.StatusTooManyRequests || problem.Status >= http.StatusInternalServerError
	}
	_, ok = errors.AsType[*NoAnswerError](err)
	return 0, ok
}
