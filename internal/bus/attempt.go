package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxBatchBytes closes a batch early. With one more event it is still within what another eventbus accepts.
const maxBatchBytes = 4 << 20

// An attempt is one request. Its goroutine works on copies, and touches the lane only in finish.
type attempt struct {
	lane    *lane
	sub     *sub
	plan    *plan
	parcels []parcel
	socket  pool
	wave    *wave // that it counts in, if any
	leash   leash
	began   int64 // on the lane's clock

	probing bool
	quick   bool // the sink is expected to answer soon
	early   bool // a probe before the event's own retry is due, which is not counted against it
	phase   phase
	evicted bool // cancelled, since the log must give up its event; under the shard's lock

	result  delivery.Result
	stalled bool // the store failed
}

// A parcel is one job's part in an attempt.
type parcel struct {
	job    *job
	entry  backlog.Entry
	fate   fate
	detail string
}

type fate uint8

const (
	untried fate = iota
	sent
	dropped
	untransformable
	missing
)

// start reports false if there is no socket for the request.
func (l *lane) start(jobs []*job, now int64) bool {
	socket, ok := l.acquireSocket()
	if !ok {
		return false
	}
	if l.pace != nil {
		l.pace.Allow() // gate saw the token
	}
	s := l.shard
	a := &attempt{
		lane: l, plan: l.plan, parcels: make([]parcel, len(jobs)), socket: socket, began: l.clock(now), sub: l.sub,
		probing: l.health.down, quick: l.health.pool == poolQuick, early: jobs[0].Due > now, phase: s.phase,
	}
	for i, j := range jobs {
		j.attempt, a.parcels[i] = a, parcel{job: j, entry: j.Entry}
	}
	l.inflight++
	s.inflight++
	a.leash = s.takeLeash()
	s.helpers.Add(1)
	s.engine.couriers.dispatch(a)
	return true
}

func (a *attempt) carry() {
	defer a.lane.shard.helpers.Done()
	a.run(a.leash.ctx)
	a.finish()
}

func (a *attempt) run(ctx context.Context) {
	s := a.lane.shard
	message := a.prepare(ctx)
	if len(message.Events) == 0 {
		return
	}
	// Loading and transforming take time, in which the lease may have run out.
	if s.owner.valid() && ctx.Err() == nil {
		finishSpan := s.engine.startSpan(ctx, a.sub.id, &message)
		a.result = a.plan.send(ctx, a.lane, message)
		finishSpan(a.result)
		if a.result.Err == nil || ctx.Err() == nil {
			return
		}
	}
	for i := range a.parcels {
		if a.parcels[i].fate == sent {
			a.parcels[i].fate = untried
		}
	}
}

// prepare loads and transforms the events. Where it stops early the rest stay untried, which keeps their order.
func (a *attempt) prepare(ctx context.Context) (m delivery.Message) {
	var members []byte
	size := 0
	for i := 0; i < len(a.parcels) && size < maxBatchBytes; i++ {
		p := &a.parcels[i]
		item, err := a.lane.shard.log.item(ctx, p.entry.Pos)
		if unrecoverable(err) {
			p.fate = missing
			continue
		}
		var out event.Event
		if err == nil {
			out, err = a.transform(ctx, p, item.Event)
		}
		if err != nil {
			a.stalled = ctx.Err() == nil
			break
		}
		if p.fate != sent {
			continue
		}
		if !a.quick {
			out = detach(out)
		}
		describe(&m, item)
		m.Events, m.Attempt, size = append(m.Events, out), int(p.entry.Attempts)+1, size+len(out.Record())
		members = codec.Uints(members, uint64(p.entry.Pos), uint64(p.entry.Replay))
	}
	m.ID = webhookID(a.lane.uid, members)
	return m
}

func (a *attempt) transform(ctx context.Context, p *parcel, ev event.Event) (event.Event, error) {
	if a.plan.HeavyTransform() {
		a.plan.jq.Lock()
		defer a.plan.jq.Unlock()
		if !a.stillWanted() {
			return ev, errors.New("the lane stopped while the event waited for its turn")
		}
	}
	out, keep, err := a.plan.Transform(ctx, ev)
	failure, failed := errors.AsType[*subscription.TransformError](err)
	switch {
	case failed:
		p.fate, p.detail = untransformable, "the transformer failed at "+failure.Step+": "+failure.Detail
	case err != nil:
		return out, err
	case keep:
		p.fate = sent
	default:
		p.fate = dropped
	}
	return out, nil
}

func (a *attempt) stillWanted() bool {
	l := a.lane
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	return !l.removed && !l.paused() && l.shard.phase == a.phase
}

// describe gives a message the highest hop count of its events, and the trace context of the first.
func describe(m *delivery.Message, item store.Item) {
	var via store.Via
	if item.Via != nil {
		via = *item.Via
	}
	if m.Hops = max(m.Hops, via.Hops+1); len(m.Events) > 0 {
		return
	}
	if m.TraceParent, m.TraceState = via.TraceParent, via.TraceState; m.TraceParent == "" {
		if parent, ok := item.Event.Attribute("traceparent"); ok {
			state, _ := item.Event.Attribute("tracestate")
			m.TraceParent, m.TraceState = parent.Value, state.Value
		}
	}
}

// webhookID follows from the subscription, the events' positions and their replay. A redrive has a new position.
func webhookID(lane store.ID, members []byte) string {
	sum := sha256.Sum256(codec.Fixed(members, uint64(lane)))
	return "msg_" + hex.EncodeToString(sum[:14])
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
