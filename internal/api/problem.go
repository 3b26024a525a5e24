package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/quota"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxFaults bounds the faults that one answer lists.
const maxFaults = 20

// A problem is an error in the form of RFC 9457.
type problem struct {
	Type   string           `json:"type"`
	Title  string           `json:"title"`
	Status int              `json:"status"`
	Detail string           `json:"detail"`
	Errors []resource.Fault `json:"errors,omitempty"`
}

func (p *problem) Error() string { return p.Detail }

func refusal(status int, format string, args ...any) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refusal(http.StatusBadRequest, format, args...)
}

func invalid(pointer, format string, args ...any) error {
	return &event.InputError{Pointer: pointer, Detail: fmt.Sprintf(format, args...)}
}

var statuses = []struct {
	kind   error
	status int
}{
	{access.ErrRevoked, http.StatusUnauthorized},
	{access.ErrExpired, http.StatusUnauthorized},
	{bus.ErrNotFound, http.StatusNotFound},
	{bus.ErrConflict, http.StatusConflict},
	{bus.ErrPrecondition, http.StatusPreconditionFailed},
	{bus.ErrOverloaded, http.StatusTooManyRequests},
	{bus.ErrUnavailable, http.StatusServiceUnavailable},
}

// refuse is the one place where an error becomes an answer.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	p := s.problemOf(r, err)
	s.metrics.refusals.WithLabelValues(strconv.Itoa(p.Status)).Inc()
	if isEventGrid(r) {
		writeGridError(w, p)
		return
	}
	writeProblem(w, p)
}

func (s *Server) problemOf(r *http.Request, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if unverified, ok := errors.AsType[*source.Unverified](err); ok {
		return refusal(http.StatusUnauthorized, "%v", unverified)
	}
	if denial, ok := errors.AsType[*access.Denial](err); ok {
		return refusal(http.StatusForbidden, "%v", denial)
	}
	if exceeded, ok := errors.AsType[*quota.Exceeded](err); ok {
		s.metrics.capped.WithLabelValues(string(exceeded.Cap)).Inc()
		return refusal(http.StatusTooManyRequests, "%v", exceeded)
	}
	for _, known := range statuses {
		if errors.Is(err, known.kind) {
			return refusal(known.status, "%v", err)
		}
	}
	if inputs := inputErrors(err); len(inputs) > 0 {
		return inputProblem(inputs)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return refusal(http.StatusServiceUnavailable, "the request was cut short before the store answered; try again")
	}
	// The query is left out, since it can hold a token.
	s.log.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	return refusal(http.StatusInternalServerError, "the bus failed to answer; its log has the cause")
}

// inputErrors returns every *event.InputError in the tree of err.
func inputErrors(err error) (found []*event.InputError) {
	switch err := err.(type) { //nolint:errorlint // errors.As stops at the first.
	case *event.InputError:
		return []*event.InputError{err}
	case interface{ Unwrap() error }:
		return inputErrors(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, joined := range err.Unwrap() {
			found = append(found, inputErrors(joined)...)
		}
	}
	return found
}

// within makes the pointers of an error lead from the request, when they led from a part of it.
func within(pointer string, err error) error {
	for _, input := range inputErrors(err) {
		input.Pointer = pointer + input.Pointer
	}
	return err
}

func inputProblem(inputs []*event.InputError) *problem {
	status := http.StatusBadRequest
	switch {
	case inputs[0].TooLarge:
		status = http.StatusRequestEntityTooLarge
	case inputs[0].UnsupportedFormat:
		status = http.StatusUnsupportedMediaType
	}
	p := refusal(status, "%v", inputs[0])
	if len(inputs) > 1 {
		p.Detail += fmt.Sprintf(" (and %d more)", len(inputs)-1)
	}
	for _, input := range inputs[:min(len(inputs), maxFaults)] {
		p.Errors = append(p.Errors, resource.Fault{Pointer: input.Pointer, Detail: input.Detail, Column: input.Column})
	}
	return p
}

func writeProblem(w http.ResponseWriter, p *problem) {
	writeErrorHeader(w, p.Status, "application/problem+json")
	_ = newEncoder(w).Encode(p) // only a client that has left can fail it
}

func writeErrorHeader(w http.ResponseWriter, status int, contentType string) {
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", cmp.Or(w.Header().Get("WWW-Authenticate"), `Bearer realm="eventbus"`))
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeHeader(w, status, contentType)
}
