package api

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/resource"
)

// This file has what the bus's own routes for workers share with those in Event Grid's form.

// handoutTimeout is how long a worker may take to read its answer, which holds memory meanwhile.
const handoutTimeout = time.Minute

// handoutWriters spare an answer of many small events a write to the socket for every few.
var handoutWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// handOut waits for events, and answers with what write makes of them. Events that do not reach the worker go back.
func (s *Server) handOut(c call, queue bus.Queue, want pull.Want, write func(*bufio.Writer, pull.Handout)) error {
	control := c.liftDeadlines()

	// Unlike other requests this one ends as soon as its client stops sending, so that one which has gone takes no events.
	ctx, cancel := c.caller.WhileValid(c.r.Context())
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	handout, err := queue.Receive(ctx, want)
	defer handout.Release()
	_ = control.SetWriteDeadline(time.Now().Add(handoutTimeout))
	if err != nil {
		return err
	}
	ended := c.caller.Check(time.Now())
	if len(handout.Messages) > 0 && (c.r.Context().Err() != nil || ended != nil) {
		queue.Return(handout.Messages)
		handout.Messages = nil
	}
	if ended != nil {
		return ended
	}

	// A client that is told the length reads a large answer into one buffer, and not into ever larger ones.
	var length byteCounter
	_ = writeThrough(&length, handout, write) // A counter does not fail.
	c.w.Header().Set("Content-Length", strconv.Itoa(int(length)))
	writeHeader(c.w, http.StatusOK, "application/json")
	err = writeThrough(c.w, handout, write)
	if err == nil && len(handout.Messages) > 0 {
		err = control.Flush()
	}
	if err != nil && len(handout.Messages) > 0 {
		queue.Return(handout.Messages)
	}
	abortIf(err)
	return nil
}

func writeThrough(to io.Writer, handout pull.Handout, write func(*bufio.Writer, pull.Handout)) error {
	w := handoutWriters.Get().(*bufio.Writer)
	defer handoutWriters.Put(w)
	w.Reset(to)
	defer w.Reset(nil)
	write(w, handout)
	return w.Flush()
}

type byteCounter int

func (n *byteCounter) Write(p []byte) (int, error) {
	*n += byteCounter(len(p))
	return len(p), nil
}

// checkReceipts refuses a list that is missing or too long. What is wrong with one receipt is said in the answer.
func checkReceipts(name string, receipts []string) error {
	switch {
	case receipts == nil:
		return invalid("/"+name, "%s is required: a list of those that came with the events", name)
	case len(receipts) > resource.MaxMessages:
		return invalid("/"+name, "%s lists %d, and the limit is %d; split the request", name, len(receipts), resource.MaxMessages)
	}
	return nil
}
