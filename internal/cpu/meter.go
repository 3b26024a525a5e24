// Package cpu keeps costly filters and transformers to a part of the processor, and shares that part fairly.
//
// Code that may take long counts its work on a [Meter], and stops when the meter says so. What stands behind the meter
// decides what that means: the router gives up on a filter that passes an allowance, and [Run] makes the work wait for
// its next turn.
package cpu

import "math"

// A Supply decides whether work may go on when its Meter has run out.
type Supply interface {
	// More is told how much work is not covered yet, and how many bytes the work holds. It returns how much more may be
	// done. Less than what is owed stops the work.
	More(owed int64, held int) int64
}

// A Meter counts work, in units of about a nanosecond. Counting is far cheaper than reading a clock, and gives the same
// result under any load. The zero Meter never runs out. One goroutine uses it at a time.
type Meter struct {
	// Held is how many bytes the work has allocated and still needs. The work keeps it up to date.
	Held int

	left    int64
	supply  Supply
	stopped bool
}

// NewMeter returns a Meter that turns to a supply once an allowance is spent.
func NewMeter(allowance int64, supply Supply) Meter { return Meter{left: allowance, supply: supply} }

// Spend counts work, and reports whether to go on. A long step is counted before it is taken. Once the answer is no,
// it stays no.
func (m *Meter) Spend(work int) bool {
	m.left -= int64(work)
	return m.left >= 0 || m.refill()
}

// Allocate is Spend for work that keeps a byte for each unit.
func (m *Meter) Allocate(bytes int) bool {
	m.Held += bytes
	return m.Spend(bytes)
}

// Stopped reports whether Spend has said no. What the work then gives means nothing.
func (m *Meter) Stopped() bool { return m.stopped }

// Left returns how much of what was allowed has not been spent. It is negative once the Meter has stopped.
func (m *Meter) Left() int64 { return m.left }

func (m *Meter) refill() bool {
	switch {
	case m.supply == nil:
		m.left = math.MaxInt64
	case !m.stopped:
		m.left += m.supply.More(-m.left, m.Held)
		m.stopped = m.left < 0
	}
	return !m.stopped
}
