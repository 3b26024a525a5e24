package jq

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Work is counted in units of about a byte allocated or a nanosecond spent.
const (
	// maxWork lets a program visit every value of the largest event several times.
	maxWork = 256 << 20
	// quickWork is what a run may do before it has to take turns with other long runs.
	quickWork = 4 << 20
	// instructionCost is the charge for one instruction of the interpreter.
	instructionCost = 16

	// deadline stops what the count underrates, such as slicing a huge string in a loop. Using up maxWork takes a
	// small part of it.
	deadline = 5 * time.Second
	// quickTime is to the deadline what quickWork is to maxWork.
	quickTime = 50 * time.Millisecond
	// maxTick is the most that one gap between looks at the clock counts for, so that a stalled process is not taken
	// for a slow program.
	maxTick = 100 * time.Millisecond
	// instructionsPerTick keeps the clock off the profile.
	instructionsPerTick = 32
)

var (
	errWork     = errors.New("the program needs more time or memory than one event is allowed; look for a loop that does not end, or a value that grows too large")
	errDeadline = fmt.Errorf("the program ran past its deadline of %v; look for a loop that does not end", deadline)
)

// stopped is the Done channel of a run that must end.
var stopped = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// meter counts the work of one run. It is the context given to gojq, which calls Done before every instruction; so a
// limit, unlike an error, cannot be caught by try.
type meter struct {
	context.Context
	err          error
	work         int64
	instructions int
	ran          time.Duration
	lastTick     time.Time
	semaphore    *semaphore // nil until the run is long
	runaway      *atomic.Bool
	patterns     map[string]*pattern // kept between runs
}

func (m *meter) start(ctx context.Context) {
	*m = meter{Context: ctx, err: ctx.Err(), lastTick: time.Now(), runaway: m.runaway, patterns: m.patterns}
}

func (m *meter) finish() {
	hitLimit := errors.Is(m.err, errWork) || errors.Is(m.err, errDeadline)
	if m.semaphore != nil {
		m.runaway.Store(hitLimit)
		m.semaphore.release(m.ran, hitLimit)
	}
	m.Context = nil
}

func (m *meter) Done() <-chan struct{} {
	m.work += instructionCost
	if m.instructions++; m.instructions%instructionsPerTick == 0 {
		m.tick()
	}
	if m.err != nil {
		return stopped
	}
	return nil
}

func (m *meter) Err() error { return m.err }

func (m *meter) tick() {
	elapsed := time.Since(m.lastTick)
	m.lastTick = m.lastTick.Add(elapsed)
	m.ran += min(elapsed, maxTick)
	if m.ran > deadline {
		m.stop(errDeadline)
	}
	m.stop(m.Context.Err())
	m.charge(0)
}

// stop ends the run at its next instruction. The first reason stands.
func (m *meter) stop(reason error) {
	if m.err == nil {
		m.err = reason
	}
}

// charge counts work that is about to be done: the product of the factors.
func (m *meter) charge(factors ...int) {
	work := int64(1)
	for _, factor := range factors {
		// Clamping each factor keeps the product from overflowing.
		work = min(work*int64(min(max(factor, 0), maxWork+1)), maxWork+1)
	}
	m.work += work
	if m.work > maxWork {
		m.stop(errWork)
	}
	if m.err == nil && m.semaphore == nil && (m.work > quickWork || m.ran > quickTime) {
		m.waitForTurn()
	}
}

func (m *meter) waitForTurn() {
	s := longRuns
	if m.runaway.Load() {
		s = runaways
	}
	m.err = s.acquire(m.Context)
	if m.err == nil {
		m.semaphore = s
	}
	m.lastTick = time.Now() // waiting is not running
}
