package eventtype

import "github.com/eventbus/eventbus/internal/cpu"

// A budget bounds one piece of work, and passes it on to a meter. The library has no way to be stopped from outside, so
// a budget ends the work by panicking, which run recovers from.
type budget struct {
	meter *cpu.Meter
	left  int
}

// An abort is the panic that ends a piece of work early. Its violation is nil if the meter stopped or the budget ran out.
type abort struct{ violation *Violation }

// Spend counts work before it is done.
func (b *budget) Spend(work int) {
	b.left -= work
	if b.left < 0 || !b.meter.Spend(work) {
		panic(abort{})
	}
}

// hold counts bytes that the work has allocated, or with a negative number has let go of.
func (b *budget) hold(bytes int) { b.meter.Held += bytes }

// run does work within a limit, and returns the abort that ended it, or nil.
func (b *budget) run(meter *cpu.Meter, limit int, work func()) (aborted *abort) {
	held := meter.Held
	*b = budget{meter, limit}
	defer func() {
		meter.Held, b.meter = held, nil
		switch cause := recover().(type) {
		case nil:
		case abort:
			aborted = &cause
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}
