package api

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
	"unsafe"

	"github.com/eventbus/eventbus/internal/bus/intake"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
)

// A webhook is one request to a source's URL.
type webhook struct {
	call
	server *Server
	source *intake.Source

	// body is nil until it has been read whole. Its allowance is held until it is verified.
	body      *buffer
	allowance intake.Allowance
	verified  bool
}

func (s *Server) takeWebhook(c call) (err error) {
	h := webhook{call: c, server: s}
	h.source, err = c.engine.Intake().Webhook(c.ctx(), c.param("name"))
	if err == nil {
		err = h.take()
	}
	if err == nil {
		return nil
	}
	return h.refuse(err)
}

func (h *webhook) take() error {
	defer func() {
		if h.body != nil {
			h.body.release()
		}
	}()
	err := h.verify()
	if _, unverified := errors.AsType[*source.Unverified](err); unverified {
		if newer := h.source.Newer(h.ctx()); newer != nil {
			h.source = newer
			err = h.verify()
		}
	}
	h.allowance.Release()
	if err != nil {
		return err
	}
	h.verified = true
	return h.store()
}

// verify reads the body only if the headers pass, and parses none of it.
func (h *webhook) verify() error {
	if h.source.Open() && !h.server.needsTokens(h.engine) && isCrossOrigin(h.r) {
		return errCrossOrigin
	}
	claim, err := h.source.Admit(h.r.Header, time.Now())
	if err == nil && h.body == nil {
		err = h.readBody()
	}
	if err != nil {
		return err
	}
	return claim.Verify(h.body.bytes)
}

func (h *webhook) readBody() (err error) {
	if h.r.ContentLength > intake.MaxBody {
		return bodyError(&http.MaxBytesError{}, intake.MaxBody)
	}
	h.allowance = h.source.Allow(int64(bufferSize(int(h.r.ContentLength))))
	if h.allowance.Bytes == 0 || h.r.ContentLength > int64(h.allowance.Bytes) {
		return intake.ErrCrowded
	}
	h.setReadDeadline(h.allowance.Time)
	h.body, err = h.server.unverified.read(h.r.Body, int(h.r.ContentLength), h.allowance.Bytes)
	if p, ok := errors.AsType[*problem](err); ok && p.Status == http.StatusRequestEntityTooLarge && h.allowance.Crowded() {
		return intake.ErrCrowded
	}
	return err
}

// setReadDeadline lasts until the end of the body, where net/http lifts it.
func (h *webhook) setReadDeadline(d time.Duration) {
	if h.r.ContentLength != 0 {
		_ = http.NewResponseController(h.w).SetReadDeadline(time.Now().Add(d)) // It fails only on a connection that has ended.
	}
}

func (h *webhook) store() (err error) {
	origin, span := h.server.traceOrigin(h.r, h.source.Bus())
	if span != nil {
		defer func() { endSpan(span, err) }()
	}
	if origin.Hops, err = hops(h.r.Header); err != nil {
		return err
	}
	if err := h.chargeVerifiedBody(); err != nil {
		return err
	}
	body := unsafe.String(unsafe.SliceData(h.body.bytes), len(h.body.bytes)) // Convert does not retain it.
	result, err := h.source.Convert(source.Request{Header: h.r.Header, Body: body, Time: time.Now()})
	if err != nil {
		return err
	}
	h.body.drop()
	if result.Handshake {
		h.answerText(result.Answer)
		return nil
	}
	receipts, err := h.source.Store(h.ctx(), result, origin)
	switch {
	case err != nil:
	case h.source.Silent():
		h.answerText("")
	default:
		h.w.Header()["Content-Type"] = jsonContentType
		_, _ = h.w.Write(appendAccepted(h.body.bytes, receipts)) // The events are stored, heard or not.
	}
	return err
}

func (h *webhook) answerText(text string) {
	writeHeader(h.w, http.StatusOK, "text/plain; charset=utf-8")
	_, _ = io.WriteString(h.w, text) // Only a sender that has left can fail it.
}

// chargeVerifiedBody moves a verified body to the budget of producers, so that it leaves room for other sources while it waits for
// the store. Only now is it decompressed.
func (h *webhook) chargeVerifiedBody() error {
	if !isGzip(h.r.Header) {
		return h.body.moveTo(&h.server.bodies)
	}
	plain, err := h.server.bodies.readGzip(bytes.NewReader(h.body.bytes), intake.MaxBody)
	if p, ok := errors.AsType[*problem](err); ok && p.Status == http.StatusBadRequest {
		// The sender may never try again, so what does not decompress is kept as it was sent.
		return h.body.moveTo(&h.server.bodies)
	}
	if err != nil {
		return err
	}
	h.body.release()
	h.body = plain
	return nil
}

var refusalCauses = map[int]resource.RefusalCause{
	http.StatusForbidden:             resource.RefusedSignature,
	http.StatusRequestEntityTooLarge: resource.RefusedTooLarge,
	http.StatusRequestTimeout:        resource.RefusedTimeout,
	http.StatusTooManyRequests:       resource.RefusedOverloaded,
	http.StatusNotFound:              resource.RefusedUnavailable,
	http.StatusInternalServerError:   resource.RefusedUnavailable,
	http.StatusServiceUnavailable:    resource.RefusedUnavailable,
}

// drainTime is how long the rest of a refused body is read. Closing on unread bytes resets the connection, and the
// sender would then lose the answer.
const drainTime = time.Second

// refuse keeps the reason for the source's status, and returns the error to answer with, unless it has answered itself.
func (h *webhook) refuse(err error) error {
	p := h.server.problemOf(h.r, err)
	if h.source != nil {
		cause := cmp.Or(refusalCauses[p.Status], resource.RefusedInvalid)
		if unverified, ok := errors.AsType[*source.Unverified](err); ok {
			cause = unverified.Cause
			h.w.Header().Set("WWW-Authenticate", h.source.Challenge())
		}
		h.source.Refused(resource.SourceRefusal{
			Cause: cause, Detail: p.Detail, Status: p.Status, Address: hostname(h.r.RemoteAddr), Delivery: h.source.Delivery(h.r.Header),
		})
	}
	if !h.verified {
		h.engine.Intake().Pace(h.server.draining, h.source, int(min(max(h.r.ContentLength, 0), intake.MaxBody)))
	}
	if h.body == nil && h.r.ContentLength != 0 {
		// Package net/http would otherwise wait for the rest of the body before it answers.
		h.w.Header().Set("Connection", "close")
		h.setReadDeadline(drainTime)
	}
	if h.source == nil || !h.source.Silent() {
		return p
	}
	h.server.metrics.refusals.WithLabelValues(strconv.Itoa(p.Status)).Inc()
	writeErrorHeader(h.w, p.Status, "text/plain")
	return nil
}

// sourceHandshake is for senders that follow the CloudEvents webhook spec.
func sourceHandshake(c call) error {
	if _, err := c.engine.Intake().Webhook(c.ctx(), c.param("name")); err != nil {
		return err
	}
	return handshake(c)
}
