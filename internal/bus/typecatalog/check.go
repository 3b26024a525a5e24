package typecatalog

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventtype"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// A request holds its body while it is checked, and all buses share the memory for bodies. So one bus's checks may hold
// a third of checkingMemory and those of all buses half, and none lasts longer than checkPatience.
const (
	checkingMemory = 48 << 20
	checkPatience  = 10 * time.Second
)

// violations counts the events of one type that did not fit its schema.
type violations struct {
	accepted, rejected atomic.Uint64
	last               atomic.Pointer[resource.Violation]
}

func (v *violations) count(violation *resource.Violation) {
	if violation.Rejected {
		v.rejected.Add(1)
	} else {
		v.accepted.Add(1)
	}
	v.last.Store(violation)
}

// validates takes nil for a type that is not declared.
func (d *declaration) validates() bool {
	return d != nil && d.Settings.Validation != resource.ValidationOff
}

// Check holds events to the schemas of their types. The error about one that is rejected is a *refusal.BadEvent.
func (b *Bus) Check(ctx context.Context, items []store.Item) error {
	declared, size := b.declarations(), 0
	for _, item := range items {
		if declared[item.Event.Type()].validates() {
			size += len(item.Event.Record())
		}
	}
	if size == 0 {
		return nil
	}
	room, ok := b.types.checking.TryTake(fair.Request{Owner: b.owner(ctx), Amount: int64(size)})
	if !ok {
		return refusal.New(refusal.ErrOverloaded, "too many events wait to be checked against their schemas: slow down, and try again")
	}
	defer room.Release()
	ctx, cancel := context.WithTimeoutCause(fair.WithOwner(ctx, b.owner(ctx)), checkPatience, errTooSlow)
	defer cancel()
	return b.checkAll(ctx, declared, items)
}

var errTooSlow = refusal.New(refusal.ErrOverloaded,
	"checking the events against their schemas took longer than the limit of %v: send fewer at once, or simplify the schemas", checkPatience)

func (b *Bus) countViolation(d *declaration, v *resource.Violation) {
	d.violations.count(v)
	b.types.config.Violated(b.uid, d.Type, v)
}

func (b *Bus) checkAll(ctx context.Context, declared map[string]*declaration, items []store.Item) error {
	type finding struct {
		declaration *declaration
		violation   *resource.Violation
	}
	// These count only if no other event has the whole batch refused.
	var tolerated []finding
	for i, item := range items {
		d := declared[item.Event.Type()]
		if !d.validates() {
			continue
		}
		switch v, err := d.check(ctx, item.Event); {
		case err != nil:
			return err
		case v == nil:
		case !v.Rejected:
			tolerated = append(tolerated, finding{d, v})
		default:
			b.countViolation(d, v)
			problem := &event.InputError{Pointer: v.Pointer, Detail: fmt.Sprintf("by the schema of the type %q, this %s", d.Type, v.Detail)}
			return &refusal.BadEvent{Index: i, Count: len(items), Problem: problem}
		}
	}
	for _, f := range tolerated {
		b.countViolation(f.declaration, f.violation)
	}
	return nil
}

// check returns nil for an event that fits.
func (d *declaration) check(ctx context.Context, e event.Event) (*resource.Violation, error) {
	schema := d.schema()
	if schema == nil {
		return nil, nil
	}
	var found *eventtype.Violation
	// No run is reported as a runaway, since one producer's bad event would then slow the good ones of all others.
	ended := d.job.Run(ctx, func(meter *cpu.Meter) bool {
		found = schema.Validate(e.Data(), meter)
		return false
	})
	if ended != nil || ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if found == nil {
		return nil, nil
	}
	// The copies let go of the event.
	keep := func(text string) string { return strings.Clone(resource.Clip(text)) }
	return &resource.Violation{
		Time: time.Now().UTC(), Source: keep(e.Source()), ID: keep(e.ID()), Pointer: keep("/data" + found.Pointer), Detail: keep(found.Reason),
		Rejected: d.Settings.Validation == resource.ValidationReject,
	}, nil
}
