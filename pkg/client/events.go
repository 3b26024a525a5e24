package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"strconv"

	"github.com/eventbus/eventbus/pkg/event"
)

// maxStreamLine holds the largest event, even if JSON spends six bytes on each of its own.
const maxStreamLine = 8 * event.MaxSize

// Publish stores up to event.MaxBatchEvents events in a bus, in their order. One bad event refuses them all.
//
// After a 503 some may be stored already, so the retry can store them twice, unless the bus has a DedupWindow.
func (c *Client) Publish(ctx context.Context, bus string, events ...event.Event) (Accepted, error) {
	batch := []byte{'['}
	for i, e := range events {
		if i > 0 {
			batch = append(batch, ',')
		}
		batch = e.AppendJSON(batch)
	}
	return c.PublishJSON(ctx, bus, append(batch, ']'))
}

// PublishJSON is Publish for a JSON array of events.
func (c *Client) PublishJSON(ctx context.Context, bus string, batch []byte) (Accepted, error) {
	r := repeatablePost(route("buses", bus, "events"), batch)
	r.header = map[string]string{"Content-Type": "application/cloudevents-batch+json"}
	return call[Accepted](ctx, c, r)
}

// An EventQuery selects events of a log. Its zero value selects all, oldest first.
type EventQuery struct {
	From, To         string   // "earliest", "latest", a time or a position; both included
	After            Position // excluded
	Source, ID, Type string
	Newest           bool // newest first
	PageSize         int  // lets the bus stop searching early when only a few are wanted
	// Filter is JSON, as in a subscription's filters, such as {"sql": "data.total > 100"}.
	// It is a string so that queries can be compared.
	Filter string
}

func (q EventQuery) values() url.Values {
	query := values("from", q.From, "to", q.To, "source", q.Source, "id", q.ID, "type", q.Type, "filter", q.Filter)
	if q.After != 0 {
		query.Set("after", q.After.String())
	}
	if q.Newest {
		query.Set("order", "newest")
	}
	if q.PageSize > 0 {
		query.Set("limit", strconv.Itoa(min(q.PageSize, pageSize)))
	}
	return query
}

// Events yields the stored events that q selects.
func (c *Client) Events(ctx context.Context, bus string, q EventQuery) iter.Seq2[StoredEvent, error] {
	return list[StoredEvent](ctx, c, route("buses", bus, "events"), q.values())
}

// An EventPage is one step of a search, which takes the bus about a second at most. It may have found nothing.
type EventPage struct {
	Events []StoredEvent
	// Searched counts the events that this step looked at, and Percent says how much of the whole range is now done.
	Searched, Percent int
}

// Search is Events for a caller who shows progress.
func (c *Client) Search(ctx context.Context, bus string, q EventQuery) iter.Seq2[EventPage, error] {
	return func(yield func(EventPage, error) bool) {
		for page, err := range pages[StoredEvent](ctx, c, route("buses", bus, "events"), q.values()) {
			// A bus of an earlier release tells no progress, which then stays 0.
			searched, _ := strconv.Atoi(page.header.Get("Eventbus-Searched"))
			percent, _ := strconv.Atoi(page.header.Get("Eventbus-Progress"))
			if !yield(EventPage{page.items, searched, percent}, err) {
				return
			}
		}
	}
}

// Event returns the stored event at a position.
func (c *Client) Event(ctx context.Context, bus string, p Position) (StoredEvent, error) {
	return call[StoredEvent](ctx, c, get(route("buses", bus, "events", p.String()), nil))
}

// Trace says what became of an event in the subscription, or in at most limit of them if none is named. The limit is
// up to 1,000, and 0 means 100.
func (c *Client) Trace(ctx context.Context, bus string, p Position, subscription string, limit int) (Trace, error) {
	query := values("subscription", subscription, "limit", strconv.Itoa(cmp.Or(limit, pageSize)))
	return call[Trace](ctx, c, get(route("buses", bus, "events", p.String(), "trace"), query))
}

// A Stream is one connection that brings a log's events as they are accepted.
type Stream struct {
	url   string
	body  io.Closer
	lines *bufio.Scanner
}

// Stream opens a stream of the events that q selects, from the end of the log unless q has From or After. It takes no
// To, Newest or PageSize, and ends with ctx. To go on after a lost connection, open another After the last position.
func (c *Client) Stream(ctx context.Context, bus string, q EventQuery) (*Stream, error) {
	r := get(route("buses", bus, "events"), q.values())
	r.header = map[string]string{"Accept": "text/event-stream"}
	resp, err := c.open(ctx, r) //nolint:bodyclose // Stream.Close does
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, maxStreamLine)
	return &Stream{url: c.URL(), body: resp.Body, lines: lines}, nil
}

// Next waits for an event. When the connection ends, the error is a *NoAnswerError, or a *Problem if the bus says why.
func (s *Stream) Next() (StoredEvent, error) {
	var stored StoredEvent
	var kind string
	var data []byte
	for s.lines.Scan() {
		field, value, _ := bytes.Cut(s.lines.Bytes(), []byte(":"))
		switch {
		case len(data) > maxStreamLine:
			return stored, fmt.Errorf("%s sent an event over the limit of %d MiB", s.url, maxStreamLine>>20)
		case string(field) == "data":
			data = append(append(data, value...), '\n')
		case string(field) == "event":
			kind = string(bytes.TrimSpace(value))
		case len(s.lines.Bytes()) > 0:
		case data != nil && (kind == "" || kind == "message"):
			if err := json.Unmarshal(data, &stored); err != nil {
				return stored, fmt.Errorf("%s does not stream as a bus does: %w", s.url, err)
			}
			return stored, nil
		case data != nil && kind == "error":
			var p struct {
				Status int    `json:"status"`
				Detail string `json:"detail"`
			}
			if json.Unmarshal(data, &p) == nil && p.Detail != "" {
				return stored, &Problem{Status: p.Status, Detail: p.Detail}
			}
			fallthrough
		default:
			kind, data = "", nil
		}
	}
	return stored, &NoAnswerError{URL: s.url, Err: cmp.Or(s.lines.Err(), errStreamEnded)}
}

var errStreamEnded = errors.New("the bus ended the stream")

// Close ends the connection.
func (s *Stream) Close() error { return s.body.Close() }
