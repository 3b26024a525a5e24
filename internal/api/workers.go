package api

import (
	"bufio"
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/timetext"
)

const (
	wantReceipts = "a list of the receipts that came with the messages"
	wantDuration = `a duration with its unit, such as "500ms", "30s" or "5m"`

	// maxEchoedReceipt keeps the failed receipts from taking an answer with messages over its limit.
	maxEchoedReceipt = 64
)

func (s *Server) receive(c call) error {
	want, acks, err := readReceive(c)
	if err != nil {
		return err
	}
	if len(acks) == 0 && s.draining.Err() != nil {
		return errStopping
	}
	ctx, cancel := lingeringContext(c, longLinger)
	queue, err := c.engine.Queue(ctx, c.param("id"))
	var acked resource.Settlement
	if err == nil && len(acks) > 0 {
		acked, err = queue.Settle(ctx, pull.Settlement{Action: pull.Ack, Receipts: acks})
	}
	cancel()
	if err != nil {
		return err
	}
	failed := acked.Failed
	for i, f := range failed {
		failed[i].Receipt = strings.Clone(strings.ToValidUTF8(f.Receipt[:min(len(f.Receipt), maxEchoedReceipt)], ""))
	}
	return s.handOut(c, queue, want, func(w *bufio.Writer, h pull.Handout) { writeMessages(w, h, failed) })
}

// readReceive lets go of the body before it returns, since thousands of requests may wait.
func readReceive(c call) (want pull.Want, acks []string, err error) {
	body, err := c.readBody(maxDocumentSize)
	if err != nil {
		return want, nil, err
	}
	defer body.release()
	want.Max = 1
	var wait, lease *timetext.Duration
	err = readFields(body.bytes,
		field{"max", &want.Max, "a whole number"}, field{"wait", &wait, wantDuration}, field{"lease", &lease, wantDuration}, field{"ack", &acks, wantReceipts})
	if err != nil {
		return want, nil, err
	}
	faults := []error{checkDuration("wait", wait, 0, resource.MaxWait), checkDuration("lease", lease, resource.MinLease, resource.MaxLease)}
	if want.Max < 1 || want.Max > resource.MaxMessages {
		faults = append(faults, invalid("/max", "max is %d, and must be from 1 to %d", want.Max, resource.MaxMessages))
	}
	if acks != nil {
		faults = append(faults, checkReceipts("ack", acks))
	}
	none := new(timetext.Duration)
	want.Wait, want.Lease = time.Duration(*cmp.Or(wait, none)), time.Duration(*cmp.Or(lease, none))
	return want, acks, errors.Join(faults...)
}

// checkDuration passes one that was not given.
func checkDuration(name string, d *timetext.Duration, least, most time.Duration) error {
	if d == nil || time.Duration(*d) >= least && time.Duration(*d) <= most {
		return nil
	}
	return invalid("/"+name, "%s is %s, and must be from %s to %s", name, *d, timetext.Duration(least), timetext.Duration(most))
}

// writeMessages copies the events as they are. Package encoding/json would rewrite the white space in their data. The
// writer keeps its first error for Flush.
func writeMessages(w *bufio.Writer, h pull.Handout, failed []resource.FailedReceipt) {
	head := []byte(`{"messages":[`)
	for i, m := range h.Messages {
		if i > 0 {
			head = append(head, ',')
		}
		head = pull.AppendReceipt(append(head, `{"receipt":"`...), m.Receipt)
		head, _ = m.Position.AppendText(append(head, `","position":"`...))
		head = strconv.AppendInt(append(head, `","attempt":`...), int64(m.Attempt), 10)
		_, _ = w.Write(append(head, `,"event":`...))
		_, _ = w.Write(m.Event)
		head = append(head[:0], '}')
	}
	tail := append(head, ']')
	if len(h.Messages) > 0 {
		tail = jsonscan.AppendString(append(tail, `,"lease":`...), timetext.Duration(h.Lease).String())
	}
	_, _ = w.Write(tail)
	if len(failed) > 0 {
		_, _ = w.WriteString(`,"failed":`)
		_ = newEncoder(w).Encode(failed)
	}
	_, _ = w.WriteString("}\n")
}

// settleHandler returns the handler of the route for an action.
func settleHandler(action pull.Action) func(call, []byte) error {
	return func(c call, body []byte) error {
		queue, err := c.engine.Queue(c.ctx(), c.param("id"))
		if err != nil {
			return err
		}
		s, err := readSettlement(action, body)
		if err != nil {
			return err
		}
		result, err := queue.Settle(c.ctx(), s)
		return answer(c, http.StatusOK, result, err)
	}
}

func readSettlement(action pull.Action, body []byte) (pull.Settlement, error) {
	s := pull.Settlement{Action: action}
	var delay, lease *timetext.Duration
	fields, reason := []field{{"receipts", &s.Receipts, wantReceipts}}, field{"reason", &s.Reason, "text"}
	switch action {
	case pull.Release:
		fields = append(fields, field{"delay", &delay, wantDuration}, reason)
	case pull.Reject:
		fields = append(fields, reason)
	case pull.Extend:
		fields = append(fields, field{"lease", &lease, wantDuration})
	}
	if err := readFields(body, fields...); err != nil {
		return s, err
	}
	s.After = (*time.Duration)(cmp.Or(delay, lease))
	return s, errors.Join(checkReceipts("receipts", s.Receipts),
		checkDuration("delay", delay, 0, resource.MaxReleaseDelay), checkDuration("lease", lease, resource.MinLease, resource.MaxLease))
}
