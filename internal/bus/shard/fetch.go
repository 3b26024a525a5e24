package shard

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/millis"
)

// startFetchLocked is StartAttempt for a pull subscription. The worker's own goroutine carries the attempt out.
func (h *laneHost) startFetchLocked(offer lane.Offer) {
	s := h.shard
	a := &attempt{host: h, plan: h.plan, taken: offer.Take()}
	a.context.ctx, a.context.cancel = context.WithCancel(s.sending)
	s.inFlight[a] = struct{}{}
	s.helpers.Add(1)
	h.wakeWorkerLocked(a, nil)
}

// fetch loads an attempt's events, and leases them to a worker for as long as ctx, the worker's, has not ended.
func (a *attempt) fetch(ctx context.Context, want Want) (Handout, error) {
	s := a.host.shard
	defer s.helpers.Done()
	defer a.context.cancel()
	defer context.AfterFunc(ctx, a.context.cancel)()
	fetched, err := s.config.Dispatcher.Fetch(a.context.ctx, dispatch.Task{Plan: a.plan, Parts: a.taken.Parts, Caller: a})
	length := cmp.Or(want.Lease, millis.Duration(a.plan.Policy().Lease))
	receipts, wanted := newReceipts(fetched.Len()), false
	free := fetched.Release
	a.host.input(func(now int64) {
		cutShort := ctx.Err() != nil || a.context.ctx.Err() != nil
		mayLease := a.MaySend() && !s.workersDismissed
		wanted = !cutShort && mayLease && a.host.lane().Wants(a.taken, now)
		a.handOutLocked(receipts, wanted, length, now)
		if wanted && want.Forwarded && len(receipts) > 0 {
			release := s.holdHandoverLocked()
			free = func() {
				fetched.Release()
				release()
			}
		}
	})
	if !wanted || len(receipts) == 0 {
		fetched.Release()
		return Handout{}, err
	}
	messages, last := make([]Message, 0, len(receipts)), uint64(0)
	for _, part := range a.taken.Parts {
		if i := len(messages); part.Result == lane.Sent {
			messages = append(messages, Message{receipts[i], part.Entry.Known(), int(part.Entry.Attempts) + 1, fetched.Event(i)})
			last = part.Entry.Pos.Seq()
		}
	}
	if read := s.config.Log.NextRead(s.sending, last); read != nil {
		s.helpers.Go(read)
	}
	return Handout{Messages: messages, Lease: length, Free: free}, nil
}

func newReceipts(count int) []lane.Receipt {
	const size = len(lane.Receipt{})
	receipts, random := make([]lane.Receipt, count), make([]byte, count*size)
	rand.Read(random)
	for i := range receipts {
		receipts[i] = lane.Receipt(random[i*size:])
	}
	return receipts
}

func (a *attempt) handOutLocked(receipts []lane.Receipt, wanted bool, length time.Duration, now int64) {
	h, s, parts := a.host, a.host.shard, a.taken.Parts
	delete(s.inFlight, a)
	for i := range parts {
		if !wanted && parts[i].Result == lane.Sent {
			parts[i].Result = lane.Untried
		}
	}
	loss := h.lane().HandOut(a.taken, receipts, length.Milliseconds(), now)
	s.wakeHandoverLocked()
	if h.lane().Removed() {
		return
	}
	for _, part := range parts {
		// The others are reported when their leases end.
		if part.Result != lane.Sent {
			a.reportLocked(part, dispatch.Response{}, now)
		}
	}
	h.reportLossLocked(loss, whyNotInLog)
}
