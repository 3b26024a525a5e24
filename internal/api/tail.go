package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// tailHeartbeat keeps proxies from closing a quiet tail, and finds clients that have gone.
	tailHeartbeat = 15 * time.Second
	// halfClosedHeartbeat is for a client that has stopped sending. If it has gone, the second write fails.
	halfClosedHeartbeat = 500 * time.Millisecond
	// tailWriteTimeout drops a client that has stopped reading its tail.
	tailWriteTimeout = 30 * time.Second
)

// tail sends events as server-sent events, until the client or the server leaves.
func (s *Server) tail(c call) error {
	q, err := eventQuery(c, cmp.Or(c.r.Header.Get("Last-Event-ID"), c.query.Get("after")))
	if err != nil {
		return err
	}
	if q.To != "" || q.Newest || q.Limit != 0 {
		return badRequest("a live tail has no end, and so takes no to, order or limit; leave them out, or do not ask for text/event-stream")
	}
	tail, err := c.engine.Tail(c.ctx(), c.param("bus"), q)
	if err != nil {
		return err
	}

	c.w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the stream back
	writeHeader(c.w, http.StatusOK, "text/event-stream")
	out := stream{w: c.w, control: http.NewResponseController(c.w)}
	// A browser that reconnects sends the last id that it saw, and without one would skip what came in between.
	out.write("id: " + tail.After().String() + "\n\n")
	for out.send(nil); s.draining.Err() == nil; {
		events, err := s.awaitEvents(c, tail)
		if err != nil {
			out.message("event: error", s.problemOf(c.r, err))
			break
		}
		out.send(events)
	}
	return nil
}

// awaitEvents returns a tail's next events, or none when it is time for a heartbeat or the server stops.
func (s *Server) awaitEvents(c call, tail *bus.Tail) ([]resource.StoredEvent, error) {
	client, heartbeat := c.r.Context(), tailHeartbeat
	if client.Err() != nil {
		client, heartbeat = context.WithoutCancel(client), halfClosedHeartbeat
	}
	valid, forget := c.caller.WhileValid(client)
	defer forget()
	wait, stop := context.WithTimeout(valid, heartbeat)
	defer stop()
	defer context.AfterFunc(s.draining, stop)()
	events, err := tail.Next(wait)
	if ended := c.caller.Check(time.Now()); ended != nil {
		return nil, ended
	}
	if wait.Err() != nil {
		return events, nil
	}
	return events, err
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
