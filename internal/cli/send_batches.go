package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// batchBytes is where a batch is closed. It is far below the bus's limit, to suit the proxies in front
	// of one and to keep the progress moving. A larger event goes alone.
	batchBytes = 960 << 10
	// linger is how long an event from a slow pipe waits for others to join its batch.
	linger = 20 * time.Millisecond
)

// A sender sends one request at a time, which keeps the order and makes the count exact.
type sender struct {
	*sendOptions
	*progress
	client *client.Client
	total  int64 // 0 if unknown
	result sendResult
}

// An outgoing is an event that is ready to send, or the error that ended the input.
type outgoing struct {
	json   []byte
	origin input.Value
	err    error
}

func (s *sender) sendAll(ctx context.Context) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	queue := make(chan outgoing, 64)
	go s.read(reading, queue)

	var batch []outgoing
	var bytes int
	var due <-chan time.Time
	flush := func() error {
		err := s.sendBatch(ctx, batch)
		batch, bytes, due = nil, 0, nil
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
			if err := flush(); err != nil {
				return err
			}
		case next, more := <-queue:
			if !more || next.err != nil {
				return cmp.Or(flush(), next.err, ctx.Err())
			}
			if len(batch) == event.MaxBatchEvents || bytes+len(next.json) > batchBytes {
				if err := flush(); err != nil {
					return err
				}
			}
			if batch == nil && s.once {
				due = time.After(linger)
			}
			batch, bytes = append(batch, next), bytes+len(next.json)+len(",")
		}
	}
}

// read fills the queue while a request is under way.
func (s *sender) read(ctx context.Context, queue chan<- outgoing) {
	defer close(queue)
	skip := s.skip
	for e, err := range s.events(ctx, &s.eventSource) {
		next := outgoing{origin: e.origin, err: err}
		if err == nil && skip > 0 {
			skip--
			continue
		} else if err == nil {
			next.json = e.AppendJSON(nil)
		}
		select {
		case queue <- next:
		case <-ctx.Done():
			return
		}
	}
}

// sendBatch gets every event of the batch accepted, up to the first that the bus refuses.
func (s *sender) sendBatch(ctx context.Context, batch []outgoing) error {
	if len(batch) == 0 {
		return nil
	}
	err := s.publish(ctx, batch)
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok || problem.Status != http.StatusBadRequest && problem.Status != http.StatusRequestEntityTooLarge {
		return err
	}
	// One bad event refuses a whole batch, so those before it are sent again without it.
	if index, fault, found := faultyEvent(problem, len(batch)); found {
		if err := s.sendBatch(ctx, batch[:index]); err != nil {
			return err
		}
		return batch[index].origin.At(fault.Pointer, 0, fault.Detail)
	}
	switch {
	case problem.Foreign && problem.Status == http.StatusBadRequest:
		return err
	case len(batch) == 1:
		return batch[0].origin.At("", 0, problem.Detail)
	}
	// No event is named, as when a proxy has a lower limit on size.
	if err := s.sendBatch(ctx, batch[:len(batch)/2]); err != nil {
		return err
	}
	return s.sendBatch(ctx, batch[len(batch)/2:])
}

// faultyEvent returns the index of the event that a refusal points at, and the fault within that event.
func faultyEvent(problem *client.Problem, events int) (int, resource.Fault, bool) {
	if len(problem.Faults) == 0 {
		return 0, resource.Fault{}, false
	}
	fault := problem.Faults[0]
	step, _, _ := strings.Cut(strings.TrimPrefix(fault.Pointer, "/"), "/")
	index, err := strconv.Atoi(step)
	if err != nil || index < 0 || index >= events {
		return 0, fault, events == 1
	}
	fault.Pointer = strings.TrimPrefix(fault.Pointer, "/"+step)
	return index, fault, true
}

// publish makes one request, and makes it again while the bus is busy or restarting.
func (s *sender) publish(ctx context.Context, batch []outgoing) error {
	body := []byte{'['}
	for _, e := range batch {
		body = append(append(body, e.json...), ',')
	}
	body[len(body)-1] = ']'

	deadline := time.Now().Add(time.Duration(s.retryFor))
	for failures := 1; ctx.Err() == nil; failures++ {
		// The first signal lets the request end, so that the count stays exact.
		accepted, err := s.client.PublishJSON(s.abort, s.bus, body)
		if err == nil {
			return s.record(accepted, len(batch))
		}
		wait, retryable := client.Retryable(err)
		lost, _ := errors.AsType[*client.NoAnswerError](err)
		switch {
		case lost != nil && lost.Unsent:
			// A bus that never answered is more likely the wrong address than restarting.
			retryable = s.result.Accepted > 0 || failures > 1
		case retryable && !client.HasStatus(err, http.StatusTooManyRequests), s.abort.Err() != nil:
			s.result.Unconfirmed = len(batch)
		}
		if !retryable {
			return err
		}
		wait = cmp.Or(wait, backoff(failures))
		if time.Now().Add(wait).After(deadline) {
			return withHint(err, "the next try would be in %s; allow more time with --retry-for", wait)
		}
		s.clear()
		s.note("%v; trying again in %s", err, wait)
		_ = sleep(ctx, wait) // the loop looks at ctx
	}
	return ctx.Err()
}

func (s *sender) record(accepted resource.Accepted, sent int) error {
	r := &s.result
	if len(accepted.Events) != sent {
		r.Unconfirmed = sent
		return fmt.Errorf("%s confirmed %d of %s, which a bus never does; check the URL", s.client.URL(), len(accepted.Events), counted(sent, "event"))
	}
	r.Accepted, r.Resent, r.Unconfirmed = r.Accepted+sent, r.Resent+r.Unconfirmed, 0
	for _, receipt := range accepted.Events {
		r.First, r.Last = cmp.Or(r.First, receipt.Position), receipt.Position
		if receipt.Duplicate {
			r.Duplicates++
		}
		if len(r.Events) < maxReceipts {
			r.Events = append(r.Events, receipt)
		}
	}
	text := "sent " + counted(r.Accepted, "event")
	if s.total > 0 {
		text = "sent " + number(r.Accepted) + " of " + counted(s.total, "event")
	}
	s.show(int64(r.Accepted), s.total, text)
	return nil
}
