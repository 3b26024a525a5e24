package api

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// tailHeartbeat keeps proxies from closing a quiet tail, and finds clients that have gone.
	tailHeartbeat = 15 * time.Second
	// tailWriteTimeout drops a client that has stopped reading its tail.
	tailWriteTimeout = 30 * time.Second
)

// events browses the log, or follows it.
func (s *Server) events(c call) error {
	c.w.Header().Set("Vary", "Accept")
	if c.r.Method == http.MethodGet && asksForStream(c.r.Header.Get("Accept")) {
		return s.tails.limit(s.tail)(c)
	}
	return s.scans.limit(listEvents)(c)
}

// asksForStream reports whether an Accept header names text/event-stream, other than to refuse it with q=0.
func asksForStream(accept string) bool {
	for choice := range strings.SplitSeq(accept, ",") {
		if name, parameters, _ := mime.ParseMediaType(choice); name == "text/event-stream" {
			quality, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || quality > 0
		}
	}
	return false
}

func eventQuery(c call, after string) (bus.EventQuery, error) {
	// A time's offset whose plus sign nobody escaped arrives with a space.
	point := func(name string) string { return strings.ReplaceAll(c.query.Get(name), " ", "+") }
	q := bus.EventQuery{From: point("from"), To: point("to"), Source: c.query.Get("source"), ID: c.query.Get("id"), Type: c.query.Get("type")}
	order, err := c.choice("order", "oldest", "newest")
	if err != nil {
		return q, err
	}
	q.Newest = order == "newest"
	if after != "" {
		if q.After, err = position(after); err != nil {
			return q, err
		}
	}
	q.Limit, err = c.limit()
	return q, err
}

func position(text string) (resource.Position, error) {
	p, err := resource.ParsePosition(text)
	if err != nil {
		return 0, badRequest("%v", err)
	}
	return p, nil
}

func listEvents(c call) error {
	q, err := eventQuery(c, c.query.Get("after"))
	if err != nil {
		return err
	}
	page, next, err := c.engine.Events(c.ctx(), c.param("bus"), q)
	if next == 0 {
		return answerPage(c, page, "", err)
	}
	return answerPage(c, page, next.String(), err)
}

func getEvent(c call) error {
	p, err := position(c.param("position"))
	if err != nil {
		return err
	}
	stored, err := c.engine.Event(c.ctx(), c.param("bus"), p)
	return answer(c, http.StatusOK, stored, err)
}

func traceEvent(c call) error {
	p, err := position(c.param("position"))
	if err != nil {
		return err
	}
	limit, err := c.limit()
	if err != nil {
		return err
	}
	trace, err := c.engine.Trace(c.ctx(), c.param("bus"), p, c.query.Get("subscription"), limit)
	trace.Subscriptions = orEmpty(trace.Subscriptions)
	for i, fate := range trace.Subscriptions {
		trace.Subscriptions[i].Attempts = orEmpty(fate.Attempts)
	}
	return answer(c, http.StatusOK, trace, err)
}

// tail sends events as server-sent events, until the client or the server leaves.
func (s *Server) tail(c call) error {
	q, err := eventQuery(c, cmp.Or(c.r.Header.Get("Last-Event-ID"), c.query.Get("after")))
	if err != nil {
		return err
	}
	if q.To != "" || q.Newest || q.Limit != 0 {
		return badRequest("a live tail has no end, and so takes no to, order or limit; leave them out, or do not ask for text/event-stream")
	}
	ctx, cancel := context.WithCancel(c.ctx())
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	tail, err := c.engine.Tail(ctx, c.param("bus"), q)
	if err != nil {
		return err
	}

	c.w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the stream back
	writeHeader(c.w, http.StatusOK, "text/event-stream")
	out := stream{w: c.w, control: http.NewResponseController(c.w)}
	for out.send(nil); ctx.Err() == nil; {
		wait, stop := context.WithTimeout(ctx, tailHeartbeat)
		events, err := tail.Next(wait)
		failed := err != nil && wait.Err() == nil
		stop()
		if failed {
			out.message("event: error", s.problemOf(c.r, err))
			break
		}
		out.send(events)
	}
	return nil
}

// A stream writes server-sent events. It moves the write deadline ahead of each
// write, so that only a stall ends it.
type stream struct {
	w       io.Writer
	control *http.ResponseController
}

// send writes the events, or a comment if there are none, and flushes.
func (s stream) send(events []resource.StoredEvent) {
	if len(events) == 0 {
		s.write(":\n\n")
	}
	for i := range events {
		s.message("id: "+events[i].Position.String(), &events[i])
	}
	abortIf(s.control.Flush())
}

func (s stream) message(field string, data any) {
	s.write(field + "\ndata: ")
	abortIf(newEncoder(s.w).Encode(data)) // on one line, so that no event can forge a field
	s.write("\n")
}

func (s stream) write(text string) {
	abortIf(s.control.SetWriteDeadline(time.Now().Add(tailWriteTimeout)))
	_, err := io.WriteString(s.w, text)
	abortIf(err)
}
