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

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxStreamLine holds the largest event, even if JSON spends six bytes on each of its own.
const maxStreamLine = 8 * event.MaxSize

// Publish stores a batch, which is a JSON array of events.
func (c *Client) Publish(ctx context.Context, bus string, batch []byte) (resource.Accepted, error) {
	r := post(route("buses", bus, "events"), batch)
	r.header = map[string]string{"Content-Type": "application/cloudevents-batch+json"}
	return call[resource.Accepted](ctx, c, r)
}

// An EventQuery selects events of a log. Its zero value selects all, oldest first.
type EventQuery struct {
	From, To         string            // "earliest", "latest", a time or a position; both included
	After            resource.Position // excluded
	Source, ID, Type string
	Newest           bool // newest first
	PageSize         int  // lets the bus stop searching early when only a few are wanted
}

func (q EventQuery) values() url.Values {
	query := values("from", q.From, "to", q.To, "source", q.Source, "id", q.ID, "type", q.Type)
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
func (c *Client) Events(ctx context.Context, bus string, q EventQuery) iter.Seq2[resource.StoredEvent, error] {
	return list[resource.StoredEvent](ctx, c, route("buses", bus, "events"), q.values())
}

// Trace says what became of an event in the subscription, or in at most limit of them if none is named.
func (c *Client) Trace(ctx context.Context, bus string, p resource.Position, subscription string, limit int) (resource.Trace, error) {
	query := values("subscription", subscription, "limit", strconv.Itoa(limit))
	return call[resource.Trace](ctx, c, get(route("buses", bus, "events", p.String(), "trace"), query))
}

// A Stream is one connection that brings a log's events as they are accepted.
type Stream struct {
	url   string
	body  io.Closer
	lines *bufio.Scanner
}

// Stream opens a stream of the events that q selects. It ends with ctx.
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

// Next waits for an event. When the connection ends, the error is a *NoAnswer.
func (s *Stream) Next() (resource.StoredEvent, error) {
	var stored resource.StoredEvent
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
		default:
			kind, data = "", nil
		}
	}
	return stored, &NoAnswer{URL: s.url, Err: cmp.Or(s.lines.Err(), errStreamEnded)}
}

var errStreamEnded = errors.New("the bus ended the stream")

// Close ends the connection.
func (s *Stream) Close() error { return s.body.Close() }
