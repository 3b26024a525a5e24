package lane_test

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"runtime/debug"
)

// epoch is when every world begins. It is a multiple of a large power of two, so that the backlog's timing wheel
// rounds the same way as the scripts' readers do.
const epoch = 1 << 40

// maxSteps is far more than any run takes. A lane that spins would reach it.
const maxSteps = 2_000_000

// A clock is virtual time, with what is scheduled to happen. Steps of the same time run in the order in which they
// were scheduled.
type clock struct {
	now       int64
	steps     stepHeap
	scheduled int
}

type step struct {
	at     int64
	number int
	do     func()
}

func (c *clock) after(wait int64, do func()) {
	c.scheduled++
	if c.scheduled > maxSteps {
		violated("the lanes are busy without end")
	}
	heap.Push(&c.steps, step{c.now + wait, c.scheduled, do})
}

// runUntil runs the steps of the next limit milliseconds, and stops early if done reports true. It reports whether
// that happened.
func (c *clock) runUntil(done func() bool, limit int64) bool {
	end := c.now + limit
	for !done() {
		if len(c.steps) == 0 || c.steps[0].at > end {
			c.now = end
			return false
		}
		next := heap.Pop(&c.steps).(step)
		c.now = next.at
		next.do()
	}
	return true
}

func (c *clock) run(length int64) { c.runUntil(func() bool { return false }, length) }

// jump changes the time as a wall clock's does: what is scheduled stays as far away as it was.
func (c *clock) jump(by int64) {
	c.now += by
	for i := range c.steps {
		c.steps[i].at += by
	}
}

type stepHeap []step

func (h stepHeap) Len() int      { return len(h) }
func (h stepHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h stepHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].at, h[j].at), cmp.Compare(h[i].number, h[j].number)) < 0
}
func (h *stepHeap) Push(s any) { *h = append(*h, s.(step)) }
func (h *stepHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// A violation is a broken promise. It ends a run by a panic, which catch turns into an error.
type violation string

func violated(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// catch also reports a panic of the lanes themselves, so that its seed and history are not lost.
func catch(run func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = errors.New(string(cause))
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	run()
	return nil
}
