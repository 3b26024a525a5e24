package celfilter

import (
	"fmt"
	"sync"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// CEL can ask for work and memory that are exponential in its length, so each term has these limits for one event.
const (
	// maxWork is in the units of a cpu.Meter, which makes it about a second.
	maxWork = 1 << 30
	// maxMemory, in bytes, is enough for every value of the largest event.
	maxMemory = 64 << 20
)

// startWork is for setting up a run and reading its result.
const startWork = 100

// A program is a term that cel-go has planned.
type program struct {
	root interpreter.InterpretableV2
	// binds says that the term has a variable whose value cel-go computes at its first use, and keeps from then on.
	binds bool
}

// A run is one evaluation of a program. What it counts depends on the term and the event alone, so a term reaches a
// limit in every run or in none.
type run struct {
	event event.Event
	// subject is the value at the term's path, if it reads only one.
	subject expr.Value
	meter   cpu.Meter
	work    int

	// The memory of a run is what it has read of the event, which stays, and what it has computed from that.
	read, computed int
	heldBefore     int
	binds          bool

	// These are nil until they are first used.
	subjectValue, data, attributes ref.Val
	patterns                       map[string]*pattern

	// arguments is a stack of those of the calls that are under way.
	arguments []ref.Val
}

// A halt is the panic that ends a run. An error would not do, since ||, && and exists go on after one.
type halt string

var (
	meterStopped  = halt("the evaluation was stopped")
	tooMuchWork   = halt("the term takes more than the limit of about a second's work on this event; nest fewer loops")
	tooMuchMemory = halt(fmt.Sprintf("the term needs more than the limit of %d MiB on this event", maxMemory>>20))
)

var runs = sync.Pool{New: func() any { return new(run) }}

// run is the Run of an expr.Program.
func (p program) run(e event.Event, subject expr.Value, meter cpu.Meter) (expr.Outcome, cpu.Meter) {
	r := runs.Get().(*run)
	r.event, r.subject, r.meter, r.heldBefore, r.binds = e, subject, meter, meter.Held, p.binds
	outcome := outcomeOf(r.evaluate(p.root))
	meter = r.meter
	meter.Held = r.heldBefore
	clear(r.arguments[:cap(r.arguments)])
	*r = run{arguments: r.arguments[:0]}
	runs.Put(r)
	return outcome, meter
}

// evaluate returns the value of a node, which may be an error.
func (r *run) evaluate(node interpreter.InterpretableV2) (result ref.Val) {
	frame, err := interpreter.NewExecutionFrame(r)
	if err != nil {
		return types.WrapErr(err)
	}
	defer func() {
		frame.Close()
		switch cause := recover().(type) {
		case nil:
		case halt:
			result = fail(expr.TooCostly, string(cause))
		default: // cel-go relies on this too, as for a map whose key is of type bytes.
			result = fail(expr.BadCall, fmt.Sprintf("the term cannot be evaluated: %v", cause))
		}
	}()
	r.spend(startWork)
	return node.Exec(frame)
}

// runVariable is how the nodes of a program find their run. No expression can spell it.
const runVariable = "@run"

// ResolveName makes a run an interpreter.Activation.
func (r *run) ResolveName(name string) (any, bool) { return r, name == runVariable }

// Parent makes a run an interpreter.Activation.
func (r *run) Parent() interpreter.Activation { return nil }

func runOf(frame *interpreter.ExecutionFrame) *run {
	r, _ := frame.ResolveName(runVariable)
	return r.(*run)
}

// spend counts work that is about to be done, and does not return if it may not be.
func (r *run) spend(work int) {
	r.work += work
	if r.work > maxWork {
		panic(tooMuchWork)
	}
	if !r.meter.Spend(work) {
		panic(meterStopped)
	}
}

// allocate counts the memory of a value that is about to be computed.
func (r *run) allocate(bytes int) {
	r.computed += bytes
	r.hold(bytes)
}

// keep counts memory that stays until the run ends.
func (r *run) keep(bytes int) {
	r.read += bytes
	r.hold(bytes)
}

func (r *run) hold(more int) {
	if r.read+r.computed > maxMemory {
		panic(tooMuchMemory)
	}
	r.meter.Held = r.heldBefore + r.read + r.computed
	r.spend(more / allocatedBytes)
}

// release forgets all but so many bytes of what was computed, if the result cannot refer to the rest.
func (r *run) release(computed int, result ref.Val) {
	if r.binds || r.computed == computed {
		return
	}
	switch result.(type) {
	case types.Bool, types.Int, types.Uint, types.Double, types.Timestamp, types.Duration:
		r.computed = computed
		r.meter.Held = r.heldBefore + r.read + r.computed
	}
}
