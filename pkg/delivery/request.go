package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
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

// fixedHead renders the part of a request that is the same for every message.
func fixedHead(t Target, url webhook.URL, userAgent string) (string, error) {
	method := cmp.Or(t.Method, http.MethodPost)
	if err := webhook.CheckMethod(method); err != nil {
		return "", err
	}
	head := appendHeader([]byte(method+" "+url.Target+" HTTP/1.1\r\n"), "Host", url.Host)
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
	switch t.Mode {
	case "", Structured:
		head = appendHeader(head, "Content-Type", structuredType)
	case Batch:
		head = appendHeader(head, "Content-Type", batchType)
	case Binary:
	default:
		return "", fmt.Errorf("unknown mode %q; use structured, binary or batch", t.Mode)
	}
	return string(head), nil
}

// build renders a whole request, so that one write sends it.
func (e *Endpoint) build(request *buffer, m Message, access *grant, now time.Time) error {
	switch {
	case e.mode != Batch && len(m.Events) != 1:
		return fmt.Errorf("%s mode sends one event at a time, not %d", e.mode, len(m.Events))
	case !httpguts.ValidHeaderFieldValue(m.ID), m.ID == "" && e.signingKeys != nil:
		return errors.New("the message needs an ID that can stand in a header")
	}
	body := newBuffer()
	defer body.release()
	out := append(request.bytes, e.head...)
	switch e.mode {
	case Structured:
		body.bytes = m.Events[0].AppendJSON(body.bytes)
	case Binary:
		if passesForAFormat(m.Events[0]) {
			out = appendHeader(out, "Content-Type", structuredType)
			body.bytes = m.Events[0].AppendJSON(body.bytes)
			break
		}
		var err error
		if out, err = e.appendAttributes(out, m.Events[0]); err != nil {
			return err
		}
		body.bytes = append(body.bytes, m.Events[0].BinaryBody()...)
	case Batch:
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
	if access != nil {
		out = appendHeader(out, "Authorization", access.header)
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
	media := strings.TrimSpace(contentType.Value)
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

func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBuffer {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}
