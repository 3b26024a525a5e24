package intake

import (
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
)

const (
	// MaxBody has room for the largest event as a form, and for a batch to split.
	MaxBody = 4 << 20
	// bodyTime is as long as Shopify waits for an answer, and longer than Slack does.
	bodyTime = 5 * time.Second

	// unverifiedMemory is shared out among the bodies that are being read, which anyone can send. By the rules of a
	// fair.Pool all sources together get half of it, and one a third at most.
	unverifiedMemory = 96 << 20

	// A source whose share is taken still reads a body that is small and comes at once, as a genuine one does. So those
	// who hold its share with slow bodies do not shut its sender out.
	crowdedBody = 64 << 10
	crowdedTime = 250 * time.Millisecond
)

// Those small bodies are a class of their own in the pool, so that they have a share, and cannot take that of other sources.
const (
	usualClass fair.Class = iota
	crowdedClass
)

// ErrCrowded is for a body that a crowded source has no room for.
var ErrCrowded = refusal.New(refusal.ErrOverloaded,
	"so many bodies are on their way to this source that it has no room for this one just now; try again shortly")

// An Allowance is what the body of a request may take before it is verified. It is released once. The zero
// Allowance takes no body.
type Allowance struct {
	Bytes int
	Time  time.Duration
	fair.Grant
}

// Crowded reports whether the allowance is a small one, of a source whose share is taken.
func (a Allowance) Crowded() bool { return a.Bytes < MaxBody }

// Allow never waits. The length is that of the buffer for the body, and negative if the body does not tell its own.
func (s *Source) Allow(length int64) Allowance {
	if length < 0 {
		length = MaxBody
	}
	// A request also holds a connection, so it counts for at least that part of the pool.
	least := max(crowdedBody, unverifiedMemory/int64(s.intake.config.MaxConnections))
	if grant, ok := s.intake.unverified.TryTake(fair.Request{Class: usualClass, Owner: s.owner(), Amount: max(length, least)}); ok {
		return Allowance{Bytes: MaxBody, Time: bodyTime, Grant: grant}
	}
	if grant, ok := s.intake.unverified.TryTake(fair.Request{Class: crowdedClass, Owner: s.owner(), Amount: least}); ok {
		return Allowance{Bytes: crowdedBody, Time: crowdedTime, Grant: grant}
	}
	return Allowance{}
}
