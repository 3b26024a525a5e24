package delivery

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/event"
)

// Headers that every request carries.
const (
	AttemptHeader = "Eventbus-Attempt" // Message.Attempt
	HopsHeader    = "Eventbus-Hops"    // Message.Hops
)

// A receiver tells the mode by the content type: whatever begins with formatPrefix is not binary mode.
const (
	formatPrefix   = "application/cloudevents"
	structuredType = formatPrefix + "+json; charset=utf-8"
	batchType      = formatPrefix + "-batch+json; charset=utf-8"
)

const (
	// maxTraceHeader is the length that W3C Trace Context asks to be passed on.
	maxTraceHeader = 512
	// maxPooledBuffer keeps a few large batches from pinning their memory.
	maxPooledBuffer = 256 << 10
)

// fixedHeaders renders the headers that are the same for every request.
func fixedHeaders(t Target, url webhook.URL, userAgent string) (string, error) {
	head := appendHeader(nil, "Host", url.Host)
	// HTTP/1.1 implies this, but Apache states its idle timeout only to a client that says it.
	head = appendHeader(head, "Connection", "keep-alive")
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		if err := webhook.CheckHeader(name, t.Headers[name], t.Credential != nil); err != nil {
			return "", err
		}
		if strings.EqualFold(name, "User-Agent") {
			userAgent = ""
		}
		head = appendHeader(head, name, t.Headers[name])
	}
	head = appendIfValid(head, "User-Agent", userAgent)
	if c := t.Credential; c != nil && c.Type == Plain {
		head = appendHeader(head, "Authorization", "Basic "+c.basic())
	}
	if t.RequestOrigin != "" {
		if err := webhook.CheckRequestOrigin(t.RequestOrigin); err != nil {
			return "", err
		}
		head = appendHeader(head, webhook.OriginHeader, t.RequestOrigin)
	}
	return string(head), nil
}

// appendHead begins a request, up to the headers that depend on its message.
func (e *Endpoint) appendHead(dst []byte, method, target string, access *grant) []byte {
	dst = append(append(append(dst, method...), ' '), target...)
	dst = append(append(dst, " HTTP/1.1\r\n"...), e.headers...)
	if access != nil {
		dst = appendHeader(dst, "Authorization", access.header)
	}
	return dst
}

// build renders a whole request, so that one write sends it.
func (e *Endpoint) build(request *buffer, m Message, access *grant, wantsReply bool, now time.Time) error {
	switch {
	case e.mode != Batch && len(m.Events) != 1:
		return fmt.Errorf("%s mode sends one event at a time, not %d", e.mode, len(m.Events))
	case !httpguts.ValidHeaderFieldValue(m.ID), m.ID == "" && e.signingKeys != nil:
		return errors.New("the message needs an ID that can stand in a header")
	}
	url, err := m.Additions.extend(e.url)
	if err != nil {
		return err
	}
	out, err := m.Additions.appendHeaders(e.appendHead(request.bytes, e.method, url.Target, access), e.hasCredential)
	if err != nil {
		return err
	}
	body := newBuffer()
	defer body.release()
	switch {
	case e.mode == Structured, e.mode == Binary && passesForAFormat(m.Events[0]):
		out = appendHeader(out, "Content-Type", structuredType)
		body.bytes = m.Events[0].AppendJSON(body.bytes)
	case e.mode == Binary:
		if out, err = e.appendAttributes(out, m.Events[0]); err != nil {
			return err
		}
		body.bytes = append(body.bytes, m.Events[0].BinaryBody()...)
	case e.mode == Batch:
		out = appendHeader(out, "Content-Type", batchType)
		body.bytes = append(body.bytes, '[')
		for i, member := range m.Events {
			if i > 0 {
				body.bytes = append(body.bytes, ',')
			}
			body.bytes = member.AppendJSON(body.bytes)
		}
		body.bytes = append(body.bytes, ']')
	}

	if m.ID != "" {
		out = appendHeader(out, "Webhook-Id", m.ID)
	}
	if e.signingKeys != nil {
		out = appendSignatures(out, e.signingKeys, m.ID, now, body.bytes)
	}
	if wantsReply {
		out = appendHeader(out, "Prefer", "reply")
	}
	if m.TraceParent != "" && len(m.TraceParent) <= maxTraceHeader {
		out = appendIfValid(out, "Traceparent", m.TraceParent)
		if len(m.TraceState) <= maxTraceHeader {
			out = appendIfValid(out, "Tracestate", m.TraceState)
		}
	}
	out = appendNumber(out, AttemptHeader, int64(m.Attempt))
	out = appendNumber(out, HopsHeader, int64(m.Hops))
	out = appendNumber(out, "Content-Length", int64(len(body.bytes)))
	request.bytes = append(append(out, "\r\n"...), body.bytes...)
	return nil
}

// passesForAFormat reports whether a receiver would take the event's data, sent in binary mode, for whole events.
func passesForAFormat(ev event.Event) bool {
	contentType, _ := ev.Attribute("datacontenttype")
	return isEventFormat(contentType.Value)
}

func isEventFormat(contentType string) bool {
	media := strings.TrimSpace(contentType)
	return len(media) >= len(formatPrefix) && strings.EqualFold(media[:len(formatPrefix)], formatPrefix)
}

// appendAttributes adds the headers of binary mode. Each iterator is called by name, which spares its allocation.
func (e *Endpoint) appendAttributes(dst []byte, ev event.Event) (_ []byte, err error) {
	add := func(name, value string) bool {
		if !httpguts.ValidHeaderFieldValue(value) {
			err = fmt.Errorf("the event's %s cannot stand in a header; use mode structured", name)
			return false
		}
		dst = appendHeader(dst, name, value)
		return true
	}
	if e.encoding == NoEncoding {
		ev.UnencodedBinaryHeaders()(add)
	} else {
		ev.BinaryHeaders()(add)
	}
	return dst, err
}

func appendHeader(dst []byte, name, value string) []byte {
	dst = append(append(dst, name...), ": "...)
	return append(append(dst, value...), "\r\n"...)
}

func appendIfValid(dst []byte, name, value string) []byte {
	if value == "" || !httpguts.ValidHeaderFieldValue(value) {
		return dst
	}
	return appendHeader(dst, name, value)
}

func appendNumber(dst []byte, name string, value int64) []byte {
	dst = append(append(dst, name...), ": "...)
	return append(strconv.AppendInt(dst, value, 10), "\r\n"...)
}

type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return &buffer{bytes: make([]byte, 0, 2048)} }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

// detach hands the bytes over for good.
func (b *buffer) detach() []byte {
	detached := b.bytes
	b.bytes = nil
	return detached
}

func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBuffer {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}
