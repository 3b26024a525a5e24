package lane_test

import (
	"encoding/binary"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
)

// A crew is the workers of a pull subscription. They are other processes, and so outlive a crash of the bus.
type crew struct {
	// staff is those that come back for more after each answer. Scripts have none, and ask by hand.
	staff []*worker
	queue []*worker
	// holdings lists every lease that was ever handed out.
	holdings []*holding
	// work may be nil. It decides what a worker does with an event.
	work func(*holding)
}

type worker struct {
	max   int
	lease int64
	// busy is set from a request until the worker is ready for the next.
	busy bool
}

// A holding is a lease as its worker knows it.
type holding struct {
	receipt lane.Receipt
	entry   backlog.Entry
	length  int64
	// done is set once the worker means to do no more with it.
	done bool
}

var actionNames = []string{
	lane.Ack: "ack", lane.Release: "release", lane.RejectEvent: "reject", lane.Extend: "extend",
	lane.Return: "return", lane.Expire: "expire", lane.Revoke: "revoke",
}

func (s *subscriber) ask(w *worker) {
	w.busy = s.policy.Pull && !s.world.moving && !s.lane().Removed()
	if w.busy {
		s.queue = append(s.queue, w)
		s.lane().WorkerAsked(w.max, s.world.now)
		s.pump()
	}
}

// callStaff sends in those who are not at work.
func (s *subscriber) callStaff() {
	for _, w := range s.staff {
		if !w.busy {
			s.ask(w)
		}
	}
}

func (s *subscriber) dismissWorkers() {
	for _, w := range s.queue {
		w.busy = false
	}
	s.queue = nil
}

// reconnectWorkers follows a restart. The workers still have their receipts, and go on with them.
func (s *subscriber) reconnectWorkers() {
	s.queue = nil
	for _, w := range s.staff {
		w.busy = false
	}
	s.callStaff()
	for _, h := range s.holdings {
		if !h.done && s.work != nil {
			s.work(h)
		}
	}
}

func (s *subscriber) Demand() int {
	if len(s.queue) == 0 {
		return 0
	}
	return s.queue[0].max
}

func (s *subscriber) startFetch(offer lane.Offer) {
	w := s.world
	a := &attempt{of: s, taken: offer.Take(), era: s.promises.era, worker: s.queue[0]}
	w.attempts = append(w.attempts, a)
	s.promises.offered(a.taken.Parts)
	s.queue = s.queue[1:]
	w.later(a.send)
}

func (a *attempt) handOut() {
	s, w, parts := a.of, a.of.world, a.taken.Parts
	wanted := s.lane().Wants(a.taken, w.now)
	var receipts []lane.Receipt
	var taken []*holding
	for i, part := range parts {
		switch {
		case part.Result != lane.Sent:
		case !wanted:
			parts[i].Result = lane.Untried
		default:
			h := &holding{entry: part.Entry, length: a.worker.lease}
			binary.BigEndian.PutUint64(h.receipt[:], uint64(len(s.holdings)+1))
			s.holdings, taken, receipts = append(s.holdings, h), append(taken, h), append(receipts, h.receipt)
			s.note("leases %s", entryText(part.Entry))
		}
	}
	s.promises.handedOut(a, taken)
	s.lane().HandOut(a.taken, receipts, a.worker.lease, w.now)
	s.pump()
	for i := 0; i < len(taken) && s.work != nil; i++ {
		s.work(taken[i])
	}
	if len(taken) == 0 || slices.Contains(s.staff, a.worker) {
		w.after(int64(min(len(taken), 1))*w.chance(50), func() { s.ask(a.worker) })
	}
}

// settle reports false if the shard is moving, so that the worker has to try again.
func (s *subscriber) settle(h *holding, settlement lane.Settlement) bool {
	w := s.world
	if w.moving || s.lane().Removed() {
		return false
	}
	running := s.lane().SettleLeases([]lane.Receipt{h.receipt}, settlement, w.now)[0]
	if running {
		s.note("takes the %s of %d", actionNames[settlement.Action], h.entry.Pos.Seq())
	} else {
		s.note("refuses a stale %s of %d", actionNames[settlement.Action], h.entry.Pos.Seq())
	}
	s.promises.leaseSettled(h, settlement, running)
	s.pump()
	return true
}

func (s *subscriber) LeaseEnded(end lane.LeaseEnd) {
	if end.Action == lane.Expire || end.Action == lane.Revoke {
		s.note("takes %d back: %s", end.Entry.Pos.Seq(), end.Detail)
		s.promises.leaseTaken(end)
	}
}

// hire gives a subscriber workers, whose conduct follows the mood of its sink. They ask only while it is for workers.
func (m *simulation) hire(s *subscriber) {
	for range 1 + m.random.IntN(4) {
		s.staff = append(s.staff, &worker{max: oneOf(m, 1, 1, 3, 50), lease: oneOf(m, int64(300), 2000, 30_000)})
	}
	s.work = func(h *holding) { m.work(s, h) }
}

func (m *simulation) work(s *subscriber, h *holding) {
	answer, _ := s.sink([]lane.Part{{Entry: h.entry, Result: lane.Sent}})
	settlement, took := lane.Settlement{Action: lane.Ack, After: lane.ByPolicy}, answer.Took
	switch {
	case answer.Code == 0:
		s.note("has a worker that crashes with %d", h.entry.Pos.Seq())
		h.done = true
		return
	case answer.Verdict == lane.Retry:
		settlement.Action, settlement.After = oneOf(m, lane.Release, lane.Release, lane.Return), oneOf(m, int64(lane.ByPolicy), 0, 700)
	case answer.Verdict == lane.Reject:
		settlement.Action = lane.RejectEvent
	case answer.Verdict == lane.Throttle:
		s.note("has a worker that stalls with %d", h.entry.Pos.Seq())
		took = h.length + answer.Hold
	case answer.Verdict == lane.Gone || m.oneIn(20):
		settlement.Action, settlement.After, took = lane.Extend, h.length, h.length/2
	}
	m.after(took, func() {
		if !s.settle(h, settlement) {
			return
		}
		if settlement.Action == lane.Extend {
			m.work(s, h)
			return
		}
		h.done = true
		if m.oneIn(10) {
			// The worker has missed the answer, or has changed its mind. By then another may hold the event.
			settlement.Action = oneOf(m, settlement.Action, lane.Ack, lane.RejectEvent)
			m.after(oneOf(m, int64(0), 1000, 30_000), func() { s.settle(h, settlement) })
		}
	})
}
