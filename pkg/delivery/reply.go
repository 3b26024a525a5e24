package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/eventbus/eventbus/pkg/event"
)

// firstReplyBuffer holds most replies whole.
const firstReplyBuffer = 4 << 10

// ErrInvalidReply is in the Result.Err of a reply that is at fault itself, so that asking again is unlikely to help.
var ErrInvalidReply = errors.New("the sink's reply is not valid")

var (
	errReplyTooLarge = fmt.Errorf("%w: its body has more than the limit of %d MiB", ErrInvalidReply, event.MaxRequestSize>>20)
	errReplyInDoubt  = errors.New("the headers of the sink's 200 are malformed, so a reply in it could not be read")
)

// SendForReply is Send with Prefer: reply, as in Knative Eventing. It also returns the CloudEvents that a 200 carries,
// which may be as many as the message has. If they cannot be read, Result.Err says why.
//
// Unless reserve is nil, it is asked before the buffer for the reply's body grows to so many bytes. Its error ends the
// reading, and is in Result.Err.
func (e *Endpoint) SendForReply(ctx context.Context, m Message, reserve func(bytes int) error) (Result, []event.Event) {
	reply := &replyReader{reserve: reserve, maxEvents: len(m.Events)}
	result := e.send(ctx, m, reply)
	return result, reply.events
}

// A replyReader reads the reply to one request, and keeps what came of that. isIn and failure take nil for a
// request that asks for none.
type replyReader struct {
	reserve func(bytes int) error
	// maxEvents keeps a loop from multiplying its events at each hop.
	maxEvents int

	events []event.Event
	err    error
}

// isIn reports whether an answer claims to be a reply. Any other body is the sink's own affair, even one in JSON.
func (r *replyReader) isIn(response *http.Response) bool {
	if r == nil || response.StatusCode != http.StatusOK {
		return false
	}
	return hasAttributes(response.Header) || isEventFormat(response.Header.Get("Content-Type"))
}

func hasAttributes(header http.Header) bool {
	return header.Get("Ce-Specversion") != "" || header.Get("Ce-Type") != ""
}

// read reports whether it has come to the end of the body.
func (r *replyReader) read(response *http.Response) (whole bool) {
	body, err := r.readBody(response)
	if err != nil {
		r.err = err
		return false
	}
	r.events, r.err = r.parse(response.Header, body)
	return true
}

// readBody takes memory as the bytes arrive, so that a sink cannot hold more by announcing more.
func (r *replyReader) readBody(response *http.Response) ([]byte, error) {
	if response.ContentLength > event.MaxRequestSize {
		return nil, errReplyTooLarge
	}
	// The extra byte leaves room to find the end, or that the body goes on.
	most := event.MaxRequestSize + 1
	if response.ContentLength >= 0 {
		most = int(response.ContentLength) + 1
	}
	var body []byte
	for {
		if len(body) == cap(body) {
			size := min(max(2*len(body), firstReplyBuffer), most)
			if r.reserve != nil {
				if err := r.reserve(size); err != nil {
					return nil, err
				}
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := response.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) == most:
			return nil, errReplyTooLarge
		case err == io.EOF:
			return body, nil
		case err != nil:
			return nil, fmt.Errorf("the sink's reply broke off after %d bytes: %w", len(body), err)
		}
	}
}

func (r *replyReader) parse(header http.Header, body []byte) ([]event.Event, error) {
	if len(body) == 0 && !hasAttributes(header) {
		return nil, nil // Some frameworks give every answer the content type of its request.
	}
	if encoding := header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, fmt.Errorf("%w: it has a Content-Encoding; have the sink send it uncompressed", ErrInvalidReply)
	}
	events, err := event.ReadHTTP(header, body, 0)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrInvalidReply, err)
	case len(events) > r.maxEvents:
		return nil, fmt.Errorf("%w: it has %d events, and may have no more than the request's %d; have the sink post them to the bus",
			ErrInvalidReply, len(events), r.maxEvents)
	}
	return events, nil
}

// failure returns why the reply in an answer was not read, or nil. The error may quote the answer.
func (r *replyReader) failure(a *answer) error {
	switch {
	case r == nil:
		return nil
	case a.status == http.StatusOK && a.header == nil:
		return errReplyInDoubt
	}
	return r.err
}
