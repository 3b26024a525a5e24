package jq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/cpu"
)

// Work is counted in units of about a byte allocated or a nanosecond spent.
const (
	// maxWork lets a program visit every value of the largest event several times.
	maxWork = 256 << 20
	// instructionCost is the charge for one instruction of the interpreter.
	instructionCost = 16

	// deadline stops what the count underrates, such as slicing a huge string in a loop. Using up maxWork takes a
	// small part of it.
	deadline = 5 * time.Second
	// maxTick is the most that one gap between looks at the clock counts for, so that a stalled process is not taken
	// for a slow program.
	maxTick = 100 * time.Millisecond
	// maxTickWork is the most of such a gap that counts toward taking turns, for the same reason.
	maxTickWork = 200 * time.Microsecond
	// instructionsPerTick keeps the clock off the profile.
	instructionsPerTick = 32
)

var (
	errWork     = errors.New("the program needs more time or memory than one event is allowed; look for a loop that does not end, or a value that grows too large")
	errDeadline = fmt.Errorf("the program ran past its deadline of %v; look for a loop that does not end", deadline)
	errStopped  = errors.New("the program was stopped")
)

// HitLimit reports whether a run failed because it used up its work or its time.
func HitLimit(err error) bool { return errors.Is(err, errWork) || errors.Is(err, errDeadline) }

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
	pace         *cpu.Meter
	// input is how many bytes were held when the run started.
	input int
	// patterns is kept between runs.
	patterns map[string]*pattern
}

func (m *meter) start(ctx context.Context, pace *cpu.Meter) {
	*m = meter{Context: ctx, err: ctx.Err(), lastTick: time.Now(), pace: pace, input: pace.Held, patterns: m.patterns}
}

func (m *meter) finish() { m.Context, m.pace = nil, nil }

func (m *meter) Done() <-chan struct{} {
	m.work += instructionCost
	m.instructions++
	if m.instructions%instructionsPerTick == 0 {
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
	m.keepPace(int(min(elapsed, maxTickWork)))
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
	m.keepPace(int(work))
}

// keepPace may wait for a turn. All the work so far is taken to be memory that the run still holds.
func (m *meter) keepPace(work int) {
	if m.err != nil {
		return
	}
	m.pace.Held = m.input + int(m.work)
	if int64(work) <= m.pace.Left() {
		m.pace.Spend(work)
		return
	}
	before := time.Now()
	if !m.pace.Spend(work) {
		m.stop(errStopped)
	}
	m.lastTick = m.lastTick.Add(time.Since(before)) // Waiting does not count toward the deadline.
}
