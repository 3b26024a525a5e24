// Package transform reshapes an event for one subscription: it names values (define), edits attributes and data
// (pipeline), replaces the data (template) and runs a jq program, in that order.
//
// Outside jq, data is never decoded. A value is its JSON text, and an edit splices text (package splice).
package transform

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/transform/jq"
	"github.com/eventbus/eventbus/internal/transform/splice"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Transformer is compiled, and safe for concurrent use.
type Transformer struct {
	// define, template and program are nil if the transformer has no such part.
	define   *reader
	pipeline []step
	// reach has the paths in the data that the pipeline reads or writes.
	reach    splice.Tree
	template *template
	program  *jq.Program
	job      cpu.Job

	variables []string
	warnings  []Warning
}

// A StepError says which part of a transformer failed on an event, and why.
type StepError struct {
	Step   string // a pointer within the transformer: /define, /pipeline/2, /template or /jq
	Detail string

	// hitLimit is set if the part used up its work or its time.
	hitLimit bool
}

func (e *StepError) Error() string { return e.Step + ": " + e.Detail }

// Heavy reports whether t has a jq program, of which a subscription should run one at a time.
func (t *Transformer) Heavy() bool { return t != nil && t.program != nil }

// Apply returns the transformed event, and false if a jq program dropped it. The error is a *StepError, or that of
// ctx. A nil Transformer changes nothing. A run that is not quick takes turns, for the owner in ctx.
func (t *Transformer) Apply(ctx context.Context, e event.Event) (out event.Event, keep bool, err error) {
	if t == nil {
		return e, true, nil
	}
	stopped := t.job.Run(ctx, func(meter *cpu.Meter) (hitLimit bool) {
		out, keep, err = t.apply(ctx, e, meter)
		step, failed := errors.AsType[*StepError](err)
		return failed && step.hitLimit
	})
	if stopped != nil {
		return event.Event{}, false, stopped
	}
	return out, keep, err
}

// errStopped ends a run whose meter has stopped. Nobody sees it: the run is started again, or its context has ended.
var errStopped = errors.New("the run was stopped")

func (t *Transformer) apply(ctx context.Context, e event.Event, meter *cpu.Meter) (out event.Event, keep bool, err error) {
	if out, err = t.edit(ctx, e, meter); err != nil {
		return event.Event{}, false, err
	}
	if t.program != nil {
		if !meter.Allocate(2 * len(out.Record())) {
			return event.Event{}, false, errStopped
		}
		var output []byte
		output, err = t.program.Run(ctx, string(out.AppendJSON(nil)), meter)
		if output == nil {
			return event.Event{}, false, failure(ctx, "/jq", t.blameData(err, out))
		}
		if out, err = event.Parse(output); err != nil {
			return event.Event{}, false, failure(ctx, "/jq", invalidOutput(output, err))
		}
	}
	return out.WithAccepted(e.Accepted()), true, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// edit runs the parts before jq.
func (t *Transformer) edit(ctx context.Context, e event.Event, meter *cpu.Meter) (event.Event, error) {
	if len(t.pipeline) == 0 && t.template == nil {
		return e, nil
	}
	d := newDraft(ctx, e, meter)
	var err error
	if t.define != nil {
		if d.variables, err = t.define.read(d); err != nil {
			return e, failure(ctx, "/define", err)
		}
	}
	if len(t.pipeline) > 0 && d.data.Kind == event.JSONData {
		if err := d.descend(d.data.Bytes, t.reach.Depth()); err != nil {
			return e, failure(ctx, "/pipeline", err)
		}
		d.data.Bytes, d.folded = t.reach.Fold(d.data.Bytes)
	}
	var last string
	for i := range t.pipeline {
		s := &t.pipeline[i]
		if last, err = s.pointer, s.run(d); err != nil {
			return e, failure(ctx, last, err)
		}
	}
	if !d.folded.Empty() {
		// event.New copies the data, so nothing points into the buffer once edit returns.
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = d.folded.Unfold((*buffer)[:0], d.data.Bytes)
		d.data.Bytes = unsafe.String(unsafe.SliceData(*buffer), len(*buffer))
	}
	if t.template != nil {
		if last, err = "/template", t.template.apply(d); err != nil {
			return e, failure(ctx, last, err)
		}
	}
	e, err = event.New(d.attributes, d.data)
	return e, failure(ctx, last, invalidResult(err))
}

// maxDetail bounds a failure's text, in characters: it goes into a dead letter, and some of gojq's quote the event.
const maxDetail = 500

// failure blames a step for err, unless the caller gave up.
func failure(ctx context.Context, step string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return &StepError{Step: step, Detail: fmt.Sprintf("%.*s", maxDetail, err), hitLimit: errors.Is(err, errWork) || jq.HitLimit(err)}
}

// invalidOutput adds the remedy for a jq program that gives only the data, as .data does.
func invalidOutput(output []byte, err error) error {
	for name := range jsonscan.Members(string(output)) {
		if name == "specversion" || name == "data" {
			return invalidResult(err)
		}
	}
	return fmt.Errorf("the program must give the whole event; to replace the data, write .data = (…). As it is, %w", invalidResult(err))
}

// invalidResult words package event's refusal as one about a result. It does not wrap it: callers take an
// *event.InputError for a fault in their request.
func invalidResult(err error) error {
	if refusal, ok := errors.AsType[*event.InputError](err); ok {
		return errors.New("the result is not a valid event: " + refusal.Detail)
	}
	return err
}
