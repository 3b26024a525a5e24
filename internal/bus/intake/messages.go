package intake

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/natssource"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// groupBytes is the size of events at which a group takes no more messages.
const groupBytes = 1 << 20

// A converted is what a NATS message comes to.
type converted struct {
	source.Result
	sequence uint64
	via      store.Via
	// refusal, unless it is nil, says why the message can never be an event.
	refusal error
}

// storeMessages returns how many messages, from the first on, are stored or refused for good.
func (s *Source) storeMessages(ctx context.Context, batch []natssource.Message) (done int, err error) {
	for done < len(batch) && err == nil {
		var stored int
		stored, err = s.storeGroup(ctx, s.convertGroup(batch[done:]))
		done += stored
	}
	return done, err
}

// convertGroup takes as many of the first messages as are to share a write.
func (s *Source) convertGroup(messages []natssource.Message) (group []converted) {
	for size := 0; len(group) < len(messages) && size < groupBytes; {
		c := s.convert(messages[len(group)])
		group = append(group, c)
		for _, ev := range c.Events {
			size += len(ev.Record())
		}
	}
	return group
}

func (s *Source) convert(m natssource.Message) converted {
	c := converted{sequence: m.Sequence}
	if m.Unreadable != nil {
		c.refusal = m.Unreadable
		return c
	}
	c.via, c.refusal = viaOf(m.Header, s.intake.config.MaxHops)
	if c.refusal == nil {
		c.Result, c.refusal = s.ConvertMessage(source.Request{Header: m.Header, Body: string(m.Data), Subject: m.Subject, Time: m.Time, ID: m.ID})
	}
	if c.refusal == nil {
		c.refusal = s.assignTenant(c.Events)
	}
	if c.refusal != nil {
		c.Events = nil
	}
	return c
}

// viaOf reads the hops of a message, and its trace context if that is well formed.
func viaOf(header http.Header, maxHops int) (via store.Via, err error) {
	if text := header.Get(delivery.HopsHeader); text != "" {
		via.Hops, err = strconv.Atoi(text)
		if err != nil || via.Hops < 0 {
			return store.Via{}, fmt.Errorf("the header %s is %.20q, and must be a count; have its sender leave it out", delivery.HopsHeader, text)
		}
	}
	if via.Hops >= maxHops {
		return store.Via{}, fmt.Errorf("the message has reached the limit of %d hops, so a subscription probably feeds this source's stream "+
			"with the source's own events; change its subject or its filter", maxHops)
	}
	var w3c propagation.TraceContext
	trace := propagation.MapCarrier{}
	w3c.Inject(w3c.Extract(context.Background(), propagation.HeaderCarrier(header)), trace)
	via.TraceParent, via.TraceState = trace["traceparent"], trace["tracestate"]
	return via, nil
}

// storeGroup counts a message only once it is done, so that none is counted again when the store fails.
func (s *Source) storeGroup(ctx context.Context, group []converted) (done int, err error) {
	var items []store.Item
	for _, c := range group {
		items = append(items, eventlog.Items(c.Events, c.via)...)
	}
	receipts, err := s.intake.config.Publish(ctx, s.Bus(), items)
	switch bad, isBad := errors.AsType[*refusal.BadEvent](err); {
	case isBad:
		// One bad event keeps out all that are published with it, so the others go again without its message.
		culprit := holderOf(group, bad.Index)
		group[culprit] = converted{sequence: group[culprit].sequence, refusal: bad.Problem}
		return s.storeApart(ctx, group, culprit+1)
	case errors.Is(err, refusal.ErrOverloaded) && len(group) > 1:
		// A group may always be too much, as when its schemas take too long.
		return s.storeApart(ctx, group, len(group)/2)
	case err != nil:
		return 0, err
	}
	now := time.Now()
	for _, c := range group {
		if c.refusal != nil {
			s.refuseMessage(c.sequence, c.refusal)
			continue
		}
		s.counters.accept(receipts[:len(c.Events)], c.Fallback, now)
		receipts = receipts[len(c.Events):]
	}
	return len(group), nil
}

func (s *Source) storeApart(ctx context.Context, group []converted, at int) (done int, err error) {
	done, err = s.storeGroup(ctx, group[:at])
	if err != nil {
		return done, err
	}
	done, err = s.storeGroup(ctx, group[at:])
	return at + done, err
}

// holderOf returns the place in group of the message that has the event with this index among all of theirs.
func holderOf(group []converted, index int) (place int) {
	for ; index >= len(group[place].Events); place++ {
		index -= len(group[place].Events)
	}
	return place
}

func (s *Source) refuseMessage(sequence uint64, reason error) {
	cause := resource.RefusedInvalid
	if input, ok := errors.AsType[*event.InputError](reason); ok && input.TooLarge {
		cause = resource.RefusedTooLarge
	}
	s.Refused(resource.SourceRefusal{Cause: cause, Detail: reason.Error(), Delivery: strconv.FormatUint(sequence, 10)})
}
