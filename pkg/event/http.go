package event

import (
	"net/http"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
)

// ReadHTTP reads the events of a request in the binary, structured or batch
// mode of the HTTP binding. With no ce- header and no CloudEvents content type,
// the body is one JSON event, an array of them, or several in a row.
//
// The body must be decompressed already, and is not retained. A maxEventSize of
// 0, or above MaxSize, means MaxSize. One bad event refuses them all, with an
// *InputError whose pointer begins with its index.
func ReadHTTP(header http.Header, body []byte, maxEventSize int) ([]Event, error) {
	if len(body) > MaxRequestSize {
		return nil, tooLarge("the request has %d bytes, over the limit of %d; split it", len(body), MaxRequestSize)
	}
	if maxEventSize <= 0 || maxEventSize > MaxSize {
		maxEventSize = MaxSize
	}
	contentType := header.Get("Content-Type")
	switch media := mediaType(contentType); {
	case media == "application/cloudevents+json":
		return single(parseOne(body, maxEventSize))
	case media == "application/cloudevents-batch+json":
		return readBatch(body, maxEventSize)
	case hasAttributeHeader(header):
		return single(readBinary(header, contentType, view(body), maxEventSize))
	case strings.HasPrefix(media, "application/cloudevents+") || strings.HasPrefix(media, "application/cloudevents-batch+"):
		return nil, &InputError{UnsupportedFormat: true, Detail: "the event format " + clip(media) +
			" is not supported; send application/cloudevents+json or application/cloudevents-batch+json, or use binary mode"}
	}
	return readSequence(body, maxEventSize)
}

func single(e Event, err error) ([]Event, error) {
	if err != nil {
		return nil, err
	}
	return []Event{e}, nil
}

// A batch collects the events of one body.
type batch struct {
	text    string
	maxSize int
	events  []Event
}

func readBatch(body []byte, maxSize int) ([]Event, error) {
	s, err := jsonText(view(body))
	if err != nil {
		return nil, err
	}
	b := batch{text: s, maxSize: maxSize}
	i := jsonscan.SkipSpace(s, 0)
	if !hasAt(s, i, '[') {
		return nil, &InputError{Detail: "a batch is a JSON array of events; send a single event as application/cloudevents+json"}
	}
	i, err = b.array(i)
	if err != nil {
		return nil, err
	}
	if i < len(s) {
		return nil, notJSON(jsonscan.Expected(s, i, "nothing after the array"), "", "the batch", s)
	}
	return b.events, nil
}

// readSequence reads events, or arrays of them, one after another.
func readSequence(body []byte, maxSize int) ([]Event, error) {
	s, err := jsonText(view(body))
	if err != nil {
		return nil, err
	}
	b := batch{text: s, maxSize: maxSize}
	i := jsonscan.SkipSpace(s, 0)
	if i == len(s) {
		return nil, &InputError{Detail: "the request has no body and no ce- headers; send a JSON event, or its attributes as ce-id, ce-source and ce-type"}
	}
	for i < len(s) {
		if s[i] == '[' {
			i, err = b.array(i)
		} else if i, err = b.event(i); err != nil && (len(b.events) > 0 || 0 < i && i < len(s)) {
			err = inBatch(err, len(b.events))
		}
		if err != nil {
			return nil, err
		}
	}
	return b.events, nil
}

// event reads the event at offset i, and returns the offset of what follows it,
// or 0 if the text is too broken to tell.
func (b *batch) event(i int) (int, error) {
	if len(b.events) == MaxBatchEvents {
		return 0, tooLarge("the request has more than the limit of %d events; split it", MaxBatchEvents)
	}
	e, end, err := parseAt(b.text, i, b.maxSize)
	if err == nil {
		b.events = append(b.events, e)
	}
	if end == 0 {
		return 0, err
	}
	return jsonscan.SkipSpace(b.text, end), err
}

// array reads the array at offset i, and returns the offset of what follows it.
func (b *batch) array(i int) (_ int, err error) {
	s := b.text
	i = jsonscan.SkipSpace(s, i+1)
	for more := !hasAt(s, i, ']'); more; {
		if i, err = b.event(i); err != nil {
			return 0, inBatch(err, len(b.events))
		}
		more = hasAt(s, i, ',')
		if more {
			i = jsonscan.SkipSpace(s, i+1)
		}
	}
	if !hasAt(s, i, ']') {
		return 0, notJSON(jsonscan.Expected(s, i, `"," or "]"`), "", "the batch", s)
	}
	return jsonscan.SkipSpace(s, i+1), nil
}
