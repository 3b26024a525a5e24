package dispatch

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxBatchBytes closes a batch early. With one more event it is still within what another eventbus accepts.
const maxBatchBytes = 4 << 20

// A Task is an attempt with what is needed to carry it out.
type Task struct {
	Plan  *Plan
	Parts []lane.Part
	// Speed is how the sink has answered so far.
	Speed  lane.Speed
	Caller Caller
}

// A Caller gives a Task its events, and says whether it may go on.
type Caller interface {
	// Item reads an event of the log.
	Item(context.Context, resource.Position) (store.Item, error)
	// StillWanted is asked after a wait for memory or the transformer. If it reports false, the rest stays untried.
	StillWanted() bool
	// MaySend is asked just before the request, since loading and transforming take time.
	MaySend() bool
}

// Run makes at most one request, and sets the Result of each part. The response is about those that are Sent. If ctx
// cuts the request short they are Untried instead, and the response's Error says so.
func (d *Dispatcher) Run(ctx context.Context, task Task) (response Response) {
	memory := reservation{pool: d.Memory, owner: task.Plan.Owner, use: task.Plan.use(task.Speed)}
	defer memory.release()
	message, covered := d.prepare(ctx, task, &memory)
	for !covered {
		for i := range task.Parts {
			task.Parts[i].Result, task.Parts[i].Detail = lane.Untried, ""
		}
		if memory.await(ctx) != nil || !task.Caller.StillWanted() {
			return response
		}
		message, covered = d.prepare(ctx, task, &memory)
	}
	if len(message.Events) == 0 {
		return response
	}
	if task.Caller.MaySend() && ctx.Err() == nil {
		endSpan := d.startSpan(ctx, task.Plan.sub.ID, &message.Message)
		response = task.Plan.sink.Send(ctx, message)
		endSpan(response)
		if response.Error == "" || ctx.Err() == nil {
			d.config.Answered(response.Duration)
			return response
		}
	}
	for i := range task.Parts {
		if task.Parts[i].Result == lane.Sent {
			task.Parts[i].Result = lane.Untried
		}
	}
	return response
}

// prepare loads and transforms the events. Where it stops early the rest stay untried, which keeps their order. If the
// reservation of memory cannot be made to cover them, it reports false and holds on to none.
func (d *Dispatcher) prepare(ctx context.Context, task Task, memory *reservation) (m Request, covered bool) {
	var members []byte
	size := 0
	for i := 0; i < len(task.Parts) && size < maxBatchBytes; i++ {
		part := &task.Parts[i]
		item, out, covered := d.load(ctx, task, part, memory, size)
		if !covered {
			return Request{}, false
		}
		if part.Result == lane.Untried || part.Result == lane.Unreadable {
			break
		}
		if sink, ok := task.Plan.sink.(addresser); ok && part.Result == lane.Sent {
			if err := sink.Address(&m, item.Event); err != nil {
				part.Result, part.Detail = lane.TransformFailed, err.Error()
			}
		}
		if part.Result != lane.Sent {
			continue
		}
		size += len(out.Record())
		if !memory.cover(size) {
			return Request{}, false
		}
		addOrigin(&m.Message, item)
		if task.Plan.replies {
			m.addTenant(tenant.Of(item.Event))
		}
		m.Events, m.Attempt = append(m.Events, out), int(part.Entry.Attempts)+1
		members = codec.Uints(members, uint64(part.Entry.Pos), uint64(part.Entry.Replay))
		if item.Dated {
			members = codec.Uints(members, uint64(item.Event.Accepted().UnixNano()))
		}
	}
	m.ID = messageID(task.Plan.sub.UID, members)
	return m, true
}

// load reads and transforms one event, and sets its part's Result. It reports false, and does neither, if memory does
// not cover the event besides so many bytes.
func (d *Dispatcher) load(ctx context.Context, task Task, part *lane.Part, memory *reservation, besides int) (item store.Item, out event.Event, covered bool) {
	item, err := task.Caller.Item(ctx, part.Entry.Pos)
	switch {
	case ctx.Err() != nil:
	case eventlog.IsMissing(err):
		part.Result = lane.Missing
	case err != nil:
		part.Result, part.Detail = lane.Unreadable, err.Error()
	case !memory.cover(besides + len(item.Event.Record())):
		return store.Item{}, out, false
	case task.Plan.Pull && task.Plan.transforming == nil:
		// It is about to be copied into the answer, and so does not keep its pack in memory.
		out, part.Result = item.Event, lane.Sent
	default:
		item.Event = eventlog.Detach(item.Event)
		out, part.Result, part.Detail = d.transform(ctx, task, item.Event)
	}
	return item, out, true
}

// transform turns a panic into a failure of this one event. The event stays in the backlog until it has ended, so a
// panic that ended the process would do so again after every restart.
func (d *Dispatcher) transform(ctx context.Context, task Task, ev event.Event) (out event.Event, result lane.Result, detail string) {
	plan := task.Plan
	if plan.transforming == nil {
		return ev, lane.Sent, ""
	}
	defer func() {
		if cause := recover(); cause != nil {
			result, detail = lane.TransformFailed, fmt.Sprint("the transformer failed by a fault in eventbus: ", cause)
			d.config.Logger.ErrorLimited("a transformer panicked, so its event becomes a dead letter",
				"subscription", plan.sub.ID, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()
	waited := false
	select {
	case plan.transforming <- struct{}{}:
	default:
		select {
		case plan.transforming <- struct{}{}:
			waited = true
		case <-ctx.Done():
			return out, lane.Untried, ""
		}
	}
	defer func() { <-plan.transforming }()
	if waited && !task.Caller.StillWanted() {
		return out, lane.Untried, ""
	}
	out, keep, err := plan.shaper.Transform(fair.WithOwner(ctx, plan.Owner), ev)
	failure, failed := errors.AsType[*subscription.TransformError](err)
	switch {
	case failed:
		return out, lane.TransformFailed, "the transformer failed at " + failure.Step + ": " + failure.Detail
	case err != nil:
		// Transform has no other error than that of ctx.
		return out, lane.Untried, ""
	case keep:
		return out, lane.Sent, ""
	}
	return out, lane.Dropped, ""
}
